"""What dynamics give at some states, and how that compares with the truth or a recording."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from nonholo.arrays import Array, like, relative_error, to_numpy
from nonholo.data.samples import Samples
from nonholo.mechanics.dynamics import Dynamics, Form
from nonholo.models.fitted import FittedModel


@dataclass(frozen=True)
class States(Samples):
    """Samples, with all that is scored at each."""

    energy: Array
    force: Array
    acceleration: Array

    @classmethod
    def of(cls, dynamics: Dynamics, points: Sequence[Array], form: Form | None = None) -> Self:
        """At q, the dynamics' own motion, and u. The result is in this `form`."""
        form = form or dynamics.form

        def scored(q: Array, motion: Array, u: Array) -> tuple[Array, ...]:
            qdot, rate = dynamics.vector_field(q, motion, u)
            samples = (
                q,
                dynamics.motion_as(form, q, motion),
                qdot,
                dynamics.rate_as(form, q, motion, qdot, rate),
                u,
            )
            acceleration = dynamics.rate_as("qdot", q, motion, qdot, rate)
            return (
                *samples,
                dynamics.energy(q, motion),
                dynamics.constraint_force(q, motion, u),
                acceleration,
            )

        return cls(*(like(x, points[0]) for x in dynamics.call(scored, *map(to_numpy, points))))

    @property
    def points(self) -> tuple[Array, Array, Array]:
        return self.q, self.motion, self.u


def rates_at(dynamics: Dynamics, samples: Samples) -> Samples:
    """The same samples, with the dynamics' own rates."""
    qdot, rate = dynamics.call(dynamics.vector_field, samples.q, samples.motion, samples.u)
    return Samples(samples.q, samples.motion, qdot, rate, samples.u)


def field_error(learned: Samples, true: Samples) -> float:
    """The relative RMS error of the state's rates. No loss enters it."""
    learned, true = learned.in_numpy(), true.in_numpy()
    # Dividing by each variable's spread makes every rate a frequency, whatever its unit.
    spread = np.c_[true.q, true.motion].std(0)
    weight = 1 / np.where(spread > 0, spread, np.inf)
    return relative_error(*(np.c_[x.qdot, x.motion_rate] * weight for x in (learned, true)))


def needed_inputs(model: FittedModel, samples: Samples) -> np.ndarray:
    """Those that give the samples' accelerations, or come nearest, to first order."""
    sliding, scales = model.for_linearising(), model.scales

    def acceleration(u: np.ndarray) -> np.ndarray:
        values = sliding.call(sliding.acceleration, samples.q, samples.qdot, u)
        return np.nan_to_num(values / scales.force, posinf=0, neginf=0)

    now, nudges = acceleration(samples.u), 1e-3 * np.diag(scales.inputs)
    slopes = np.stack([acceleration(samples.u + nudge) - now for nudge in nudges], 2)
    missing = (samples.motion_rate / scales.force - now)[..., None]
    return np.asarray(samples.u + (np.linalg.pinv(slopes, 1e-6) @ missing)[..., 0] @ nudges)
