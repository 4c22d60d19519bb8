"""The truth that a model is scored against. A run keeps it, to be scored without its system."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

import torch
from torch import Tensor

from nonholo.data.samples import Samples
from nonholo.mechanics.dynamics import Dynamics
from nonholo.mechanics.integration import Solver
from nonholo.mechanics.simulation import simulate
from nonholo.storage.archive import expecting_whole, read_archive, write_archive
from nonholo.systems import System

ROLLOUT_POINTS = 401
CHUNK = 256  # bounds the memory of closed-form multipliers


@dataclass(frozen=True)
class States:
    """Phase-space points, with the energy and the constraint force at each."""

    q: Tensor
    p: Tensor
    qdot: Tensor
    energy: Tensor
    force: Tensor

    @classmethod
    def of(cls, dynamics: Dynamics, q: Tensor, p: Tensor) -> Self:
        methods = (dynamics.velocity, dynamics.energy, dynamics.constraint_force)
        chunks = list(zip(q.split(CHUNK), p.split(CHUNK), strict=True))
        values = [torch.cat([method(*chunk).detach() for chunk in chunks]) for method in methods]
        return cls(q, p, *values)


@dataclass(frozen=True)
class Rollout:
    t: Tensor
    states: States
    status: str
    left_data_at: float | None

    @classmethod
    def of(cls, dynamics: Dynamics, t: Tensor, q: Tensor, p: Tensor, tolerance: float) -> Self:
        with torch.no_grad():
            path = simulate(dynamics, t, q, p, Solver(tolerance=tolerance, max_steps=20_000))
        return cls(t, States.of(dynamics, path.q, path.p), path.status, path.left_data_at)


def true_rollout(system: System) -> Rollout:
    t = torch.linspace(0, system.horizon, ROLLOUT_POINTS, dtype=torch.float64)
    q, p = system.test_start()
    return Rollout.of(system, t, q, p, tolerance=1e-11)


@dataclass(frozen=True)
class Reference:
    """`undetermined` (samples, k, n) spans the forces that no data can determine."""

    validation: Samples
    test: States
    undetermined: Tensor
    rollout: Rollout

    @classmethod
    def of(cls, system: System, validation: Samples, test: Samples) -> Self:
        states = States.of(system, test.q, test.p)
        return cls(validation, states, system.undetermined_forces(test.q), true_rollout(system))

    def write(self, path: Path) -> None:
        rollout = vars(self.rollout) | {"states": vars(self.rollout.states)}
        parts = {
            "validation": self.validation.arrays(),
            "test": vars(self.test),
            "rollout": rollout,
        }
        write_archive(path, "reference", vars(self) | parts)

    @classmethod
    def read(cls, path: Path) -> Self:
        contents = read_archive(path, "reference")
        with expecting_whole(path):
            rollout = contents["rollout"] | {"states": States(**contents["rollout"]["states"])}
            validation, test = Samples(**contents["validation"]), States(**contents["test"])
            return cls(validation, test, contents["undetermined"], Rollout(**rollout))
