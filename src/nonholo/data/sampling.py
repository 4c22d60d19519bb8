"""Seeded samples of a known system, clean or with the paper's noise."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from nonholo.data.samples import Samples
from nonholo.data.streams import Stream
from nonholo.errors import InputError
from nonholo.mechanics.constraints import normalised, violation
from nonholo.mechanics.dynamics import Form
from nonholo.mechanics.lagrangian import LagrangianDynamics
from nonholo.settings import NoiseSettings, Settings, SystemSettings
from nonholo.simulation.runge_kutta import rk4_rates
from nonholo.systems import KnownSystem


class Points(NamedTuple):
    """States in some dynamics' own form, with the inputs at each."""

    q: Tensor
    motion: Tensor
    u: Tensor

    def chunks(self, dynamics: KnownSystem) -> list["Points"]:
        return [
            Points(*parts) for parts in zip(*(x.split(dynamics.chunk) for x in self), strict=True)
        ]


def draw_points(
    system: KnownSystem, count: int, random: np.random.Generator, first: int = 0
) -> Points:
    """`first` is the number of samples in the sets before this one."""
    given = Points(*system.split_variables(system.sample_variables(count, random, first)))
    states = [system.admissible(q, motion) for q, motion, _ in given.chunks(system)]
    q, motion = (torch.cat(parts).detach() for parts in zip(*states, strict=True))
    return Points(q, motion, given.u)


def draw_set(system: KnownSystem, settings: Settings, stream: Stream) -> Points:
    """Along a trajectory, the test set follows the training set, and the validation set is last."""
    assert isinstance(settings.system, SystemSettings)
    counts = settings.system.samples
    first, count = {
        Stream.TRAIN: (0, counts.train),
        Stream.TEST: (counts.train, counts.test),
        Stream.VALIDATION: (counts.train + counts.test, counts.validation),
    }[stream]
    return draw_points(system, count, stream.generator(settings.seed), first)


def form_of_data(system: KnownSystem, settings: Settings) -> Form:
    return system.form if settings.model.family == "formula" else settings.model.form


def training_sets(system: KnownSystem, settings: Settings) -> tuple[Samples, Samples]:
    """The training and the validation samples. Noise goes on the first alone."""
    train, validation = (
        observe(
            system,
            draw_set(system, settings, stream),
            form_of_data(system, settings),
            settings.loss.step,
        )
        for stream in (Stream.TRAIN, Stream.VALIDATION)
    )
    if settings.noise.sigma:
        train = with_noise(train, settings.noise, Stream.NOISE.generator(settings.seed))
    return train, validation


def require_learnable(system: KnownSystem, settings: Settings) -> None:
    """A quick look at a few samples."""
    points = draw_points(system, 64, Stream.TRAIN.generator(settings.seed))
    observe(system, points, form := form_of_data(system, settings))
    driven = isinstance(system, LagrangianDynamics) and system.applied_force(*points).any()
    if driven and form == "p":
        raise InputError(
            f"system={settings.system.name} has friction or inputs, which "
            f"model={settings.model.family} cannot learn. Use model=lagrangian or lnn."
        )


def observe(system: KnownSystem, points: Points, form: Form, step: float | None = None) -> Samples:
    """Samples in the given form. With a `step`, their rates are means over one RK4 step."""
    chunks = []
    for q, motion, u in points.chunks(system):
        qdot, rate = system.vector_field(q, motion, u)
        seen = system.motion_as(form, q, motion)
        _check(system, q, qdot, rate)
        if step is None:
            rate = system.rate_as(form, q, motion, qdot, rate)
        else:
            qdot, rate = _mean_rates(system, Points(q, motion, u), form, step)
        chunks.append(Samples(*(x.detach() for x in (q, seen, qdot, rate, u))))
    return Samples.joined(chunks)


def _mean_rates(
    system: KnownSystem, points: Points, form: Form, step: float
) -> tuple[Tensor, Tensor]:
    q, motion, u = points
    qdot, rate = rk4_rates(lambda q, motion: system.vector_field(q, motion, u), q, motion, step)
    later = system.motion_as(form, q + step * qdot, motion + step * rate)
    return qdot, (later - system.motion_as(form, q, motion)) / step


def _check(system: KnownSystem, q: Tensor, qdot: Tensor, rate: Tensor) -> None:
    name = type(system).__name__
    if not all(values.isfinite().all() for values in (q, qdot, rate)):
        raise InputError(
            f"{name} gives NaN or inf inside system.box: expected a finite energy and independent "
            "rows everywhere in it. Narrow the box, or change or leave out system.solve_for."
        )
    slip = violation(*normalised(*system.constraints_at(q, qdot)), qdot)
    if (slip.abs() > 1e-6 * qdot.abs().max()).any():
        raise InputError(
            f"Samples of {name} miss its constraints by {slip.abs().max():.2g}: expected 0. "
            "Name one variable for each constraint in system.solve_for, or none."
        )


def with_noise(samples: Samples, noise: NoiseSettings, random: np.random.Generator) -> Samples:
    """The mean of several copies, in each of which every entry x became x (1 + ε)."""
    noisy = {}
    for name, values in samples.arrays().items():
        total = sum(random.normal(0, noise.sigma, values.shape) for _ in range(noise.copies))
        noisy[name] = values * (1 + torch.as_tensor(total) / noise.copies)
    return Samples(**noisy)
