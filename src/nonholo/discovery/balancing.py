"""First values of stated parameters, which need no guesses and no particular units.

Whatever a formula adds up is likely to be of one size, and the argument of a function to be near
one. So the values are those that balance every sum in the text, with some scatter.
"""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np
import scipy  # whose parts are slow to import, and load on first use

from nonholo.components.component import Part
from nonholo.components.recipe import Recipe
from nonholo.components.statement import Statement
from nonholo.equations.evaluator import Evaluator
from nonholo.equations.expressions import FUNCTIONS, Expression, Key, Operand, add, parameter
from nonholo.equations.symbols import (
    column,
    parameter_symbol,
    symbolic,
    variables,
    with_plain_signs,
)
from nonholo.estimation.quantities import States

STATES = 40
FOUND_SCALE = ("scale of the found terms",)  # their common factor, as a further parameter
USUAL_POWERS = (1.0, 1.5, 2.0, 3.0)


class Balance:
    """For the `keys` in these `parts`, where each coordinate usually moves by its `reach`.

    The found terms of `recipe`'s L are one more summand.
    """

    def __init__(
        self,
        states: States,
        reach: Sequence[Operand],
        recipe: Recipe,
        parts: Sequence[Part],
        keys: list[Key],
    ) -> None:
        statement = recipe.component(Statement)
        assert statement is not None
        self.keys, self.states, self.shaping = keys, states.thinned(STATES), statement.shaping
        self.places = {x: k for k, x in enumerate(keys)}
        works = ("lagrangian", "force", "torque")
        sums = [x.expression.summands() for x in parts if x.target not in works]
        energies = [y for x in parts if x.target == "lagrangian" for y in x.expression.summands()]
        for part in (x for x in parts if x.target == "force"):  # by its work in a usual move
            energies += [x * reach[part.number] for x in part.expression.summands()]
        energies += [y for x in parts if x.target == "torque" for y in x.expression.summands()]
        if found := [c * x.expression() for x, c in recipe.terms.items() if x.is_mass]:
            energies.append(parameter(FOUND_SCALE) * add(*found))
        inner = [y for x in (*energies, *(y for x in sums for y in x)) for y in x.walk()]
        self.inner_sums = [x for x in inner if x.operation == "add" and x.leaves("parameter")]
        sums = [x for x in (tuple(energies), *sums, *(x.arguments for x in self.inner_sums)) if x]
        arguments = [
            x.arguments[0]
            for x in inner
            if x.operation in FUNCTIONS and x.operation not in ("sqrt", "abs", "sign", "min", "max")
        ]
        arguments = [x for x in arguments if x.leaves("parameter") and x.leaves("name")]
        self.exponents = [
            y for x in inner if x.operation == "power" for y in x.arguments[1].leaves("parameter")
        ]
        summands = [y for x in sums for y in x]
        self.group = np.r_[
            np.repeat(np.arange(len(sums)), [*map(len, sums)]), np.full(len(arguments), -1)
        ]
        # A potential counts by how much it varies, and so does an argument.
        potentials = {
            y
            for x in parts
            if x.target == "lagrangian"
            for y in x.expression.summands()
            if not _moves(y)
        }
        self.varying = np.array([x in potentials for x in summands] + [True] * len(arguments), bool)
        self.in_mass = np.array(
            [
                any(x.target == "lagrangian" for x in parts) and (k >= len(energies) or _moves(x))
                for k, x in enumerate(summands)
            ]
            + [False] * len(arguments),
            bool,
        )
        n, k = recipe.n, len(recipe.names.inputs)
        self._symbols = [
            variables("q", n),
            variables("v", n),
            variables("a", n),
            variables("u", k),
            column(map(parameter_symbol, keys)),
        ]
        self._evaluator = Evaluator.of(
            self._symbols, with_plain_signs(column(map(symbolic, [*summands, *arguments])))
        )

    def start(
        self,
        number: int,
        guess: np.ndarray,
        low: np.ndarray,
        high: np.ndarray,
        known: Mapping[Key, float],
        random: np.random.Generator,
    ) -> np.ndarray:
        """The first has the guesses and positive values. Later ones are ever more random."""
        flipped = (random.random(len(low)) < 0.2 * (number > 2)) & (low < 0)
        held = np.where(
            np.isfinite(high - low), low + (high - low) * random.random(len(low)), np.nan
        )
        if not number % 2:
            held = np.where(np.isnan(guess), held, guess)
        finite = {key: x for key, x in zip(self.keys, held, strict=True) if np.isfinite(x)}
        signs = np.where((high <= 0) | flipped, -1.0, 1.0)
        return self._drawn(signs, finite | dict(known), 0.8 * (number > 0), random).clip(low, high)

    def _drawn(
        self,
        signs: np.ndarray,
        held: Mapping[Key, float],
        scatter: float,
        random: np.random.Generator,
    ) -> np.ndarray:
        """With these `signs`, and the values that are `held`."""
        held = {key: random.choice(USUAL_POWERS) for key in self.exponents} | dict(held)
        values = signs * np.exp(random.normal(0, 0.3, len(signs)))
        values[[self.places[x] for x in held]] = [*held.values()]
        aims = np.where(
            self.group < 0,
            random.uniform(-0.9, 2.8, len(self.group)),
            random.normal(0, scatter, len(self.group)),
        )
        values = self._balanced(values, held, aims)
        if offsets := {key: x for key, x in self._offsets(values, random) if key not in held}:
            values[[self.places[x] for x in offsets]] = [*offsets.values()]
            values = self._balanced(values, held | offsets, aims)
        return values

    def _offsets(
        self, values: np.ndarray, random: np.random.Generator
    ) -> Iterator[tuple[Key, float]]:
        """A parameter that is added within a function may be a place: where that sum is zero."""
        for total in self.inner_sums:
            for sign, key in (
                (s, x) for x in total.leaves("parameter") if x in self.shaping for s in (1, -1)
            ):
                if (
                    sign * parameter(key) in total.arguments
                    and total.leaves("name")
                    and random.random() < 0.8
                ):
                    at = self._at(
                        Evaluator.of(self._symbols, with_plain_signs(symbolic(total))), values
                    )
                    yield key, values[self.places[key]] - sign * random.choice(at[:, 0])

    def _at(self, evaluator: Evaluator, values: np.ndarray) -> np.ndarray:
        return np.asarray(evaluator(*self.states, values))

    def _balanced(
        self, values: np.ndarray, held: Mapping[Key, float], aims: np.ndarray
    ) -> np.ndarray:
        if not (free := [k for k, key in enumerate(self.keys) if key not in held]):
            return values
        members = self.group == np.arange(self.group.max() + 1)[:, None]
        first = self._at(self._evaluator, values)
        # What changes its sign must stay below the rest of its sum, or the mass would.
        swinging = self.in_mass & (first.min(0) * first.max(0) < 0)
        aims = aims - swinging * np.log(1.7 + members @ (1.0 * swinging) @ members)

        def at(logs: np.ndarray) -> np.ndarray:
            changed = values.copy()
            changed[free] *= np.exp(logs)
            return changed

        def imbalance(logs: np.ndarray) -> np.ndarray:
            each = self._at(self._evaluator, at(logs))
            sizes = np.sqrt(((each - self.varying * each.mean(0)) ** 2).mean(0))
            acting = np.isfinite(sizes) & (sizes > 1e-12 * np.abs(each).max(0))
            misses = np.where(acting, np.log(sizes) - aims, 0.0)
            means = members @ misses / (members @ (1.0 * acting)).clip(1)
            return np.r_[(misses - means @ members) * acting, 1e-3 * logs]

        return at(
            scipy.optimize.least_squares(
                imbalance, np.zeros(len(free)), method="lm", ftol=1e-2, max_nfev=20 * len(free) + 20
            ).x
        )


def _moves(expression: Expression) -> bool:
    return any(word.startswith("v") for word in expression.leaves("name"))
