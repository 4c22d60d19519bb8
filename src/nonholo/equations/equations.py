"""The one type of every model that is not a network.

    d/dt ∂L/∂q̇ − ∂L/∂q = Q(q, q̇, u) + Aᵀλ        φ(q, q̇) = 0, with A = ∂φ/∂q̇

All of it depends on the parameters θ. The implicit form is kept because it is linear in most of
them, which the selection of terms needs.
"""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

import casadi as ca
import numpy as np

from nonholo.equations.expressions import Key
from nonholo.equations.symbols import (
    SX,
    column,
    dry_frictions,
    parameter_symbol,
    rate_along,
    variables,
)


class Speeds(NamedTuple):
    """Equations in generalised speeds w, such as a vehicle's speed and turn rate.

    q̇ = `velocity`(q, w) and ẇ = `rates`(q, w, u), and w = `of_velocity`(q, q̇) is the inverse.
    `constraints` equal zero where q̇ is such a velocity.
    """

    symbols: SX
    of_velocity: SX
    velocity: SX
    rates: SX
    constraints: SX


@dataclass(frozen=True, eq=False)
class Equations:
    """For n coordinates and k inputs. `keys` name the parameters, in the order of θ.

    With `speeds`, those give the motion. L and the `constraints` then describe the ideal machine,
    whose wheels do not slip, and serve only for its energy and its constraint forces.

    The last `n_states` coordinates stand for first-order states. Such a state is the coordinate's
    velocity, and its rate is the force on a unit mass. Nothing depends on the coordinate itself.
    `readings` has what each sensor reads, or zero for one that is not in use.
    """

    n: int
    k: int
    keys: tuple[Key, ...]
    lagrangian: SX
    constraints: SX
    forces: SX
    speeds: Speeds | None = None
    readings: SX = field(default_factory=lambda: ca.SX(0, 1))
    n_states: int = 0
    compiled: dict[Any, Any] = field(default_factory=dict)  # what has been built from these

    @property
    def q(self) -> SX:
        return variables("q", self.n)

    @property
    def qdot(self) -> SX:
        return variables("v", self.n)

    @property
    def qddot(self) -> SX:
        return variables("a", self.n)

    @property
    def u(self) -> SX:
        return variables("u", self.k)

    @cached_property
    def theta(self) -> SX:
        return column(map(parameter_symbol, self.keys))

    @cached_property
    def enforced(self) -> SX:
        """φ, which the motion keeps at zero."""
        return self.speeds.constraints if self.speeds else self.constraints

    @cached_property
    def m(self) -> int:
        return int(self.enforced.numel())

    @cached_property
    def normals(self) -> SX:
        """A"""
        return ca.jacobian(self.enforced, self.qdot)

    @cached_property
    def nonlinear(self) -> bool:
        """Whether a constraint is nonlinear in the velocities."""
        return bool(ca.depends_on(ca.jacobian(self.constraints, self.qdot), self.qdot))

    @cached_property
    def momentum(self) -> SX:
        of_states = ca.vertcat(
            ca.SX(self.n - self.n_states, 1), self.qdot[self.n - self.n_states :, 0]
        )
        return ca.gradient(self.lagrangian, self.qdot) + of_states

    @cached_property
    def sensed(self) -> list[int]:
        """The sensors that are in use."""
        return [k for k in range(self.readings.numel()) if not self.readings[k].is_zero()]

    @cached_property
    def cyclic(self) -> np.ndarray:
        """For each coordinate, whether only its velocity matters."""
        acting = ca.vertcat(self.imbalance, self.enforced, self.readings, self.dry[1])
        return ~np.array(ca.which_depends(acting, self.q, 1, False))

    @cached_property
    def momentum_rate(self) -> SX:
        return self.rate_of(self.momentum)

    @cached_property
    def force(self) -> SX:
        """∂L/∂q + Q"""
        return ca.gradient(self.lagrangian, self.q) + self.forces

    @cached_property
    def imbalance(self) -> SX:
        """The force that the constraints must supply for the acceleration q̈."""
        if (speeds := self.speeds) is None:
            return self.momentum_rate - self.force
        rates = ca.substitute(speeds.rates, speeds.symbols, speeds.of_velocity)
        along = ca.jacobian(speeds.of_velocity, self.qdot)
        return along.T @ (self.rate_of(speeds.of_velocity) - rates)

    @cached_property
    def mass(self) -> SX:
        """M, by which `imbalance` grows with q̈."""
        return ca.jacobian(self.imbalance, self.qddot)

    @cached_property
    def has_dynamics(self) -> bool:
        return bool(self.mass.nnz())

    @cached_property
    def dry(self) -> tuple[SX, SX]:
        """The symbols in the forces that stand for each dry(s), and those speeds s."""
        return dry_frictions(self.forces)

    def with_signs(self, values: SX) -> "Equations":
        """With these expressions for the `dry` symbols."""
        if not values.numel():
            return self
        return replace(self, forces=ca.substitute(self.forces, self.dry[0], values), compiled={})

    def with_numbers(self, theta: np.ndarray) -> "Equations":
        """Without parameters, which have these values."""
        assert not self.dry[0].numel()
        parts = [
            self.lagrangian,
            self.constraints,
            self.forces,
            self.readings,
            *(self.speeds or ()),
        ]
        L, constraints, forces, readings, *speeds = ca.substitute(
            parts, [self.theta], [ca.SX(ca.DM(theta))]
        )
        return Equations(
            self.n,
            self.k,
            (),
            L,
            constraints,
            forces,
            Speeds(*speeds) if speeds else None,
            readings,
            self.n_states,
        )

    def rate_of(self, values: SX) -> SX:
        """d/dt of a function of q and q̇."""
        return rate_along(values, ca.vertcat(self.q, self.qdot), ca.vertcat(self.qdot, self.qddot))
