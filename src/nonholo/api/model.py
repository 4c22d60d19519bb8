"""The learned model that users hold, and how to get one."""

import os
from dataclasses import replace
from pathlib import Path
from typing import Any

import casadi
import numpy as np
import torch

from nonholo.api.arrays import Array, as_tensor, in_seconds, like
from nonholo.api.forecasting import Forecast, forecast
from nonholo.api.mechanism import Mechanism, no_grad_for_inference
from nonholo.api.physics import Physics
from nonholo.api.quick import QuickAcceleration
from nonholo.errors import InputError
from nonholo.evaluation.conclusions import stored_conclusions
from nonholo.evaluation.symmetries import unused_inputs
from nonholo.export.signature import is_untouched_export, signed
from nonholo.export.state_space import as_casadi
from nonholo.mechanics.simulation import check_times
from nonholo.models.fitted import FittedModel
from nonholo.models.formula import equations_of, in_form
from nonholo.models.vehicle import VehicleModel
from nonholo.report.coefficients import Coefficients
from nonholo.report.formulas import Equation, as_sympy, forces_as_sympy
from nonholo.report.vehicle_formulas import actuators_as_sympy, felt_names, vehicle_as_sympy
from nonholo.storage.archive import is_archive
from nonholo.storage.checkpoint import Checkpoint
from nonholo.storage.files import require_replaceable, write_atomically
from nonholo.storage.run_folder import RunFolder


