"""Cleaner samples for the networks: the states that the estimator finds with a rough model."""

import math
from dataclasses import replace

import torch

from nonholo.data.mass import with_momenta
from nonholo.data.preparing import Piece, pooled
from nonholo.data.samples import Samples
from nonholo.data.splitting import MOST_TRAINING_SAMPLES
from nonholo.evaluation.following import as_episodes, states_along
from nonholo.learning.brief_training import train_briefly
from nonholo.learning.start import start_model
from nonholo.models.families import LagrangianModel
from nonholo.models.fitted import FittedModel
from nonholo.models.formula import in_form
from nonholo.stages.problem import Problem

ROUNDS, ROUND_STEPS = 2, 1000
LEAST_STEPS, LEAST_SECONDS = 3000, 30  # a smaller budget is all left to the main training
LEAST_INSIDE = 0.25
MOST_SAMPLES = 100_000  # a longer recording averages its noise out


def resmoothed(problem: Problem) -> Problem:
    """The rough model is the formula if that is complete, and else a briefly trained network."""
    assert problem.recorded is not None
    split, formula, settings = problem.recorded.in_velocities, problem.formula, problem.settings
    ample = (settings.step_budget or math.inf) >= LEAST_STEPS
    ample &= (settings.trainer.max_time or math.inf) >= LEAST_SECONDS
    of_paths = problem.estimate is not None and problem.estimate.path_noise is not None
    wanted = getattr(settings.system, "resmooth", False) and problem.needs_networks
    if not (wanted and of_paths and ample) or len(problem.train) > MOST_SAMPLES:
        return problem
    train = split.train

    def along(model: FittedModel, pieces: list[Piece]) -> list[Piece]:
        episodes = as_episodes(pieces)
        states = states_along(model, problem.estimate, episodes, free_levels=True)
        parts = (torch.from_numpy(x).split([*map(len, pieces)]) for x in states[:3])
        own = zip(pieces, *parts, strict=True)
        return [replace(x, samples=Samples(q, v, v, a, x.samples.u)) for x, q, v, a in own]

    if formula is not None and formula.estimate and formula.estimate.unexplained == 0:
        train = along(model := in_form(formula.model(), "qdot"), train)
    else:
        own = {"family": "lagrangian", "friction": True, "scaled": True, "shortcuts": True}
        layout = replace(problem.layout, mass=None)
        model = network = LagrangianModel(layout, settings.model.model_copy(update=own))
        for count in range(ROUNDS):
            samples = pooled(train, MOST_TRAINING_SAMPLES)
            if count == 0:
                start_model(network, samples, settings.seed)
            train_briefly(network, samples, settings, ROUND_STEPS)
            train = along(network, train)
    sets = split._replace(train=train, validation=along(model, split.validation)).pooled()
    # Beyond the training data, the error says nothing of which checkpoint is best.
    inside = ~model.outside_data(sets[1].q, sets[1].qdot)
    sets = (sets[0], sets[1][inside]) if inside.double().mean() > LEAST_INSIDE else sets
    if mass := problem.recorded.mass:
        sets = with_momenta(sets[0], mass), with_momenta(sets[1], mass)
    return replace(problem, train=sets[0], validation=sets[1])
