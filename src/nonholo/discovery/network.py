"""A small network for what a formula leaves unexplained.

It has one hidden layer of Gaussian units, in groups: each adds to the potential, to one entry of
the mass or to one force, reads one or two variables, and has one width. Its output weights are
coefficients like any other, with a Gaussian prior whose width the evidence chooses. A group, or a
run of neighbours in it, is added only where it pays, so the network is zero where the formula is
complete.
"""

from collections.abc import Iterator, Sequence
from itertools import combinations, combinations_with_replacement, product

import numpy as np

from nonholo.components.terms import Monomial, Term, function_of
from nonholo.discovery.library import MOST_TERMS, Library
from nonholo.discovery.moves import Move
from nonholo.discovery.unit_moves import Units, other_units
from nonholo.estimation.objective import Objective
from nonholo.estimation.solver import Solver

Variable = tuple[str, int]


def network_move(library: Library, solver: Solver) -> Move[Objective]:
    keys, groups = list[Term](), list[slice]()
    for group in _groups(library):
        groups += _runs(group, len(keys))
        keys += group
    return other_units(solver, Units(keys, groups, library.terms(0)))


def _runs(group: list[Term], first: int) -> Iterator[slice]:
    """The whole group and, along one variable, overlapping runs of a half, a quarter, and so on."""
    length = count = len(group)
    while length == count or (length >= 3 and len(group[0].factors[0].variables) == 1):
        starts = {*range(0, count - length, max(1, length // 3)), count - length}
        yield from (slice(first + x, first + x + length) for x in sorted(starts))
        length //= 2


def _groups(library: Library) -> list[list[Term]]:
    """The plainest first, up to as many units as a library has terms."""
    groups, total = [], 0
    for role, velocities, variables, count in _shapes(library):
        if total + count ** len(variables) <= MOST_TERMS:
            total += len(units := _units(library, role, velocities, variables, count))
            groups += [units]
    return groups


def _shapes(library: Library) -> Iterator[tuple[str, tuple[int, ...], list[Variable], int]]:
    """Where a group acts, what it reads, and how many units lie along each variable."""
    each, inputs = range(library.n - library.n_states), range(library.states.u.shape[1])
    for count in (6, 12, 24):
        yield from (("lagrangian", (), [("q", i)], 2 * count) for i in each)
        yield from (("force", (i,), [("v", i)], count) for i in each)
        if count == 6:
            yield from (("lagrangian", (), [("q", i)], count) for i in each)
            yield from (("force", (i,), [("u", k)], 8) for i in each for k in inputs)
            pairs = combinations_with_replacement(each, 2)
            yield from (("lagrangian", x, [("q", i)], 8) for x in pairs for i in each)
            yield from (
                ("lagrangian", (), [("q", a), ("q", b)], 6) for a, b in combinations(each, 2)
            )
            yield from (("force", (i,), [("q", i), ("v", i)], 6) for i in each)
    yield from (("lagrangian", (), [("q", i)], count) for count in (17, 34) for i in each)
    yield from (("lagrangian", (i, i), [("q", k)], 20) for i in each for k in each)
    yield from (("lagrangian", (), [("q", a), ("q", b)], 12) for a, b in combinations(each, 2))


def _units(
    library: Library,
    role: str,
    velocities: tuple[int, ...],
    variables: Sequence[Variable],
    count: int,
) -> list[Term]:
    """Evenly spaced over the data, and as wide as their spacing. In an angle they are periodic."""
    (q, qdot, _, u), exponents, grids = library.states, [], []
    for place, (kind, index) in enumerate(variables):
        values = {"q": q, "v": qdot, "u": u}[kind][:, index]
        offset, width = f"{kind}{index} - c{2 * place}", f"c{2 * place + 1}"
        periodic = kind == "q" and library.is_angle[index]
        if periodic:
            middle = np.angle(np.exp(1j * values).mean())
            values = middle + np.angle(np.exp(1j * (values - middle)))
        exponents.append(
            f"(1 - cos({offset}))/{width}**2" if periodic else f"(({offset})/{width})**2/2"
        )
        spacing = float(np.ptp(values) or 1.0) / (count - 1)
        grids.append([(float(values.min()) + k * spacing, spacing) for k in range(count)])
    text = f"exp(-{' - '.join(exponents)})"
    functions = (function_of(text, *sum(point, ())) for point in product(*grids))
    return [Term(role, (Monomial(x, velocities),), origin="network") for x in functions]
