"""A formula's equations in any algebra of scalars, such as CasADi's or SymPy's."""

import math
from collections.abc import Sequence
from functools import cache
from typing import Any

from nonholo.models.functions import Indexed, compiled, expression_of
from nonholo.models.terms import Equations, Factor, Monomial


def scalar_parts(
    equations: Equations, xp: Any, q: Sequence[Any], qdot: Sequence[Any], u: Sequence[Any]
) -> tuple[Any, list[Any], list[Any]]:
    """L, each constraint's slip, and each applied force. `xp` has sin and the like."""

    @cache
    def factor(x: Factor) -> Any:
        if x.text:
            variables = {"q": q, "v": qdot, "u": u, "c": x.constants}
            return compiled(expression_of(x.text))(
                xp, {k: Indexed(y) for k, y in variables.items()}
            )
        argument = q[x.index] + x.sign * q[x.other] if x.sign else q[x.index]
        argument = argument - x.origin if x.origin else argument
        if x.kind in ("sin", "cos"):
            return getattr(xp, x.kind)(argument)
        return argument if x.kind == "q" else 1 / argument

    def product(first: float, monomial: Monomial, moving: bool = True) -> Any:
        velocities = [qdot[index] for index in monomial.velocities] * moving
        return math.prod([*map(factor, monomial.product), *velocities], start=first)

    L: Any = 0
    slips: list[Any] = [0] * equations.m
    forces: list[Any] = [0] * equations.n
    for term, value in equations.values().items():
        if term.role == "lagrangian":
            L += sum(product(value, x) for x in term.monomials)
        elif term.role == "constraint":
            slips[term.number] += product(value, term.monomials[0])
        elif term.role == "force":
            forces[term.monomials[0].velocities[0]] += product(value, term.monomials[0], False)
        else:
            speed = sum(product(x.sign, x) for x in term.monomials)
            if term.role == "input":
                size = u[term.number]
            elif term.role == "dry":
                size = -xp.tanh(speed / term.creep)
            else:
                size = -speed if term.role == "viscous" else -(speed**2) * xp.sign(speed)
            for x in term.monomials:
                forces[x.velocities[0]] += product(x.sign * value, x, False) * size
    return L, slips, forces
