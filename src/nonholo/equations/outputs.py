"""What a user may ask of equations, each as a matrix in q, q̇, q̈ and u.

`speed` is as in `motion.constrained_solver`.
"""

import casadi as ca
import numpy as np

from nonholo.equations.equations import Equations
from nonholo.equations.motion import constrained_solver, motion_of, solve
from nonholo.equations.symbols import SX, rate_along

Speed = np.ndarray | None


def constraints(equations: Equations, speed: Speed) -> SX:
    return equations.constraints


def constraint_matrix(equations: Equations, speed: Speed) -> SX:
    """[A, b]"""
    phi, qdot = equations.constraints, equations.qdot
    A = ca.jacobian(phi, qdot)
    return ca.horzcat(
        A, A @ qdot - phi if equations.nonlinear else -ca.substitute(phi, qdot, 0 * qdot)
    )


def mass_matrix(equations: Equations, speed: Speed) -> SX:
    return ca.jacobian(equations.momentum, equations.qdot)


def energy(equations: Equations, speed: Speed) -> SX:
    return rate_along(equations.lagrangian, equations.qdot, equations.qdot) - equations.lagrangian


def readings(equations: Equations, speed: Speed) -> SX:
    return equations.readings


def imbalance(equations: Equations, speed: Speed) -> SX:
    return equations.imbalance


def momentum(equations: Equations, speed: Speed) -> SX:
    return equations.momentum


def momentum_rate(equations: Equations, speed: Speed) -> SX:
    return equations.momentum_rate


def velocity(equations: Equations, speed: Speed) -> SX:
    return motion_of(equations).velocity


def speeds(equations: Equations, speed: Speed) -> SX:
    """The generalised speeds, or else q̇."""
    return equations.speeds.of_velocity if equations.speeds else equations.qdot


def rolling_velocity(equations: Equations, speed: Speed) -> SX:
    """That with the same generalised speeds, of the ideal machine."""
    phi = equations.constraints
    kept = speeds(equations, speed)[: equations.n - phi.numel()]
    jacobian = ca.jacobian(ca.vertcat(kept, phi), equations.qdot)
    return equations.qdot - jacobian.T @ solve(jacobian @ jacobian.T, ca.vertcat(0 * kept, phi))


def multipliers(equations: Equations, speed: Speed) -> SX:
    """λ for the acceleration q̈. Where generalised speeds give that, the drives supply the rest."""
    A = ca.jacobian(equations.constraints, equations.qdot)
    weighted = solve(mass_matrix(equations, speed), A.T).T if equations.speeds else A
    return solve(weighted @ A.T, weighted @ (equations.momentum_rate - equations.force))


def linear_system(equations: Equations, speed: Speed) -> SX:
    """[[M, force], [A, right side]], where M q̈ = force + Aᵀλ, and A q̈ is that side."""
    left = ca.vertcat(equations.imbalance, equations.rate_of(equations.enforced))
    qddot = equations.qddot
    return ca.horzcat(ca.jacobian(left, qddot), -ca.substitute(left, qddot, 0 * qddot))


def velocity_of_momentum(equations: Equations, speed: Speed) -> SX:
    """Here q̇ stands for p. If M is positive only on admissible velocities, it is one of them."""
    p = equations.qdot
    moving, mass = p - ca.substitute(equations.momentum, p, 0 * p), equations.mass
    if speed is None or equations.nonlinear:
        return solve(mass, moving)
    b = constraint_matrix(equations, speed)[:, -1]
    return constrained_solver(mass, equations.normals, speed)(moving, b)


def acceleration_of_momentum_rate(equations: Equations, speed: Speed) -> SX:
    """Here q̈ stands for ṗ."""
    q, qdot = equations.q, equations.qdot
    force = equations.qddot - rate_along(equations.momentum, q, qdot)
    solver = constrained_solver(equations.mass, equations.normals, speed)
    return solver(force, -rate_along(equations.constraints, q, qdot))
