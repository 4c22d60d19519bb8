"""The learned model that users hold, and how to get one."""

import os
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch

from nonholo.api.arrays import Array
from nonholo.api.mechanism import Mechanism, no_grad_for_inference
from nonholo.errors import InputError
from nonholo.evaluation.conclusions import stored_conclusions
from nonholo.evaluation.symmetries import unused_inputs
from nonholo.models.families import LagrangianModel, LearnedModel, MechanicalModel
from nonholo.report.formulas import Equation, as_sympy
from nonholo.storage.checkpoint import Checkpoint
from nonholo.storage.run_folder import RunFolder


class Model(Mechanism):
    """A learned model. Get one from `load` or `fit`."""

    _dynamics: LearnedModel

    def __init__(
        self, checkpoint: Checkpoint, path: Path, device: str | torch.device = "cpu"
    ) -> None:
        self._conclusions = stored_conclusions(checkpoint, path)
        summary = checkpoint.summary or {}
        self.metrics: dict[str, Any] | None = summary.get(
            "metrics"
        )  # None until a run has finished
        self.findings: list[str] | None = summary.get("findings")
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
        if self.family == "lnn" or not isinstance(
            self._dynamics, MechanicalModel | LagrangianModel
        ):
            raise InputError(
                f"A {self.family} model has no mass matrix. Train model=mechanical or lagrangian."
            )
        return self._call(self._dynamics.mass_matrix, {"q": q})

    def equations(self) -> list[Equation]:
        """Short SymPy formulas for the constraints and for H or L, each with its held-out error.

        One that no short formula fits is left out.
        """
        if self._conclusions is None:
            raise InputError(
                "This checkpoint holds no formulas. They are in best.ckpt once a run has finished, "
                "unless it had conclusions=false."
            )
        return [as_sympy(formula, self.coordinates) for formula in self._conclusions.formulas]

    def save(self, path: str | os.PathLike[str]) -> None:
        """One file, which `load` opens anywhere."""
        self._checkpoint.write(Path(path))


@no_grad_for_inference()
def load(path: str | os.PathLike[str], device: str | torch.device = "cpu") -> Model:
    """The best model of a run folder, or the model in a checkpoint file. No code in it is run."""
    path = Path(path).expanduser()
    try:
        torch.empty(0, device=device)
    except (RuntimeError, AssertionError) as error:
        raise InputError(f"device={device!r} cannot be used here ({error}). Try 'cpu'.") from None
    file = path if path.is_file() else RunFolder(path).require_best()
    return Model(Checkpoint.read(file), file, device)
