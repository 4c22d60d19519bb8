"""The states that a model of any family sees behind measured positions."""

from collections.abc import Sequence

import numpy as np
import torch

from nonholo.data.preparing import SHORTEST_PIECE, Piece
from nonholo.data.recording import Episode
from nonholo.data.sampling import Points
from nonholo.estimation.estimate import Estimate
from nonholo.estimation.fit import States
from nonholo.estimation.smoothing import excerpts
from nonholo.estimation.tracking import Acceleration, tracked
from nonholo.models.fitted import FittedModel
from nonholo.models.formula import equations_of
from nonholo.models.terms import Equations

SCORED_KNOTS = 2000


def as_episodes(pieces: Sequence[Piece]) -> list[Episode]:
    return [
        Episode(
            x.t.numpy(), x.measured.numpy(), u=x.samples.u.numpy() if x.samples.u.shape[1] else None
        )
        for x in pieces
    ]


def errors_beyond_noise(
    model: FittedModel, estimate: Estimate | None, pieces: Sequence[Piece]
) -> list[float] | None:
    """Each constraint's slip and the unexplained acceleration that this motion shows, as shares.

    For a formula of paths alone. Unlike a comparison with smoothed rates, they hold no noise.
    """
    equations, pieces = equations_of(model), [x for x in pieces if len(x) >= SHORTEST_PIECE]
    if not (equations and estimate and estimate.path_noise and pieces):
        return None
    episodes = excerpts(as_episodes(pieces), SCORED_KNOTS * estimate.path_noise.spacing)
    fit = tracked(episodes, equations, estimate, free_levels=True)
    if fit.defect is None:
        return None
    return [*fit.slip_levels.tolist(), float(fit.defect_level)]


def as_tracked(model: FittedModel) -> Equations | Acceleration:
    @torch.no_grad()
    def acceleration(*arrays: np.ndarray) -> np.ndarray:
        parts = []
        for q, qdot, u in Points(*map(model.scaling.spread.new_tensor, arrays)).chunks(model):
            motion = model.motion_of(q, qdot)
            parts.append(
                model.rate_as("qdot", q, motion, *model.vector_field(q, motion, u)).detach()
            )
        return torch.cat(parts).cpu().numpy()

    return equations_of(model) or acceleration


def states_along(
    model: FittedModel,
    estimate: Estimate | None,
    episodes: Sequence[Episode],
    free_levels: bool = False,
) -> States:
    """At the episodes' own times."""
    fit = tracked(episodes, as_tracked(model), estimate, free_levels)
    return fit.states_at([x.t for x in episodes if x.t is not None])
