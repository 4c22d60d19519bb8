"""A model with hidden coordinates or states, set against the channels that were measured."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from nonholo.evaluation.recording import RecordingEvaluation
from nonholo.evaluation.results import Metrics, Results
from nonholo.evaluation.trials import Trials

UNLEARNED_ABOVE = 0.5  # of the miss of a forecast that holds the last measurement


@dataclass(frozen=True)
class PartlySeenEvaluation(RecordingEvaluation):
    """The states of the test motion are the model's own estimates, so only forecasts test it."""

    @cached_property
    def sensor_trials(self) -> Trials | None:
        seconds = None if self.horizon is None else (self.horizon, self.horizon)
        return Trials.of(self.model, self.estimate, self.held_out.drives, seconds, 32, "all")

    @cached_property
    def forecasts(self) -> None:
        return None

    @cached_property
    def needed_inputs(self) -> None:
        return None

    @cached_property
    def forecast_errors(self) -> tuple[float, float] | None:
        """The median RMS miss of all channels, each in its spread; and that of its last value."""
        if (trials := self.sensor_trials) is None:
            return None
        path, n = trials.prediction, trials.measured.shape[-1]
        recorded, ours = trials.measured, path.q[..., :n]
        if trials.readings is not None:
            recorded = np.concatenate([recorded, trials.readings], 2)
            ours = np.concatenate([ours, path.readings], 2)
        future, spread = path.ahead > 0, np.nanstd(recorded, (0, 1)).clip(1e-150)
        past = recorded[~future][::-1]
        last = np.take_along_axis(past, np.isfinite(past).argmax(0)[None], 0)
        misses = (np.nan_to_num(x, nan=1e100) - recorded[future] for x in (ours[future], last))
        model, held = (np.median(np.sqrt(np.nanmean((x / spread) ** 2, (0, 2)))) for x in misses)
        return float(model), float(held)

    @cached_property
    def unexplained(self) -> float:
        """That of the equations, or else how little the forecasts gain."""
        ours, plain = self.forecast_errors or (0.0, 1.0)
        own = max(self.beyond_noise or 0.0, (self.estimate and self.estimate.unexplained) or 0.0)
        is_exact = self.estimate is not None and self.estimate.is_complete
        return max(own, ours / plain) if ours > UNLEARNED_ABOVE * plain and not is_exact else own

    def own_metrics(self) -> Metrics:
        values: Metrics = {
            "error_beyond_noise": self.beyond_noise,
            "dynamics_learned": self.learned_dynamics,
            "val_error": self.estimate.unexplained if self.estimate else None,
        }
        if self.sensor_trials and self.forecast_errors:
            values["forecast_error"], values["held_value_error"] = self.forecast_errors
            values["horizon"] = float(self.sensor_trials.prediction.ahead[-1])
        return values

    def shown_metrics(self) -> list[str]:
        keys = ["n_constraints", "forecast_error", "held_value_error", "horizon", "train_seconds"]
        return [key for key in keys if self.metrics.get(key) is not None]

    def notes(self) -> list[str]:
        notes = [line for line in self.held_out.description if line.startswith("Warning")]
        if not self.learned_dynamics:
            notes.append(
                "Warning: the stated physics does not forecast the test motion, so do not trust "
                "it. Check the formulas and the sensors' units and signs, or give guesses."
            )
        return notes + Results.notes(self)
