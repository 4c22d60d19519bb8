"""What a model was found not to depend on."""

from nonholo.discovery.symmetry_search import Search
from nonholo.mechanics.dynamics import motion_names
from nonholo.models.families import LearnedModel
from nonholo.models.fitted import FittedModel

SUBJECTS = {
    "energy": "H does not depend on",
    "rows": "The constraints do not depend on",
    "multipliers": "The network for λ can do without",
}


def unused_inputs(model: FittedModel) -> dict[str, list[str]]:
    """For each part, the coordinates and momenta that it does not read."""
    names = [*model.coordinates, *motion_names(model.coordinates, model.form)]
    return {
        key: [name for name, used in zip(names, own, strict=False) if not used]
        for key, own in model.inputs_used().items()
    }


def findings(model: FittedModel, search: Search | None) -> list[str]:
    if not (isinstance(model, LearnedModel) and model.settings.symmetries):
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
        model.constraint_network is not None
        and model.settings.affine
        and not model.nonlinear_constraints
    ):
        lines.append(
            "In A(q) q̇ = b(q), b is " + ("kept." if model.constraint_network.affine else "zero.")
        )
    if not any(unused.values()):
        lines.append("The model uses every coordinate.")
    if search is not None and search.outcome != "done":
        lines.append("The budget ended the search early, so there may be more.")
    return lines
