"""What the evidence for the count of constraints means, and what to record next."""

from collections.abc import Sequence

from nonholo.discovery.constraints import DOUBTS, Evidence, exact_count
from nonholo.settings import RecordingSettings

OVERRIDE = "or set constraints={count}"
ADVICE = {
    "conserved": "Warning: the data cannot decide on one more relation, which holds to {slip}. It "
    "may be a quantity that each run conserves, such as a momentum. Record more runs, at "
    f"clearly different speeds, {OVERRIDE}.",
    "path": "Warning: the data cannot decide on one more relation, which holds to {slip}. It may "
    f"only trace these paths, or what they conserve. Record four or more runs along different "
    f"paths, {OVERRIDE}.",
    "loose": "Warning: the data cannot decide on one more relation, which holds to {slip}, far "
    f"less well than the others. Record more varied motion, {OVERRIDE}.",
    "energy": "One relation that is quadratic in the velocities holds to {slip}. From a single "
    "run or two, or runs of equal energy, the data cannot tell such a constraint from a conserved "
    "energy, so it is not counted. Record three or more runs at different energies, or set "
    "constraints={count}.",
    "explained": "One more relation holds to {slip}, but the dynamics explain the motion "
    "without it.",
}
UNLIKELY = 0.03  # over many runs, a doubtful relation that slips more is not worth a warning
MOST_LISTED = 3
NEARLY = 0.25  # a candidate that fails by less than this may be a constraint in poor data


def _percent(share: float) -> str:
    return f"{float(f'{100 * share:.2g}'):g} %"


def count_sentences(
    evidence: Sequence[Evidence], used: int, settings: RecordingSettings, few_runs: bool
) -> list[str]:
    if settings.physics and settings.physics.is_machine:
        most = max((x.held_out for x in evidence if x.verdict != "holds"), default=0.0)
        slip = f" They slip by up to {_percent(most)} of the usual speed." * bool(most)
        return [f"Constraints: {used}.{slip}"]
    written = bool(
        (physics := settings.physics)
        and (physics.constraints is not None or physics.hidden or physics.states)
    )
    stated = written or settings.constraints != "auto"
    lines = [f"Constraints: {used}{', as set' * stated}."]
    counted = evidence[:used]
    if together := len(counted) > MOST_LISTED and all(x.counts for x in counted):
        worst = _percent(max(x.held_out for x in counted))
        noise = ", which the noise explains" * all(x.verdict == "holds" for x in counted)
        lines[0] += f" None slips by more than {worst} of the usual speed{noise}."
    for number, each in [*enumerate(evidence, 1)][used * together :]:
        slip = f"{_percent(each.held_out)} of the usual speed"
        if written and each.verdict == "fails":
            lines.append(
                f"Warning: the stated constraint {number} does not hold: it slips by {slip}. "
                "Check it, or leave the constraints out to have them found."
            )
        elif number <= used and each.verdict == "fails":
            lines.append(
                f"Warning: no short formula holds as constraint {number}: the best slips by {slip}."
            )
        elif number <= used:
            noise = ", which the noise explains" * (each.verdict == "holds")
            lines[0] += f" Constraint {number} slips by {slip}{noise}."
        elif each.verdict in DOUBTS and not few_runs and each.held_out > UNLIKELY:
            lines[0] += f" The best {'further ' * bool(used)}candidate slips by {slip}."
        elif each.verdict in ADVICE:
            # A quadratic one replaces the linear ones that slip.
            count = exact_count(counted) + 1 if each.verdict == "energy" else number
            lines.append(ADVICE[each.verdict].format(slip=slip, count=count))
        elif each.counts:
            lines.append(f"Warning: the data suggest one more constraint, which slips by {slip}.")
        elif each.fitted < NEARLY and not used:
            lines.append(
                f"Warning: the best candidate slips by {slip}, which is too much to count and too "
                "little to rule out. Record longer and more varied motion, or set constraints=1."
            )
        else:
            lines[0] += f" The best {'further ' * bool(used)}candidate slips by {slip}."
    if few_runs and used and not stated:
        lines.append(
            "Warning: in so few runs a conserved quantity, such as a momentum of zero, looks just "
            "like a constraint. Four or more runs from different starts tell them apart."
        )
    return lines
