"""A vector field with networks in it.

A network enters as its Taylor polynomial, whose coefficients a `Jet` supplies. Its large products
then stay whole, and only the mechanics is spelled out number by number.
"""

from collections.abc import Sequence
from functools import cached_property
from typing import Any, NamedTuple

import casadi as ca
import numpy as np

from nonholo.arrays import newton
from nonholo.equations.evaluator import Evaluator
from nonholo.equations.field import Field
from nonholo.equations.motion import solve
from nonholo.equations.symbols import SX, rate_along


class Jet(NamedTuple):
    """A network's value and derivatives at `x`, as the `symbols` that stand for them.

    Each of the `layers` is a matrix whose last column is a bias; the last also reads x.
    `activation` gives a number's value, slope and curvature.
    """

    x: SX
    centre: SX
    symbols: list[SX]
    layers: list[np.ndarray]
    activation: ca.Function


class NetworkField(Field):
    most_together = 24
    jets: Sequence[Jet] = ()

    def at_centres(self, expressions: Sequence[SX]) -> list[SX]:
        """Once the derivatives are taken, each Taylor polynomial is read at its own centre."""
        centres, points = [jet.centre for jet in self.jets], [jet.x for jet in self.jets]
        return list(ca.substitute(list(expressions), centres, points))

    def jets_of(self, outputs: list[SX]) -> list[Jet]:
        whole = ca.veccat(*outputs)
        return [jet for jet in self.jets if ca.depends_on(whole, ca.veccat(*jet.symbols))]

    def function(
        self, name: str, inputs: list[SX], outputs: list[SX], portable: bool = False
    ) -> ca.Function:
        outputs = ca.cse([ca.densify(x) for x in self.at_centres(outputs)])
        if not (jets := self.jets_of(outputs)):
            return ca.Function(name, inputs, outputs)
        core = ca.Function("mechanics", [*inputs, *(y for x in jets for y in x.symbols)], outputs)
        given = [ca.MX.sym(f"i{place}", x.sparsity()) for place, x in enumerate(inputs)]
        points = ca.Function("features", inputs, [jet.x for jet in jets]).call(given)
        blas = "reference" if portable else "classic"
        taylor = [y for jet, x in zip(jets, points, strict=True) for y in _evaluated(jet, x, blas)]
        return ca.Function(name, given, core.call([*given, *taylor]))


class HamiltonianField(NetworkField):
    @cached_property
    def _toward_velocity(self) -> Evaluator:
        """Newton's step on the momenta, for a wanted velocity; and the acceleration there."""
        wanted = ca.SX.sym("wanted", self.n)
        rates = ca.SX.sym("rates", self.n)
        (velocity, rate, _) = self.free
        mobility = ca.jacobian(velocity, self.motion)
        acceleration = ca.substitute(rate_along(velocity, self.q, rates), rates, velocity)
        step = solve(mobility, velocity - wanted)
        return self.evaluator(step, acceleration + mobility @ rate, further=wanted)

    def acceleration(self, q: np.ndarray, qdot: np.ndarray, u: np.ndarray) -> np.ndarray:
        last = np.empty((*qdot.shape[:-1], 2 * self.n))

        def change(p: np.ndarray) -> np.ndarray:
            last[:] = self._toward_velocity(q, p, u, qdot)
            return last[..., : self.n]

        return np.where(np.isnan(newton(change, np.zeros_like(qdot))), np.nan, last[..., self.n :])


def _evaluated(jet: Jet, x: Any, blas: str) -> list[Any]:
    """The value, the Jacobian and, for one output, the Hessian. Exported Python has its twin."""

    def times(matrix: Any, other: Any) -> Any:
        return ca.mtimes(ca.MX(matrix), ca.MX(other), blas)

    order, size = len(jet.symbols) - 1, x.numel()
    *hidden, last = jet.layers
    value, slopes, passed = x, None, []
    for layer in hidden:
        weights = ca.DM(layer[:, :-1])
        by_x = weights if slopes is None else times(weights, slopes)
        activation, summed = jet.activation.map(len(layer)), times(weights, value) + layer[:, -1]
        value, slope, curvature = (y.T for y in activation(summed.T))
        slopes = ca.repmat(slope, 1, size) * by_x
        passed.append((weights, by_x, slope, curvature))
    outer, direct = ca.DM(last[:, : -size - 1]), ca.DM(last[:, -size - 1 : -1])
    results = [times(outer, value) + times(direct, x) + last[:, -1], times(outer, slopes) + direct]
    if order == 2:
        back, hessian = outer.T, 0
        for weights, by_x, slope, curvature in reversed(passed):
            hessian = hessian + times(by_x.T, ca.repmat(back * curvature, 1, size) * by_x)
            back = times(weights.T, back * slope)
        results.append(hessian)
    return results[: order + 1]
