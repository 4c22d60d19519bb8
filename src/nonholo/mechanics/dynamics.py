"""What a true system and a learned model have in common."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

from torch import Tensor

from nonholo.mechanics import hamiltonian


class Dynamics(ABC):
    """A constrained system, given by `energy` and `constraints`.

    Every method takes and gives float64 tensors with any leading batch shape.
    """

    coordinates: tuple[str, ...]
    angles: tuple[str, ...] = ()
    n_constraints: int = 0
    keeps_constraints = True  # whether `vector_field` holds A q̇ − b constant by construction

    @abstractmethod
    def energy(self, q: Tensor, p: Tensor) -> Tensor:
        """H, shaped (...)."""

    def constraints(self, q: Tensor) -> tuple[Tensor, Tensor]:
        """A (..., m, n) and b (..., m)."""
        return q.new_zeros(*q.shape[:-1], 0, q.shape[-1]), q.new_zeros(*q.shape[:-1], 0)

    def velocity(self, q: Tensor, p: Tensor) -> Tensor:
        return hamiltonian.energy_gradient(self.energy, q, p)[1]

    def multipliers(self, q: Tensor, p: Tensor) -> Tensor:
        return self._linearise(q, p).multipliers()

    def constraint_force(self, q: Tensor, p: Tensor) -> Tensor:
        return self._linearise(q, p).force()

    def vector_field(self, q: Tensor, p: Tensor) -> tuple[Tensor, Tensor]:
        state = self._linearise(q, p)
        return state.dH_dp, state.force() - state.dH_dq

    def project(self, q: Tensor, p: Tensor, solve_for: Sequence[int] = ()) -> Tensor:
        """Momenta near p that satisfy the constraints."""
        m = self.n_constraints
        return hamiltonian.project(self.energy, self.constraints, m, q, p, solve_for)

    def state_scale(self) -> Tensor | None:
        """The typical size of each entry of (q, p), where it is known."""
        return None

    def outside_data(self, q: Tensor, p: Tensor) -> Tensor:
        """Which states lie beyond the data that this was learned from."""
        return q.new_zeros(q.shape[:-1]).bool()

    def _linearise(self, q: Tensor, p: Tensor) -> hamiltonian.Linearisation:
        return hamiltonian.linearise(self.energy, self.constraints, self.n_constraints, q, p)
