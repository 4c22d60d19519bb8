"""Parts of a model's equations at many states at once, with their exact Jacobians.

A quantity is a function from `Equations` to one of CasADi's matrices. Each is compiled once.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple

import casadi as ca
import numpy as np

from nonholo.components.actuators import Actuators
from nonholo.components.component import Names
from nonholo.components.recipe import Recipe, equations_of
from nonholo.components.terms import Product, Term, product_expression
from nonholo.data.samples import evenly
from nonholo.equations.equations import Equations
from nonholo.equations.evaluator import Evaluator, MatrixEvaluator
from nonholo.equations.expressions import Key
from nonholo.equations.friction import sticking
from nonholo.equations.symbols import SX, column, symbolic, variables

Quantity = Callable[[Equations], SX]
SHARPNESS = 2.0  # of the jump that a spline makes of dry friction, in its `clearance`
KEPT_BLOCKS = 16  # of library terms


class States(NamedTuple):
    """Arrays (states, ·). `u` is what the equations read: the inputs, or their actuators."""

    q: np.ndarray
    qdot: np.ndarray
    qddot: np.ndarray
    u: np.ndarray

    def thinned(self, most: int) -> "States":
        return States(*(evenly(x, most) for x in self))


def constraints(equations: Equations) -> SX:
    return equations.enforced


def normals(equations: Equations) -> SX:
    return equations.normals


def mass(equations: Equations) -> SX:
    return equations.mass


def momentum(equations: Equations) -> SX:
    return equations.momentum


def force(equations: Equations) -> SX:
    return equations.force


def imbalance(equations: Equations) -> SX:
    return equations.imbalance


def readings(equations: Equations) -> SX:
    return equations.readings


def multipliers_of(equations: Equations) -> SX:
    """λ, for quantities that take it as given."""
    return variables("multiplier", equations.m)


def excess_of(equations: Equations) -> SX:
    """A further acceleration that is given."""
    return variables("excess", equations.n)


def push_of(equations: Equations) -> SX:
    """A further force. It is zero, and serves to find how a motion would respond to one."""
    return variables("push", equations.n)


def _inputs(equations: Equations) -> list[SX]:
    state = [equations.q, equations.qdot, equations.qddot, equations.u]
    return [*state, multipliers_of(equations), excess_of(equations), _blur_of(equations)]


def _blur_of(equations: Equations) -> SX:
    """How well the states are known: the time that they smear, and each velocity's error."""
    return variables("blur", 1 + equations.n)


def clearance(equations: Equations) -> SX:
    """Each speed with dry friction, over what it must exceed for its sign to be sure."""
    slides, blur = equations.dry[1], _blur_of(equations)
    errors = ca.jacobian(slides, equations.qdot) ** 2 @ blur[1:] ** 2
    return slides / ca.sqrt((blur[0] * equations.rate_of(slides)) ** 2 + errors + 1e-200)


def without_push(values: SX, equations: Equations) -> SX:
    push = push_of(equations)
    return ca.substitute(values, push, 0 * push) if ca.depends_on(values, push) else values


def _flat(matrix: SX) -> SX:
    return ca.vec(matrix.T)


