"""Seeded samples of a known system, clean or with the paper's noise."""

import numpy as np
import torch

from nonholo.data.samples import Samples
from nonholo.errors import InputError
from nonholo.mechanics.geometry import normalised, violation
from nonholo.settings import NoiseSettings
from nonholo.systems import System

CHUNK_ENTRIES = 2**21  # of m n² numbers a sample, which bounds the memory of the derivatives


def draw(system: System, count: int, random: np.random.Generator) -> Samples:
    chunks, size = (
        [],
        max(1, CHUNK_ENTRIES // (system.n_constraints + 1) // len(system.coordinates) ** 2),
    )
    for done in range(0, count, size):
        q, p = system.sample_states(min(size, count - done), random)
        chunks.append(torch.stack([q, p, *system.vector_field(q, p)]).detach())
        _check(system, Samples(*chunks[-1]))
    return Samples(*torch.cat(chunks, 1))


def _check(system: System, samples: Samples) -> None:
    name = type(system).__name__
    if not all(values.isfinite().all() for values in samples.arrays().values()):
        raise InputError(
            f"{name} gives NaN or inf inside system.box: expected a finite H and independent rows "
            "everywhere in it. Narrow the box, or name other momenta in system.solve_for."
        )
    slip = violation(*normalised(*system.constraints(samples.q)), samples.qdot)
    if (slip.abs() > 1e-6 * samples.qdot.abs().max()).any():
        raise InputError(
            f"Samples of {name} miss its constraints by {slip.abs().max():.2g}: expected 0. "
            "Name one momentum for each constraint in system.solve_for, or none."
        )


def with_noise(samples: Samples, noise: NoiseSettings, random: np.random.Generator) -> Samples:
    """The mean of several copies, in each of which every entry x became x (1 + ε)."""
    noisy = {}
    for name, values in samples.arrays().items():
        total = sum(random.normal(0, noise.sigma, values.shape) for _ in range(noise.copies))
        noisy[name] = values * (1 + torch.as_tensor(total) / noise.copies)
    return Samples(**noisy)