class Model(Mechanism):
    """A learned model. Get one from `load` or `fit`."""

    _dynamics: FittedModel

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
        both = (in_form(self._dynamics, form) for form in ("p", "qdot"))
        self._forms = {own.form: own for own in both}
        layout = checkpoint.layout
        if len(self._forms) > 1 and not (layout.form == "p" and layout.mass is None):
            self._by_position = None
        self._quick = QuickAcceleration(self._in_velocities)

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
        if self.family in ("lnn", "three_network"):
            raise InputError(
                f"A {self.family} model has no mass matrix. Train model=mechanical or lagrangian."
            )
        return self._call(self._dynamics.mass_matrix, {"q": q})  # type: ignore[arg-type]

    @property
    def coefficients(self) -> Coefficients:
        """By name: `.value`, `.error` and `.determined`. Empty for networks."""
        return Coefficients.of(self._dynamics, self._checkpoint.estimate)

    @property
    def covariance(self) -> np.ndarray:
        """Of the `coefficients`, in their order."""
        count, estimate = len(self.coefficients), self._checkpoint.estimate
        return np.array(estimate.covariance if estimate and count else []).reshape(count, count)

    @property
    def physics(self) -> Physics:
        """A formula model as a `Physics`, to read, edit and fit again from its own values."""
        if (equations := equations_of(self._dynamics)) is None:
            raise InputError(f"A {self.family} model has no physics. Fit with model='formula'.")
        own = self._checkpoint
        stated = getattr(own.settings.system, "physics", None)
        return Physics.of_model(equations, own.estimate, stated, self.coordinates, self.inputs)

    @property
    def response_times(self) -> dict[str, float]:
        """For each input, in seconds: its delay and its lag, and a vehicle's own settling time."""
        if facts := self._checkpoint.estimate and self._checkpoint.estimate.vehicle:
            return {name: x[1] for name, x in zip(self.inputs, facts.responses, strict=True)}
        own = self._dynamics.responses or [(0.0, 0.0)] * len(self.inputs)
        return {name: sum(x) for name, x in zip(self.inputs, own, strict=True)}

    @property
    def noise(self) -> np.ndarray:
        """Each coordinate's measurement noise, as one standard deviation. NaN if not estimated."""
        estimate = self._checkpoint.estimate
        return np.array(estimate.noise) if estimate else np.full(len(self.coordinates), np.nan)

    @no_grad_for_inference()
    def forecast(
        self, t: Array, q: Array, u: Array | None = None, level: float = 0.9
    ) -> Forecast[Any]:
        """Estimate the states behind the measurements `q`, and follow them to the end of `t`.

        `q` has a row for each of the first times, with NaN for a missing cell, and `u` one for
        every time. A batch may follow the time axis. The band holds a measurement with the
        probability `level`.
        """
        times = as_tensor("t", in_seconds(t), self._device)
        check_times(times)

        def in_time(name: str, array: Array, width: int) -> torch.Tensor:
            own = self._tensor(name, array)
            own = (
                own[..., None] if width == 1 and (own.ndim == 1 or own.shape[-1:] != (1,)) else own
            )
            if own.ndim < 2 or own.shape[-1] != width:
                raise InputError(
                    f"{name} has shape {tuple(own.shape)}: expected (time, ..., {width})."
                )
            return own

        measured = in_time("q", q, len(self.coordinates))
        batch, inputs = measured.shape[1:-1], times.new_zeros(len(times), 0)
        if given := self._inputs(u):
            inputs = in_time("u", given["u"], len(self.inputs))
            if not (finite := inputs.isfinite().flatten(1).all(1)).all():
                raise InputError(
                    f"u is not finite in row {int(finite.int().argmin())}: expected "
                    "numbers. Hold the last one."
                )
            if not batch and (batch := inputs.shape[1:-1]):  # one past, and many plans
                measured = measured.reshape(len(measured), *[1] * len(batch), -1).expand(
                    -1, *batch, -1
                )
            if len(inputs) != len(times) or inputs.shape[1:-1] not in ((), batch):
                raise InputError(
                    f"u has shape {tuple(inputs.shape)}: expected finite numbers shaped "
                    f"{(len(times), *batch, len(self.inputs))}, with a row for every time, "
                    "past and future."
                )
        if inputs.ndim == 2:
            inputs = inputs.reshape(len(times), *[1] * len(batch), len(self.inputs))
        path = forecast(
            self._in_velocities, self._checkpoint.estimate, times, measured, inputs, level
        )
        return replace(
            path,
            **{k: like(getattr(path, k), q, u, t) for k in ("t", "q", "qdot", "lower", "upper")},
        )

    def equations(self, forces: bool = False) -> list[Equation]:
        """Short SymPy formulas for the constraints and for H or L, each with its held-out error.

        One that no short formula fits is left out. With `forces`, a formula model adds the force
        of its friction and inputs on each coordinate that has one.
        """
        if self._conclusions is None:
            raise InputError(
                "This checkpoint holds no formulas. They are in best.ckpt once a run has finished, "
                "unless it had conclusions=false."
            )
        found = [as_sympy(formula, self.coordinates) for formula in self._conclusions.formulas]
        if isinstance(own := self._dynamics, VehicleModel):
            ours, plain = ((self.metrics or {}).get(f"{x}_error") for x in ("forecast", "baseline"))
            error = ours / plain if ours and plain else np.nan
            found += vehicle_as_sympy(own.vehicle, self.coordinates, self.inputs, error)
        if forces and (equations := equations_of(self._dynamics)):
            felt, error = felt_names(self._dynamics), found[-1].error
            found += forces_as_sympy(equations, self.coordinates, felt, error)
            found += actuators_as_sympy(self.inputs, felt, equations.responses, error)
        return found

    def to_casadi(self) -> casadi.Function:
        """(state, u) → d(state)/dt, for the `state_names`. The caller applies any `delays`."""
        return as_casadi(self._in_velocities)

    def export(self, path: str | os.PathLike[str]) -> None:
        """Write d(state)/dt as C that compiles alone (.c), or as a module for NumPy (.py)."""
        path = Path(path).expanduser()
        if path.suffix not in (".c", ".py"):
            raise InputError(
                f"Cannot export to {path}: expected a name that ends in .c or .py. "
                "For a file that nonholo.load opens, use save."
            )
        require_replaceable(path, is_untouched_export, "an export")
        if path.suffix == ".c":
            from nonholo.export.c_source import as_c

            source = as_c(self._in_velocities, path.stem)
        else:
            from nonholo.export.python_source import as_python

            source = as_python(self._in_velocities)
        write_atomically(path, signed(source, path.suffix))

    @property
    def _in_velocities(self) -> Any:
        """Where the family allows it."""
        return self._forms.get("qdot", self._dynamics)

    def _fast_acceleration(self, q: Any, qdot: Any, u: Any) -> np.ndarray | None:
        return self._quick(q, qdot, u)

    def save(self, path: str | os.PathLike[str]) -> None:
        """One file, which `load` opens anywhere."""
        path = Path(path).expanduser()
        require_replaceable(path, lambda file: is_archive(file, "checkpoint"), "a model")
        self._checkpoint.write(path)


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
