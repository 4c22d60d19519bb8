"""A vehicle set against held-out drives, beside the textbook's model."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch

from nonholo.data.windows import STEP, Windows
from nonholo.discovery.vehicle import AHEAD, windows_of
from nonholo.estimation.estimate import VehicleEstimate
from nonholo.estimation.forecast_fit import BOUNDS
from nonholo.estimation.rollouts import Rollout
from nonholo.estimation.vehicle_estimate import SLIP_ANGLE
from nonholo.evaluation.estimate_findings import of_time_limit
from nonholo.evaluation.forecasts import Forecasts
from nonholo.evaluation.formulas import Formula
from nonholo.evaluation.recording import RecordingEvaluation
from nonholo.evaluation.results import Metrics
from nonholo.mechanics.geometry import root_mean_square
from nonholo.models.vehicle import VehicleModel
from nonholo.models.vehicle_equations import SIDE, VehicleEquations

SCORED_WINDOWS = 200
UNLEARNED_ABOVE = 0.7  # of a constant velocity's miss
QUICKEST = 0.02  # seconds: a quicker response suggests commands that were stamped late
LISTED = 8


@dataclass(frozen=True)
class VehicleEvaluation(RecordingEvaluation):
    @property
    def vehicle(self) -> VehicleEquations:
        assert isinstance(self.model, VehicleModel)
        return self.model.vehicle

    @property
    def facts(self) -> VehicleEstimate:
        assert self.estimate is not None and self.estimate.vehicle is not None
        return self.estimate.vehicle

    @cached_property
    def windows(self) -> Windows | None:
        """Those in which something is commanded."""
        own = windows_of(self.held_out.drives, self.horizon or AHEAD, SCORED_WINDOWS)
        if own is None or (self.horizon and abs(own.ahead * STEP - self.horizon) > STEP):
            return None
        active = (
            np.abs(own.commands - np.array(self.vehicle.neutral)[:, None, None]).max((0, 1)) > 0
        )
        return own[active] if active.any() else None

    @cached_property
    def rollouts(self) -> list[Rollout]:
        """The model's and the textbook's."""
        both = self.vehicle, VehicleEquations.from_plain(self.facts.textbook)
        return [] if self.windows is None else [Rollout(x, self.windows) for x in both]

    @cached_property
    def forecasts(self) -> Forecasts | None:
        if (windows := self.windows) is None:
            return None
        vehicle, states = self.vehicle, self.rollouts[0].states[windows.past :]
        q, motion = states[0, : vehicle.n], states[0, vehicle.n : vehicle.n + 2]
        qdot = np.array(vehicle.velocity_of(np, q, motion))
        t = STEP * np.arange(windows.ahead + 1)
        recorded = np.concatenate([q[None], windows.recorded.swapaxes(0, 1)])
        paths = recorded, states[:, : vehicle.n], q + t[:, None, None] * qdot
        runs = [self.held_out.drives[k][0] for k in windows.episode]
        began = torch.tensor(windows.began + STEP * windows.past)
        return Forecasts(torch.tensor(t), runs, began, *(torch.tensor(x).mT for x in paths))

    def _final_errors(self, rollout: Rollout) -> tuple[float, float]:
        """RMS, of the position, and of the heading in degrees."""
        squares = ((rollout.forecast - rollout.windows.recorded)[:, -1] ** 2).mean(1)
        x, y, heading, _ = self.vehicle.pose
        return float(np.sqrt(squares[x] + squares[y])), float(np.degrees(np.sqrt(squares[heading])))

    @property
    def learned_dynamics(self) -> bool:
        tested = self.forecast_metrics()
        ours, plain = (float(tested.get(x) or 0) for x in ("forecast_error", "baseline_error"))
        return self.facts.share_missed < UNLEARNED_ABOVE and ours <= UNLEARNED_ABOVE * plain

    @cached_property
    def slips(self) -> torch.Tensor:
        return self.model.slips(self.held_out.driven.q, self.held_out.driven.qdot)

    @property
    def formulas(self) -> list[Formula]:
        return [] if self.conclusions is None else self.conclusions.formulas

    def own_metrics(self) -> Metrics:
        values: Metrics = {
            "constraint_residual": root_mean_square(self.slips),
            "dynamics_learned": self.learned_dynamics,
            "val_error": self.facts.share_missed,
        }
        for name, rollout in zip(("", "textbook_"), self.rollouts, strict=False):
            values[f"{name}position_error"], values[f"{name}heading_error"] = self._final_errors(
                rollout
            )
        return values | self.forecast_metrics()

    def shown_metrics(self) -> list[str]:
        errors = [f"{x}{what}_error" for what in ("position", "heading") for x in ("", "textbook_")]
        keys = ["n_constraints", "constraint_residual", *errors, "horizon", "train_seconds"]
        return [key for key in keys if self.metrics[key] is not None]

    def findings(self) -> list[str]:
        own, facts, names = self.vehicle, self.facts, self.model.coordinates
        x, y, heading = (names[index] for index in own.pose[:3])
        lines = [
            f"Constraints: {self.model.n_constraints}, the vehicle's limit without slip.",
            f"The pose is {x}, {y} and "
            f"{heading}{', which turns from x away from y' * (own.pose.mirror < 0)}. "
            f"The tracked point is {abs(own['offset', 0]):.3g} "
            f"{'ahead of' if own['offset', 0] > 0 else 'behind'} "
            "the point that does not slip, and the marker is "
            f"{np.degrees(own['misalignment', 0]):.2f}° askew.",
        ]
        for k, (name, response) in enumerate(zip(self.model.inputs, facts.responses, strict=True)):
            if np.isnan(response[1]):
                lines.append(f"Warning: {name} has no effect that the data show.")
                continue
            lines.append(
                f"{name} acts after {response[1]:.3f} ± {response[2]:.1g} s: a delay "
                f"of {own['delay', k]:.3f} s, "
                f"a lag of {own['lag', k]:.3f} s, and the settling of the "
                f"{('speed', 'turn rate')[int(response[0])]}."
            )
        lines.append(self._of_slip())
        if own.units:
            lines.append(
                "A network adds to the goals of the speed and the turn rate, since "
                "held-out forecasts gain from it."
            )
        elif not self.cut_short:
            lines.append("Held-out forecasts gain nothing from a network.")
        if facts.mishaps:
            each = [f"run {run}, {first:.1f} to {last:.1f} s" for run, first, last in facts.mishaps]
            more = f", and {len(each) - LISTED} more" * (len(each) > LISTED)
            lines.append(
                "Left out, as where it is picked up or hits a wall: "
                f"{'; '.join(each[:LISTED])}{more}."
            )
        choice = self.estimate.choice if self.estimate else ""
        lines += of_time_limit(self.estimate) if self.estimate else []
        return [*lines, *[choice] * bool(choice)]

    def _of_slip(self) -> str:
        (speed, side), (fastest, hardest) = self.facts.slip_limit, self.facts.extremes
        if self.facts.stray_slip > 2 * SLIP_ANGLE and not self.cut_short:
            return (
                f"Warning: it moves sideways by {self.facts.stray_slip:.0%} "
                "of its speed, beyond the "
                "noise and the model's slip. It may skid, or be driven "
                "sideways, which this model cannot."
            )
        if side >= hardest or not any(own == SIDE for own, _ in self.vehicle.terms):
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
        if self.windows is None:
            notes.append(
                "Warning: the held-out motion is too short to test a forecast. Record for longer."
            )
        errors = [self._final_errors(x)[0] for x in self.rollouts]
        if errors and errors[0] > 1.1 * errors[1]:
            notes.append(
                "Warning: on the test motion it does worse than the "
                "textbook's model. Unless a mishap "
                "there is the cause, it lacks something, and its terms and "
                "bands are not to be trusted."
            )
        if self.facts.mishaps:
            notes.append("The test motion keeps any mishaps of its own, which then set its errors.")
        for k, (name, response) in enumerate(
            zip(self.model.inputs, self.facts.responses, strict=True)
        ):
            if response[1] < QUICKEST or (
                response[1] > 0 and self.vehicle["delay", k] >= BOUNDS["delay"][1]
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
