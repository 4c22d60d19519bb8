"""The vehicle family as differentiable dynamics. Its methods take actuators for inputs."""

import re
from collections import defaultdict
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from nonholo.data.samples import Layout
from nonholo.mechanics.calculus import copies, diagonal, matvec, partials, solve
from nonholo.mechanics.dynamics import Form, VectorField
from nonholo.models.fitted import FittedModel
from nonholo.models.formula import constraint_matrix
from nonholo.models.terms import Equations, Term, constraint_term, function_of
from nonholo.models.vehicle_equations import SIDE, VehicleEquations
from nonholo.settings import ModelSettings

ROLLING = re.compile(r"v([01])(?:\*((?:sin|cos)\(.*\)))?")  # a term that is linear in the motion


def without_slip(vehicle: VehicleEquations) -> VehicleEquations:
    return vehicle.without(
        [x for x in vehicle.terms if x[0] >= SIDE and not ROLLING.fullmatch(x[1])]
    )


def no_slip_constraints(vehicle: VehicleEquations) -> Equations:
    """That of the axle, and then one for each coordinate beyond the pose."""
    (x, y, heading, mirror), askew = vehicle.pose, vehicle["misalignment", 0]
    values: dict[Term, float] = defaultdict(float)

    def add(number: int, value: float, index: int, *texts: str | None) -> None:
        text = "*".join(filter(None, texts))
        values[constraint_term(number, function_of(text, askew) if text else (), index)] += value

    cos, sin = (f"{name}(q{heading} + c0)" for name in ("cos", "sin"))
    add(0, mirror, y, cos)
    add(0, -1, x, sin)
    add(0, -vehicle["offset", 0], heading)
    pivots = {next(iter(values))}
    for number, index in enumerate(vehicle.followers, 1):
        add(number, 1, index)
        pivots.add(constraint_term(number, (), index))
    for own, text in without_slip(vehicle).terms:
        if own > SIDE and (parts := ROLLING.fullmatch(text)):
            number, value = own - SIDE, -vehicle[own, text]
            add(number, value * (vehicle["offset", 1] if parts[1] == "0" else 1), heading, parts[2])
            if parts[1] == "0":
                add(number, value, x, cos, parts[2])
                add(number, value * mirror, y, sin, parts[2])
    return Equations(
        vehicle.n, (*values,), np.array([*values.values()]), frozenset(pivots)
    ).with_values({})


