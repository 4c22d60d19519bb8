"""A model set against the truth: everything that the metrics, figures and report show."""

import math
from dataclasses import dataclass
from functools import cached_property

from torch import Tensor

from nonholo.arrays import relative_error, root_mean_square
from nonholo.data.sampling import Points
from nonholo.evaluation import metrics
from nonholo.evaluation.conclusions import WORST_ERROR
from nonholo.evaluation.reference import Reference, Rollout, follow
from nonholo.evaluation.results import HELD_KEYS, Metrics, Results
from nonholo.evaluation.states import States, field_error
from nonholo.simulation.trajectory import Trajectory
from nonholo.systems import KnownSystem


@dataclass(frozen=True)
class Evaluation(Results):
    """`system` is None where a stored run's own system file is gone."""

    reference: Reference
    system: KnownSystem | None

    @cached_property
    def test(self) -> States:
        return States.of(self.model, self.reference.test.points)

    @cached_property
    def rollout(self) -> Rollout:
        return Rollout.of(self.model, self.reference.rollout.t, self._start, 1e-9, self.model.form)

    @cached_property
    def held(self) -> Trajectory[Tensor] | None:
        """What `simulate` gives, where that is not the `rollout`."""
        if self.model.keeps_constraints or not self.model.n_constraints:
            return None
        return follow(self.model, self.reference.rollout.t, self._start, 1e-9)

    @property
    def _start(self) -> Points:
        return Points(*(values[0] for values in self.reference.rollout.states.points))

    @cached_property
    def forecast_errors(self) -> Tensor | None:
        """(time, starts), infinite where the model's trajectory failed and the true one did not."""
        t, true = self.reference.forecast_t, self.reference.forecast_q
        if t is None or true is None or not (whole := true.isfinite().all((0, 2))).any():
            return None
        starts = self.reference.test[: true.shape[1]][whole].points
        miss = follow(self.model, t, starts, 1e-7).q - true[:, whole]
        return miss.square().mean(-1).sqrt().nan_to_num(math.inf)

    @cached_property
    def true_energy_along_rollout(self) -> Tensor | None:
        if self.system is None:
            return None
        q, qdot = self.rollout.states.q, self.rollout.states.qdot
        energy: Tensor = self.system.energy(q, self.system.motion_of(q, qdot))
        return energy.detach()

    @property
    def energy_scale(self) -> float:
        own = None if self.system is None else self.system.energy_scale()
        return own or float(self.reference.test.energy.abs().mean())

    @cached_property
    def distance(self) -> Tensor:
        return metrics.phase_distance(self.rollout.states, self.reference.rollout.states)

    @cached_property
    def growth(self) -> metrics.Growth:
        return metrics.fit_growth(self.rollout.t, self.distance)

    @cached_property
    def deviations(self) -> dict[str, Tensor]:
        """A q̇ − b (time, m) along the model's trajectory, for the true and the learned A, b."""
        states = self.rollout.states
        return self._deviations(states.q, states.qdot) if self.model.n_constraints else {}

    @cached_property
    def held_deviations(self) -> dict[str, Tensor]:
        return {} if self.held is None else self._deviations(self.held.q, self.held.qdot)

    def _deviations(self, q: Tensor, qdot: Tensor) -> dict[str, Tensor]:
        true = {} if self.system is None else {"true": metrics.true_deviation(self.system, q, qdot)}
        return true | {"learned": metrics.learned_deviation(self.model, q, qdot)}

    def own_metrics(self) -> Metrics:
        true, exponent = self.reference.test, self.growth.exponent
        deviation = {name: root_mean_square(values) for name, values in self.deviations.items()}
        validation = States.of(self.model, self.reference.validation.points)
        values: Metrics = {
            "acceleration_error": relative_error(self.test.acceleration, true.acceleration),
            "true_constraint_deviation": deviation.get("true"),
            "learned_constraint_deviation": deviation.get("learned"),
            "rollout_error": float(self.distance[-1]),
            "lyapunov_exponent": exponent,
            "characteristic_time": 1 / exponent if exponent else None,
            "horizon": float(self.rollout.t[-1]),
            "rollout_status": self.rollout.status,
            "left_data_at": self.rollout.left_data_at,
            "val_error": field_error(validation, self.reference.validation),
            "val_acceleration_error": relative_error(
                validation.acceleration, self.reference.validation.acceleration
            ),
        }
        own = self._lagrangian_metrics() if self.is_lagrangian else self._hamiltonian_metrics()
        return values | own | self._held_metrics()

    def shown_metrics(self) -> list[str]:
        keys = ["force_error", "energy_error_percent", "acceleration_error"]
        if self.is_lagrangian:
            keys = ["acceleration_error", "test_loss", "forecast_error", "energy_drift_percent"]
        if self.model.n_constraints:
            keys += ["true_constraint_deviation", "learned_constraint_deviation"]
        elif not self.is_lagrangian:
            keys.remove("force_error")
        keys += ["rollout_error", "lyapunov_exponent", "characteristic_time"]
        keys += HELD_KEYS if self.held is not None else []
        return [*keys, "val_loss", "best_step", "steps", "train_seconds"]

    def introduction(self) -> list[str]:
        return [
            f"Coordinates: {', '.join(self.model.coordinates)}. Constraints: "
            f"{self.model.n_constraints}. Errors are scored on {len(self.test):,} clean samples "
            "that neither trained the model nor chose its checkpoint. The deviations and the "
            f"rollout follow the model's own trajectory for {self.rollout.t[-1]:g} s."
        ]

    def _held_metrics(self) -> Metrics:
        if self.held is None:
            return {}
        distance = metrics.phase_distance(self.held, self.reference.rollout.states)
        values: Metrics = {"held_rollout_error": float(distance[-1])}
        for name, deviation in self.held_deviations.items():
            values[f"held_{name}_constraint_deviation"] = root_mean_square(deviation)
        return values

    def _hamiltonian_metrics(self) -> Metrics:
        true, undetermined = self.reference.test, self.reference.undetermined
        return {
            "force_error": metrics.force_error(self.test.force, true.force, undetermined),
            "energy_error_percent": metrics.energy_error_percent(self.test.energy, true.energy),
        }

    def _lagrangian_metrics(self) -> Metrics:
        true = self.reference
        values: Metrics = {
            "test_loss": metrics.derivative_loss(self.test.acceleration, true.test.acceleration)
        }
        if self.forecast_errors is not None:
            values["forecast_error"] = float(self.forecast_errors[-1].median())
        if self.true_energy_along_rollout is not None:
            drift = self.true_energy_along_rollout - true.rollout.states.energy
            values["energy_drift_percent"] = 100 * float(drift.abs().max()) / self.energy_scale
        return values

    def findings(self) -> list[str]:
        error = self.metrics["val_error"]
        if isinstance(error, float) and error <= WORST_ERROR:
            return super().findings()
        amiss = f"misses the validation rates by {error:.0%}" if error else "gives no finite rates"
        return [
            f"Warning: the model {amiss}, so it has not learned this system, and nothing is "
            "concluded from it. Give it a larger budget, or choose another family: docs/models.md."
        ]

    def notes(self) -> list[str]:
        notes = super().notes()
        for whose, rollout in (("true", self.reference.rollout), ("model's", self.rollout)):
            if rollout.status != "ok":
                reached = rollout.t[rollout.states.q.isfinite().all(-1)].max()
                ended = rollout.status.replace("singular", "became singular")
                notes.append(f"The {whose} trajectory {ended} after t = {reached:.3g} s.")
        if self.held is not None:
            notes.append(
                "The held figures are those of simulate, which holds the model on its learned "
                "constraints. The others follow the three networks' raw field, as in the paper."
            )
            if self.held.status != "ok":
                notes.append(f"The held trajectory {self.held.status}.")
        if self.rollout.left_data_at is not None:
            notes.append(
                "The model's trajectory left the range of the training data at "
                f"t = {self.rollout.left_data_at:.3g} s."
            )
        if self.reference.undetermined.shape[1] and not self.is_lagrangian:
            notes.append(
                "Data cannot tell the force along a holonomic constraint from a potential, "
                "so that component is left out of the forces."
            )
        if self.system is None:
            notes.append(
                "The system's own file is missing or changed, so the metrics that need it "
                "are unknown. Give the file as system_file=PATH."
            )
        return notes
