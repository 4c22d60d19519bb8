"""A model set against held-out motion, where there is no truth."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.ndimage import gaussian_filter1d

from nonholo.arrays import relative_error, root_mean_square
from nonholo.data.samples import Samples, evenly
from nonholo.estimation.collocation import Collocation
from nonholo.evaluation.constraint_evidence import count_sentences
from nonholo.evaluation.estimate_findings import of_disturbances
from nonholo.evaluation.forecasts import Forecasts, forecast, with_actuators
from nonholo.evaluation.formulas import Formula
from nonholo.evaluation.held_out import MOST_SCORED, HeldOut
from nonholo.evaluation.results import Metrics, Results
from nonholo.evaluation.states import field_error, needed_inputs, rates_at
from nonholo.evaluation.trials import Trials, beyond_noise, tracked_test
from nonholo.models.fitted import FittedModel
from nonholo.settings import RecordingSettings

SENSOR_TRIALS = 24
SMOOTHING = 0.25  # of the motion's time scale
DOUBTFUL_ABOVE = 0.1
BROKEN_ABOVE = 0.1  # of the velocities' spread
OVERFIT = 20.0  # the ratio of the validation loss to the training loss
UNLEARNED_ABOVE = 0.4  # the share of the rates that stays unexplained


@dataclass(frozen=True)
class RecordingEvaluation(Results):
    held_out: HeldOut
    horizon: float | None = None

    @cached_property
    def test(self) -> Samples:
        pieces = with_actuators(self.model, self.held_out.pieces)
        return rates_at(self.model, replace(self.held_out, pieces=pieces).test)

    @cached_property
    def needed_inputs(self) -> tuple[np.ndarray, np.ndarray] | None:
        return self.inputs_needed_by(self.model)

    def inputs_needed_by(self, model: FittedModel) -> tuple[np.ndarray, np.ndarray] | None:
        """The test motion's inputs as recorded, and as a model would need them.

        Both are smoothed alike, since what is quicker than the motion is mostly noise.
        """
        if not (self.model.inputs and self.is_lagrangian):
            return None
        pairs = []
        for piece in with_actuators(self.model, self.held_out.pieces):
            pair = np.stack([piece.samples.u, needed_inputs(model, piece.samples)], 1)
            if self.held_out.timed and len(piece) > 1:
                step = np.median(np.diff(piece.t)) * self.model.scales.frequency
                pair = gaussian_filter1d(pair, min(SMOOTHING / step, len(piece)), 0)
            pairs.append(pair)
        recorded, needed = evenly(np.concatenate(pairs), MOST_SCORED).swapaxes(0, 1)
        return recorded, needed

    @cached_property
    def slips(self) -> np.ndarray:
        return self.model.slips(self.held_out.test.q, self.held_out.test.qdot)

    @property
    def slip(self) -> float:
        return root_mean_square(self.slips) if self.slips.size else math.nan

    @cached_property
    def forecasts(self) -> Forecasts | None:
        return (
            forecast(self.model, self.held_out.pieces, self.horizon)
            if self.held_out.timed
            else None
        )

    @property
    def coordinate_units(self) -> np.ndarray:
        """Radians for an angle, and the training data's spread otherwise."""
        return self.model.scales.spread[: len(self.model.coordinates)]

    def _rate_error(self, learned: Samples, recorded: Samples) -> float:
        return relative_error(
            *(x.motion_rate / self.model.scales.force for x in (learned, recorded))
        )

    @cached_property
    def validation(self) -> Samples:
        return rates_at(self.model, self.held_out.validation)

    @cached_property
    def tracked(self) -> Collocation | None:
        episodes = [x.episode for x in self.held_out.stretches]
        return tracked_test(self.model, self.estimate, episodes)

    @cached_property
    def beyond_noise(self) -> float | None:
        return errors[-1] if (errors := beyond_noise(self.tracked)) else None

    @cached_property
    def sensor_trials(self) -> Trials | None:
        """Forecasts of the test motion from its sensors too."""
        if not (self.model.recipe and self.model.recipe.equations.sensed):
            return None
        drives = [x for x in self.held_out.drives if x.episode.readings is not None]
        return Trials.of(self.model, self.estimate, drives, most=SENSOR_TRIALS)

    @cached_property
    def unexplained(self) -> float:
        """The worse of the two sets, so that scoring the training data cannot lift the verdict."""
        if self.beyond_noise is not None and self.estimate is not None:
            return max(self.beyond_noise, self.estimate.unexplained or 0.0)
        return max(
            self._unexplained(self.test, self.held_out.test),
            self._unexplained(self.validation, self.held_out.validation),
        )

    def _unexplained(self, learned: Samples, test: Samples) -> float:
        """The share of the rates that the constraints leave free."""
        unit = self.model.scales.force
        A = self.model.call(self.model.constraints_at, test.q, test.qdot)[0]
        normals = np.linalg.qr((A * unit if self.is_lagrangian else A / unit).mT).Q

        def free(rates: np.ndarray) -> float:
            scaled = (rates / unit)[..., None]
            return float(np.linalg.norm(scaled - normals @ (normals.mT @ scaled)))

        # Where nothing but the constraints acts, the free part is noise and needs no explaining.
        size = max(free(test.motion_rate), 0.25 * float(np.linalg.norm(test.motion_rate / unit)))
        return free(learned.motion_rate - test.motion_rate) / size

    @property
    def learned_dynamics(self) -> bool:
        return self.unexplained <= UNLEARNED_ABOVE and not (
            self.held_out.one_path and not self.stated_lagrangian
        )

    @property
    def formulas(self) -> list[Formula]:
        return [x for x in super().formulas if self.learned_dynamics or x.kind == "constraint"]

    def _overfits(self) -> bool:
        last = self.history[-1] if self.history and not self.model.recipe else {}
        return last.get("val/loss", 0) > OVERFIT * last.get("train/loss", math.inf)

    def own_metrics(self) -> Metrics:
        recorded, validation = self.held_out.validation, self.validation
        error = self._rate_error(self.test, self.held_out.test)
        values: Metrics = {
            "acceleration_error" if self.is_lagrangian else "momentum_rate_error": error,
            "constraint_residual": self.slip,
            "error_beyond_noise": self.beyond_noise,
            "dynamics_learned": self.learned_dynamics,
            "val_error": field_error(validation, recorded),
        }
        if self.is_lagrangian:
            values["val_acceleration_error"] = self._rate_error(validation, recorded)
        return values | self.forecast_metrics()

    def forecast_metrics(self) -> Metrics:
        values: Metrics = {}
        if (forecasts := self.forecasts) is not None:
            values["horizon"] = float(forecasts.t[-1])
            values["forecast_error"], values["baseline_error"] = forecasts.final_errors(
                self.coordinate_units
            )
        return values

    def shown_metrics(self) -> list[str]:
        keys = ["n_constraints", "constraint_residual", "acceleration_error", "momentum_rate_error"]
        keys += [
            "error_beyond_noise",
            "forecast_error",
            "baseline_error",
            "horizon",
            "val_loss",
            "best_step",
            "steps",
            "train_seconds",
        ]
        return [key for key in keys if self.metrics[key] is not None]

    def introduction(self) -> list[str]:
        return self.held_out.description

    def findings(self) -> list[str]:
        held_out, system = self.held_out, self.settings.system
        assert isinstance(system, RecordingSettings)
        count = count_sentences(
            held_out.evidence, self.model.n_constraints, system, held_out.few_paths
        )
        lines = count + super().findings() + of_disturbances(held_out.disturbances)
        if self.needed_inputs is not None and self.learned_dynamics:
            recorded, needed = self.needed_inputs
            each = (
                f"{name} {root_mean_square(x - y):.3g} of {root_mean_square(x):.3g}"
                if (x != y).any()
                else f"{name} has no effect"
                for name, x, y in zip(self.model.inputs, recorded.T, needed.T, strict=True)
            )
            lines.append(
                "The inputs that the test motion needs differ from the recorded ones, as RMS in "
                f"their own units: {', '.join(each)}."
            )
        return lines

    def notes(self) -> list[str]:
        notes = ["Errors are against the smoothed recording, so they include its noise."]
        if self.slip > max(
            [BROKEN_ABOVE, *(2 * x.held_out for x in self.held_out.evidence if x.counts)]
        ):
            notes.append(
                "Warning: this motion breaks the model's constraints. If it is a new recording, "
                "check that it has the same units, columns and tracked point."
            )
        if self.held_out.disturbances:
            notes.append("What was left out as a disturbance is not scored either.")
        notes += [line for line in self.held_out.description if line.startswith("Warning")]
        if self.unexplained > DOUBTFUL_ABOVE and getattr(self.settings.system, "mass", None):
            friction = (
                "" if self.is_lagrangian else " If there is friction, set model.friction=true."
            )
            notes.append(
                f"Warning: {min(self.unexplained, 1):.0%} of the forces stays unexplained. Unless "
                "that is noise, do not trust them. Check that the mass is in the file's units, "
                f"such as kg·mm² for an inertia beside millimetres.{friction}"
            )
        if self.learned_dynamics:
            if self.unexplained > DOUBTFUL_ABOVE and self._overfits():
                notes.append(
                    "Warning: the model fits its training runs far better than held-out ones, so "
                    "it may miss new motion. Give it the full budget, or more varied runs."
                )
            return notes + super().notes()
        cause = (
            f"{min(self.unexplained, 1):.0%} of the acceleration that the constraints leave free "
            "stays unexplained"
            if self.unexplained > UNLEARNED_ABOVE
            else "the recording is one path, which a model can memorise"
        )
        if self.stated_lagrangian or self.cut_short:
            return [*notes, f"Warning: {cause}, so do not trust the energy or forecasts."]
        remedy = "Record more, or cleaner, motion. If something drives the system, record that too"
        remedy += ", and name it with inputs=[…]."
        if self.model.inputs:
            remedy = (
                "Check that the inputs share the positions' clock, state what you know with "
                "physics=, or record more varied motion."
            )
        elif (self.estimate and self.estimate.predictable) or self.unexplained <= UNLEARNED_ABOVE:
            remedy = "State what you know with physics=, or record more varied motion."
        return [
            *notes,
            f"The dynamics could not be learned: {cause}, so do not trust the energy or forecasts. "
            f"The constraints are found separately. {remedy}",
        ]