class At:
    """A recipe at some states.

    `input_slopes` gives the derivative (states, k) of `states.u` by an actuator's parameter. Each
    dry(s) is the sign of s, as far as the `blur` lets that be known, and has no slope. With a time
    of `settling`, it sticks instead.
    """

    def __init__(
        self,
        recipe: Recipe,
        states: States,
        multipliers: np.ndarray | None = None,
        excess: np.ndarray | None = None,
        input_slopes: Callable[[Key], np.ndarray] | None = None,
        blur: np.ndarray | None = None,
        settling: float = 0.0,
    ) -> None:
        self.recipe, self.count, self.input_slopes = recipe, len(states.q), input_slopes
        further = (multipliers, recipe.m), (excess, recipe.n), (blur, 1 + recipe.n)
        self._arguments = [*states, *(np.zeros(size) if x is None else x for x, size in further)]
        self.settling = settling

    def equations_of(self, recipe: Recipe) -> Equations:
        equations, key = recipe.equations, (sticking, self.settling)
        if self.settling and key not in equations.compiled:
            pushed = replace(equations, forces=equations.forces + push_of(equations), compiled={})
            equations.compiled[key] = sticking(pushed, self.settling)
        return equations.compiled[key] if self.settling else equations

    def value(self, quantity: Quantity) -> np.ndarray:
        """(states, rows) for a column."""
        return self.matrix(quantity)[..., 0]

    def matrix(self, quantity: Quantity) -> np.ndarray:
        evaluator = _compiled(self.equations_of(self.recipe), quantity, "")
        return np.asarray(evaluator(*self._arguments, self.recipe.theta))

    def by_states(self, quantity: Quantity, letters: str) -> np.ndarray:
        """(states, rows, ·): the Jacobian by some of q, v, a, u, d (dry) and f (push)."""
        evaluator = _compiled(self.equations_of(self.recipe), quantity, letters)
        return np.asarray(evaluator(*self._arguments, self.recipe.theta))

    def by_parameters(self, quantity: Quantity, keys: Sequence[Key]) -> np.ndarray:
        """(states, rows, keys), where the rows of a matrix follow each other.

        A key that the recipe lacks stands for a new parameter at zero.
        """
        rows = _compiled(self.equations_of(self.recipe), quantity, "theta").shape[0]
        jacobian = np.zeros((self.count, rows * len(keys)))
        for row, columns, values in self.nonzero_slopes(quantity, keys):
            jacobian[:, row * len(keys) + columns] = values
        return jacobian.reshape(self.count, rows, len(keys))

    def nonzero_slopes(
        self, quantity: Quantity, keys: Sequence[Key]
    ) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
        """The same Jacobian in pieces: rows, columns, and their values (states, ·)."""
        recipe, place = self.recipe, {key: index for index, key in enumerate(keys)}
        late = [key for key in keys if isinstance(recipe.owner(key), Actuators)]
        if late and self.input_slopes:
            by_inputs = self.by_states(quantity, "u")
            rows = np.flatnonzero(by_inputs.any((0, 2)))
            for key in late:
                values = (by_inputs[:, rows] * self.input_slopes(key)[:, None]).sum(2)
                yield rows, np.full(len(rows), place[key]), values
        for key in late:
            del place[key]
        new_terms = {key for key in place if isinstance(key, Term) and key not in recipe.values}
        if further := place.keys() - new_terms - recipe.values.keys():
            recipe = recipe.with_values(dict.fromkeys(further, 0.0))
        blocks = [(x, np.zeros(0)) for x in _blocks_with(recipe.names, recipe.m, new_terms)]
        for equations, theta in [(self.equations_of(recipe), recipe.theta), *blocks]:
            wanted = np.array([place.pop(key, -1) for key in equations.keys], int)
            if (wanted >= 0).any():
                linear = len(theta) < len(wanted)
                evaluator = _compiled(equations, quantity, "linear" if linear else "theta")
                rows, columns = np.divmod(evaluator.places, len(wanted))
                kept = wanted[columns] >= 0
                values = evaluator.nonzeros(*self._arguments, theta)
                yield rows[kept], wanted[columns[kept]], values if kept.all() else values.T[kept].T


def _compiled(equations: Equations, quantity: Quantity, by: str) -> MatrixEvaluator:
    """The quantity itself, or its Jacobian. A "linear" one by θ does not depend on θ."""
    if (quantity, by) not in equations.compiled:
        result, inputs = quantity(equations), [*_inputs(equations), equations.theta]
        if by in ("theta", "linear"):
            result = ca.jacobian(_flat(result), equations.theta)
        elif by:
            named = {"q": equations.q, "v": equations.qdot, "a": equations.qddot, "u": equations.u}
            named |= {"d": equations.dry[0], "f": push_of(equations)}
            result = ca.jacobian(_flat(result), column(named[letter] for letter in by))
        if (signs := equations.dry[0]).numel():
            result = ca.substitute(result, signs, ca.tanh(SHARPNESS * clearance(equations)))
        result = without_push(result, equations)
        evaluator = MatrixEvaluator(inputs[:-1] if by == "linear" else inputs, result)
        equations.compiled[quantity, by] = evaluator
    compiled: MatrixEvaluator = equations.compiled[quantity, by]
    return compiled


@lru_cache(4)
def _blocks(shape: tuple[int, ...]) -> list[Equations]:
    return []


def _blocks_with(names: Names, m: int, terms: set[Term]) -> list[Equations]:
    """Equations that have these terms between them.

    A term's share does not depend on any other. So a library is compiled once, and each later
    round of a search adds only a block of the terms that are new.
    """
    if not terms:
        return []
    blocks = _blocks(
        (*map(len, (names.coordinates, names.inputs, names.sensors)), names.n_states, m)
    )
    needed = []
    for block in blocks:
        if not terms.isdisjoint(block.keys):
            needed.append(block)
            terms = terms.difference(block.keys)
    if terms:
        needed.append(equations_of.__wrapped__(names, (), frozenset(terms), m))
    blocks[:] = [*needed, *(x for x in blocks if x not in needed)][:KEPT_BLOCKS]
    return needed


def products_at(products: Sequence[Product], q: np.ndarray) -> np.ndarray:
    """(states, products): functions of the positions."""
    return np.asarray(_products(tuple(products), q.shape[1])(q))


@lru_cache(256)
def _products(products: tuple[Product, ...], n: int) -> Evaluator:
    return Evaluator.of(
        [variables("q", n)], column(symbolic(product_expression(x)) for x in products)
    )
