"""Cleaner samples for the networks: the states that the estimator finds with a rough model."""

import math
from dataclasses import replace

import numpy as np

from nonholo.data.pieces import Piece, pooled
from nonholo.data.samples import Samples
from nonholo.estimation.estimate import Estimate
from nonholo.estimation.tracking import tracked
from nonholo.models.fitted import FittedModel
from nonholo.models.layout import Layout
from nonholo.networks.learning.brief_training import train_briefly
from nonholo.networks.models.families import LagrangianModel
from nonholo.networks.starts.start import start_model
from nonholo.settings import Settings
from nonholo.watch import time_to_train

ROUNDS, ROUND_STEPS = 2, 1000
LEAST_STEPS, LEAST_SECONDS = 3000, 45  # a smaller budget is all left to the main training
LEAST_INSIDE = 0.25
MOST_TRAINING_SAMPLES, MOST_VALIDATION_SAMPLES = 200_000, 3000
MOST_RESMOOTHED = 100_000  # samples: a longer recording averages its noise out


def is_worth_resmoothing(settings: Settings, samples: int) -> bool:
    ample = (settings.step_budget or math.inf) >= LEAST_STEPS
    ample &= min(time_to_train(), settings.trainer.max_time or math.inf) >= LEAST_SECONDS
    return getattr(settings.system, "resmooth", False) and ample and samples <= MOST_RESMOOTHED


def resmoothed(
    train: list[Piece],
    validation: list[Piece],
    model: FittedModel | None,
    layout: Layout,
    settings: Settings,
    noise: Estimate,
) -> tuple[Samples, Samples]:
    """In velocities. Without a complete formula as the `model`, a network is trained briefly."""
    if model is not None:
        train = _along(model, noise, train)
    else:
        rough = {"family": "lagrangian", "friction": True, "scaled": True, "shortcuts": True}
        model = network = LagrangianModel(
            replace(layout, mass=None), settings.model.model_copy(update=rough)
        )
        for count in range(ROUNDS):
            samples = pooled(train, MOST_TRAINING_SAMPLES).in_torch()
            if count == 0:
                start_model(network, samples, settings.seed)
            train_briefly(network, samples, settings, ROUND_STEPS)
            train = _along(network, noise, train)
    judged = pooled(_along(model, noise, validation), MOST_VALIDATION_SAMPLES)
    # Beyond the training data, the error says nothing of which checkpoint is best.
    inside = ~model.outside_data(judged.q, judged.qdot)
    return pooled(train, MOST_TRAINING_SAMPLES), judged[
        inside
    ] if inside.mean() > LEAST_INSIDE else judged


def _along(model: FittedModel, noise: Estimate, pieces: list[Piece]) -> list[Piece]:
    fit = tracked([x.episode for x in pieces], model, noise, refit=True)
    edges = np.cumsum([*map(len, pieces)])[:-1]
    parts = (np.split(x, edges) for x in fit.states_at([x.t for x in pieces])[:3])
    return [
        replace(x, samples=Samples(q, v, v, a, x.samples.u))
        for x, q, v, a in zip(pieces, *parts, strict=True)
    ]
