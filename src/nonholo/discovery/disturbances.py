"""Motion that is not free: a pull by hand before a release, a catch, or a knock.

Such a force is brief, begins or ends suddenly, and does not follow from the state. It is about as
large as all the others together, or far beyond what the equations miss elsewhere. While they are
fitted, it may have any size.
"""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
from scipy.ndimage import maximum_filter1d, uniform_filter1d

from nonholo.data.channels import duration
from nonholo.data.cutting import Span, Stretch, true_slices
from nonholo.estimation.collocation import Collocation
from nonholo.estimation.hidden_paths import started_like
from nonholo.estimation.measurements import Measurements
from nonholo.estimation.predictability import predicted_defect
from nonholo.estimation.smoothing import Smoothed
from nonholo.estimation.solver import Solver
from nonholo.watch import has_time

GROSS = 0.5  # of the usual acceleration, and of that at the time
UNUSUAL, STRIKING = 4.0, 25.0  # times the defect that half of the motion stays below
STILL = 0.05  # of the usual speed
MOST_DISTURBED = 0.4  # of the motion. Any more is how the system moves
CHUNK_UNKNOWNS = 40_000  # knots times coordinates
ROUNDS, MARGIN = 6, 2  # and the knots that are left out on each side


def disturbances(fit: Collocation, solver: Solver, motion: Sequence[Stretch]) -> list[Span]:
    """In all of the `motion`. The equations are fitted only to the part that `fit` has."""
    for _ in range(ROUNDS):
        if not (fit.unexplained and _is_suspect(fit) and has_time()):
            break
        if not (fit := solver.converged(_with_gross_forces(fit), 2)).ok:
            return []
    spans, seconds = list[Span](), fit.measured.spacing * CHUNK_UNKNOWNS / fit.recipe.n
    for chunk in _chunks(motion, seconds):
        if has_time():
            spans += [Span(chunk[k].run, *times) for k, *times in _in_chunk(fit, chunk)]
    return spans


def _chunks(motion: Sequence[Stretch], seconds: float) -> list[list[Stretch]]:
    """Each lasts about so long, which bounds the memory."""
    chunks, total = dict[int, list[Stretch]](), 0.0
    for run, episode in motion:
        count = int(np.ceil(duration([episode]) / seconds))
        for first, last in pairwise(np.linspace(0, len(episode.q), count + 1).astype(int)):
            chunks.setdefault(int(total / seconds), []).append(Stretch(run, episode[first:last]))
            total += duration([episode[first:last]])
    return [*chunks.values()]


def _in_chunk(fit: Collocation, chunk: Sequence[Stretch]) -> list[Span]:
    measured = Measurements(
        [x.episode for x in chunk], fit.measured.spacing, bins=fit.measured.bins
    )
    whole = started_like(Smoothed.of(measured), fit)
    for _ in range(ROUNDS):
        if not ((whole := whole.with_likely_noise().settled()).ok and _is_suspect(whole)):
            return []
        whole = _with_gross_forces(whole)
    return _spans(whole)


def _is_suspect(fit: Collocation) -> bool:
    """A disturbance stands out further once the equations no longer bend to it."""
    return bool(_is_gross(fit, STRIKING / 3).any() or _is_held(fit).any())


def _is_held(fit: Collocation) -> np.ndarray:
    """Standstills in or beside which the equations fail. A potential could bend to imitate them."""
    speeds = uniform_filter1d(fit.states.qdot / fit.speed, 5, 0)
    failing = maximum_filter1d(_sizes(fit.defect_values()), 4 * MARGIN + 1) > GROSS / 2
    held = np.zeros(len(speeds), bool)
    for rows in true_slices((np.abs(speeds) < STILL).all(1)):
        is_long = (rows.stop - rows.start) * fit.measured.spacing * fit.frequency > 0.5
        held[rows] = is_long and failing[rows].any()
    return held


def _sizes(values: np.ndarray) -> np.ndarray:
    """The RMS over the coordinates, and over three instants."""
    return np.asarray(np.sqrt(uniform_filter1d((values**2).mean(1), 3).clip(0)))


def _is_unusual(fit: Collocation) -> np.ndarray:
    sizes = _sizes(fit.defect_values())
    return np.asarray(sizes > max(UNUSUAL * np.quantile(sizes, 0.5), GROSS / 5))


def _is_gross(fit: Collocation, striking: float = STRIKING) -> np.ndarray:
    defect, recorded = fit.defect_values(), fit.states.qddot / fit.scale
    at_the_time = np.maximum(_sizes(recorded), _sizes(recorded - defect))
    least = np.minimum(GROSS * at_the_time.clip(1), striking * np.quantile(_sizes(defect), 0.5))
    return np.asarray(_is_unusual(fit) & (_sizes(defect) > least))


def _with_gross_forces(fit: Collocation) -> Collocation:
    squares = maximum_filter1d(_sizes(fit.defect_values()) ** 2 * _is_unusual(fit), 3)
    return fit.with_disturbances(
        np.maximum(squares, maximum_filter1d(1.0 * _is_held(fit), 2 * MARGIN + 1))
    )


def _spans(fit: Collocation) -> list[Span]:
    """With the number of the episode for that of the run."""
    if not (fit.ok and (gross := _is_gross(fit)).any()):
        return []
    unusual = maximum_filter1d(_is_unusual(fit), 2 * MARGIN + 1)
    if unusual.mean() > MOST_DISTURBED:
        return []
    defect, times = fit.defect_values(), fit.measured.for_dynamics.t
    surprise, held, spans = defect - predicted_defect(fit, defect), _is_held(fit) & gross, []
    for number in np.unique(fit.episode[gross]).tolist():
        for rows in true_slices(unusual & (fit.episode == number)):
            surprising = np.linalg.norm(surprise[rows]) > np.linalg.norm(defect[rows]) / 2
            if held[rows].any() or (gross[rows].any() and surprising and _is_sudden(defect[rows])):
                spans.append(Span(number, float(times[rows][0]), float(times[rows][-1])))
    return spans


def _is_sudden(defect: np.ndarray) -> bool:
    """Whether it changes by half its size within two knots. A wrong model's error fades slowly."""
    changes = np.linalg.norm(defect[2:] - defect[:-2], axis=1)
    return bool(changes.max(initial=0) > np.linalg.norm(defect, axis=1).max() / 2)
