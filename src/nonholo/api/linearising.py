"""The Jacobians of d(state)/dt, where the actuators are states too."""

import torch
from torch import Tensor

from nonholo.errors import InputError
from nonholo.mechanics.calculus import copies, diagonal, partials
from nonholo.mechanics.dynamics import Dynamics


def slopes(
    dynamics: Dynamics, q: Tensor, motion: Tensor, u: Tensor, actuators: Tensor, fast: bool
) -> tuple[Tensor, Tensor]:
    """A and B. With `fast`, the tensors stand for NumPy's arrays."""
    size, compiled = 2 * q.shape[-1], dynamics.compiled() if fast else None
    whole = None
    if compiled and q.shape[:-1].numel() <= compiled.most_together:
        values = compiled.slopes(*(x.detach().cpu().numpy() for x in (q, motion, actuators)))
        whole = q.new_tensor(values).reshape(*q.shape[:-1], size, size + u.shape[-1])
    if whole is None or not whole.isfinite().all():

        def rates(*state: Tensor) -> Tensor:
            return diagonal(torch.cat(dynamics.vector_field(*state), -1))

        try:
            parts = partials(rates, *(copies(x, size) for x in (q, motion, actuators)))
        except torch.linalg.LinAlgError:
            raise InputError(
                "There is no linearisation at this state: the constraints lose their rank there, "
                "as at the tip of a cone. Linearise about a moving state."
            ) from None
        whole = torch.cat(parts, -1)
    if not dynamics.responses:
        return whole[..., :size], whole[..., size:]
    settling = (1 / q.new_tensor(dynamics.responses)[:, 1]).diag().expand(*u.shape, -1)
    (gains,) = partials(dynamics.settled, u)
    zeros = torch.zeros_like(whole[..., size:])
    A = torch.cat([whole, torch.cat([zeros.mT, -settling], -1)], -2)
    return A, torch.cat([zeros, settling * gains[..., None]], -2)
