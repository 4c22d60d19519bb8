"""What the evaluations of a known system and of a recording have in common."""

import math
from abc import ABC, abstractmethod
from copy import copy
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

from nonholo.components.recipe import Recipe
from nonholo.estimation.estimate import Estimate
from nonholo.evaluation import estimate_findings, symmetries
from nonholo.evaluation.body import body_findings
from nonholo.evaluation.conclusions import Conclusions
from nonholo.evaluation.formulas import Formula, force_formulas, further_formulas
from nonholo.evaluation.robot import robot_findings
from nonholo.models.fitted import FittedModel
from nonholo.networks.learning.progress import Progress, Record
from nonholo.settings import PhysicsSettings, Settings

CHETAEV_FITS = 0.02  # the most of the rates that a model may leave unexplained
# Every metrics.json has these, null where one does not apply.
KEYS = """force_error energy_error_percent acceleration_error momentum_rate_error test_loss
forecast_error baseline_error energy_drift_percent constraint_residual true_constraint_deviation
learned_constraint_deviation rollout_error lyapunov_exponent characteristic_time horizon
rollout_status left_data_at dynamics_learned val_error val_acceleration_error""".split()  # noqa: SIM905
HELD_KEYS = [
    "held_true_constraint_deviation",
    "held_learned_constraint_deviation",
    "held_rollout_error",
]
KEYS += [*HELD_KEYS, "error_beyond_noise", "held_value_error"]
KEYS += [f"{x}{what}_error" for what in ("position", "heading") for x in ("", "textbook_")]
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

    def with_conclusions(self, plain: dict[str, Any] | None, estimate: Estimate | None) -> Self:
        """It keeps what it has worked out, so no metric or finding may have been asked for yet."""
        other, conclusions = copy(self), None if plain is None else Conclusions.from_plain(plain)
        vars(other).update(conclusions=conclusions, estimate=estimate)
        return other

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
    def recipe(self) -> Recipe | None:
        """Of a formula model whose dynamics are worth showing."""
        return self.model.recipe if self.metrics["dynamics_learned"] is not False else None

    @property
    def further_formulas(self) -> list[Formula]:
        """What a model has beside its constraints and its L: forces, or a vehicle's motion."""
        if (recipe := self.recipe) is None:
            return []
        return force_formulas(recipe, math.nan) + further_formulas(recipe, math.nan, in_full=False)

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
        return self.physics is not None and self.physics.states_the_dynamics

    @cached_property
    def metrics(self) -> Metrics:
        m = self.model.n_constraints
        values: Metrics = dict.fromkeys(KEYS) | self.own_metrics() | self.training
        values |= {"model": self.settings.model.family, "n_constraints": m}
        formula = self.estimate if self.model.recipe else None
        values["unexplained"] = formula.unexplained if formula else None
        values["complete"] = formula.is_complete if formula and formula.path_noise else None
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
            lines.append(estimate_findings.of_friction(friction, self.estimate))
        lines += self._of_the_estimate()
        return lines + symmetries.findings(
            self.model, self.progress.search if self.progress else None
        )

    def _of_chetaevs_rule(self) -> list[str]:
        """The data test it, since the motion along the constraints must need no other force."""
        if not self.model.nonlinear_constraints:
            return []
        on_paths = self.estimate and self.estimate.path_noise and self.model.recipe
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
        if (estimate := self.estimate) is None:
            return []
        lines = estimate_findings.of_time_limit(estimate) + estimate_findings.of_noise(
            self.model, estimate
        )
        lines += body_findings(self.recipe, estimate) + robot_findings(self.recipe, estimate)
        if recipe := self.model.recipe if self.physics else self.recipe:
            lines += estimate_findings.of_formula(self.model, recipe, estimate, self.physics)
        return [*lines, estimate.choice] if estimate.choice else lines

    def notes(self) -> list[str]:
        """What a reader must know to take the figures rightly."""
        notes = []
        has_units = self.model.layout.mass or (self.physics and self.physics.forces)
        if self.is_lagrangian and not (has_units or self.stated_lagrangian):
            notes.append(
                "This is one of many Lagrangians with the same motion. Its accelerations and "
                "trajectories are determined by the data; its energy, masses and forces are not."
            )
        if self.progress is None:
            notes.append(
                "checkpoints/last.ckpt is missing or damaged, so there are no loss curves."
            )
        return notes
