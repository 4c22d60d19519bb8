"""What the evaluations of a known system and of a recording have in common."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from nonholo.discovery.formulas.terms import Formula
from nonholo.evaluation import metrics, symmetries
from nonholo.evaluation.conclusions import Conclusions
from nonholo.learning.progress import Progress, Record
from nonholo.models.families import LearnedModel
from nonholo.settings import Settings

Metrics = dict[str, float | int | str | None]


@dataclass(frozen=True)
class Results(ABC):
    """`progress` is None where last.ckpt is lost, and `conclusions` where none were drawn."""

    settings: Settings
    model: LearnedModel
    training: Metrics
    progress: Progress | None
    conclusions: Conclusions | None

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

    @cached_property
    def metrics(self) -> Metrics:
        m = self.model.n_constraints
        values: Metrics = dict.fromkeys(metrics.KEYS) | self.own_metrics() | self.training
        values |= {"model": self.settings.model.family, "n_constraints": m}
        values["constraint_kind"] = None if self.conclusions is None else self.conclusions.kind(m)
        return {
            key: None if isinstance(value, float) and not math.isfinite(value) else value
            for key, value in values.items()
        }

    def summary(self) -> dict[str, Any]:
        return {"metrics": self.metrics, "findings": self.findings() + self.notes()}

    def findings(self) -> list[str]:
        lines = [] if self.conclusions is None else self.conclusions.sentences(self.model)
        friction = getattr(self.model.energy_network, "friction", None)
        if friction is not None and self.metrics["dynamics_learned"] is not False:
            found = friction.roots.any()
            lines.append("Friction was learned." if found else "The data show no friction.")
        return lines + symmetries.findings(
            self.model, self.progress.search if self.progress else None
        )

    def notes(self) -> list[str]:
        """What a reader must know to take the figures rightly."""
        notes = []
        if self.is_lagrangian and self.model.layout.mass is None:
            notes.append(
                "This is one of many Lagrangians with the same motion. Its accelerations and "
                "trajectories are determined by the data; its energy, masses and forces are not."
            )
        if self.progress is None:
            notes.append(
                "checkpoints/last.ckpt is missing or damaged, so there are no loss curves."
            )
        return notes
