"""First values of stated parameters, and a first path, where some of the state is not measured."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from nonholo.components.component import Part
from nonholo.components.recipe import Recipe
from nonholo.components.statement import Statement
from nonholo.discovery.balancing import Balance
from nonholo.discovery.mirror_images import with_likely_signs
from nonholo.equations.expressions import Expression, Key, Operand, name, parameter
from nonholo.errors import InputError
from nonholo.estimation.collocation import Collocation
from nonholo.estimation.gauge import has_positive_mass
from nonholo.estimation.hidden_paths import STEPS, first_path, windows_of
from nonholo.estimation.quantities import States
from nonholo.estimation.smoothing import Smoothed
from nonholo.estimation.solver import OwnTerms, Solver
from nonholo.estimation.window_fits import Draws, WindowFits
from nonholo.watch import has_time

DRAWS, FINALISTS, MOST_BATCHES = 24, 4, 4
FEW_WINDOWS, MANY_WINDOWS, SHORT = 14, 40, 32
PACES = (1.0, 3.0, 9.0, 0.3)  # how much quicker than the measured motion the hidden one may be
PROMISING = 2.0  # times the best score of the windows, up to which a draw gets a whole path
ALIKE = 10.0  # in the deviance


def hidden_start(smoothed: Smoothed, recipe: Recipe) -> Collocation:
    """`recipe` has a statement, but no values yet. The result has any equally good `solutions`.

    Batches of draws go on until a fit leaves only noise, or until two have led to the same one.
    """
    paces = [_Guessing(smoothed, recipe, pace) for pace in PACES]
    guessing, solver, fits = paces[0], Solver(OwnTerms(recipe.n)), list[Collocation]()
    least = np.inf
    for finalists in _finalists(smoothed, paces):
        before, agrees = min((x.deviance for x in fits), default=np.inf), False
        least = finalists.scores.min(initial=least)
        for number in np.flatnonzero(finalists.scores <= PROMISING * least):
            if fits and not has_time():
                break
            drawn = guessing.with_theta(finalists.theta[number])
            centre, spread = (x[number] for x in _spread_of(finalists))
            fit = Collocation(smoothed, drawn, first_path(smoothed, drawn, centre, spread))
            if (fit := solver.converged(fit, 20, pruning=False)).ok and np.isfinite(fit.deviance):
                fits.append(fit)
                agrees |= abs(fit.deviance - before) < ALIKE * fit.temper
        least_wrong = min(fits, key=lambda x: x.deviance, default=None)
        if least_wrong and (agrees or least_wrong.leaves_only_noise or not has_time()):
            break
    if not fits:
        raise InputError(
            "No values were found at which the stated physics is finite and has a positive mass. "
            "Check its signs, the known values and the bounds, or give guesses."
        )
    lowest = min(x.deviance for x in fits)
    best = [with_likely_signs(x) for x in fits if x.deviance < lowest + ALIKE]
    best.sort(key=lambda x: (*guessing.oddness(x.recipe.theta), x.deviance))
    return best[0].moved(replace(best[0].recipe, solutions=tuple(x.recipe.values for x in best)))


def _finalists(smoothed: Smoothed, paces: Sequence["_Guessing"]) -> Iterator[Draws]:
    """Of each batch: those that fit short windows best, refined on more and longer ones."""
    recipe, count = paces[0].recipe, DRAWS // len(paces)
    few = WindowFits(recipe, smoothed, windows_of(smoothed, SHORT, False).thinned(FEW_WINDOWS))
    many = WindowFits(recipe, smoothed, windows_of(smoothed, STEPS, False).thinned(MANY_WINDOWS))
    best, random = None, np.random.default_rng(0)
    for batch in range(MOST_BATCHES):
        with np.errstate(all="ignore"):
            share = count if best is None else count // 2
            drawn = [x.drawn(range(batch * count, batch * count + share)) for x in paces]
            if best is not None:
                drawn.append(_around(best[np.zeros(DRAWS // 2, int)], random))
            draws = few.started(*map(np.concatenate, zip(*drawn, strict=True)))
            for kept in (DRAWS // 2, FINALISTS):
                if len(draws.theta):
                    draws = few.refined(few.redrawn(few.refined(draws, 5)), 3)
                    draws = _with_mass(draws, recipe).best(kept)
            if not len(draws.theta):
                continue
            draws = many.started(draws.theta, draws.sizes, *_spread_of(draws))
            for _ in range(1 + has_time()):
                draws = many.refined(many.redrawn(draws), 6)
            draws = _with_mass(draws, recipe).best(FINALISTS)
        if len(draws.theta) and (best is None or draws.scores[0] < best.scores[0]):
            best = draws.best(1)
        yield draws


def _around(draws: Draws, random: np.random.Generator) -> tuple[np.ndarray, ...]:
    """Another solution often lies near, as where two time constants have traded places."""
    theta = draws.theta * np.exp(random.normal(0, 1, draws.theta.shape))
    centre, spread = _spread_of(draws)
    return theta, np.abs(theta), centre, np.maximum(spread, 0.5 * np.abs(centre))


def _spread_of(draws: Draws) -> tuple[np.ndarray, np.ndarray]:
    """The centre and the spread of the starts that were found, without the wild ones."""
    low, middle, high = np.quantile(draws.starts, [0.1, 0.5, 0.9], axis=1)
    return middle, np.maximum((high - low) / 2, 0.01 * draws.spread)


def _with_mass(draws: Draws, recipe: Recipe) -> Draws:
    """Only those whose mass is positive at their starts."""
    kept = []
    for theta, starts in zip(draws.theta, draws.starts, strict=True):
        (q, qdot), u = np.split(starts, 2, 1), np.zeros(len(recipe.names.inputs))
        drawn = recipe.with_values(dict(zip(recipe.equations.keys, theta, strict=True)))
        finite = np.isfinite(theta).all() and np.isfinite(starts).all()
        kept.append(
            finite and has_positive_mass(drawn, States(q, qdot, 0 * q, u), np.ones(recipe.n))
        )
    return draws[np.array(kept, bool)]


class _Guessing:
    """Draws of the parameters, in which the size of each hidden length and state is one too."""

    def __init__(self, smoothed: Smoothed, recipe: Recipe, pace: float) -> None:
        statement = recipe.component(Statement)
        assert statement is not None
        self.recipe = recipe = recipe.with_values(dict.fromkeys(statement.keys, 1.0))
        names, measured, guesses = recipe.names, smoothed.measured, statement.physics.guess
        self.random, self.n = np.random.default_rng(0), recipe.n
        self.frequency = min(pace * _frequency(smoothed), 1 / measured.spacing)
        self.unmeasured = range(measured.n, recipe.n)
        self.usual = [guesses.get(names.coordinates[k], 0.0) for k in range(recipe.n)]
        self.sized = [k for k in self.unmeasured if not names.is_angle[k]]
        self.keys: list[Key] = [*recipe.equations.keys, *(("size", k) for k in self.sized)]
        bounds = [*map(recipe.bounds, recipe.equations.keys), *[(0.0, np.inf)] * len(self.sized)]
        self.low, self.high = np.array(bounds).reshape(-1, 2).T
        given = [guesses.get(key[1], np.nan) for key in recipe.equations.keys]
        self.guess = np.array([*given, *(abs(self.usual[k]) or np.nan for k in self.sized)])
        states = self._states(smoothed)
        reach: list[Operand] = (states.qdot.std(0) / self.frequency).tolist()
        for k in self.sized:
            reach[k] = parameter(("size", k))
        parts = [self._with_sizes(x, smoothed) for x in statement.parts()]
        self.balance = Balance(states, reach, recipe, parts, self.keys)

    def _states(self, smoothed: Smoothed) -> States:
        """As recorded, with random values of size one for all that is unmeasured."""
        measured, names = smoothed.measured, self.recipe.names
        points = measured.for_dynamics
        rates = self.frequency ** (
            np.arange(3)[:, None] - (np.arange(self.n) >= names.n_mechanical)
        )
        values = self.random.normal(size=(3, len(points), self.n)) * rates[:, None]
        values[..., : measured.n] = [points.derivative(smoothed.path, order) for order in range(3)]
        return States(
            values[0], values[1], values[2], points.derivative(measured.inputs(self.recipe), 0)
        )

    def _with_sizes(self, part: Part, smoothed: Smoothed) -> Part:
        """A rate or a reading is balanced against the size that it should have."""
        target, number, expression = part
        if target == "rate":
            expression += self.frequency * name(f"v{number}")
        elif target == "sensor" and smoothed.sensed:
            expression += float(smoothed.sensed.measured.spread[number])

        def sized(word: str) -> Expression:
            has_size = word[0] in "qva" and int(word[1:]) in self.sized
            return name(word) * (parameter(("size", int(word[1:]))) if has_size else 1)

        return Part(target, number, expression.replaced("name", sized))

    def drawn(self, numbers: range) -> tuple[np.ndarray, ...]:
        """The first four fields of `Draws`."""
        values = [
            self.balance.start(k, self.guess, self.low, self.high, {}, self.random) for k in numbers
        ]
        theta, sizes = np.split(np.array(values), [len(self.recipe.equations.keys)], 1)
        spread = np.ones((len(theta), 2, self.n))
        spread[:, :, self.sized] = sizes[:, None]
        first = self.recipe.names.n_mechanical
        spread[:, 1, :first] *= self.frequency
        centre = np.zeros_like(spread)
        centre[:, 0, :first], centre[:, 1, first:] = self.usual[:first], self.usual[first:]
        return theta, np.abs(theta), centre.reshape(len(theta), -1), spread.reshape(len(theta), -1)

    def with_theta(self, theta: np.ndarray) -> Recipe:
        keys = self.recipe.equations.keys
        return self.recipe.with_values(dict(zip(keys, theta.tolist(), strict=True)))

    def oddness(self, theta: np.ndarray) -> tuple[float, int]:
        """How far it is from the guesses, roughly, and how many parameters are negative."""
        guess = self.guess[: len(theta)]
        apart = np.abs(theta - guess) / (np.abs(theta) + np.abs(guess) + 1e-300)
        return round(float(np.nansum(apart)), 1), int((theta < 0).sum())


def _frequency(smoothed: Smoothed) -> float:
    """Of the motion, in rad/s, as the quickest of the channels shows it."""
    points, found = smoothed.measured.for_dynamics, []
    for each, order in ((smoothed, 1), (smoothed.sensed, 0)):
        if each:
            lower, higher = (points.derivative(each.path, order + k).std(0) for k in (0, 1))
            found += (higher / lower.clip(1e-300)).tolist()
    return float(np.median(found))
