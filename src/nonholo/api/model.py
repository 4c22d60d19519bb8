"""The learned model that users hold, and how to get one."""

import os
import warnings
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from nonholo.api.arrays import as_array, by_label, first_tensor, in_seconds
from nonholo.api.forecasting import Forecast, forecast
from nonholo.api.mechanism import Mechanism
from nonholo.api.physics import Physics
from nonholo.arrays import Array, gradients, like, to_numpy
from nonholo.errors import InputError
from nonholo.evaluation.body import RigidBody
from nonholo.evaluation.conclusions import stored_conclusions
from nonholo.evaluation.formulas import force_formulas, further_formulas
from nonholo.evaluation.robot import FittedRobot
from nonholo.evaluation.symmetries import unused_inputs
from nonholo.models.fitted import FittedModel
from nonholo.report.coefficients import Coefficients
from nonholo.report.formulas import Equation, as_equation
from nonholo.simulation.simulation import check_times
from nonholo.storage.archive import is_archive
from nonholo.storage.checkpoint import Checkpoint
from nonholo.storage.files import require_replaceable


class Model(Mechanism):
    """A learned model. Get one from `load` or `fit`."""

    _dynamics: FittedModel
    _in_velocities: FittedModel

    def __init__(self, checkpoint: Checkpoint, path: Path, device: Any = "cpu") -> None:
        self._conclusions, summary = stored_conclusions(checkpoint, path), checkpoint.summary or {}
        self.metrics: dict[str, Any] | None = summary.get(
            "metrics"
        )  # None until a run has finished
        self.findings: list[str] | None = summary.get("findings")
        self._checkpoint = replace(checkpoint, progress=None, optimizer=None)
        model = checkpoint.model()
        # A formula has no weights, and works on whichever device its tensors are.
        super().__init__(model.to(device) if hasattr(model, "to") else model)
        layout = checkpoint.layout
        if len(self._forms) > 1 and not (layout.form == "p" and layout.mass is None):
            self._by_position = None

    def __repr__(self) -> str:
        return f"Model({self.family}, {self.coordinates}, n_constraints={self.n_constraints})"

    @property
    def family(self) -> str:
        return self._dynamics.settings.family

    @property
    def sensors(self) -> list[str]:
        """The columns that `forecast` takes as `sensors=`."""
        recipe = self._dynamics.recipe
        return list(recipe.names.sensors) if recipe and recipe.equations.sensed else []

    @property
    def symmetries(self) -> dict[str, list[str]]:
        """For "energy", "rows" and "multipliers": the inputs that it was found not to need."""
        return unused_inputs(self._dynamics)

    def inverse_dynamics(self, q: Array, qdot: Array, qddot: Array) -> Any:
        """As for any `Mechanism`, with a warning where the data leave the forces open."""
        unknown = [name for name, x in self.coefficients.items() if not x.determined]
        recipe = self._dynamics.recipe
        if unknown and not (recipe and recipe.joint_priors):  # where a file's values stand in
            warnings.warn(
                f"The data do not determine {', '.join(unknown[:3])}, so these forces may be far "
                "off. See model.findings.",
                stacklevel=2,
            )
        return super().inverse_dynamics(q, qdot, qddot)

    @property
    def coefficients(self) -> Coefficients:
        """By name: `.value`, `.error` and `.determined`. Empty for networks."""
        return Coefficients.of(self._dynamics, self._checkpoint.estimate)

    @property
    def body(self) -> RigidBody:
        """Its `.kind`, `.shape`, `.inertia` and `.centre_of_mass`, where the model is one body."""
        if (body := RigidBody.of(self._dynamics.recipe, self._checkpoint.estimate)) is None:
            raise InputError(
                "This model is no rigid body. Fit a pose with x, y, z, qx, qy, qz and qw, or give "
                "the physics a rigid_body."
            )
        return body

    @property
    def robot(self) -> FittedRobot:
        """Each of its `.links`, and what its `.base_parameters` are, where the model has a URDF."""
        if (robot := FittedRobot.of(self._dynamics.recipe)) is None:
            raise InputError("This model is no robot. Fit it with Physics(urdf=…).")
        return robot

    @property
    def covariance(self) -> np.ndarray:
        """Of the `coefficients`, in their order."""
        count, estimate = len(self.coefficients), self._checkpoint.estimate
        return np.array(estimate.covariance if estimate and count else []).reshape(count, count)

    @property
    def physics(self) -> Physics:
        """A formula model as a `Physics`, to read, edit and fit again from its own values."""
        if (recipe := self._dynamics.recipe) is None or recipe.equations.speeds:
            raise InputError(f"A {self.family} model has no physics. Fit with model='formula'.")
        stated = getattr(self._checkpoint.settings.system, "physics", None)
        return Physics.of_model(recipe, self._checkpoint.estimate, stated)

    @property
    def response_times(self) -> dict[str, float]:
        """For each input, in seconds: its delay and its lag, and a vehicle's own settling time."""
        if facts := self._checkpoint.estimate and self._checkpoint.estimate.vehicle:
            return {name: x[1] for name, x in zip(self.inputs, facts.responses, strict=True)}
        totals = [x.delay + x.lag for x in self._dynamics.responses] or [0.0] * len(self.inputs)
        return dict(zip(self.inputs, totals, strict=True))

    @property
    def noise(self) -> np.ndarray:
        """Each coordinate's measurement noise, as one standard deviation. NaN if not estimated."""
        estimate = self._checkpoint.estimate
        known = estimate.noise if estimate else []
        return np.r_[known, np.full(len(self.coordinates) - len(known), np.nan)]

    @gradients()
    def forecast(
        self,
        t: Array,
        q: Array | None = None,
        u: Array | None = None,
        level: float = 0.9,
        *,
        sensors: Array | None = None,
    ) -> Forecast[Any]:
        """Estimate the states behind the measurements `q`, and follow them to the end of `t`.

        `q` has a row for each of the first times, with NaN for a missing cell, and `u` one for
        every time. A batch may follow the time axis. The band holds a measurement with the
        probability `level`. `sensors` has the readings at the same times as `q`, which may then be
        left out.
        """
        check_times(times := to_numpy(as_array("t", in_seconds(t))))
        measured, readings = self._measured(q, sensors)
        inputs = (
            self._in_time("u", u, self.inputs) if self._inputs(u) else np.zeros((len(times), 0))
        )
        inputs = like(inputs, first_tensor(q, u, t))
        return forecast(
            self._in_velocities, self._checkpoint.estimate, times, measured, inputs, level, readings
        )

    def _measured(
        self, q: Array | None, sensors: Array | None
    ) -> tuple[np.ndarray, np.ndarray | None]:
        names = self._dynamics.layout.names
        if sensors is not None and not self.sensors:
            raise InputError("Got sensors=, but this model has none. Leave it out.")
        readings = (
            None if sensors is None else to_numpy(self._in_time("sensors", sensors, self.sensors))
        )
        if q is None or not names.n_measured:
            if readings is None:
                given = f"sensors=, with {', '.join(self.sensors)}" if not names.n_measured else "q"
                raise InputError(f"forecast needs the measurements so far: expected {given}.")
            return readings[..., :0], readings
        measured = to_numpy(self._in_time("q", q, self.coordinates[: names.n_measured]))
        if readings is not None and readings.shape[:-1] != measured.shape[:-1]:
            raise InputError(
                f"q has shape {measured.shape} and sensors {readings.shape}: expected the same "
                "rows. Fill the cells that were not measured with NaN."
            )
        return measured, readings

    def _in_time(self, name: str, given: Array, names: list[str]) -> Array:
        array, width = as_array(name, by_label(name, given, names)), len(names)
        if width == 1 and (array.ndim == 1 or array.shape[-1:] != (1,)):
            array = array[..., None]
        if array.ndim < 2 or array.shape[-1] != width:
            raise InputError(
                f"{name} has shape {tuple(array.shape)}: expected (time, ..., {width})."
            )
        return array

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
        found, recipe = list(self._conclusions.formulas), self._dynamics.recipe
        if recipe and recipe.equations.speeds:
            ours, plain = ((self.metrics or {}).get(f"{x}_error") for x in ("forecast", "baseline"))
            found += further_formulas(
                recipe, ours / plain if ours and plain else np.nan, in_full=True
            )
        elif recipe:
            error = (
                found[-1].error
                if found
                else (self.metrics or {}).get("error_beyond_noise") or np.nan
            )
            further = further_formulas(recipe, error, in_full=True)
            if forces:
                found += force_formulas(recipe, error) + further
            else:
                found += [x for x in further if x.kind in ("state", "contact")]
        return [as_equation(formula, self._dynamics.spellings) for formula in found]

    def save(self, path: str | os.PathLike[str]) -> None:
        """One file, which `load` opens anywhere."""
        path = Path(path).expanduser()
        require_replaceable(path, lambda file: is_archive(file, "checkpoint"), "a model")
        self._checkpoint.write(path)
