"""Paths and parameters fitted together to raw measurements.

A path is a spline. Its residuals are the misses of positions and sensors, each constraint's slip,
and the defect: the part of the acceleration that the equations leave unexplained. Each has a
standard deviation, which the evidence chooses. That of the defect is high while the equations are
wrong, so chaos does no harm, and it falls as they become right. All matrices in the states are
banded, so the time is linear in the samples.
"""

from collections.abc import Sequence
from copy import copy
from dataclasses import replace
from functools import cached_property, partial
from typing import Self

import numpy as np
from scipy.ndimage import gaussian_filter1d

from nonholo.components.recipe import Recipe
from nonholo.equations.expressions import Key
from nonholo.estimation.banded import Group, Solution, most_likely
from nonholo.estimation.defect_noise import DefectNoise
from nonholo.estimation.elimination import without_path
from nonholo.estimation.estimate import MISSED, PathNoise
from nonholo.estimation.linear_algebra import column_rms, matvec
from nonholo.estimation.measurements import Measurements
from nonholo.estimation.noise import Readings
from nonholo.estimation.objective import Objective, Reduced
from nonholo.estimation.outliers import OUTLYING, outlier_deviance, outlier_weights
from nonholo.estimation.quantities import States
from nonholo.estimation.residuals import Defect, Slip
from nonholo.estimation.sensing import SensorMisses, SensorNoise
from nonholo.estimation.smoothing import RESOLUTION, Smoothed
from nonholo.estimation.splines import Points

# How much tighter than the measurements the equations may be held. At these ratios they bind a
# path over hundreds of knots, and the banded factor still has digits to spare.
TIGHTEST_SLIP, TIGHTEST_DEFECT = 1e-3, 1e-4
STEEPEST = 30.0  # times the usual slope of the defect
LOOSE, SLIGHT = 0.1, 0.01  # a first standard deviation; and one that the estimator itself may cause
SIGNIFICANT = 25.0  # in the deviance
START_PENALTY = 6.0  # in the deviance, for each free number in an episode's start
MOST_EVIDENCE = 500.0  # independent errors that a wrong model counts as having
LEAST_SPEED = 0.003  # of the usual one: real friction takes some to build up
DRAWS = 4  # of likely paths, whose misses show the noise's memory
ANCHOR = 10.0  # usual sizes, within which the start of a hidden coordinate stays in a step
FIRM = 1e7  # times that hold, for an origin on which nothing depends: a weak one would cost digits


