"""A model set against the truth: everything that the metrics, figures and report show."""

import math
from dataclasses import dataclass
from functools import cached_property

from torch import Tensor

from nonholo.analysis import metrics, symmetries
from nonholo.analysis.reference import Reference, Rollout, States
from nonholo.mechanics.geometry import root_mean_square
from nonholo.models.families import LearnedModel
from nonholo.optim.progress import Progress, Record
from nonholo.settings import Settings
from nonholo.systems import System

Metrics = dict[str, float | int | str | None]


@dataclass(frozen=True)
class Evaluation:
    """`system` is None where a stored run's own system file is gone."""

    settings: Settings
    model: LearnedModel
    reference: Reference
    system: System | None
    training: Metrics
    progress: Progress | None

    @property
    def history(self) -> list[Record]:
        return [] if self.progress is None else self.progress.history

    @cached_property
    def test(self) -> States:
        return States.of(self.model, self.reference.test.q, self.reference.test.p)

    @cached_property
    def rollout(self) -> Rollout:
        true = self.reference.rollout
        return Rollout.of(self.model, true.t, true.states.q[0], true.states.p[0], tolerance=1e-9)

    @cached_property
    def distance(self) -> Tensor:
        return metrics.phase_distance(self.rollout.states, self.reference.rollout.states)

    @cached_property
    def growth(self) -> metrics.Growth:
        return metrics.fit_growth(self.rollout.t, self.distance)

    @cached_property
    def deviations(self) -> dict[str, Tensor]:
        """A q̇ − b (time, m) along the model's trajectory, by the true and the learned rows."""
        if not self.model.n_constraints:
            return {}
        q, qdot = self.rollout.states.q, self.rollout.states.qdot
        true = {} if self.system is None else {"true": metrics.true_deviation(self.system, q, qdot)}
        return true | {"learned": metrics.learned_deviation(self.model, q, qdot)}

    @cached_property
    def metrics(self) -> Metrics:
        true, exponent = self.reference.test, self.growth.exponent
        deviation = {name: root_mean_square(values) for name, values in self.deviations.items()}
        values: Metrics = {
            "force_error": metrics.force_error(
                self.test.force, true.force, self.reference.undetermined
            ),
            "energy_error_percent": metrics.energy_error_percent(self.test.energy, true.energy),
            "true_constraint_deviation": deviation.get("true"),
            "learned_constraint_deviation": deviation.get("learned"),
            "rollout_error": float(self.distance[-1]),
            "lyapunov_exponent": exponent,
            "characteristic_time": 1 / exponent if exponent else None,
            "horizon": float(self.rollout.t[-1]),
            "rollout_status": self.rollout.status,
            "left_data_at": self.rollout.left_data_at,
            "val_error": metrics.field_error(self.model, self.reference.validation),
            **self.training,
        }
        return {
            key: None if isinstance(value, float) and not math.isfinite(value) else value
            for key, value in values.items()
        }

    def findings(self) -> list[str]:
        return symmetries.findings(self.model, self.progress.search if self.progress else None)

    def notes(self) -> list[str]:
        """What a reader must know to take the figures rightly."""
        notes = []
        for whose, rollout in (("true", self.reference.rollout), ("model's", self.rollout)):
            if rollout.status != "ok":
                reached = rollout.t[rollout.states.q.isfinite().all(-1)].max()
                notes.append(f"The {whose} trajectory {rollout.status} after t = {reached:.3g} s.")
        if self.rollout.left_data_at is not None:
            notes.append(
                "The model's trajectory left the range of the training data at "
                f"t = {self.rollout.left_data_at:.3g} s."
            )
        if self.reference.undetermined.shape[1]:
            notes.append(
                "Data cannot tell the force along a holonomic constraint from a potential, "
                "so that component is left out of the forces."
            )
        if self.progress is None:
            notes.append(
                "checkpoints/last.ckpt is missing or damaged, so there are no loss curves."
            )
        if self.system is None:
            notes.append(
                "The system's own file is missing or changed, so the true constraint deviation "
                "is unknown. Give the file as system_file=PATH."
            )
        return notes
