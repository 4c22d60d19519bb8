"""Friction on a body whose tracked point lies beside the point that rubs.

The constraints, L and the inputs take such an offset up in terms of their own, since they are
linear in the velocity. Friction is not, so each direction in which it acts gets a lever.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from nonholo.components.component import Component, Names
from nonholo.components.terms import Term
from nonholo.equations.expressions import Key


@dataclass(frozen=True)
class Marker(Component):
    """("lever", heading, x, y, sign) adds its value times the turn rate to the speed that rubs.

    That speed is cos(heading) ẋ + sign · sin(heading) ẏ. Every recipe has this component.
    """

    def parameter_kinds(self) -> Iterable[str]:
        return ("lever",)

    def complexity(self, key: Any) -> float:
        return 1.0

    def label(self, key: Any, names: Names, spellings: Mapping[str, str]) -> str | None:
        heading, x, y = (names.coordinates[index] for index in key[1:4])
        along = f"cos({heading}) {x}_dot {'+' if key[4] > 0 else '−'} sin({heading}) {y}_dot"
        return f"offset of the tracked point across {along}"


def lever_of(term: Term) -> Key:
    """The key of the lever that a term would have. None unless it is friction along a heading."""
    if not (term.is_friction and len(term.monomials) == len(term.factors) == 2):
        return None
    ahead, aside = term.monomials
    return "lever", ahead.product[0].index, *ahead.velocities, *aside.velocities, aside.sign


def levers_of(terms: Iterable[Term]) -> list[Key]:
    return [*dict.fromkeys(filter(None, map(lever_of, terms)))]
