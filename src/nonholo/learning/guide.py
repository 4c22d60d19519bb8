"""A short first training, whose model guides a second smoothing of recorded positions."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor

from nonholo.data.preparing import pooled
from nonholo.data.resmoothing import is_affordable, resmoothed
from nonholo.data.samples import Layout
from nonholo.data.splitting import MOST_TRAINING_SAMPLES, Split
from nonholo.learning.brief_training import train_briefly
from nonholo.learning.start import start_model
from nonholo.models.families import LagrangianModel
from nonholo.models.layers import copy_weights
from nonholo.settings import Settings

ROUND_STEPS = 1500
LEAST_ROUND_STEPS = 250
ROUNDS_IN_A_BUDGET = 12  # a smaller budget shortens the rounds
LEAST_SECONDS = 30  # a tighter time limit is all left to the main training


@dataclass(frozen=True)
class Resmoother:
    """`split` holds positions as first smoothed, with these `spacings`."""

    settings: Settings
    layout: Layout
    split: Split
    spacings: list[int]

    def learn_guide(self) -> dict[str, Tensor]:
        """The guide's weights; none where there is no budget for one, or it is of no help."""
        settings = self.settings
        steps = int(min(ROUND_STEPS, (settings.step_budget or math.inf) / ROUNDS_IN_A_BUDGET))
        hurried = (
            steps < LEAST_ROUND_STEPS or (settings.trainer.max_time or math.inf) < LEAST_SECONDS
        )
        if hurried or not is_affordable(self.split, self.spacings):
            return {}
        model, samples = self._model(), pooled(self.split.train, MOST_TRAINING_SAMPLES)
        start_model(model, samples, settings.seed)
        train_briefly(model, samples, settings, steps)
        if (better := self._guided_by(model)) is None:
            return {}
        train_briefly(model, pooled(better.train, MOST_TRAINING_SAMPLES), settings, steps)
        return copy_weights(model)

    def guided(self, weights: dict[str, Tensor]) -> Split:
        model = self._model()
        model.load_state_dict(weights)
        return self._guided_by(model) or self.split

    def _model(self) -> LagrangianModel:
        own = {"family": "lagrangian", "friction": True, "scaled": True, "shortcuts": True}
        return LagrangianModel(self.layout, self.settings.model.model_copy(update=own))

    def _guided_by(self, model: LagrangianModel) -> Split | None:
        def qddot(q: Tensor, qdot: Tensor, u: Tensor) -> Tensor:
            return model.euler_lagrange(q, qdot, u).solve()[0]

        with torch.no_grad():
            return resmoothed(self.split, qddot, self.spacings)
