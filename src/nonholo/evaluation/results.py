"""What the evaluations of a known system and of a recording have in common."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from nonholo.estimation.estimate import Estimate
from nonholo.evaluation import estimate_findings, metrics, symmetries
from nonholo.evaluation.conclusions import Conclusions
from nonholo.evaluation.formulas import Formula
from nonholo.learning.progress import Progress, Record
from nonholo.models.fitted import FittedModel
from nonholo.models.formula import equations_of
from nonholo.models.terms import Equations
from nonholo.settings import PhysicsSettings, Settings

CHETAEV_FITS = 0.02  # the most of the rates that a model may leave unexplained
Metrics = dict[str, float | int | str | None]


@dataclass(frozen=True)
class Results(ABC):
    """`progress` is None where last.ckpt is lost, and `conclusions` where none were drawn."""

    settings: Settings
    model: FittedModel
    training: Metrics
    progress: Progress | None
    conclusions: Conclusions | None
    estimate: Estimate | None

    @abstractmethod
    def own_metrics(self) -> Metrics: ...

    @abstractmethod
    def shown_metrics(self) -> list[str]:
        """The keys that apply, for a table."""

    @abstractmethod
    def introduction(self) -> list[str]:
        """The report's first paragraphs."""

    @property
    def history(self) -> list[Record]:
        return [] if self.progress is None else self.progress.history

    @property
    def is_lagrangian(self) -> bool:
        return self.model.form == "qdot"

    @property
    def formulas(self) -> list[Formula]:
        return [] if self.conclusions is None else self.conclusions.formulas

    @property
    def equations(self) -> Equations | None:
        """Of a formula model whose dynamics are worth showing."""
        return equations_of(self.model) if self.metrics["dynamics_learned"] is not False else None

    @property
    def shows_coefficients(self) -> bool:
        return (
            not self.settings.model.has_networks and self.metrics["dynamics_learned"] is not False
        )

    @property
    def physics(self) -> PhysicsSettings | None:
        return getattr(self.settings.system, "physics", None)

    @property
    def stated_lagrangian(self) -> bool:
        return self.physics is not None and self.physics.lagrangian is not None

    @cached_property
    def metrics(self) -> Metrics:
        m = self.model.n_constraints
        values: Metrics = dict.fromkeys(metrics.KEYS) | self.own_metrics() | self.training
        values |= {"model": self.settings.model.family, "n_constraints": m}
        formula = self.estimate if equations_of(self.model) else None
        values["unexplained"] = formula.unexplained if formula else None
        values["constraint_kind"] = (
            None if self.conclusions is None else self.conclusions.kind(self.model)
        )
        return {
            key: None if isinstance(value, float) and not math.isfinite(value) else value
            for key, value in values.items()
        }

    @property
    def cut_short(self) -> bool:
        """Whether the time limit ended the search, in which case the data are not to blame."""
        return self.estimate is not None and self.estimate.cut_short

    def summary(self) -> dict[str, Any]:
        return {"metrics": self.metrics, "findings": self.findings() + self.notes()}

    def findings(self) -> list[str]:
        lines = [] if self.conclusions is None else self.conclusions.sentences(self.model)
        lines += self._of_chetaevs_rule()
        friction = self.model.has_friction
        sought = self.physics is None or self.physics.rest == "formula"
        if (
            friction is not None
            and (friction or not self.cut_short)
            and sought
            and self.metrics["dynamics_learned"] is not False
        ):
            lines.append("Friction was learned." if friction else "The data show no friction.")
        lines += self._of_the_estimate()
        return lines + symmetries.findings(
            self.model, self.progress.search if self.progress else None
        )

    def _of_chetaevs_rule(self) -> list[str]:
        """The data test it, since the motion along the constraints must need no other force."""
        if not self.model.nonlinear_constraints:
            return []
        on_paths = self.estimate and self.estimate.path_noise and equations_of(self.model)
        key = "unexplained" if on_paths else "val_error"
        if not isinstance(left := self.metrics.get(key), float):
            return []
        if left <= CHETAEV_FITS:
            amiss = f"{left:.2g} of the rates" if left else "only noise"
            return [f"Chetaev's rule fits the data: with it, the model leaves {amiss} unexplained."]
        return [
            f"Warning: with Chetaev's rule, the model leaves {left:.2g} of the rates unexplained. "
            "Either the model needs more terms or more data, or the constraint is enforced along "
            "other directions, as by a servo. Then record the servo's force as an input."
        ]

    def _of_the_estimate(self) -> list[str]:
        if (own := self.estimate) is None:
            return []
        lines = estimate_findings.of_time_limit(own) + estimate_findings.of_noise(self.model, own)
        if equations := equations_of(self.model) if self.physics else self.equations:
            lines += estimate_findings.of_formula(self.model, equations, own, self.physics)
        return lines + [own.choice] * bool(own.choice)

    def notes(self) -> list[str]:
        """What a reader must know to take the figures rightly."""
        notes = []
        if self.is_lagrangian and self.model.layout.mass is None and not self.stated_lagrangian:
            notes.append(
                "This is one of many Lagrangians with the same motion. Its accelerations and "
                "trajectories are determined by the data; its energy, masses and forces are not."
            )
        if self.progress is None:
            notes.append(
                "checkpoints/last.ckpt is missing or damaged, so there are no loss curves."
            )
        return notes
