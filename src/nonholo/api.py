"""The model that users hold: arrays in and out, in their own units."""

import os
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor

from nonholo.analysis.symmetries import unused_inputs
from nonholo.errors import InputError
from nonholo.mechanics.dynamics import Dynamics
from nonholo.mechanics.integration import Solver
from nonholo.mechanics.simulation import Trajectory, simulate
from nonholo.models.families import LearnedModel, MechanicalModel
from nonholo.storage.checkpoint import Checkpoint
from nonholo.storage.run_folder import RunFolder

Array = ArrayLike | Tensor
CHUNK = 2048  # NumPy input goes through in pieces, which bounds the memory of the derivatives


class Mechanism:
    """Any `Dynamics`, such as a true system, with the methods of a learned model.

    Arrays have any leading batch shape. NumPy in gives float64 NumPy out. A tensor in gives a
    differentiable float64 tensor out, on the same device.
    """

    def __init__(self, dynamics: Dynamics, device: torch.device | None = None) -> None:
        self._dynamics, self._device = dynamics, device or torch.device("cpu")

    @property
    def coordinates(self) -> list[str]:
        return list(self._dynamics.coordinates)

    @property
    def angles(self) -> list[str]:
        return list(self._dynamics.angles)

    @property
    def n_constraints(self) -> int:
        return self._dynamics.n_constraints

    def constraints(self, q: Array) -> tuple[Any, Any]:
        """A (..., m, n) and b (..., m). Data fix them only up to a mixing of the rows."""
        return self._call(self._dynamics.constraints, q=q)

    def energy(self, q: Array, p: Array) -> Any:
        """H (...). Data fix it only up to a constant."""
        return self._call(self._dynamics.energy, q=q, p=p)

    def multipliers(self, q: Array, p: Array) -> Any:
        """λ (..., m), for the rows that `constraints` gives."""
        return self._call(self._dynamics.multipliers, q=q, p=p)

    def constraint_force(self, q: Array, p: Array) -> Any:
        """Aᵀλ (..., n)."""
        return self._call(self._dynamics.constraint_force, q=q, p=p)

    def vector_field(self, q: Array, p: Array) -> tuple[Any, Any]:
        """(q̇, ṗ)."""
        return self._call(self._dynamics.vector_field, q=q, p=p)

    def project(self, q: Array, p: Array) -> Any:
        """The momenta after the impulse that makes them satisfy the constraints."""
        return self._call(self._dynamics.project, q=q, p=p)

    def simulate(
        self,
        t: Array,
        q: Array,
        p: Array,
        *,
        method: str = Solver.method,
        tolerance: float = Solver.tolerance,
        step: float | None = None,
        max_steps: int = Solver.max_steps,
        project: bool | None = None,
    ) -> Trajectory[Any]:
        """Follow the state (q, p), given at t[0], through the times `t`.

        `method` is "dopri5", which adapts to `tolerance`, or "rk4", whose steps are at most `step`.
        A trajectory that would need more than `max_steps` ends as "stalled". `project` first moves
        p onto the constraints; it is on, except for the three-network model.
        """
        solver = Solver(method, tolerance, step, max_steps)
        start = self._states(q=q, p=p)
        path = simulate(self._dynamics, self._tensor("t", t), start[0], start[1], solver, project)
        arrays = {name: getattr(path, name) for name in ("t", "q", "p", "qdot")}
        return replace(path, **{name: _like(value, q, p, t) for name, value in arrays.items()})

    def _call(self, method: Callable[..., Any], **arrays: Array) -> Any:
        states = self._states(**arrays)
        if any(isinstance(array, Tensor) for array in arrays.values()):
            results = _as_tuple(method(*states))
            if not (torch.is_grad_enabled() and any(state.requires_grad for state in states)):
                results = tuple(result.detach() for result in results)
        else:
            batch = states[0].shape[:-1]
            chunks = zip(*(x.reshape(-1, x.shape[-1]).split(CHUNK) for x in states), strict=True)
            pieces = [[x.detach() for x in _as_tuple(method(*chunk))] for chunk in chunks]
            joined = (torch.cat(piece) for piece in zip(*pieces, strict=True))
            results = tuple(x.reshape(batch + x.shape[1:]) for x in joined)
        converted = tuple(_like(result, *arrays.values()) for result in results)
        return converted if len(converted) > 1 else converted[0]

    def _states(self, **arrays: Array) -> tuple[Tensor, ...]:
        names = self.coordinates
        tensors = {name: self._tensor(name, array) for name, array in arrays.items()}
        for name, tensor in tensors.items():
            if tensor.shape[-1:] != (len(names),):
                raise InputError(
                    f"{name} has shape {tuple(tensor.shape)}: expected (..., {len(names)}), "
                    f"with one entry for each of {', '.join(names)} on the last axis."
                )
        try:
            return torch.broadcast_tensors(*tensors.values())
        except RuntimeError:
            shapes = " and ".join(f"{name} {tuple(x.shape)}" for name, x in tensors.items())
            raise InputError(f"The shapes {shapes} differ: expected one batch shape.") from None

    def _tensor(self, name: str, array: Array) -> Tensor:
        if isinstance(array, Tensor):
            return array.to(self._device, torch.float64)
        try:
            return torch.from_numpy(np.array(array, dtype=np.float64, order="C")).to(self._device)
        except (TypeError, ValueError) as error:
            raise InputError(f"{name} is not an array of numbers: {error}") from None


def _as_tuple(result: Tensor | tuple[Tensor, ...]) -> tuple[Tensor, ...]:
    return result if isinstance(result, tuple) else (result,)


def _like(result: Tensor, *given: Array) -> Any:
    tensor = next((array for array in given if isinstance(array, Tensor)), None)
    return result.detach().cpu().numpy() if tensor is None else result.to(tensor.device)


class Model(Mechanism):
    """A learned model. Get one from `load`."""

    _dynamics: LearnedModel

    def __init__(self, checkpoint: Checkpoint, device: str | torch.device = "cpu") -> None:
        self._checkpoint = replace(checkpoint, progress=None, optimizer=None)
        super().__init__(checkpoint.model().requires_grad_(False).to(device), torch.device(device))

    def __repr__(self) -> str:
        return f"Model({self.family}, {self.coordinates}, n_constraints={self.n_constraints})"

    @property
    def family(self) -> str:
        return self._dynamics.settings.family

    @property
    def symmetries(self) -> dict[str, list[str]]:
        """For "energy", "rows" and "multipliers": the inputs that it was found not to need."""
        return unused_inputs(self._dynamics)

    def mass_matrix(self, q: Array) -> Any:
        """M (..., n, n), with p = M q̇ for velocities that satisfy the constraints."""
        if not isinstance(self._dynamics, MechanicalModel):
            raise InputError(f"A {self.family} model has no mass matrix. Train model=mechanical.")
        return self._call(self._dynamics.mass_matrix, q=q)

    def save(self, path: str | os.PathLike[str]) -> None:
        """One file, which `load` opens anywhere."""
        self._checkpoint.write(Path(path))


def load(path: str | os.PathLike[str], device: str | torch.device = "cpu") -> Model:
    """The best model of a run folder, or the model in a checkpoint file. No code in it is run."""
    path = Path(path).expanduser()
    try:
        torch.empty(0, device=device)
    except (RuntimeError, AssertionError) as error:
        raise InputError(f"device={device!r} cannot be used here ({error}). Try 'cpu'.") from None
    return Model(
        Checkpoint.read(path if path.is_file() else RunFolder(path).require_best()), device
    )