class Collocation(Objective):
    """`looseness` has the standard deviation of each slip, and then that of the defect.

    A machine's constraints are all of one kind, and share one slip.

    A `path` is needed where there are hidden coordinates or states, for which `start` has none.
    """

    def __init__(self, start: Smoothed, recipe: Recipe, path: np.ndarray | None = None) -> None:
        self.start, self.measured, self.weights = start, start.measured, start.weights
        self.path = start.path if path is None else path
        self.memory, self.input_noise = 0 * start.noise, self.measured.input_noise
        self.sensor_noise: dict[int, SensorNoise] = {}  # of those that are in use
        self.input_share = 1.0  # of the inputs' noise, as the evidence has it
        self.disturbed = np.zeros(len(self.measured.for_dynamics))
        self._responses, self._inputs = recipe.responses, self.measured.inputs(recipe)
        _, qdot, qddot, _ = self.states
        spread = np.r_[self.measured.spread, self.path.std(0)[self.measured.n :].clip(1e-100)]
        least = RESOLUTION * spread / self.measured.spacing
        self.speed = recipe.names.pooled(np.maximum(column_rms(qdot), least))
        # A coordinate that coasts still needs a scale for its acceleration.
        self.frequency = max(float(np.median(column_rms(qddot) / self.speed)), RESOLUTION)
        least = 0.3 * self.frequency * self.speed
        self.scale = recipe.names.pooled(np.maximum(column_rms(qddot), least))
        # What no column measures counts as known about as well as the best channel is.
        best = min(min(x.noise / x.measured.spread, default=1) for x in (start, start.sensed) if x)
        self.noise = np.r_[start.noise, best * self.speed[self.measured.n :] / self.frequency]
        self.looseness = np.array([LOOSE])
        self._linearise(recipe)

    @property
    def states(self) -> States:
        return self._states_at(self.measured.for_dynamics)

    @property
    def episode(self) -> np.ndarray:
        return self.measured.for_dynamics.episode

    def states_at(self, times: Sequence[np.ndarray]) -> States:
        """`times` has a sorted array for each episode."""
        return self._states_at(self.measured.space.at(times))

    def path_noise(self) -> PathNoise:
        """The noise model, beside that of the measurements."""
        own = self.start.sensed.noise.tolist() if self.start.sensed else []
        sensors = [self.sensor_noise.get(k, SensorNoise(0.0)) for k in range(len(own))]
        return PathNoise(
            float(self.measured.spacing),
            self.speed.tolist(),
            self.scale.tolist(),
            self.looseness.tolist(),
            float(self.measured.bins),
            self.measured.step,
            self.noise.tolist(),
            self.memory.tolist(),
            (self.input_share * self.input_noise).tolist(),
            [x.deviation for x in sensors],
            own,
            [x.memory for x in sensors],
        )

    @property
    def sample_noise(self) -> np.ndarray:
        if not (n := self.measured.n):
            return np.zeros(0)
        misses, noise = np.abs(self.measured.raw_misses(self.path[:, :n])), self.noise[:n]
        usual = 1.5 * np.nanmedian(misses, 0)
        kept = np.where(misses < OUTLYING * np.maximum(usual, noise), misses, np.nan)
        # Where the path is loose it absorbs some of the noise, which `noise` allows for.
        absorbed = (
            noise
            * np.array(
                [len(x) / np.sum(x.channel.counts + 0 * x.values) for x in self.measured.readings]
            )
            ** 0.5
        )
        return np.asarray(np.fmax(np.sqrt(np.nanmean(kept**2, 0)), absorbed))

    def _states_at(self, points: Points) -> States:
        q, qdot, qddot = (points.derivative(self.path, order) for order in range(3))
        return States(q, qdot, qddot, points.derivative(self._inputs, 0))

    @property
    def chi_square(self) -> float:
        return self.solution.chi_square

    @cached_property
    def deviance(self) -> float:
        """Of the measurements, with the slips and the defect integrated out.

        That integral is taken relative to exact equations. So the deviance compares fits with
        other constraints and other knots too, and for exact equations it is that of plain χ².
        """
        volume = self._exact_volume()
        channels = zip(self.solution.groups, self._channel_noise, strict=False)
        of_noise = sum(2 * group.count * np.log(noise) for group, noise in channels)
        outliers = sum(map(outlier_deviance, self.weights, self.start.noise))
        outliers += sum(x.deviance(noise) for x, noise in self._sensors_with_noise)
        spared = START_PENALTY * self.recipe.m * len(self.measured.episodes)
        of_noise += sum(map(Readings.memory_deviance, self.measured.readings, self.memory))
        # Looser equations allow more paths, so only a factor that lacks digits makes this negative.
        of_looseness = abs(self.solution.log_volume - volume)
        return float(self.chi_square + of_looseness + of_noise + outliers - spared)

    def _exact_volume(self) -> float:
        """In this limit, no instant's weight matters. So those near a singular mass get less,
        or the factor would bear only equations that are far from exact everywhere."""
        exact, points = self._copy(), self.measured.for_dynamics
        if (defect := self.defect) is not None:
            sizes = np.abs(defect.slopes).max((1, 2, 3))
            weights = (STEEPEST * np.median(sizes) / sizes).clip(max=1)
            if self._defect_noise or weights.min() < 1:
                slopes = weights[:, None, None, None] * defect.slopes
                group = _group(points, defect.values, slopes, defect.rank)
                group.log_scale = -2 * defect.rank * float(np.log(weights).sum())
                exact._defect_noise, exact._of_defect = None, {(): group}
        return exact._solution_with(self._tightest()).log_volume

    @cached_property
    def slips(self) -> np.ndarray:
        each = [self._beyond_noise(index) for index in range(self._n_slips)]
        return np.resize(each, self.recipe.m)

    @property
    def _n_slips(self) -> int:
        return min(1, self.recipe.m) if self.recipe.machine else self.recipe.m

    @property
    def _amiss(self) -> np.ndarray:
        """What each entry of `looseness` has beyond the noise."""
        return np.r_[self.slips[: self._n_slips], self.unexplained]

    @cached_property
    def unexplained(self) -> float:
        return 0.0 if self.defect is None else self._beyond_noise(self._n_slips)

    @property
    def leaves_only_noise(self) -> bool:
        own = self.start.sensed.noise if self.start.sensed else np.zeros(0)
        missed = (x.deviation > MISSED * own[k] for k, x in self.sensor_noise.items())
        return not (self.unexplained or self.slips.any() or any(missed))

    @property
    def has_noisy_inputs(self) -> bool:
        """Whether their noise is large enough to loosen the equations."""
        return bool(self._defect_noise and self._defect_noise.by_inputs.any())

    @property
    def lasting_error(self) -> float:
        return self.unexplained and self.unexplained * self.lasting_share

    @property
    def lasting_share(self) -> float:
        """Of the defect. The rest, such as a vibration, averages out before it moves anything."""
        values, width = self.defect_values(), 0.5 / (self.frequency * self.measured.spacing)
        return float(np.linalg.norm(gaussian_filter1d(values, width, 0)) / np.linalg.norm(values))

    def _beyond_noise(self, index: int) -> float:
        """A standard deviation, or zero if the lowest one would do as well."""
        exact = self._solution_at(index, self._tightest()[index])
        needed = exact.deviance > self.solution.deviance + SIGNIFICANT
        return float(self.solution.deviations[self._first_equation + index]) if needed else 0.0

    @property
    def temper(self) -> float:
        """A wrong model errs in the same ways again and again, so more of that is no evidence."""
        amiss = self._amiss > 0
        remaining = zip(self.solution.remaining[self._first_equation :], amiss, strict=False)
        return max(1.0, sum(float(x @ x) for x, counts in remaining if counts) / MOST_EVIDENCE)

    @property
    def correlated(self) -> bool:
        """Equations that are amiss leave such residuals. Else it is Box and Pierce's test."""
        if self.unexplained or self.slips.any():
            return True
        for misses in self.solution.remaining[: len(self._channel_noise)]:
            lagged = np.array([misses[lag:] @ misses[:-lag] for lag in (1, 2, 3)]).clip(0)
            if len(misses) * lagged @ lagged > SIGNIFICANT * (misses @ misses) ** 2:
                return True
        return False

    def defect_values(self) -> np.ndarray:
        """(states, n): what the equations leave unexplained once the path has settled."""
        assert self.defect is not None
        points, step = self.measured.for_dynamics, self.solution.step.reshape(self.path.shape)
        changes = np.stack([points.derivative(step, order) for order in range(3)], 1)
        return np.asarray(
            self.defect.values + np.einsum("srok,sok->sr", self.defect.slopes, changes)
        )

    def moved(self, recipe: Recipe, change: np.ndarray | None = None) -> Self:
        other = self._copy()
        if change is not None:
            other.path = self.path + change.reshape(self.path.shape)
        other._linearise(recipe)
        return other

    def settled(self) -> Self:
        return self.moved(self.recipe, self.solution.step) if self.ok else self

    def held_to(self, looseness: np.ndarray) -> Self:
        other = self._copy()
        other.looseness = looseness
        other._solve()
        return other

    def tightened(self) -> Self:
        amiss = self._amiss
        slight = (amiss > 0) & (amiss < SLIGHT)
        return self.held_to(self.looseness * np.where(slight, 0.1, 1)) if slight.any() else self

    def finer(self) -> Self:
        """With twice the knots, unless they are already denser than the bins."""
        measured = self.measured
        if measured.spacing < 0.6 * max(measured.step, measured.bins):
            return self
        other = self._copy()
        finer = Measurements(measured.given, measured.spacing / 2, measured.lead, measured.bins)
        other.measured, other.input_noise = finer, finer.input_noise
        other.disturbed = np.zeros(len(finer.for_dynamics))
        points = finer.space.collocation(0)
        times = np.split(points.t, np.flatnonzero(np.diff(points.episode)) + 1)
        values = measured.space.at(times, 1).derivative(self.path, 0)
        other.path = finer.through(times, values)
        if (sensed := self.start.sensed) and finer.sensed:  # whose knots must be the path's
            signals = measured.space.at(times, 1).derivative(sensed.path, 0)
            sensed = replace(sensed, measured=finer.sensed, path=finer.through(times, signals))
            other.start = replace(self.start, sensed=sensed)
        other._inputs = finer.inputs(self.recipe)
        other._linearise(self.recipe)
        return other

    def with_disturbances(self, variances: np.ndarray) -> Self:
        """Which add to that of the defect at each of the `states`."""
        other = self._copy()
        other.disturbed = variances
        other._weigh_defect()
        other._solve()
        return other

    def with_likely_looseness(self) -> Self:
        if not self.ok:
            return self
        other = self._copy()
        other.looseness = self.looseness.copy()
        # The defect comes first, or the constraints would give way to dynamics that are far off.
        for index, lowest in reversed([*enumerate(self._tightest())]):
            first = other.solution.deviations[self._first_equation + index]
            at = partial(other._solution_at, index)
            other.looseness[index], other.solution = most_likely(at, first, lowest, 10.0)
        return other

    def with_likely_noise(self) -> Self:
        if not (other := self.with_likely_looseness()).ok:
            return other
        measured = self.measured
        if other.has_noisy_inputs:
            at = partial(other._solution_at, self._n_slips, other.looseness[-1])
            other.input_share, other.solution = most_likely(at, other.input_share, 1e-3, 1.5)
        noise, of_sensors = np.split(
            other.solution.noise_of(len(self._channel_noise)), [measured.n]
        )
        other.noise = np.r_[
            np.maximum(noise, RESOLUTION * measured.spread), self.noise[measured.n :]
        ]
        steps = other.solution.draws(DRAWS)
        other.sensor_noise = {
            x.number: x.likely_noise(noise, deviation, steps)
            for (x, noise), deviation in zip(self._sensors_with_noise, of_sensors, strict=True)
        }
        paths = (self.path.ravel() + steps).reshape(DRAWS, *self.path.shape)
        draws = zip(measured.readings, paths.T, strict=False)
        other.memory = np.array(
            [x.likely_memory(np.array([*map(x.misses, y.T)])) for x, y in draws]
        )
        if self.sensors:
            # Either of two channels that slowly part could be the one that drifts. The positions
            # are what a model must forecast, so it is the sensor.
            other.memory = other.memory.clip(max=measured.spacing)
        return other.with_outliers_weighed()

    def with_outliers_weighed(self) -> Self:
        if not self.ok:
            return self
        other = self._copy()
        residuals = self._residuals(self.path + self.solution.step.reshape(self.path.shape))
        other.weights = [
            outlier_weights(x / s) for x, s in zip(residuals, self.noise, strict=False)
        ]
        other.sensor_noise = {
            x.number: x.with_outliers_weighed(noise, self.solution.step)
            for x, noise in self._sensors_with_noise
        }
        other._of_channels = other._channel_groups()
        other._solve()
        return other

    def _defect_columns(self, keys: Sequence[Key]) -> np.ndarray:
        """At the likeliest inputs. At the measured ones, their noise would shrink their gains."""
        defect = self.defect
        noise = self._defect_noise
        model = (self.looseness[-1], self.input_share)
        if noise and noise.by_inputs.any():
            errors = self.input_noise * noise.input_errors(self.defect_values(), *model)
            defect = self._defect(self.states._replace(u=self.states.u + errors))
        assert defect is not None
        columns = defect.columns(keys) * _root_share(self.measured.for_dynamics)
        return np.asarray(noise.whitening(*model) @ columns if noise else columns)

    def reduced(self, keys: Sequence[Key]) -> Reduced:
        measured, first = self.measured, self._first_equation
        slips = self.slip.columns(keys) * _root_share(self._for_slips)
        parts = [x.columns(keys, noise) for x, noise in self._sensors_with_noise]
        parts += [x.reshape(-1, len(keys)) for x in self._by_slip(slips)]
        if self.defect is not None:
            parts.append(self._defect_columns(keys).reshape(-1, len(keys)))
        entered = [
            *range(measured.n, len(self._channel_noise)),
            *range(first, len(self.solution.groups)),
        ]
        return without_path(self.solution, dict(zip(entered, parts, strict=True)))

    def _copy(self) -> Self:
        other = copy(self)
        for cached in ("slips", "unexplained", "deviance"):
            vars(other).pop(cached, None)
        return other

    def _tightest(self) -> np.ndarray:
        """The lowest standard deviation of each slip, and of the defect if there is one."""
        spacing = self.measured.spacing
        slip = TIGHTEST_SLIP * (self.noise / self.speed).max() / spacing
        defect = TIGHTEST_DEFECT * (self.noise / self.scale).max() / spacing**2
        return np.array([*[slip] * self._n_slips, defect][: self._n_slips + bool(self.defect)])

    def _defect(self, states: States) -> Defect | None:
        recipe, measured = self.recipe, self.measured

        def input_slopes(key: Key) -> np.ndarray:
            return measured.for_dynamics.derivative(measured.input_slopes(recipe, key), 0)

        if not recipe.has_dynamics:
            return None
        # A velocity is known about as well as the positions at two knots let it be.
        errors = self.noise * np.sqrt(measured.step / measured.spacing**3)
        blur = np.r_[measured.spacing, 2 * errors + LEAST_SPEED * self.speed]
        return Defect(recipe, states, self.speed, self.scale, input_slopes, blur)

    def _linearise(self, recipe: Recipe) -> None:
        self.recipe = recipe
        measured, m = self.measured, self._n_slips
        if recipe.responses != self._responses:
            self._responses, self._inputs = recipe.responses, measured.inputs(recipe)
        *of_slips, of_defect = self.looseness
        self.looseness = np.r_[[*of_slips, *[LOOSE] * m][:m], of_defect]

        with np.errstate(all="ignore"):
            points = self._for_slips
            slip = self.slip = Slip(recipe, self._states_at(points), self.speed)
            pairs = zip(self._by_slip(slip.values), self._by_slip(slip.slopes), strict=True)
            self._of_slips = [_group(points, x, slopes, x.shape[1]) for x, slopes in pairs]
            self.defect = self._defect(self.states)
            self._weigh_defect()
            self._sense()
        self._of_channels = self._channel_groups()
        self._solve()

    @property
    def _for_slips(self) -> Points:
        return self.measured.for_constraints if self.recipe.m else self.measured.for_dynamics

    def _by_slip(self, values: np.ndarray) -> list[np.ndarray]:
        """`values` (states, m, ...), split where the standard deviation changes."""
        return np.split(values, self._n_slips, 1) if self._n_slips else []

    def _sense(self) -> None:
        sensed, known = self.start.sensed, self.sensor_noise
        self.sensors: list[SensorMisses] = []
        if sensed:
            used = self.recipe.equations.sensed
            self.sensors = [SensorMisses(self.recipe, sensed, k, self._states_at) for k in used]
        self.sensor_noise = {x.number: known.get(x.number) or x.first_noise() for x in self.sensors}

    @property
    def _sensors_with_noise(self) -> list[tuple[SensorMisses, SensorNoise]]:
        return [(x, self.sensor_noise[x.number]) for x in self.sensors]

    @property
    def _channel_noise(self) -> np.ndarray:
        return np.r_[
            self.noise[: self.measured.n], [x.deviation for x in self.sensor_noise.values()]
        ]

    def _anchors(self) -> Group:
        """A weak hold on the start of what no column measures, which the rest may leave open."""
        measured, n = self.measured, self.recipe.n
        points = measured.space.at([t[:1] for t in measured.times], 2)
        hidden = np.eye(n)[measured.n :]
        slopes = np.zeros((2, len(hidden), 2, n))
        slopes[0, :, 0], slopes[1, :, 1] = hidden * self.frequency / self.speed, hidden / self.speed
        is_firm = self.recipe.equations.cyclic | np.isin(range(n), self.recipe.names.quaternion)
        slopes[0, :, 0] *= np.where(is_firm, FIRM, 1)
        local = points.local_rows(np.tile(slopes.reshape(-1, 2, n), (len(points), 1, 1, 1)))
        return Group(points, np.zeros(local.shape[:2]), local, 0, n)

    def _weigh_defect(self) -> None:
        self._of_defect, self._defect_noise = dict[tuple[float, ...], Group](), None
        if self.defect is not None:
            least, names = self._tightest()[-1], self.recipe.names
            # Where all is measured, a search for each input's delay times its jumps instead.
            mistimed = names.inputs and self.measured.n < self.recipe.n
            jumps = self.measured.input_jumps if mistimed else np.zeros((0, 0))
            self._defect_noise = DefectNoise.of(
                self.defect, self.input_noise, jumps, self.disturbed, least
            )

    def _defect_group(self, looseness: float, input_share: float) -> Group:
        defect, noise = self.defect, self._defect_noise
        assert defect is not None
        if (key := (looseness, input_share) if noise else ()) not in self._of_defect:
            values, slopes = defect.values, defect.slopes
            if noise:
                whitening = noise.whitening(looseness, input_share)
                values = matvec(whitening, values)
                slopes = np.einsum("srn,snok->srok", whitening, slopes, optimize=True)
            self._of_defect = {key: _group(self.measured.for_dynamics, values, slopes, defect.rank)}
            if noise:
                self._of_defect[key].log_scale = noise.log_scale(whitening)
        return self._of_defect[key]

    def _residuals(self, path: np.ndarray) -> list[np.ndarray]:
        each = zip(self.measured.readings, path.T, self.memory, strict=False)
        return [x.whitened(x.misses(column), memory) for x, column, memory in each]

    def _channel_groups(self) -> list[Group]:
        """Without dynamics, the first smoothing's penalty on roughness takes their place."""
        measured, n = self.measured, self.recipe.n
        each = enumerate(zip(measured.readings, self._residuals(self.path), strict=True))
        groups = [x.group(y, self.weights[k], self.memory[k], n, k) for k, (x, y) in each]
        groups += [x.group(noise) for x, noise in self._sensors_with_noise]
        if self.defect is None:
            groups += [measured.roughness(x, n, index) for index, x in enumerate(self.path.T)]
        elif measured.n < n:
            groups.append(self._anchors())
        return groups

    @property
    def _first_equation(self) -> int:
        return len(self._of_channels)

    def _solve(self) -> None:
        self.solution = self._solution_with(self.looseness[: self._n_slips + bool(self.defect)])
        self.looseness = np.r_[
            likely := self.solution.deviations[self._first_equation :],
            self.looseness[len(likely) :],
        ]
        self.status = "ok" if np.isfinite(self.solution.deviance) else "singular"

    def _solution_with(self, looseness: np.ndarray) -> Solution:
        """Near a singular mass, the factor bears only looser equations than were asked for."""
        priors = self.start.roughness if self.defect is None else [ANCHOR]
        of_path = np.r_[self._channel_noise, priors][: self._first_equation]
        for factor in 4.0 ** np.arange(8):
            groups = self._of_channels + self._of_slips
            if self.defect is not None:
                groups.append(self._defect_group(factor * looseness[-1], self.input_share))
            if (solution := Solution(groups, np.r_[of_path, factor * looseness])).ok:
                break
        return solution

    def _solution_at(self, index: int, looseness: float, share: float | None = None) -> Solution:
        """With another standard deviation of one slip or of the defect, or another input share."""
        solution, place = self.solution, self._first_equation + index
        same = looseness == solution.deviations[place] and share in (None, self.input_share)
        if same or index < self._n_slips or not self._defect_noise:
            return solution.with_deviation(place, looseness)
        group = self._defect_group(looseness, share or self.input_share)
        return Solution([*solution.groups[:-1], group], np.r_[solution.deviations[:-1], looseness])


def _group(points: Points, values: np.ndarray, slopes: np.ndarray, rank: int) -> Group:
    root = _root_share(points)
    local = points.local_rows(slopes * root[..., None])
    return Group(points, values * root[..., 0], local, rank * len(points), slopes.shape[3])


def _root_share(points: Points) -> np.ndarray:
    return np.sqrt(points.share)[:, None, None]
