"""The equations of motion solved for their rates, from any L or H and any constraints."""

from collections.abc import Callable
from typing import NamedTuple

import casadi as ca
import numpy as np

from nonholo.equations.equations import Equations
from nonholo.equations.symbols import SX, rate_along

STIFFENING = 100.0  # the mass that is added across the constraints, in masses along them


class Motion(NamedTuple):
    """The rates of q and of the motion, which is q̇ or p.

    Subtracting `impulse` puts the motion on the constraints.
    """

    velocity: SX
    rate: SX
    impulse: SX


def solve(matrix: SX, right: SX) -> SX:
    """For a symmetric matrix, by LDLᵀ, which needs no branch and ignores the units."""
    if not matrix.numel():
        return right
    matrix = ca.triu2symm(ca.triu(ca.sparsify(matrix)))
    matrix = ca.project(matrix, matrix.sparsity() + ca.Sparsity.diag(matrix.size1()))
    return ca.ldl_solve(ca.densify(right), *ca.ldl(matrix, False))


def constrained_solver(mass: SX, A: SX, speed: np.ndarray | None) -> Callable[[SX, SX], SX]:
    """From a force and a right side, x with M x = force + Aᵀλ and A x = that side.

    Given the usual `speed`, M need be positive only where A x = 0: mass is added across.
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


def motion_of(equations: Equations, speed: np.ndarray | None = None) -> Motion:
    """In velocities. See `constrained_solver` for `speed`."""
    q, qdot, qddot = equations.q, equations.qdot, equations.qddot
    if speeds := equations.speeds:
        state, rates = ca.vertcat(q, speeds.symbols), ca.vertcat(speeds.velocity, speeds.rates)
        parts = [speeds.velocity, rate_along(speeds.velocity, state, rates)]
        velocity, acceleration = ca.substitute(parts, [speeds.symbols], [speeds.of_velocity])
        return Motion(velocity, acceleration, qdot - velocity)
    solver = constrained_solver(equations.mass, equations.normals, speed)
    force = -ca.substitute(equations.imbalance, qddot, 0 * qddot)
    impulse = solver(0 * q, equations.constraints) if equations.m else 0 * q
    return Motion(qdot, solver(force, -rate_along(equations.constraints, q, qdot)), impulse)


def hamiltonian_motion(q: SX, p: SX, H: SX, qdot: SX, constraints: SX) -> Motion:
    """ṗ = −∂H/∂q + Aᵀλ, with the λ that holds the constraints at q̇ = ∂H/∂p."""
    velocity, force = ca.gradient(H, p), -ca.gradient(H, q)
    if not constraints.numel():
        return Motion(velocity, force, 0 * p)
    A = ca.jacobian(constraints, qdot)
    drift = rate_along(constraints, q, qdot) + A @ rate_along(velocity, q, qdot)
    slips, A, drift = ca.substitute([constraints, A, drift], [qdot], [velocity])
    moves = ca.jtimes(velocity, p, A.T)
    along = A.T @ solve(A @ moves, ca.horzcat(drift + moves.T @ force, slips))
    return Motion(velocity, force - along[:, 0], along[:, 1])
