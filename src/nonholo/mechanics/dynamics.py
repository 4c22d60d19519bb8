"""What a true system and a learned model have in common."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any, Literal

import numpy as np

from nonholo.arrays import Array, like, namespace
from nonholo.equations.field import Field
from nonholo.equations.inputs import Response
from nonholo.errors import InputError

Form = Literal["p", "qdot"]
VectorField = Callable[[Array, Array, Array | None], tuple[Array, Array]]


def motion_names(coordinates: Sequence[str], form: Form) -> list[str]:
    return [f"p_{name}" if form == "p" else f"{name}_dot" for name in coordinates]


class Dynamics(ABC):
    """A constrained system, whose state is (q, motion): momenta or velocities, as `form` says.

    Every method takes and gives float64 arrays with any leading batch shape. Symbolic dynamics take
    NumPy's arrays or tensors, and the others only tensors; `call` serves both. `u` holds the values
    of the `inputs`, or with `responses` the states of their actuators.
    """

    form: Form
    coordinates: tuple[str, ...]
    angles: tuple[str, ...] = ()
    inputs: tuple[str, ...] = ()
    n_constraints: int = 0
    nonlinear_constraints = False  # in the velocities
    keeps_constraints = True  # whether `vector_field` holds A q̇ − b constant by construction
    has_forces = True  # a vehicle's equations give the rates of its speeds, and no forces
    responses: tuple[Response, ...] = ()

    @property
    def state_names(self) -> list[str]:
        actuators = [f"{name}_actuator" for name in self.inputs] if self.responses else []
        return [*self.coordinates, *motion_names(self.coordinates, self.form), *actuators]

    @property
    def delays(self) -> list[float]:
        return [float(x.delay) for x in self.responses] or [0.0] * len(self.inputs)

    def in_form(self, form: Form) -> "Dynamics":
        """The same dynamics in this form, where they have it."""
        return self

    def for_linearising(self) -> "Dynamics":
        """The sliding equations, where there is dry friction."""
        return self

    def compiled(self) -> Field | None:
        """The same equations on CasADi's virtual machine, where they can run there."""
        return None

    def native(self, values: Array) -> Array:
        """As the kind of array that the methods take."""
        return values

    def call(self, method: Callable[..., Any], *arrays: Array) -> Any:
        """One of the methods, or a function of them, with results of the same kind as `arrays`."""
        return method(*arrays)

    def constraints(self, q: Array) -> tuple[Array, Array]:
        """A (..., m, n) and b (..., m), where the constraints are A(q) q̇ = b(q)."""
        if self.nonlinear_constraints:
            raise InputError(
                "These constraints are nonlinear in the velocities, so A = ∂φ/∂q̇ depends on them. "
                "Give qdot= too, for the A and b of their linearisation there."
            )
        return self.constraints_at(q, 0 * q)

    @abstractmethod
    def constraint_residual(self, q: Array, qdot: Array, /) -> Array:
        """φ (..., m), which is zero on admissible motion."""

    @abstractmethod
    def constraints_at(self, q: Array, qdot: Array, /) -> tuple[Array, Array]:
        """A = ∂φ/∂q̇, along which Chetaev's rule puts the forces, and b with A q̇ − b = φ."""

    @abstractmethod
    def energy(self, q: Array, motion: Array, /) -> Array: ...

    @abstractmethod
    def velocity(self, q: Array, motion: Array, /) -> Array: ...

    @abstractmethod
    def momentum(self, q: Array, motion: Array, /) -> Array: ...

    @abstractmethod
    def motion_of(self, q: Array, qdot: Array, /) -> Array:
        """The inverse of `velocity`."""

    @abstractmethod
    def multipliers(self, q: Array, motion: Array, /, u: Array | None = None) -> Array: ...

    @abstractmethod
    def constraint_force(self, q: Array, motion: Array, /, u: Array | None = None) -> Array: ...

    @abstractmethod
    def vector_field(
        self, q: Array, motion: Array, /, u: Array | None = None
    ) -> tuple[Array, Array]:
        """The rates of q and of the motion."""

    @abstractmethod
    def rate_of_other_form(self, q: Array, motion: Array, qdot: Array, rate: Array, /) -> Array:
        """q̈ from `vector_field`'s (q̇, ṗ), or ṗ from its (q̇, q̈)."""

    @abstractmethod
    def project(self, q: Array, motion: Array, /) -> Array:
        """The motion after the impulse Aᵀμ that makes it satisfy the constraints."""

    def jacobians(self, q: Array, motion: Array, u: Array, /) -> Array:
        """(..., 2n, 2n + k): the derivatives of `vector_field` by q, the motion and u."""
        field = self.compiled()
        assert field is not None
        return field.jacobians(q, motion, u)

    def start_from(self, q: Array, motion: Array, /) -> Array:
        """The motion with which a simulation that holds the constraints begins."""
        return self.project(q, motion)

    def acceleration(self, q: Array, qdot: Array, /, u: Array | None = None) -> Array:
        motion = self.motion_of(q, qdot)
        return self.rate_as("qdot", q, motion, *self.vector_field(q, motion, u))

    def inverse_dynamics(self, q: Array, qdot: Array, qddot: Array, /) -> Array:
        """The least generalised force that gives this acceleration, for dynamics in velocities."""
        xp, force = namespace(q), self.lacking_force(q, qdot, qddot)[..., None]
        if self.n_constraints:  # they supply whatever lies along their normals
            A = self.constraints_at(q, qdot)[0]
            force = force - A.mT @ xp.linalg.solve(A @ A.mT, A @ force)
        return force[..., 0]

    def lacking_force(self, q: Array, qdot: Array, qddot: Array, /) -> Array:
        """Any generalised force that gives this acceleration where the inputs are zero."""
        free = self.acceleration(q, qdot, q[..., :1] * like(np.zeros(len(self.inputs)), q))
        wanted, given = (self.rate_of_other_form(q, qdot, qdot, x) for x in (qddot, free))
        return wanted - given

    def settled(self, u: Array) -> Array:
        """The actuators' states under a constant input."""
        if not self.responses:
            return u
        return namespace(u).stack([x.settled(u[..., k]) for k, x in enumerate(self.responses)], -1)

    def motion_as(self, form: Form, q: Array, motion: Array) -> Array:
        return self.momentum(q, motion) if form == "p" else self.velocity(q, motion)

    def rate_as(self, form: Form, q: Array, motion: Array, qdot: Array, rate: Array) -> Array:
        return rate if form == self.form else self.rate_of_other_form(q, motion, qdot, rate)

    def field_near(self, q: Array, motion: Array) -> VectorField:
        """A field that keeps the constraints, without branches on the data near these states."""
        return self.vector_field

    def check_along(self, q: Array, motion: Array) -> None:
        """Warns of whatever may have spoilt a simulation through these states (samples, n)."""
        return

    def state_scale(self) -> np.ndarray | None:
        """The typical size of each entry of the state, where it is known."""
        return None

    def outside_data(self, q: np.ndarray, motion: np.ndarray) -> np.ndarray:
        """Which states lie beyond the data that this was learned from."""
        return np.zeros(q.shape[:-1], bool)

    def outside_inputs(self, u: np.ndarray) -> np.ndarray:
        """The same for what the equations read of the inputs."""
        return np.zeros(u.shape[:-1], bool)

    @property
    def longest_step(self) -> float:
        """The seconds that a fixed step may last and stay stable, where that is known."""
        return np.inf
