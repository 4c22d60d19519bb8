"""What a model was found not to depend on."""

from nonholo.mechanics.dynamics import motion_names
from nonholo.models.families import LearnedModel
from nonholo.optim.progress import Search

SUBJECTS = {"energy": "H does", "rows": "The constraints do", "multipliers": "λ does"}


def unused_inputs(model: LearnedModel) -> dict[str, list[str]]:
    """For each network, the coordinates and momenta that it does not read."""
    names = [*model.coordinates, *motion_names(model.coordinates, model.form)]
    return {
        key: [name for name, used in zip(names, net.features.used, strict=False) if not used]
        for key, net in model.networks().items()
    }


def findings(model: LearnedModel, search: Search | None) -> list[str]:
    if not model.settings.symmetries:
        return []
    if search is not None and search.outcome == "skipped":
        return ["The step budget was too small to look for symmetries."]
    unused = unused_inputs(model)
    subjects = SUBJECTS | ({"energy": "L does"} if model.form == "qdot" else {})
    lines = [
        f"{subject} not depend on {', '.join(unused[key])}."
        for key, subject in subjects.items()
        if unused.get(key)
    ]
    if model.row_network is not None and model.settings.affine:
        lines.append("b was not found to be zero." if model.row_network.affine else "b is zero.")
    if not any(unused.values()):
        lines.append("No coordinate was found to be unneeded.")
    if search is not None and search.outcome != "done":
        lines.append("The budget ended the search early, so there may be more.")
    return lines
