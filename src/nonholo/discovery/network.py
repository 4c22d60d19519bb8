"""A small network for what a formula leaves unexplained.

It has one hidden layer of Gaussian units, in groups: each adds to the potential, to one entry of
the mass or to one force, reads one or two variables, and has one width. Its output weights are
coefficients like any other, with a Gaussian prior whose width the evidence chooses. A group, or a
run of neighbours in it, is added only where it pays, so the network is zero where the formula is
complete.
"""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import combinations, combinations_with_replacement, product

import numpy as np

from nonholo.discovery.library import MOST_TERMS, Library
from nonholo.discovery.selection import solved
from nonholo.discovery.term_search import BOLD, PRICE, F, Step, TermSearch
from nonholo.estimation.fit import Fit
from nonholo.estimation.unknowns import Unknowns
from nonholo.models.terms import Monomial, Term, function_of

ROUNDS = 6
MOST_UNITS = 200
Variable = tuple[str, int]


def with_network(fit: F, search: TermSearch) -> F:
    """Each round chooses the groups afresh, as the equations are held more tightly."""
    groups, best, least = _groups(search.library), fit, search.cost(fit)
    for _ in range(ROUNDS):
        try:
            terms, priors, price = _chosen(fit, groups, search)
            if not (priors or fit.equations.priors):
                break
            fit = search.converged(_with_units(fit, terms, priors, search), 4)
        except np.linalg.LinAlgError:
            break
        gain = least - (search.cost(fit) + price)
        if gain > 0:
            best, least = fit, least - gain
        if abs(gain) < PRICE or not search.progress(fit):
            break
    with suppress(np.linalg.LinAlgError):
        return best if not best.equations.priors else search.converged(best)
    return best


def _with_units(fit: F, terms: list[Term], priors: dict[Term, float], search: TermSearch) -> F:
    """One step, in which the other units go."""
    leaving = [x for x in fit.equations.priors if x not in priors]
    step = Step(
        fit.with_priors(priors), fit.equations.free + terms + leaving, search.library.positions
    )
    if (moved := step.without(len(leaving))) is None:
        raise np.linalg.LinAlgError
    values = moved.equations.values()
    return moved.with_priors(priors | {x: fit.equations.priors[x] for x in leaving if x in values})


def _chosen(
    fit: Fit, groups: list[list[Term]], search: TermSearch
) -> tuple[list[Term], dict[Term, float], float]:
    """The precision of each unit that pays, and the price of them all in χ².

    Before them come the library's terms that do a part of the work more cheaply.
    """
    free, present = fit.equations.free, fit.equations.values()
    rivals = [x for x in search.library.terms(0) if x not in present]
    units = rivals + [x for group in groups for x in group]
    unknowns = Unknowns(fit.with_priors({}), free + units)
    hessian, gradient = unknowns.quadratic(BOLD)
    first = len(gradient) - len(units)
    # With the weights at zero, and the pull on each in a further column.
    gradient = gradient - hessian[:, first:] @ unknowns.now[first:]
    table = np.c_[hessian, gradient]

    def integrate_out(own: slice, precision: float) -> None:
        rows = table[own].copy()
        table[:] -= rows[:, :-1].T @ solved(rows[:, own] + precision * np.eye(len(rows)), rows)

    gross = np.diag(hessian).copy()
    integrate_out(slice(first), 0.0)
    places = [slice(first + k, first + k + 1) for k in range(len(rivals))]
    edges = first + len(rivals) + np.cumsum([0, *map(len, groups)])
    places += [x for group, edge in zip(groups, edges, strict=False) for x in _runs(group, edge)]
    terms, priors, price = list[Term](), dict[Term, float](), 0.0
    while True:
        allowed = [
            x for x in places if not (units[x.start - first].is_friction and table[x.start, -1] > 0)
        ]
        offers = [(*_evidence(table[x, x], table[x, -1], gross[x].max()), x) for x in allowed]
        gain, occam, precision, best = max(
            offers, key=lambda x: x[0], default=(0, 0, 0, slice(0, 0))
        )
        own = units[best.start - first : best.stop - first]
        if gain < PRICE or len(priors) + len(own) > MOST_UNITS:
            return terms, priors, price
        integrate_out(best, precision)
        places = [x for x in places if x.stop <= best.start or x.start >= best.stop]
        if own[0].origin:
            priors, price = priors | dict.fromkeys(own, precision), price + occam + PRICE
        else:
            terms += own


def _runs(group: list[Term], first: int) -> Iterator[slice]:
    """The whole group and, along one variable, overlapping runs of a half, a quarter, and so on."""
    length = count = len(group)
    while length == count or (length >= 3 and len(group[0].factors[0].variables) == 1):
        starts = {*range(0, count - length, max(1, length // 3)), count - length}
        yield from (slice(first + x, first + x + length) for x in sorted(starts))
        length //= 2


def _evidence(
    hessian: np.ndarray, gradient: np.ndarray, gross: float
) -> tuple[float, float, float]:
    """A group's gain in 2 log evidence, the Occam factor in that, and the best precision."""
    curvatures, directions = np.linalg.eigh(hessian)
    curvatures, pulls = curvatures.clip(0), (gradient @ directions) ** 2
    precisions = max(gross, 1e-100) * np.logspace(-9, 1, 31)[:, None]
    occam = np.log1p(curvatures / precisions).sum(1)
    gains = (pulls / (curvatures + precisions)).sum(1) - occam
    best = gains.argmax()
    return gains[best], occam[best], float(precisions[best, 0])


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
    each, inputs = range(library.n), range(library.states.u.shape[1])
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
