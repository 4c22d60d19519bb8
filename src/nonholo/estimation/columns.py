"""Each term's share in the equations of motion, at many states at once.

The equations are linear in the coefficients, so these columns give both their value and their
Jacobian by the coefficients. They take complex states, which gives the Jacobian by the states.
"""

from collections.abc import Callable, Sequence
from functools import cached_property, lru_cache, partial

import numpy as np

from nonholo.models.functions import evaluated, expression_of, grouped, slope_of
from nonholo.models.terms import FRICTION_LAWS, Product, Term

STEP = 1e-30
CHUNK = 256  # states, whose arrays stay in the processor's cache


class Functions:
    """Products of factors, with the batch last."""

    def __init__(self, products: Sequence[Product], n: int) -> None:
        general = [row for row, x in enumerate(products) if x and x[0].text]
        self.general = [
            (text, np.array(general)[own], constants, {*products[general[own[0]]][0].coordinates})
            for text, own, constants in grouped([products[row][0] for row in general])
        ]
        products = [() if x and x[0].text else x for x in products]
        self.factors = sorted({factor for product in products for factor in product})
        place = {factor: row for row, factor in enumerate(self.factors)}
        depth, one = max([1, *map(len, products)]), len(place)
        rows = [
            [place[x] for x in product] + [one] * (depth - len(product)) for product in products
        ]
        self.rows = np.array(rows, int).reshape(-1, depth).T
        self.arguments = np.zeros((one + 1, n))
        for argument, factor in zip(self.arguments, self.factors, strict=False):
            argument[factor.index] = 1
            argument[factor.other] += factor.sign

    def _factors(self, q: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        values = self.arguments @ q.T - np.array([*(x.origin for x in self.factors), 0])[:, None]
        slopes = np.ones_like(values)
        values[-1] = 1
        for row, (kind, *_) in enumerate(self.factors):
            x = values[row]
            if kind == "sin":
                values[row], slopes[row] = np.sin(x), np.cos(x)
            elif kind == "cos":
                values[row], slopes[row] = np.cos(x), -np.sin(x)
            elif kind == "inverse":
                values[row], slopes[row] = 1 / x, -1 / x**2
        return values, slopes

    def values(self, q: np.ndarray) -> np.ndarray:
        """(products, states)"""
        return self._with_general(self._factors(q)[0][self.rows].prod(0), q)

    def _with_general(self, values: np.ndarray, q: np.ndarray) -> np.ndarray:
        for text, rows, constants, _ in self.general:
            values[rows] = evaluated(expression_of(text), np, constants, q=q).T
        return values

    def with_gradients(self, q: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Also (n, products, states)."""
        values, slopes = self._factors(q)
        each = values[self.rows]
        gradients = np.zeros((q.shape[1], *each.shape[1:]), each.dtype)
        for place, rows in enumerate(self.rows):
            partial = np.delete(each, place, 0).prod(0) * slopes[rows]
            product, coordinate = self.arguments[rows].nonzero()
            signs = self.arguments[rows[product], coordinate, None]
            gradients[coordinate, product] += signs * partial[product]
        for text, rows, constants, coordinates in self.general:
            for index in coordinates:
                gradients[index, rows] = evaluated(
                    slope_of(text, f"q{index}"), np, constants, q=q
                ).T
        return self._with_general(each.prod(0), q), gradients


class _Monomials:
    """The monomials of the chosen terms. A velocity of index n is the number one."""

    def __init__(
        self,
        terms: Sequence[Term],
        chosen: Callable[[Term], bool],
        place: dict[Product, int],
        n: int,
    ) -> None:
        rows = [
            (column, place.get(x.product, 0), *(*x.velocities, n, n)[:2], x.sign, term.number)
            for column, term in enumerate(terms)
            if chosen(term)
            for x in term.monomials
        ]
        table = np.array(rows, int).reshape(-1, 6).T
        self.column, self.function, self.first, self.second, self.sign, self.number = table


class _Table:
    def __init__(self, terms: tuple[Term, ...], n: int) -> None:
        curved = {term for term in terms if term.is_nonlinear}
        general = {term for term in curved if not term.monomials[0].velocities}
        of_q = (
            term for term in terms if term.role != "force" and not (general and term in general)
        )

        def with_roles(*roles: str) -> _Monomials:
            return _Monomials(
                terms, lambda x: x.role in roles and not (curved and x in curved), place, n
            )

        products = list(dict.fromkeys(x.product for term in of_q for x in term.monomials)) or [
            ()
        ] * bool(general)
        place = {product: row for row, product in enumerate(products)}
        self.functions = Functions(products, n)
        self.lagrangian, self.constraint, self.law, self.force = (
            with_roles(*roles)
            for roles in (["lagrangian"], ["constraint"], ["force"], ["input", *FRICTION_LAWS])
        )
        self.curved = _Monomials(terms, curved.__contains__, place, n) if curved else None
        self.general = [
            (i, x.factors[0])
            for i, x in enumerate(x for x in terms if curved and x in curved)
            if x in general
        ]
        self.laws = grouped([term.factors[0] for term in terms if term.role == "force"])
        self.role = np.array([term.role for term in terms], str)
        self.number = np.array([term.number for term in terms], int)
        self.creep = np.array([term.creep for term in terms])[:, None]


_table = lru_cache(8)(_Table)


class Columns:
    """`terms` at the positions `q`, for m constraints. Arguments are (states, ·).

    Results are (states, rows, terms), or their sum (states, rows) weighted by `coefficients`.
    """

    def __init__(
        self, terms: Sequence[Term], m: int, q: np.ndarray, coefficients: np.ndarray | None = None
    ) -> None:
        self.n, self.m, self.count, self.coefficients = q.shape[1], m, len(terms), coefficients
        self.table, self.q = _table(tuple(terms), self.n), q
        self.g, self.gradients = self.table.functions.with_gradients(q)

    def momentum(self, qdot: np.ndarray) -> np.ndarray:
        """∂L/∂q̇"""
        own, v = self.table.lagrangian, _extended(qdot, 1)
        g = self.g[own.function]
        return self._sum(
            self.n, own, (own.first, g * v[own.second]), (own.second, g * v[own.first])
        )

    def momentum_rate(self, qdot: np.ndarray, qddot: np.ndarray) -> np.ndarray:
        """d/dt ∂L/∂q̇"""
        own, v, a = self.table.lagrangian, _extended(qdot, 1), _extended(qddot, 0)
        g, rate = self.g[own.function], self._rate(qdot)[own.function]
        pairs = (own.first, own.second), (own.second, own.first)
        return self._sum(self.n, own, *((row, rate * v[x] + g * a[x]) for row, x in pairs))

    def force(self, qdot: np.ndarray, u: np.ndarray) -> np.ndarray:
        """∂L/∂q, friction and inputs."""
        own, v = self.table.lagrangian, _extended(qdot, 1)
        speeds = v[own.first] * v[own.second]
        rows = np.zeros_like(own.column)
        slopes = ((rows + i, x[own.function] * speeds) for i, x in enumerate(self.gradients))
        total = self._sum(self.n, own, *slopes)
        if len(self.table.force.column):
            total = total + self._applied_force(v, u)
        if self.table.laws:
            own = self.table.law
            values = np.zeros((len(own.column), len(qdot)), np.result_type(self.q, qdot, u))
            for text, places, constants in self.table.laws:
                values[places] = evaluated(
                    expression_of(text), np, constants, q=self.q, v=qdot, u=u
                ).T
            total = total + self._sum(self.n, own, (own.first, values))
        return total

    def euler_lagrange(self, qdot: np.ndarray, qddot: np.ndarray, u: np.ndarray) -> np.ndarray:
        """What the constraint forces must supply."""
        return np.asarray(self.momentum_rate(qdot, qddot) - self.force(qdot, u))

    def constraint(self, qdot: np.ndarray) -> np.ndarray:
        """φ, which is usually A q̇ − b."""
        total = self._linear(qdot, 1)
        if own := self.table.curved:
            total = total + self._sum(self.m, own, (own.number, self._curved(qdot)[0]))
        return total

    def across(self, qdot: np.ndarray, change: np.ndarray) -> np.ndarray:
        """A times a change of the velocity, where A = ∂φ/∂q̇."""
        total = self._linear(change, 0)
        if own := self.table.curved:
            values = (self._curved(qdot)[2] * change.T[:, None]).sum(0)
            total = total + self._sum(self.m, own, (own.number, values))
        return total

    def constraint_rate(self, qdot: np.ndarray, qddot: np.ndarray) -> np.ndarray:
        own, v, a = self.table.constraint, _extended(qdot, 1), _extended(qddot, 0)
        values = self._rate(qdot)[own.function] * v[own.first] + self.g[own.function] * a[own.first]
        total = self._sum(self.m, own, (own.number, values))
        if curved := self.table.curved:
            _, by_q, by_qdot = self._curved(qdot)
            values = (by_q * qdot.T[:, None] + by_qdot * qddot.T[:, None]).sum(0)
            total = total + self._sum(self.m, curved, (curved.number, values))
        return total

    def reaction(self, qdot: np.ndarray, multipliers: np.ndarray) -> np.ndarray:
        """Aᵀλ"""
        own = self.table.constraint
        total = self._sum(
            self.n, own, (own.first, self.g[own.function] * multipliers.T[own.number])
        )
        if curved := self.table.curved:
            forces = self._curved(qdot)[2] * multipliers.T[curved.number]
            total = total + self._sum(
                self.n, curved, *((0 * curved.number + i, x) for i, x in enumerate(forces))
            )
        return total

    def normals(self, qdot: np.ndarray) -> np.ndarray:
        """A (states, m, n)"""
        if not (own := self.table.curved):
            return self._linear_normals
        added = [self._sum(self.m, own, (own.number, x)) for x in self._curved(qdot)[2]]
        return np.asarray(self._linear_normals + np.stack(added, -1))

    def _linear(self, qdot: np.ndarray, last: float) -> np.ndarray:
        own = self.table.constraint
        return self._sum(
            self.m, own, (own.number, self.g[own.function] * _extended(qdot, last)[own.first])
        )

    def _curved(self, qdot: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The nonlinear terms (terms, states), and their gradients (n, ·, ·) by q and by q̇."""
        own, v = self.table.curved, _extended(qdot, 1)
        assert own is not None
        g, speeds = self.g[own.function], v[own.first] * v[own.second]
        values, by_q = g * speeds, self.gradients[:, own.function] * speeds
        by_qdot, rows = np.zeros((self.n + 1, *values.shape), values.dtype), np.arange(len(values))
        by_qdot[own.first, rows] += g * v[own.second]
        by_qdot[own.second, rows] += g * v[own.first]
        for row, factor in self.table.general:
            at = partial(evaluated, xp=np, constants=np.array([factor.constants]), q=self.q, v=qdot)
            values[row], by_q[:, row] = at(expression_of(factor.text))[:, 0], 0
            for kind, index in factor.variables:
                slope = at(slope_of(factor.text, f"{kind}{index}"))[:, 0]
                (by_q if kind == "q" else by_qdot)[index, row] = slope
        return values, by_q, by_qdot[:-1]

    def mass_on(self, basis: np.ndarray) -> np.ndarray:
        """Each term's Dᵀ M D, (states, r, r, terms), for the velocities D (states, n, r)."""
        own = self.table.lagrangian
        D = np.pad(basis, [(0, 0), (0, 1), (0, 0)]).transpose(0, 2, 1)
        half = (D[..., own.first] * self.g[own.function].T[:, None])[:, :, None]
        half = half * D[:, None, :, own.second]
        shares = np.zeros((*half.shape[:3], self.count))
        shares[..., own.column] = half + half.transpose(0, 2, 1, 3)
        return shares

    @cached_property
    def mass(self) -> np.ndarray:
        """M (states, n, n)"""
        own = self.table.lagrangian
        half = self._matrix(own, own.first, own.second)[:, : self.n, : self.n]
        return np.asarray(half + half.transpose(0, 2, 1))

    @cached_property
    def _linear_normals(self) -> np.ndarray:
        own = self.table.constraint
        return self._matrix(own, own.number, own.first)[:, : self.m, : self.n]

    def _matrix(self, own: _Monomials, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        assert self.coefficients is not None
        entries = np.zeros((len(self.g), self.n + 1, self.n + 1))
        np.add.at(entries, (own.function, rows, columns), self.coefficients[own.column])
        return np.tensordot(self.g.T, entries, 1)

    def _rate(self, qdot: np.ndarray) -> np.ndarray:
        return np.asarray(sum(x * speed for x, speed in zip(self.gradients, qdot.T, strict=True)))

    def _applied_force(self, v: np.ndarray, u: np.ndarray) -> np.ndarray:
        table, own = self.table, self.table.force
        along = own.sign[:, None] * self.g[own.function]
        columns, starts, owner = np.unique(own.column, return_index=True, return_inverse=True)
        size = -np.add.reduceat(along * v[own.first], starts)
        role = table.role[columns]
        quadratic, dry, driven = role == "quadratic", role == "dry", role == "input"
        size[quadratic] *= size[quadratic] * np.sign(size[quadratic].real)
        size[dry] = np.tanh(size[dry] / table.creep[columns[dry]])
        size[driven] = u.T[table.number[columns[driven]]]
        return self._sum(self.n, own, (own.first, along * size[owner]))

    def _sum(self, rows: int, own: _Monomials, *parts: tuple[np.ndarray, np.ndarray]) -> np.ndarray:
        """Each part has, for each monomial, a row and its values there. Row `rows` is dropped."""
        if self.coefficients is not None:
            weights, every = self.coefficients[own.column], np.arange(rows)[:, None]
            return np.asarray(sum(((row == every) * weights) @ values for row, values in parts)).T
        total = np.zeros((rows + 1, self.count, self.g.shape[1]))
        for row, values in parts:
            total[row, own.column] += values
        return total[:rows].transpose(2, 0, 1)


def _extended(values: np.ndarray, last: float) -> np.ndarray:
    return np.concatenate([values.T, np.full((1, len(values)), last)])


def jacobian(function: Callable[..., np.ndarray], x: np.ndarray, *held: np.ndarray) -> np.ndarray:
    """(states, rows, entries of x), exact by a complex step. `held` are further arguments."""
    size, parts = x.shape[1], []
    for first in range(0, len(x), CHUNK):
        rows = slice(first, first + CHUNK)
        stepped = (x[rows] + 1j * STEP * np.eye(size)[:, None]).reshape(-1, size)
        values = function(stepped, *(np.tile(each[rows], (size, 1)) for each in held)).imag / STEP
        parts.append(values.reshape(size, len(x[rows]), values.shape[1]).transpose(1, 2, 0))
    return np.concatenate(parts)
