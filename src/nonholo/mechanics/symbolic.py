"""The equations of motion as CasADi's expressions, from any L or H and any constraints.

Vectors are columns. A network enters as its Taylor polynomial, whose coefficients a `Jet` supplies:
its large products then stay whole, and only the mechanics is spelled out number by number.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import casadi as ca
import numpy as np

SX = Any
STIFFENING = 100.0  # times the mass along the constraints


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


class Motion(NamedTuple):
    """The rates of q and of the motion. Less `impulse`, the motion is on the constraints."""

    velocity: SX
    rate: SX
    impulse: SX


@dataclass
class Symbolic:
    """`plain` is the vector field, and `held` the one that keeps the constraints."""

    q: SX
    motion: SX
    u: SX
    plain: Motion
    held: Motion
    jets: list[Jet] = field(default_factory=list)

    def at_centres(self, expressions: Sequence[SX]) -> list[SX]:
        """Once the derivatives are taken, each Taylor polynomial is read at its own centre."""
        centres, points = [jet.centre for jet in self.jets], [jet.x for jet in self.jets]
        return list(ca.substitute(list(expressions), centres, points) if centres else expressions)

    def function(
        self, name: str, inputs: list[SX], outputs: list[SX], blas: str = "reference"
    ) -> ca.Function:
        """With any other `blas`, products of matrices need that library."""
        outputs = ca.cse([ca.densify(x) for x in self.at_centres(outputs)])
        jets = self.jets_of(outputs)
        if not jets:
            return ca.Function(name, inputs, outputs)
        core = ca.Function("mechanics", [*inputs, *(y for x in jets for y in x.symbols)], outputs)
        given = [ca.MX.sym(f"i{place}", x.sparsity()) for place, x in enumerate(inputs)]
        points = ca.Function("features", inputs, [jet.x for jet in jets]).call(given)
        taylor = [y for jet, x in zip(jets, points, strict=True) for y in _evaluated(jet, x, blas)]
        return ca.Function(name, given, core.call([*given, *taylor]))

    def jets_of(self, outputs: list[SX]) -> list[Jet]:
        whole = ca.veccat(*outputs)
        return [jet for jet in self.jets if ca.depends_on(whole, ca.veccat(*jet.symbols))]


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


def solve(matrix: SX, right: SX) -> SX:
    """For a symmetric matrix, by LDLᵀ, which needs no branch and ignores the units."""
    if not matrix.numel():
        return right
    matrix = ca.triu2symm(ca.triu(ca.sparsify(matrix)))
    matrix = ca.project(matrix, matrix.sparsity() + ca.Sparsity.diag(matrix.size1()))
    return ca.ldl_solve(ca.densify(right), *ca.ldl(matrix, False))


def constrained_solver(mass: SX, A: SX, speed: np.ndarray | None) -> Callable[[SX, SX], SX]:
    """From a force and a right side, x with M x = force + Aᵀλ and A x = that side.

    With the usual `speed`, M need be positive only where A x = 0: mass is added across.
    """
    if not A.size1():
        return lambda force, side: solve(mass, force)
    across = ca.SX(*A.T.shape)
    if speed is not None:
        stiffness = STIFFENING * ca.norm_2(ca.diag(mass) * speed**2) / (A**2 @ speed**2)
        across = A.T @ ca.diag(stiffness)
        mass = mass + across @ A
    moves = solve(mass, A.T)

    def solver(force: SX, side: SX) -> SX:
        free = solve(mass, force + across @ side)
        return free + moves @ solve(A @ moves, side - A @ free)

    return solver


def rate_along(values: SX, variables: SX, rates: SX) -> SX:
    return ca.jtimes(values, variables, rates) if values.numel() else values


def lagrangian_motion(
    q: SX, qdot: SX, L: SX, slips: SX, applied: SX, speed: np.ndarray | None = None
) -> Motion:
    """M q̈ = ∂L/∂q − (∂p/∂q) q̇ + applied + Aᵀλ, where A = ∂slips/∂q̇ and the slips stay constant."""
    p = ca.gradient(L, qdot)
    solver = constrained_solver(ca.jacobian(p, qdot), ca.jacobian(slips, qdot), speed)
    force = ca.gradient(L, q) - rate_along(p, q, qdot) + applied
    impulse = solver(0 * q, slips) if slips.numel() else 0 * q
    return Motion(qdot, solver(force, -rate_along(slips, q, qdot)), impulse)


def hamiltonian_motion(q: SX, p: SX, H: SX, qdot: SX, slips: SX) -> Motion:
    """ṗ = −∂H/∂q + Aᵀλ, with the λ that holds the slips constant at q̇ = ∂H/∂p."""
    velocity, force = ca.gradient(H, p), -ca.gradient(H, q)
    if not slips.numel():
        return Motion(velocity, force, 0 * p)
    A = ca.jacobian(slips, qdot)
    drift = rate_along(slips, q, qdot) + A @ rate_along(velocity, q, qdot)
    slips, A, drift = ca.substitute([slips, A, drift], [qdot], [velocity])
    moves = ca.jtimes(velocity, p, A.T)
    along = A.T @ solve(A @ moves, ca.horzcat(drift + moves.T @ force, slips))
    return Motion(velocity, force - along[:, 0], along[:, 1])


def in_momenta(q: SX, qdot: SX, p: SX, L: SX, slips: SX, own: Motion, speed: Any) -> Motion:
    """The same motion, for an L that is quadratic in q̇. See `constrained_solver` for `speed`."""
    momentum = ca.gradient(L, qdot)
    mass, A = ca.jacobian(momentum, qdot), ca.jacobian(slips, qdot)
    at_rest, b = ca.substitute([momentum, -slips], [qdot], [0 * qdot])
    if speed is None or ca.depends_on(A, qdot):
        velocity = solve(mass, p - at_rest)
    else:
        velocity = constrained_solver(mass, A, speed)(p - at_rest, b)
    rate = rate_along(momentum, q, qdot) + mass @ own.rate
    impulse = p - momentum + mass @ own.impulse
    return Motion(velocity, *ca.substitute([rate, impulse], [qdot], [velocity]))
