"""From raw drives to a vehicle: the textbook's model, disturbances, more terms, and a network."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from nonholo.components.component import Names
from nonholo.components.recipe import Recipe
from nonholo.components.vehicle import SPEED, TURN, Vehicle
from nonholo.data.channels import duration
from nonholo.data.cutting import Span, Stretch, true_slices
from nonholo.discovery.moves import Move, improved
from nonholo.discovery.term_moves import other_terms
from nonholo.discovery.unit_moves import Units, other_units
from nonholo.discovery.vehicles.pose import rolling_vehicle
from nonholo.discovery.vehicles.terms import VehicleTerms
from nonholo.equations.expressions import Key
from nonholo.errors import InputError
from nonholo.estimation.measurements import Measurements
from nonholo.estimation.objective import Objective
from nonholo.estimation.rollout import Rollout
from nonholo.estimation.shooting import Shooting
from nonholo.estimation.smoothing import Smoothed
from nonholo.estimation.solver import Solver
from nonholo.estimation.windows import Windows

PAST, AHEAD = 1.0, 2.0  # seconds, of a forecast
STEP = 1 / 30  # seconds
FIRST_STEPS = 9  # forecasts so short are nearly linear in the coefficients
FIRST_WINDOWS, SEARCH_WINDOWS, MOST_WINDOWS, FEWEST_WINDOWS = 150, 320, 1200, 30
DISTURBED = 10.0  # times the short forecasts' miss that four in five stay below
LEAST_DISTURBANCE = 0.3  # of the way that is usually covered meanwhile
UNITS, NETWORK_PENALTY = 40, 50.0


class VehicleSearch:
    """In `drives`, which keep their standstills. `start` is None unless they roll."""

    def __init__(self, drives: Sequence[Stretch], names: Names) -> None:
        self.drives, episodes = drives, [x.episode for x in drives]
        self.smoothed = Smoothed.of(Measurements(episodes, 2 * STEP))
        self.q, self.qdot, self.qddot = self.smoothed.derivatives(self.smoothed.measured.times)
        self.commands = np.concatenate([x.u for x in episodes if x.u is not None])
        self.start = rolling_vehicle(names, self.q, self.qdot, self.commands)

    @cached_property
    def windows(self) -> Windows:
        """They are shorter where the drives are."""
        lengths = np.sort([*map(np.ptp, self.smoothed.measured.times)])
        usual = lengths[np.searchsorted(lengths.cumsum(), lengths.sum() / 2)]
        share = min(1, 0.8 * usual / (PAST + AHEAD))
        every = max(3 * STEP, duration(self.smoothed.measured.episodes) / MOST_WINDOWS)
        return Windows.of(
            self.smoothed, share * PAST / 2, STEP, max(1, round(share * AHEAD / STEP)), every
        )

    @property
    def is_long_enough(self) -> bool:
        return len(self.windows) >= FEWEST_WINDOWS and self.windows.steps >= FIRST_STEPS

    def found(
        self, progress: Callable[[Objective], bool]
    ) -> tuple[Shooting, Shooting, str, list[Span]]:
        """The vehicle; the textbook's model and its kind; and what was left out."""
        vehicle = self.start.component(Vehicle) if self.start else None
        assert self.start is not None and vehicle is not None
        if not self.is_long_enough:
            raise InputError(
                "The recording is too short for model=vehicle: expected 15 s of driving or more, "
                "in unbroken stretches of over a second. Record for longer."
            )
        windows, spans, names = self.windows, list[Span](), self.start.names
        kind, textbook = self._textbook(VehicleTerms(vehicle, names))
        terms = VehicleTerms(vehicle, names, _main_effects(textbook.recipe, vehicle))
        fit, solver = textbook, Solver(terms, progress)
        moves = [self._limit(solver, k) for k in range(len(names.inputs))]
        moves += [self._quicker(solver, key) for key in terms.effects]
        moves.append(other_terms(solver, lambda recipe: [*terms.degrees], 10))
        for look in range(2):  # a better model tells a milder disturbance, and clears a false one
            before, spans = spans, self._disturbances(fit.recipe, vehicle)
            if spans != before and len(calm := self._outside(spans)) >= FEWEST_WINDOWS:
                fit = solver.converged(
                    fit.on((windows := calm).thinned(SEARCH_WINDOWS)), 3, pruning=False
                )
            if not look or len(spans) > len(before):
                fit = improved(fit, moves, solver)
        fit = improved(fit, [Move(lambda fit: self._with_network(fit, vehicle, solver))], solver)
        fit = solver.converged(fit.on(windows), 3)
        return fit, solver.converged(textbook.on(windows), 2, pruning=False), kind, spans

    def _textbook(self, terms: VehicleTerms) -> tuple[str, Shooting]:
        """The best of the unicycle and the bicycles, with its own delays and lags."""
        assert self.start is not None
        few, solver, fits = self.windows.thinned(FIRST_WINDOWS), Solver(terms), {}
        short, plane = few.shortened(FIRST_STEPS), terms.vehicle.pose[:2]
        for name, keys in terms.textbooks().items():
            fit = _linear_in(Shooting(short, self.start, self.smoothed.noise, plane), keys, solver)
            if terms.rolling:
                fit = improved(fit, [other_terms(solver, lambda _: terms.rolling, 2)], solver)
            fit = solver.converged(fit, 4, pruning=False, enough=50)
            fit = _linear_in(fit.on(few), keys, solver)  # a drag may show only in longer forecasts
            fits[name] = solver.converged(fit, 6, pruning=False, enough=30)
        name = min(fits, key=lambda x: fits[x].deviance)
        best = fits[name].on(self.windows.thinned(SEARCH_WINDOWS))
        return name.split()[0], solver.converged(best, 10, pruning=False)

    def _limit(self, solver: Solver, k: int) -> Move[Shooting]:
        """A limit that no command reaches has no slope, so each is tried from well within."""

        def rivals(fit: Shooting) -> Iterator[Shooting]:
            if ("limit", k) not in fit.recipe.values:
                reach = np.abs(self.commands[:, k] - fit.recipe.responses[k].neutral).max()
                limited = fit.moved(fit.recipe.with_values({("limit", k): 0.75 * reach}))
                yield solver.converged(limited, 3, pruning=False)

        return Move(rivals)

    def _quicker(self, solver: Solver, effect: Key) -> Move[Shooting]:
        """A lag and a settling time can trade places, which no small step undoes."""
        lag, settling = ("lag", int(re.findall(r"\d+", effect[2])[0])), ("settling", effect[1])

        def rivals(fit: Shooting) -> Iterator[Shooting]:
            if (values := fit.recipe.values)[lag] > values[settling] > STEP:
                traded = fit.recipe.with_values({lag: values[settling], settling: values[lag]})
                yield solver.converged(fit.moved(traded), 5, pruning=False)

        return Move(rivals)

    def _with_network(self, fit: Shooting, vehicle: Vehicle, solver: Solver) -> Iterator[Shooting]:
        """Gaussian units amid the recorded motion, which add to the two goals."""
        from scipy.cluster.vq import kmeans2

        points = np.unique(
            np.c_[fit.rollout.paths[:, 0, fit.recipe.n :], fit.states.u] / vehicle.usual, axis=0
        )
        if len(points) >= 4 * UNITS:
            centres = kmeans2(points, UNITS, minit="++", rng=np.random.default_rng(0))[0]
            gaps = np.sort(np.linalg.norm(centres[:, None] - centres, axis=2), 1)[:, 3]
            vehicle = replace(
                vehicle, centres=tuple(map(tuple, centres.tolist())), width=float(np.median(gaps))
            )
            keys = [("vehicle unit", k, unit) for k in (SPEED, TURN) for unit in range(UNITS)]
            move: Move[Shooting] = other_units(
                solver,
                Units(keys, [slice(0, UNITS), slice(UNITS, 2 * UNITS)], penalty=NETWORK_PENALTY),
            )
            yield from move.rivals(fit.moved(fit.recipe.with_component(vehicle)))

    def _disturbances(self, recipe: Recipe, vehicle: Vehicle) -> list[Span]:
        """Where short forecasts fail grossly, as when the vehicle is picked up or hits a wall."""
        seconds = FIRST_STEPS * STEP
        windows, (x, y, heading) = (
            Windows.of(self.smoothed, PAST / 2, STEP, FIRST_STEPS, seconds / 2),
            vehicle.pose,
        )
        paths = Rollout(recipe, windows, windows.start, windows.inputs(recipe)).paths
        misses = paths[:, -1, : recipe.n] - windows.recorded[:, -1]
        shares = np.nan_to_num(
            np.c_[np.hypot(misses[:, x], misses[:, y]), np.abs(misses[:, heading])]
        )
        shares /= seconds * np.array(vehicle.usual[:2])
        failed = (
            shares > np.maximum(DISTURBED * np.quantile(shares, 0.8, axis=0), LEAST_DISTURBANCE)
        ).any(1)
        spans = []
        for number in np.unique(windows.episode[failed]):
            began, near = (
                windows.began[windows.episode == number],
                np.convolve(failed[windows.episode == number], np.ones(5))[2:-2] > 0,
            )
            spans += [
                Span(
                    self.drives[number].run, float(began[rows][0]), float(began[rows][-1] + seconds)
                )
                for rows in true_slices(near)
            ]
        return spans

    def _outside(self, spans: Sequence[Span]) -> Windows:
        windows = self.windows
        runs, calm = (
            np.array([x.run for x in self.drives])[windows.episode],
            np.ones(len(windows), bool),
        )
        for run, first, last in spans:
            calm &= (
                (runs != run)
                | (windows.began > last)
                | (windows.began + STEP * windows.steps < first)
            )
        return windows[calm]


def _main_effects(textbook: Recipe, vehicle: Vehicle) -> dict[Key, float]:
    """The coefficient of the term through which each command acts most."""
    strongest = dict[int, tuple[float, Key]]()
    for key, value in textbook.values.items():
        if key[0] == "vehicle term" and (command := re.fullmatch(r"u(\d+)(\*w0)?", key[2])):
            effect, number = abs(value) / vehicle.usual[key[1]], int(command[1])
            strongest[number] = max(strongest.get(number, (0.0, key)), (effect, key))
    return {key: textbook.values[key] for _, key in strongest.values()}


def _linear_in(fit: Shooting, keys: Sequence[object], solver: Solver) -> Shooting:
    """One step in new terms, while all else is held."""
    held = fit.moved(replace(fit.recipe, fixed=frozenset(fit.recipe.values.keys() - keys)))
    moved = solver.step(held, keys).without(0)
    return moved.moved(replace(moved.recipe, fixed=frozenset())) if moved.ok else fit