class VehicleModel(FittedModel):
    """A velocity counts only through its speed and turn rate, from which the slip follows.

    Energy and forces are those of a rigid body with `layout.mass`, or else with unit masses.
    """

    form: Form = "qdot"
    keeps_constraints = False
    holds_inputs = True
    mass: Tensor

    def __init__(self, layout: Layout, settings: ModelSettings) -> None:
        super().__init__(layout, settings)
        self.vehicle = own = VehicleEquations.from_plain(layout.vehicle or {})
        self.rolling, self.matrix = without_slip(own), constraint_matrix(no_slip_constraints(own))
        self.responses = tuple((own["delay", k], own["lag", k]) for k in range(len(layout.inputs)))
        mass = np.eye(own.n) if layout.mass is None else np.array(layout.mass, float)
        self.register_buffer("mass", torch.from_numpy(mass), persistent=False)

    def inputs_used(self) -> dict[str, Tensor]:
        used = [
            index == self.vehicle.pose.heading or index in self.vehicle.followers
            for index in range(self.vehicle.n)
        ]
        return {"rows": self.mass.new_tensor(used).bool()}

    def outside_data(self, q: Tensor, motion: Tensor) -> Tensor:
        """It is the same everywhere on the floor, and at every heading."""
        own, (low, high) = self._motion(q, motion), q.new_tensor(self.layout.vehicle_range)
        margin = 0.1 * (high - low)
        return ((own < low - margin) | (own > high + margin)).any(-1)

    def settled(self, u: Tensor) -> Tensor:
        return torch.stack([self.vehicle.shaped(torch, *x) for x in enumerate(u.unbind(-1))], -1)

    def constraints(self, q: Tensor) -> tuple[Tensor, Tensor]:
        matrix = self.matrix(q).unflatten(-1, (self.n_constraints, q.shape[-1] + 1))
        return matrix[..., :-1], -matrix[..., -1]

    def mass_matrix(self, q: Tensor) -> Tensor:
        return self.mass.expand(*q.shape[:-1], -1, -1).clone()

    def energy(self, q: Tensor, qdot: Tensor, /) -> Tensor:
        return (self.momentum(q, qdot) * qdot).sum(-1) / 2

    def momentum(self, q: Tensor, qdot: Tensor, /) -> Tensor:
        return qdot @ self.mass

    def motion_of(self, q: Tensor, qdot: Tensor, /) -> Tensor:
        return qdot

    def velocity(self, q: Tensor, qdot: Tensor, /) -> Tensor:
        return _velocity(self.vehicle, q, self._motion(q, qdot))

    def project(self, q: Tensor, qdot: Tensor, /, solve_for: Sequence[int] = ()) -> Tensor:
        """With the same speed and turn rate."""
        return _velocity(self.rolling, q, self._motion(q, qdot))

    def vector_field(
        self, q: Tensor, qdot: Tensor, /, u: Tensor | None = None
    ) -> tuple[Tensor, Tensor]:
        return self._field(self.vehicle, q, qdot, u)

    def field_near(self, q: Tensor, motion: Tensor) -> VectorField:
        """Its state is the velocity without the slip, which stays on the constraints."""
        return lambda q, qdot, u: self._field(self.rolling, q, qdot, u)

    def multipliers(self, q: Tensor, qdot: Tensor, /, u: Tensor | None = None) -> Tensor:
        A = self.constraints(q)[0]
        return solve(
            A @ torch.linalg.inv(self.mass) @ A.mT, matvec(A, self.vector_field(q, qdot, u)[1])
        )

    def constraint_force(self, q: Tensor, qdot: Tensor, /, u: Tensor | None = None) -> Tensor:
        return matvec(self.constraints(q)[0].mT, self.multipliers(q, qdot, u))

    def rate_of_other_form(
        self, q: Tensor, motion: Tensor, qdot: Tensor, rate: Tensor, /
    ) -> Tensor:
        return rate @ self.mass

    def _motion(self, q: Tensor, qdot: Tensor) -> Tensor:
        return torch.stack(self.vehicle.motion_of(torch, q.unbind(-1), qdot.unbind(-1)), -1)

    def _field(
        self, of: VehicleEquations, q: Tensor, qdot: Tensor, u: Tensor | None
    ) -> tuple[Tensor, Tensor]:
        """The velocity, and the rate of that which the equations `of` give."""
        motion, n = self._motion(q, qdot), q.shape[-1]
        u = q.new_zeros(len(self.inputs)) if u is None else u
        own = q.unbind(-1), motion.unbind(-1)
        sums = self.vehicle.sums(torch, *own, u.expand(*q.shape[:-1], -1).unbind(-1))
        rates = torch.stack(self.vehicle.settling_rates(own[1], sums), -1) * (
            torch.stack(sums[:SIDE], -1) - motion
        )
        velocity = torch.stack(self.vehicle.velocity(torch, *own, sums), -1)
        by_q, by_motion = partials(
            lambda *x: diagonal(_velocity(of, *x)), copies(q, n), copies(motion, n)
        )
        return velocity, matvec(by_q, velocity) + matvec(by_motion, rates)


def _velocity(vehicle: VehicleEquations, q: Tensor, motion: Tensor) -> Tensor:
    return torch.stack(vehicle.velocity_of(torch, q.unbind(-1), motion.unbind(-1)), -1)
