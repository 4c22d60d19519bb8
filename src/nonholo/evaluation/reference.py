"""The truth that a model is scored against. A run keeps it, to be scored without its system."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import torch
from torch import Tensor

from nonholo.data.sampling import Points
from nonholo.equations.inputs import Signal
from nonholo.evaluation.states import States
from nonholo.mechanics.dynamics import Dynamics, Form
from nonholo.simulation.simulation import simulate
from nonholo.simulation.stepping import Stepping
from nonholo.simulation.trajectory import Trajectory
from nonholo.storage.archive import expecting_whole, read_archive, write_archive
from nonholo.systems import KnownSystem

ROLLOUT_POINTS = 401
STEPS_A_SECOND = 2000  # with LEAST_STEPS, the most that a rollout may take
LEAST_STEPS = 20_000
FORECAST_STARTS = 48
FORECAST_SECONDS = 2.0


@torch.no_grad()
def follow(
    dynamics: Dynamics, t: Tensor, start: Sequence[Tensor], tolerance: float, held: bool = True
) -> Trajectory[Tensor]:
    """With the inputs kept at their starting values."""
    q, motion, u = start
    stepping = Stepping(
        tolerance=tolerance, max_steps=max(LEAST_STEPS, int(STEPS_A_SECOND * t[-1]))
    )
    return simulate(dynamics, t, q, motion, stepping, held, Signal.constant(u))


@dataclass(frozen=True)
class Rollout:
    t: Tensor
    states: States
    status: str
    left_data_at: float | None

    @classmethod
    def of(cls, dynamics: Dynamics, t: Tensor, start: Points, tolerance: float, form: Form) -> Self:
        """Along the raw vector field, as the paper's metrics are."""
        path = follow(dynamics, t, start, tolerance, held=dynamics.keeps_constraints)
        points = Points(path.q, path.motion, start.u.expand(len(t), -1))
        return cls(t, States.of(dynamics, points, form), path.status, path.left_data_at)


def true_rollout(system: KnownSystem, form: Form) -> Rollout:
    t = torch.linspace(0, system.horizon, ROLLOUT_POINTS, dtype=torch.float64)
    return Rollout.of(system, t, Points(*system.test_start()), 1e-11, form)


@dataclass(frozen=True)
class Reference:
    """`undetermined` (samples, k, n) spans the forces that no data can determine.

    For Lagrangian models, `forecast_q` (time, starts, n) follows the first test samples through
    `forecast_t`.
    """

    validation: States
    test: States
    undetermined: Tensor
    rollout: Rollout
    forecast_t: Tensor | None
    forecast_q: Tensor | None

    @classmethod
    def of(cls, system: KnownSystem, validation: Points, test: Points, form: Form) -> Self:
        t = q = None
        if form == "qdot":
            t = torch.linspace(0, min(system.horizon, FORECAST_SECONDS), 41, dtype=torch.float64)
            q = follow(system, t, Points(*(x[:FORECAST_STARTS] for x in test)), 1e-9).q.clone()
        states = (States.of(system, points, form) for points in (validation, test))
        undetermined = system.undetermined_forces(test.q)
        return cls(next(states), next(states), undetermined, true_rollout(system, form), t, q)

    def write(self, path: Path) -> None:
        rollout = vars(self.rollout) | {"states": self.rollout.states.arrays()}
        sets = {"validation": self.validation.arrays(), "test": self.test.arrays()}
        write_archive(path, "reference", vars(self) | sets | {"rollout": rollout})

    @classmethod
    def read(cls, path: Path) -> Self:
        contents = read_archive(path, "reference")
        with expecting_whole(path):
            return cls(
                States(**contents["validation"]),
                States(**contents["test"]),
                contents["undetermined"],
                Rollout(
                    **contents["rollout"] | {"states": States(**contents["rollout"]["states"])}
                ),
                contents["forecast_t"],
                contents["forecast_q"],
            )
