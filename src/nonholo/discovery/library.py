"""The terms that a formula may have, and how plain each is."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations, combinations_with_replacement, permutations
from typing import Any

import numpy as np

from nonholo.components.recipe import Recipe
from nonholo.components.terms import (
    Factor,
    Monomial,
    Product,
    Term,
    lagrangian_term,
)
from nonholo.discovery.floor import NO_FLOOR, Floor
from nonholo.estimation.linear_algebra import column_rms
from nonholo.estimation.quantities import States, products_at

MOST_TERMS = 1500  # offered at once, which bounds the time and the memory
FEW_COORDINATES = 7  # with more, the library grows with the couplings that the data show
LAWS = ("viscous", "quadratic", "dry")  # of friction. Their halves come as neighbours
CREEP = 0.02  # of the usual speed: anything slower is nearly at rest
SLIDING = 0.15  # of the usual speed
ONE_WAY = 0.75  # the mean sign of a velocity that seldom rests
REVERSAL = 5.0  # in creeps: more than noise shows of a velocity that only touches zero
FAR = 10.0  # from the origin, in widths of a coordinate's range
# The range in which a sine can be told from a straight line: by forces, and by constraints.
TILT, SLIGHT_TILT = 0.6, 0.1
PLAIN = 1.5  # the complexity of a spring, a weight, or viscous friction along a heading
UNUSUAL = 1.5  # the complexity of a factor that its coordinate's kind does not suggest
UNEVEN = 4.0  # the complexity that breaking a symmetry of the floor adds
LATE = 12.0  # the complexity of an input's delay and lag: that of two terms
Direction = tuple[Monomial, ...]


@dataclass(frozen=True)
class Library:
    """For motion like `states`, which also reaches `positions`.

    With `known_mass`, the kinetic energy is not sought. Without `lagrangian` nothing of L is, and
    without `forces` neither friction nor inputs."""

    is_angle: Sequence[bool]
    states: States
    positions: np.ndarray
    friction: bool = True
    affine: bool = True
    known_mass: bool = False
    lagrangian: bool = True
    forces: bool = True
    known_terms: frozenset[Term] = frozenset()  # that a user has stated, and that stay as stated
    known_inputs: frozenset[tuple[int, int]] = frozenset()  # likewise: an input and its coordinate
    n_states: int = 0  # the last coordinates, which stand for first-order states and get no terms
    undeclared: frozenset[int] = frozenset()  # coordinates that act as angles
    floor: Floor = NO_FLOOR
    coupled: frozenset[tuple[int, int]] = frozenset()  # the pairs of coordinates that share a term

    @property
    def n(self) -> int:
        return len(self.is_angle)

    def in_use(self, recipe: Recipe) -> list[Any]:
        return [*recipe.found, *recipe.optional]

    def complexities(self, keys: Sequence[Any], recipe: Recipe) -> np.ndarray:
        suited = self.suited_to(recipe)
        return np.array(
            [
                suited.complexity(x) if isinstance(x, Term) else recipe.owner(x).complexity(x)
                for x in keys
            ]
        )

    def assumptions(self, recipe: Recipe) -> float:
        return len(self.suited_to(recipe).undeclared) + LATE * len(recipe.responses)

    def complexity(self, term: Term) -> float:
        """A function's degree. Of terms that do equally well, the plainer is kept."""
        degree = max(self.degree(x.product) for x in term.monomials) + len(term.monomials) / 4
        velocities = term.monomials[0].velocities
        mixed = term.role == "lagrangian" and len(set(velocities)) * 2 > len(velocities)
        law = (term.role.split()[0] in ("quadratic", "dry")) + 2 * (" " in term.role)
        degree += UNUSUAL * (term.role == "force")  # so that friction and a potential go first
        degree += UNEVEN * self.floor.is_broken_by(term)
        return degree + law + mixed / 2

    def degree(self, product: Product) -> float:
        return sum(1.0 if factor in self._usual else UNUSUAL for factor in product)

    def terms(self, size: int) -> list[Term]:
        """Terms of L, friction and inputs. The functions in L are, for each `size`:

        0. the usual factors, and sines and cosines of the differences of angles;
        1. also products of two factors;
        2. also products of any functions of two coordinates, and of three factors.
        """
        if not (self.lagrangian or self.forces):
            return []
        functions = [x for x in self._products(self._usual, (-1,)) if size or len(x) < 2]
        if size > 1:
            singles = [
                [x for x in self._functions_of(i) if {*x} <= {*self._usual}] for i in range(self.n)
            ]
            functions += [x + y for a, b in combinations(singles, 2) for x in a for y in b]
            threes = combinations(self._usual, 3)
            functions += [x for x in threes if len({factor.index for factor in x}) == 3]
            functions += [x for index in range(self.n) for x in self._functions_of(index)]
            functions = [tuple(sorted(x)) for x in functions]
        pairs = [] if self.known_mass else [*combinations_with_replacement(range(self.n), 2)]
        terms = [
            lagrangian_term(x, *pair)
            for pair in pairs
            for x in (functions if size or self._are_coupled(pair) else [()])
        ]
        terms += [lagrangian_term(x) for x in functions[1:] + self._products(self._usual, (1,))[1:]]
        wound = [Factor("q", i) for i in range(self.n) if self.is_angle[i]]  # torsion springs
        terms += [lagrangian_term(x) for turned in wound for x in ((turned,), (turned, turned))]
        swinging = [x for x in wound if x in self._factors(x.index, TILT)]
        terms += [lagrangian_term(pair) for pair in combinations(swinging, 2)]
        terms += [lagrangian_term((x,), i) for x in self._usual for i in range(x.index)]
        pushed = [(Monomial((x,), (i,)),) for x in self._usual for i in range(self.n)]
        for number in range(self.states.u.shape[1]):
            terms += [Term("input", x, number) for x in self._directions() + pushed]
        if self.states.u.shape[1]:  # whose neutral value need not be zero, as for a servo's pulses
            terms += [Term("force", x) for x in self._directions() if x[0].product]
        if self.friction:
            terms += [x for along in self._directions() for x in self._frictions(along)]
        sought = (x for x in terms if (self.lagrangian if x.role == "lagrangian" else self.forces))
        return self._plainest([x for x in sought if size or self._is_within_reach(x)])

    def suited_to(self, recipe: Recipe) -> "Library":
        """A coordinate whose sine or cosine this recipe needs is taken for an angle."""
        factors = (x for term in recipe.terms for x in term.factors)
        found = {
            x.index for x in factors if x.kind in ("sin", "cos") and not self.is_angle[x.index]
        }
        wide = recipe.terms if self.n > FEW_COORDINATES else ()
        coupled = {pair for x in wide for pair in _pairs([*x.coordinates, *x.velocities])}
        floor = Floor.of(recipe)
        if (found, floor, coupled) == (self.undeclared, self.floor, self.coupled):
            return self
        return replace(self, undeclared=frozenset(found), floor=floor, coupled=frozenset(coupled))

    def _are_coupled(self, coordinates: Iterable[int]) -> bool:
        return self.n <= FEW_COORDINATES or self.coupled.issuperset(_pairs(coordinates))

    def _is_within_reach(self, term: Term) -> bool:
        """At first, coordinates that share no term are offered only a spring, damper or mass."""
        involved = [*term.coordinates, *term.velocities]
        if term.role == "constraint" or self._are_coupled(involved):
            return True
        is_plain = len(involved) == 2 and {*term.factors} <= {*self._usual}
        if term.role == "lagrangian":
            is_spring = len(term.factors) == 1 or all(x.kind == "q" for x in term.factors)
            is_plain |= is_spring and len(involved) == len(term.coordinates) == 2  # of two angles
            return is_plain and not (term.coordinates and term.velocities)
        return is_plain and term.role in ("viscous", "input")

    def beyond_the_data(self, m: int) -> np.ndarray:
        """Positions with any angles, and with lengths up to half their range further out.

        With `m` constraints, which may tie lengths to each other, those stay as they are.
        """
        random, q = np.random.default_rng(0), self.positions
        low, high = q.min(0), q.max(0)
        lengths = q if m else q + (high - low) * random.uniform(-0.5, 0.5, q.shape)
        # A length that keeps its sign may be a radius.
        lengths = np.where((low * high > 0) & (lengths * q <= 0), q, lengths)
        return np.where(self.is_angle, random.uniform(-np.pi, np.pi, q.shape), lengths)

    def constraint_functions(self) -> list[Product]:
        """The functions by which a velocity may be multiplied in a constraint."""
        factors = [x for index in range(self.n) for x in self._factors(index, SLIGHT_TILT)]
        powers = [x for index in range(self.n) for x in self._functions_of(index, SLIGHT_TILT)]
        functions = dict.fromkeys(self._products(factors, (-1, 1)) + powers)
        return sorted(functions, key=self.degree)[: MOST_TERMS // (self.n + 1)]

    def neighbours(self, recipe: Recipe) -> list[Term]:
        """Each term with another function of one of the coordinates: so the library grows."""
        found = [x for term in recipe.found for x in self._neighbours(term)]
        found = [x for x in found if not (self.known_mass and x.is_mass)]
        return self._plainest([x for x in found if self._is_within_reach(x)])

    def _neighbours(self, term: Term) -> Iterator[Term]:
        if term.is_friction and (law := term.role.split()[0]) != "quadratic":
            yield from self._frictions(term.monomials, [f"{law} forward", f"{law} backward"])
        if term.role == "input" and {*term.coordinates} - {*term.velocities}:  # no potential's
            yield Term("force", term.monomials)
        if len(term.monomials) > 1 or term.role == "force":
            return
        product, velocities, _ = term.monomials[0]
        for index in range(self.n):
            rest = [factor for factor in product if index not in factor.coordinates]
            functions = self._functions_of(
                index, SLIGHT_TILT if term.role == "constraint" else TILT
            )
            if len(rest) == len(product):  # a new dependence starts plainly
                functions = [
                    x for x in functions if self.degree(x) <= 1.5 + (term.role != "constraint")
                ]
            for function in [(), *functions]:
                along = (Monomial(tuple(sorted([*rest, *function])), velocities),)
                if term.is_friction:
                    yield from self._frictions(along, [term.role])
                elif term.role != "lagrangian" or along[0].product or len(velocities) == 2:
                    yield term._replace(monomials=along)

    def _plainest(self, terms: list[Term]) -> list[Term]:
        new = dict.fromkeys(x for x in terms if not self._is_stated(x))
        if self.n_states:
            mechanical = self.n - self.n_states
            new = dict.fromkeys(x for x in new if max(x.coordinates + x.velocities) < mechanical)
        return sorted(new, key=self.complexity)[:MOST_TERMS]

    def _is_stated(self, term: Term) -> bool:
        """Found again, it could cancel what sets the scale of L."""
        if term.role == "input":
            return any((term.number, index) in self.known_inputs for index in term.velocities)
        return term in self.known_terms

    @cached_property
    def _usual(self) -> list[Factor]:
        angular = (angle or index in self.undeclared for index, angle in enumerate(self.is_angle))
        kinds = (("sin", "cos") if angle else ("q",) for angle in angular)
        return [self._factor(kind, index) for index, each in enumerate(kinds) for kind in each]

    def _factor(self, kind: str, index: int) -> Factor:
        """Far from the origin, as on a map, powers of a coordinate could not be told apart."""
        values = self.positions[:, index]
        middle, width = float(values.mean()), float(np.ptp(values))
        if kind != "q" or not 0 < FAR * width < abs(middle):
            return Factor(kind, index)
        return Factor(kind, index, constants=(round(middle, -int(np.floor(np.log10(width)))),))

    def _factors(self, index: int, least_range: float) -> list[Factor]:
        """A tilt may be an angle without being declared one, if its values could be radians."""
        values, kinds = np.r_[self.states.q, self.positions][:, index], list[str]()
        if not self.is_angle[index] or np.ptp(values) < 2 * np.pi:  # else it turns right round
            kinds += ["q"]
        size = np.abs(values)
        angular = self.is_angle[index] or index in self.undeclared
        if angular or (np.ptp(values) > least_range and size.max() < 4 * np.pi):
            kinds += ["sin", "cos"]
        if (
            not self.is_angle[index]
            and values.min() * values.max() > 0
            and size.min() < FAR * np.ptp(values)
        ):
            kinds += ["inverse"]
        return [self._factor(kind, index) for kind in kinds]

    def _functions_of(self, index: int, least_range: float = TILT) -> list[Product]:
        factors = self._factors(index, least_range)
        circular = sorted(x for x in factors if x.kind in ("sin", "cos"))
        functions = [x for k in (1, 2) for x in combinations_with_replacement(circular, k)]
        highest = {"q": 2 if self.is_angle[index] else 4, "inverse": 2}
        return functions + [(x,) * (k + 1) for x in factors for k in range(highest.get(x.kind, 0))]

    def _products(self, factors: list[Factor], signs: Sequence[int]) -> list[Product]:
        products = [x for k in range(3) for x in combinations_with_replacement(sorted(factors), k)]
        products += [
            (Factor(kind, first, second, sign),)
            for first, second in combinations(np.flatnonzero(self.is_angle).tolist(), 2)
            for kind in ("sin", "cos")
            for sign in signs
        ]
        # Mixing kinds of one coordinate, as in x/x or x sin x, makes nothing that a body has.
        circular = {"sin", "cos"}
        return [
            x
            for x in products
            if len(x) < 2
            or x[0].index != x[1].index
            or x[0] == x[1]
            or {x[0].kind, x[1].kind} == circular
        ]

    def _directions(self) -> list[Direction]:
        """Each coordinate, each joint between two of a kind, and ahead and aside of a heading."""
        angles = [i for i in range(self.n) if self.is_angle[i]]
        lengths = [i for i in range(self.n) if not self.is_angle[i]]
        found: list[Direction] = [(Monomial((), (i,)),) for i in range(self.n)]
        for first, second in (*combinations(angles, 2), *combinations(lengths, 2)):
            found.append((Monomial((), (first,)), Monomial((), (second,), -1)))
        for heading in angles:
            sin, cos = (Factor("sin", heading),), (Factor("cos", heading),)
            for x, y in permutations(lengths, 2):
                found += [(Monomial(cos, (x,)), Monomial(sin, (y,), sign)) for sign in (1, -1)]
        return found

    def _frictions(self, along: Direction, laws: Iterable[str] = LAWS) -> Iterator[Term]:
        # Dry friction that holds a speed at zero would be a constraint in disguise.
        slides = column_rms(self._speeds(along).sum(1)) > SLIDING * self._usual_speed(along)
        dry = slides and not self._is_like_a_weight(along)
        yield from (Term(law, along) for law in laws if dry or not law.startswith("dry"))

    def may_hide_dry_friction(self, recipe: Recipe) -> bool:
        """Whether a force that the potential has could be that."""
        potentials = (x for x in recipe.found if x.role == "lagrangian" and not x.velocities)
        lengths = {index for term in potentials for index in term.coordinates}
        return any(self._is_like_a_weight((Monomial((), (index,)),)) for index in lengths)

    def _is_like_a_weight(self, along: Direction) -> bool:
        """Dry friction on a length that only ever grows is a constant force, which L has."""
        if not self.lagrangian or any(x.product or self.is_angle[x.velocities[0]] for x in along):
            return False
        speed = self._speeds(along).sum(1)
        ahead = speed * np.sign(speed.mean()) / (CREEP * self._usual_speed(along))
        return bool(np.tanh(ahead).mean() > ONE_WAY and np.quantile(ahead, 0.005) > -REVERSAL)

    def _speeds(self, along: Direction) -> np.ndarray:
        """(states, parts): what the speed along this direction is the sum of."""
        functions = products_at([x.product for x in along], self.states.q) * [x.sign for x in along]
        return np.asarray(functions * self.states.qdot[:, [x.velocities[0] for x in along]])

    def _usual_speed(self, along: Direction) -> float:
        """Of the parts, since their sum may be a constraint."""
        return float(f"{np.sqrt((self._speeds(along) ** 2).sum(1).mean()):.2g}") or 1.0


def _pairs(coordinates: Iterable[int]) -> Iterator[tuple[int, int]]:
    return combinations(sorted({*coordinates}), 2)
