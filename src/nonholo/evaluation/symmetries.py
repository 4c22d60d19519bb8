"""What a model was found not to depend on."""

from nonholo.mechanics.dynamics import motion_names
from nonholo.models.fitted import FittedModel
from nonholo.networks.learning.symmetry_state import Search

SUBJECTS = {
    "energy": "H does not depend on",
    "rows": "The constraints do not depend on",
    "multipliers": "The network for λ can do without",
}


def unused_inputs(model: FittedModel) -> dict[str, list[str]]:
    """For each part, the coordinates and momenta that it does not read."""
    names = [*model.coordinates, *motion_names(model.coordinates, model.form)]
    return {
        key: [name for name, used in zip(names, reads, strict=False) if not used]
        for key, reads in model.inputs_used().items()
    }


def findings(model: FittedModel, search: Search | None) -> list[str]:
    if not (model.settings.has_networks and model.settings.symmetries):
        return []
    if search is not None and search.outcome == "skipped":
        return ["The step budget was too small to look for symmetries."]
    unused = unused_inputs(model)
    subjects = SUBJECTS | ({"energy": "L does not depend on"} if model.form == "qdot" else {})
    lines = [
        f"{subject} {', '.join(unused[key])}."
        for key, subject in subjects.items()
        if unused.get(key)
    ]
    if (
        (rows := getattr(model, "constraint_network", None)) is not None
        and model.settings.affine
        and not model.nonlinear_constraints
    ):
        lines.append("In A(q) q̇ = b(q), b is " + ("kept." if rows.affine else "zero."))
    if not any(unused.values()):
        lines.append("The model uses every coordinate.")
    if search is not None and search.outcome != "done":
        lines.append("The budget ended the search early, so there may be more.")
    return lines
