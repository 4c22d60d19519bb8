"""A check that autograd sees all of a user's energy and constraints."""

import warnings

import torch
from torch import Tensor

from nonholo.mechanics.calculus import copies, partials
from nonholo.mechanics.dynamics import Dynamics

MOST_STATES = 64
NUDGE = 1e-6  # of each coordinate's size
AGREEMENT = 1e-3  # of the steepest slope


def warn_of_hidden_slopes(dynamics: Dynamics, q: Tensor, motion: Tensor) -> None:
    """Compare autograd with finite differences at some of the states (samples, n).

    It only warns: −force · q, with the force from a table, has the slope that its author means.
    """
    finite = torch.cat([q, motion], -1).isfinite().all(-1)
    if not finite.any():
        return
    every = 1 + int(finite.sum()) // MOST_STATES
    q, motion = (x.detach()[finite][::every] for x in (q, motion))
    n, size = q.shape[-1], q.abs().amax(0)
    nudge = NUDGE * size.where(size > NUDGE, 1.0)
    q, motion = copies(q, n), copies(motion, n)
    for name, function in (
        ("energy", lambda q: dynamics.energy(q, motion)),
        ("constraints", lambda q: dynamics.constraint_residual(q, motion).sum(-1)),
    ):
        with torch.enable_grad():
            seen = partials(function, q)[0][:, 0].detach()
        behind, here, ahead = (function(q + k * nudge.diag()).detach() for k in (-1, 0, 1))
        # At a kink, any slope between those of its two sides is right.
        low, high = (torch.stack([here - behind, ahead - here]) / nudge).aminmax(dim=0)
        slack = AGREEMENT * seen.abs().max() + 1e-12 * (1 + here.abs().max()) / nudge
        hidden = ((seen < low - slack) | (seen > high + slack)).any(0)
        if hidden.any():
            names = ", ".join(x for x, on in zip(dynamics.coordinates, hidden, strict=True) if on)
            warnings.warn(
                f"Autograd does not see how the {name} of {type(dynamics).__name__} varies with "
                f"{names}, and the motion follows autograd. Write that part with torch, or wrap "
                "it in a torch.autograd.Function that gives its derivative.",
                RuntimeWarning,
                stacklevel=4,
            )
