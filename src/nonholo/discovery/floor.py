"""A floor is the same everywhere and in every direction, until the data say otherwise."""

from typing import NamedTuple

from nonholo.components.recipe import Recipe
from nonholo.components.terms import Monomial, Term


class Floor(NamedTuple):
    """The `lengths` along it, and the `headings` of what rolls or skates on it."""

    lengths: frozenset[int] = frozenset()
    headings: frozenset[int] = frozenset()

    @classmethod
    def of(cls, recipe: Recipe) -> "Floor":
        """As its constraints show it: they turn two velocities by an angle, wherever that is."""
        is_angle, turned = recipe.names.is_angle, dict[int, set[int]]()
        terms = [x for x in recipe.terms if x.role == "constraint"]
        for term in terms:
            lengths = {index for index in term.velocities if not is_angle[index]}
            for factor in (x for x in term.factors if x.kind in ("sin", "cos") and not x.sign):
                turned.setdefault(factor.index, set()).update(lengths)
        places = {index for term in terms for index in term.coordinates}
        pairs = {angle: x for angle, x in turned.items() if len(x) == 2 and not x & places}
        return cls(frozenset().union(*pairs.values()), frozenset(pairs))

    def is_broken_by(self, term: Term) -> bool:
        """A slope does not count, since few floors are level."""
        if term.role == "constraint" or not self.lengths:
            return False
        places = term.coordinates
        if term.role == "lagrangian" and not term.velocities:
            return len(places) > 1 and not self.lengths.isdisjoint(places)
        if not self.lengths.isdisjoint(places):
            return True
        return not all(map(self._turns_with_the_body, term.monomials))

    def moves_with_a_body(self, term: Term) -> bool:
        """Whether it keeps the floor even, and is no friction along the floor's own axes."""
        along_an_axis = not (term.factors or self.lengths.isdisjoint(term.velocities))
        return not ((term.is_friction and along_an_axis) or self.is_broken_by(term))

    def _turns_with_the_body(self, monomial: Monomial) -> bool:
        """Whether it can be a part of what looks the same from every direction."""
        along = [index for index in monomial.velocities if index in self.lengths]
        turns = sum(x.index in self.headings and not x.sign for x in monomial.product)
        return turns == len(along) < 2 or (not turns and len({*monomial.velocities}) == 1)


NO_FLOOR = Floor()
