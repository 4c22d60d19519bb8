"""The base of every known system."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import torch
from torch import Tensor

from nonholo.errors import InputError, offer
from nonholo.mechanics.dynamics import motion_names
from nonholo.mechanics.hamiltonian import HamiltonianDynamics
from nonholo.mechanics.lagrangian import LagrangianDynamics
from nonholo.mechanics.torch_dynamics import TorchDynamics
from nonholo.settings import Positive


def vector(entries: Sequence[Tensor | float], like: Tensor) -> Tensor:
    """Numbers and batched tensors, stacked to (..., k) with the batch shape of `like` (..., n)."""
    zero = torch.zeros_like(like[..., 0])
    return torch.stack([zero + entry for entry in entries], -1)


def matrix(rows: Sequence[Sequence[Tensor | float]], like: Tensor) -> Tensor:
    """Rows of numbers and batched tensors, stacked to (..., m, k)."""
    return torch.stack([vector(row, like) for row in rows], -2)


@dataclass(kw_only=True)
class KnownSystem(TorchDynamics):
    """What `System` and `LagrangianSystem` share.

    `box` gives the sampling range and `start` the test start, for each of the `variables` and
    `inputs`. Those in `solve_for` follow from the constraints, and may be left out of both.
    Without `solve_for`, the motion is projected onto the constraints.
    """

    box: dict[str, tuple[float, float]] = field(default_factory=dict)
    start: dict[str, float]
    horizon: Positive
    solve_for: tuple[str, ...] = ()

    samples_a_box = True

    def __post_init__(self) -> None:
        self._check_names()
        self._check_equations()

    @property
    def variables(self) -> list[str]:
        """The state's keys in `box` and `start`. For others, override this and `state_from`."""
        return [*self.coordinates, *self._motions()]

    def state_from(self, values: Tensor) -> tuple[Tensor, Tensor]:
        """The state, from values (..., k) of the `variables`."""
        q, motion = values.chunk(2, -1)
        return q, motion

    def admissible(self, q: Tensor, motion: Tensor, /) -> tuple[Tensor, Tensor]:
        """The state, moved onto the constraints. Override it to enforce conditions on q too."""
        moved = self.project(q, motion, [self._motions().index(name) for name in self.solve_for])
        # What the constraints forbid must be zero, not rounding error that scaling would magnify.
        return q, moved.where(~(moved.abs() < 1e-13 * motion.abs()), 0.0)

    def undetermined_forces(self, q: Tensor) -> Tensor:
        """Directions (..., k, n) of holonomic constraints, where force and potential look alike."""
        return q.new_zeros(*q.shape[:-1], 0, q.shape[-1])

    def energy_scale(self) -> float | None:
        """What a drift of the energy is measured against, in place of its mean size."""
        return None

    def drawing(self, q: Tensor) -> Tensor | None:
        """A chain of points (..., k, 2) in the plane, for the report's animation."""
        return None

    def sample_variables(self, count: int, random: np.random.Generator, first: int) -> Tensor:
        """Values of the `variables` and `inputs`, for the samples from number `first` on."""
        low, high = np.array([self.box.get(name, (0, 0)) for name in self._keys()]).T
        return torch.from_numpy(random.uniform(low, high, (count, len(low))))

    def split_variables(self, values: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        state, u = values.split([len(self.variables), len(self.inputs)], -1)
        return *self.state_from(state), u

    def test_start(self) -> tuple[Tensor, Tensor, Tensor]:
        q, motion, u = self._given_start()
        return *self.admissible(q, motion), u

    def _keys(self) -> list[str]:
        return [*self.variables, *self.inputs]

    def _motions(self) -> list[str]:
        return motion_names(self.coordinates, self.form)

    def _given_start(self) -> tuple[Tensor, Tensor, Tensor]:
        values = [self.start.get(name, 0.0) for name in self._keys()]
        return self.split_variables(torch.tensor(values, dtype=torch.float64))

    def _check_names(self) -> None:
        names = getattr(self, "coordinates", ())
        if not names or isinstance(names, str) or len({*names, *self._motions()}) != 2 * len(names):
            raise InputError(
                f"{type(self).__name__}.coordinates is {names!r}: expected distinct names, "
                "such as ('x', 'y')."
            )
        for key, given, allowed in (
            ("angles", self.angles, names),
            ("solve_for", self.solve_for, self._motions()),
            ("box", self.box, self._keys()),
            ("start", self.start, self._keys()),
        ):
            for name in set(given) - set(allowed):
                raise InputError(
                    f"system.{key} has the unknown name '{name}'. {offer(name, set(allowed))}"
                )
        for key, given in (("box", self.box), ("start", self.start)):
            missing = [name for name in self._keys() if name not in (*given, *self.solve_for)]
            if missing and (key == "start" or self.samples_a_box):
                raise InputError(f"system.{key} lacks {', '.join(missing)}. Give each a value.")
        for name, (low, high) in self.box.items():
            if not low <= high:
                raise InputError(f"system.box.{name}=[{low}, {high}]: expected [low, high].")

    def _check_equations(self) -> None:
        name, n = type(self).__name__, len(self.coordinates)
        q, motion, _ = (x.expand(2, 1, -1) for x in self._given_start())
        if type(self).constraint_residual is not TorchDynamics.constraint_residual:
            self.nonlinear_constraints, phi = True, self.constraint_residual(q, motion)
            if phi.ndim != 3 or phi.shape[:2] != (2, 1) or not phi.numel():
                raise InputError(
                    f"{name} gives its constraint_residual the shape {tuple(phi.shape)} for q "
                    f"(2, 1, {n}): expected (2, 1, m). Use q.unbind(-1) and nonholo.vector."
                )
            self.n_constraints = phi.shape[-1]
        A, b = self.constraints_at(q, motion)
        m = self.n_constraints = A.shape[-2] if A.ndim > 1 else 0
        for what, value, shape in (
            ("its energy", self.energy(q, motion), (2, 1)),
            ("A", A, (2, 1, m, n)),
            ("b", b, (2, 1, m)),
        ):
            if value.shape != shape:
                raise InputError(
                    f"{name} gives {what} the shape {tuple(value.shape)} for q (2, 1, {n}): "
                    f"expected {shape}. Use q.unbind(-1), nonholo.matrix and nonholo.vector."
                )
        if m >= n:
            raise InputError(f"{name} has {m} constraints on {n} coordinates: expected fewer.")
        if len(self.solve_for) > m:
            raise InputError(
                f"system.solve_for names {len(self.solve_for)} variables: expected at most one "
                f"for each of the {m} constraints."
            )


@dataclass(kw_only=True)
class System(KnownSystem, HamiltonianDynamics):
    """Subclass as a dataclass: name the `coordinates`, and define `energy` and `constraints`.

    For constraints that are nonlinear in the velocities, define `constraint_residual` instead.
    """


@dataclass(kw_only=True)
class LagrangianSystem(KnownSystem, LagrangianDynamics):
    """The same with `lagrangian` for `energy`, and optionally `inputs` and `applied_force`."""
