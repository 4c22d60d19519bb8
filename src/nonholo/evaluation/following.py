"""The states that a model of any family sees behind measured positions."""

from collections.abc import Sequence

import numpy as np
import torch

from nonholo.data.recording import Episode
from nonholo.data.sampling import Points
from nonholo.estimation.estimate import Estimate
from nonholo.estimation.fit import States
from nonholo.estimation.tracking import tracked
from nonholo.models.fitted import FittedModel
from nonholo.models.formula import equations_of


def states_along(
    model: FittedModel,
    estimate: Estimate | None,
    episodes: Sequence[Episode],
    times: Sequence[np.ndarray],
) -> States:
    """At `times`, which has an array for each episode."""

    @torch.no_grad()
    def acceleration(*arrays: np.ndarray) -> np.ndarray:
        parts = []
        for q, qdot, u in Points(*map(model.scaling.spread.new_tensor, arrays)).chunks(model):
            motion = model.motion_of(q, qdot)
            parts.append(
                model.rate_as("qdot", q, motion, *model.vector_field(q, motion, u)).detach()
            )
        return torch.cat(parts).cpu().numpy()

    return tracked(episodes, equations_of(model) or acceleration, estimate).states_at(times)
