"""A vehicle set against held-out drives, beside the textbook's model."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from nonholo.components.recipe import Recipe
from nonholo.components.tyres import AXLES
from nonholo.components.vehicle import SIDE, Vehicle
from nonholo.data.channels import duration
from nonholo.data.cutting import SHORTEST
from nonholo.discovery.vehicles.drives import STEPS
from nonholo.discovery.vehicles.pose import SLIP_ANGLE
from nonholo.estimation.estimate import Estimate, VehicleEstimate
from nonholo.estimation.measurements import Measurements
from nonholo.estimation.smoothing import Smoothed
from nonholo.evaluation.estimate_findings import of_disturbances, of_time_limit
from nonholo.evaluation.forecasts import Forecasts
from nonholo.evaluation.formulas import Formula
from nonholo.evaluation.recording import RecordingEvaluation
from nonholo.evaluation.results import Metrics
from nonholo.evaluation.trials import Trials
from nonholo.models.formula import FormulaModel

SCORED_WINDOWS = 200
DRIVEN = ("speed", "turn rate")
GRAVITY = 9.81
NEAR_THE_LIMIT = 2.0  # times the greatest side acceleration that was recorded
UNLEARNED_ABOVE = 0.7  # of a constant velocity's miss
QUICKEST = 0.01  # of the horizon: a quicker response suggests commands that were stamped late


@dataclass(frozen=True)
class VehicleEvaluation(RecordingEvaluation):
    estimate: Estimate

    @property
    def recipe(self) -> Recipe:
        assert self.model.recipe is not None
        return self.model.recipe

    @property
    def vehicle(self) -> Vehicle:
        vehicle = self.recipe.component(Vehicle)
        assert vehicle is not None
        return vehicle

    @property
    def facts(self) -> VehicleEstimate:
        assert self.estimate.vehicle is not None
        return self.estimate.vehicle

    @cached_property
    def trials(self) -> list[Trials]:
        """The model's and the textbook's, each from the measurements so far."""
        drives, model = self.held_out.drives, self.model
        longest = max((duration([x.episode]) for x in drives), default=0.0)
        ahead = self.vehicle.horizon
        share = 1 if self.horizon else min(1, 0.8 * longest / (1.5 * ahead))
        seconds = share * ahead / 2, self.horizon or share * ahead
        textbook = FormulaModel(
            replace(model.layout, recipe=self.facts.textbook), model.settings, model.scales
        )
        pairs = (model, self.estimate), (textbook, self.estimate.of_textbook())
        both = (Trials.of(*pair, drives, seconds, SCORED_WINDOWS, "none") for pair in pairs)
        return [x for x in both if x]

    @cached_property
    def forecasts(self) -> Forecasts | None:
        if not self.trials:
            return None
        trials = self.trials[0]
        path, future = trials.prediction, trials.prediction.ahead >= 0
        t, q = path.ahead[future], path.q[future]
        baseline = q[0] + t[:, None, None] * path.qdot[future][0]
        return Forecasts(
            t, [x.run for x in trials.stretches], trials.began, trials.measured[future], q, baseline
        )

    @cached_property
    def slips(self) -> np.ndarray:
        """Along the drives, which have the starts and stops that the other test motion lacks."""
        if not (drives := [x.episode for x in self.held_out.drives if len(x.episode.q) > SHORTEST]):
            return super().slips
        smoothed = Smoothed.of(Measurements(drives, 2 * self.vehicle.horizon / STEPS))
        return self.model.slips(*smoothed.derivatives(smoothed.measured.times, 2))

    def _final_errors(self, trials: Trials) -> tuple[float, float]:
        """RMS, of the position, and of the heading in degrees."""
        squares, (x, y, heading) = (trials.misses[-1] ** 2).mean(0), self.vehicle.pose
        return float(np.sqrt(squares[x] + squares[y])), float(np.degrees(np.sqrt(squares[heading])))

    @property
    def learned_dynamics(self) -> bool:
        ours, plain = (
            self.forecasts.final_errors(self.coordinate_units) if self.forecasts else (0, 0)
        )
        return (
            self.estimate.unexplained or 0
        ) < UNLEARNED_ABOVE and ours <= UNLEARNED_ABOVE * plain

    @property
    def formulas(self) -> list[Formula]:
        return [] if self.conclusions is None else self.conclusions.formulas

    def own_metrics(self) -> Metrics:
        values: Metrics = {
            "constraint_residual": self.slip,
            "dynamics_learned": self.learned_dynamics,
            "val_error": self.estimate.unexplained,
        }
        for name, trials in zip(("", "textbook_"), self.trials, strict=False):
            values[f"{name}position_error"], values[f"{name}heading_error"] = self._final_errors(
                trials
            )
        return values | self.forecast_metrics()

    def shown_metrics(self) -> list[str]:
        errors = [f"{x}{what}_error" for what in ("position", "heading") for x in ("", "textbook_")]
        keys = ["n_constraints", "constraint_residual", *errors, "horizon", "train_seconds"]
        return [key for key in keys if self.metrics[key] is not None]

    def findings(self) -> list[str]:
        values, facts, names = self.recipe.values, self.facts, self.model.coordinates
        x, y, heading = (names[index] for index in self.vehicle.pose)
        lines = [
            f"Constraints: {self.model.n_constraints}, the vehicle's limit without slip.",
            f"The pose is {x}, {y} and "
            f"{heading}{', which turns from x away from y' * (self.vehicle.mirror < 0)}. "
            f"The tracked point is {abs(values['offset', 0]):.3g} "
            f"{'ahead of' if values['offset', 0] > 0 else 'behind'} "
            "the point that does not slip, and the marker is "
            f"{np.degrees(values['misalignment', 0]):.2f}° askew.",
        ]
        for k, (name, response) in enumerate(zip(self.model.inputs, facts.responses, strict=True)):
            if np.isnan(response[1]):
                lines.append(f"Warning: {name} has no effect that the data show.")
                continue
            (delay, lag) = (values[x, k] for x in ("delay", "lag"))
            driven = DRIVEN[int(response[0])]
            rest = f", and the settling of the {driven}."
            if response[1] <= delay + lag:
                rest = f". It sets how fast the {driven} changes."
            lines.append(
                f"{name} acts after {response[1]:.3f} ± {response[2]:.1g} s: a delay "
                f"of {delay:.3f} s, a lag of {lag:.3f} s{rest}"
            )
        lines += [self._of_slip(), *self._of_tyres()]
        if any(key[0] == "vehicle unit" for key in values):
            lines.append(
                "A network adds to the goals of the speed and the turn rate, since "
                "held-out forecasts gain from it."
            )
        lines += of_disturbances(self.estimate.disturbances)
        return [*lines, *of_time_limit(self.estimate), *filter(None, [self.estimate.choice])]

    def _of_tyres(self) -> list[str]:
        """Each axle's constants are for the mass that rests on it."""
        if not self.vehicle.tyres:
            return []
        values, hardest = self.recipe.values, self.facts.extremes[1]
        lines = [
            f"It runs on tyres that slip, with a wheelbase of {values['tyres', 'wheelbase']:.3g}."
        ]
        for axle in AXLES:
            stiffness, grip = (values["tyres", f"{axle} {x}"] for x in ("stiffness", "grip"))
            shape = values.get(("tyres", f"{axle} shape"), 1.0)
            line = f"The {axle} tyres have a cornering stiffness of {stiffness:.3g} per radian"
            if grip > NEAR_THE_LIMIT * hardest:
                lines.append(f"{line}. The recording stays too far below their grip to show it.")
                continue
            lines.append(
                f"{line}, and Pacejka's B = {stiffness / shape / grip:.3g}, C = {shape:.3g}, "
                f"D = {grip:.3g}. In metres, their friction coefficient is {grip / GRAVITY:.2g}."
            )
        front, rear = (1 / values["tyres", f"{axle} stiffness"] for axle in AXLES)
        gradient = np.degrees(front - rear) * GRAVITY
        return [*lines, f"In metres, the understeer gradient is {gradient:.2g}° per g."]

    def _of_slip(self) -> str:
        (speed, side), (fastest, hardest) = self.facts.slip_limit, self.facts.extremes
        if self.facts.stray_slip > 2 * SLIP_ANGLE and not self.cut_short:
            return (
                f"Warning: it moves sideways by {self.facts.stray_slip:.0%} "
                "of its speed, beyond the "
                "noise and the model's slip. It may skid, or be driven "
                "sideways, which this model cannot."
            )
        slips = any(key[:2] == ("vehicle term", SIDE) for key in self.recipe.values)
        if side >= hardest or not (slips or self.vehicle.tyres):
            return (
                "The no-slip constraint holds in all of the recorded motion: up "
                f"to a speed of {fastest:.3g}, "
                f"and a side acceleration of {hardest:.3g}."
            )
        return (
            f"The no-slip constraint holds to {np.degrees(SLIP_ANGLE):.1f}° up to a "
            f"side acceleration of {side:.3g}, "
            f"which was first passed at a speed of {speed:.3g}. The recording goes up to "
            f"{hardest:.3g} and {fastest:.3g}."
        )

    def notes(self) -> list[str]:
        notes = [
            f"The textbook's model is a {self.facts.kind} with its own delays and "
            "lags, fitted in the same way. "
            "Lengths are in the recording's unit."
        ]
        if not self.trials:
            notes.append(
                "Warning: the held-out motion is too short to test a forecast. Record for longer."
            )
        errors = [self._final_errors(x)[0] for x in self.trials]
        if errors and errors[0] > 1.1 * errors[1]:
            notes.append(
                "Warning: on the test motion it does worse than the "
                "textbook's model. Unless a disturbance "
                "there is the cause, it lacks something, and its terms and "
                "bands are not to be trusted."
            )
        if self.estimate.disturbances:
            notes.append(
                "The test motion keeps any disturbances of its own, which then set its errors."
            )
        for k, (name, response) in enumerate(
            zip(self.model.inputs, self.facts.responses, strict=True)
        ):
            if response[1] + response[2] < QUICKEST * self.vehicle.horizon or (
                response[1] > 0
                and self.recipe.values["delay", k] >= self.recipe.bounds(("delay", k))[1]
            ):
                notes.append(
                    f"Warning: the delay of {name} is at the end of what can be fitted. Check that "
                    "the commands and the positions share a clock."
                )
        if not (self.learned_dynamics or self.cut_short):
            notes.append(
                "Warning: the dynamics could not be learned: forecasts do "
                "little better than a constant "
                "velocity. Check that the inputs are the commands, and that "
                "they share the pose's clock."
            )
        return notes + [line for line in self.held_out.description if line.startswith("Warning")]
