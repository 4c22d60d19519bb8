"""What a true system and a learned model have in common."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Literal

from torch import Tensor

from nonholo.errors import InputError
from nonholo.mechanics.calculus import copies, detached_unless_tracked, diagonal, matvec, partials
from nonholo.mechanics.geometry import violation

if TYPE_CHECKING:
    from nonholo.mechanics.compiled import Compiled

Form = Literal["p", "qdot"]
VectorField = Callable[[Tensor, Tensor, Tensor | None], tuple[Tensor, Tensor]]


def motion_names(coordinates: Sequence[str], form: Form) -> list[str]:
    return [f"p_{name}" if form == "p" else f"{name}_dot" for name in coordinates]


class Dynamics(ABC):
    """A constrained system, whose state is (q, motion): momenta or velocities, as `form` says.

    Every method takes and gives float64 tensors with any leading batch shape. `u` holds the
    values of the `inputs`.
    """

    form: Form
    coordinates: tuple[str, ...]
    angles: tuple[str, ...] = ()
    inputs: tuple[str, ...] = ()
    n_constraints: int = 0
    nonlinear_constraints = False  # in the velocities
    keeps_constraints = True  # whether `vector_field` holds A q̇ − b constant by construction
    # Each input's delay and lag, in seconds. With these, methods take actuators' states for `u`.
    responses: tuple[tuple[float, float], ...] = ()
    holds_inputs = False  # whether a sampled input is held until the next, and not joined to it

    @property
    def replayable(self) -> bool:
        """Whether all of its code is this package's. A user's may leave torch, unseen by a tape."""
        patched = any(callable(value) for value in vars(self).values())
        return type(self).__module__.startswith("nonholo.") and not patched

    @property
    def state_names(self) -> list[str]:
        actuators = [f"{name}_actuator" for name in self.inputs] * bool(self.responses)
        return [*self.coordinates, *motion_names(self.coordinates, self.form), *actuators]

    @property
    def delays(self) -> list[float]:
        return [float(delay) for delay, _ in self.responses] or [0.0] * len(self.inputs)

    def compiled(self) -> "Compiled | None":
        """The same equations for NumPy's arrays, where there are such."""
        return None

    def constraints(self, q: Tensor) -> tuple[Tensor, Tensor]:
        """A (..., m, n) and b (..., m), where the constraints are A(q) q̇ = b(q)."""
        if self.nonlinear_constraints:
            raise InputError(
                "These constraints are nonlinear in the velocities, so A = ∂φ/∂q̇ depends on them. "
                "Give qdot= too, for the A and b of their linearisation there."
            )
        return q.new_zeros(*q.shape[:-1], 0, q.shape[-1]), q.new_zeros(*q.shape[:-1], 0)

    def constraint_residual(self, q: Tensor, qdot: Tensor, /) -> Tensor:
        """φ (..., m), which is zero on admissible motion. Nonlinear constraints override this."""
        return violation(*self.constraints(q), qdot)

    def constraints_at(self, q: Tensor, qdot: Tensor, /) -> tuple[Tensor, Tensor]:
        """A = ∂φ/∂q̇, along which Chetaev's rule puts the forces, and b with A q̇ − b = φ."""
        if not self.nonlinear_constraints:
            return self.constraints(q)

        def residuals(each: Tensor) -> tuple[Tensor, Tensor]:
            own = diagonal(self.constraint_residual(copies(q.clone(), self.n_constraints), each))
            return own, own

        A, phi = partials(residuals, copies(qdot, self.n_constraints))
        return detached_unless_tracked(A, q, qdot), detached_unless_tracked(
            matvec(A, qdot) - phi, q, qdot
        )

    @abstractmethod
    def energy(self, q: Tensor, motion: Tensor, /) -> Tensor: ...

    @abstractmethod
    def velocity(self, q: Tensor, motion: Tensor, /) -> Tensor: ...

    @abstractmethod
    def momentum(self, q: Tensor, motion: Tensor, /) -> Tensor: ...

    @abstractmethod
    def motion_of(self, q: Tensor, qdot: Tensor, /) -> Tensor:
        """The inverse of `velocity`."""

    @abstractmethod
    def multipliers(self, q: Tensor, motion: Tensor, /, u: Tensor | None = None) -> Tensor: ...

    @abstractmethod
    def constraint_force(self, q: Tensor, motion: Tensor, /, u: Tensor | None = None) -> Tensor: ...

    @abstractmethod
    def vector_field(
        self, q: Tensor, motion: Tensor, /, u: Tensor | None = None
    ) -> tuple[Tensor, Tensor]:
        """The rates of q and of the motion."""

    @abstractmethod
    def rate_of_other_form(
        self, q: Tensor, motion: Tensor, qdot: Tensor, rate: Tensor, /
    ) -> Tensor:
        """q̈ from `vector_field`'s (q̇, ṗ), or ṗ from its (q̇, q̈)."""

    @abstractmethod
    def project(self, q: Tensor, motion: Tensor, /, solve_for: Sequence[int] = ()) -> Tensor:
        """A motion near this one that satisfies the constraints.

        The change is an impulse Aᵀμ, or falls on the k entries `solve_for`, which then answer for
        the first k constraints.
        """

    def settled(self, u: Tensor) -> Tensor:
        """The actuators' states under a constant input."""
        return u

    def motion_as(self, form: Form, q: Tensor, motion: Tensor) -> Tensor:
        return self.momentum(q, motion) if form == "p" else self.velocity(q, motion)

    def rate_as(self, form: Form, q: Tensor, motion: Tensor, qdot: Tensor, rate: Tensor) -> Tensor:
        return rate if form == self.form else self.rate_of_other_form(q, motion, qdot, rate)

    def field_near(self, q: Tensor, motion: Tensor) -> VectorField:
        """A field that keeps the constraints, without branches on the data near these states."""
        return self.vector_field

    def state_scale(self) -> Tensor | None:
        """The typical size of each entry of the state, where it is known."""
        return None

    def outside_data(self, q: Tensor, motion: Tensor) -> Tensor:
        """Which states lie beyond the data that this was learned from."""
        return q.new_zeros(q.shape[:-1]).bool()
