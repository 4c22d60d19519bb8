"""A simulation that nobody differentiates, on the compiled equations."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import torch
from torch import Tensor

from nonholo.mechanics.dynamics import Dynamics
from nonholo.mechanics.inputs import Drive, Pieces
from nonholo.mechanics.integration import Solver, Status
from nonholo.mechanics.transforms import read

if TYPE_CHECKING:
    from nonholo.mechanics.compiled import Compiled


@dataclass
class FastStart:
    compiled: "Compiled"
    held: bool
    q: Tensor
    motion: Tensor
    scale: np.ndarray

    def field(self, q: Tensor, motion: Tensor, u: Tensor | None) -> tuple[Tensor, Tensor]:
        """For the integrators in PyTorch, which share their steps among a batch."""
        assert u is not None
        function = self.compiled.held if self.held else self.compiled.plain
        qdot, rate = q.new_tensor(function(*(x.cpu().numpy() for x in (q, motion, u)))).chunk(2, -1)
        return qdot, rate

    def follow(self, t: Tensor, solver: Solver, drive: Drive) -> tuple[Tensor, list[Status]] | None:
        """The states (time, batch, 2n). None for a law that is to see a whole batch at once."""
        from nonholo.mechanics.dop853 import Integrator
        from nonholo.mechanics.lockstep import follow_together

        batch, n = self.q.shape[:-1], self.q.shape[-1]
        starts = read(torch.cat([self.q, self.motion], -1)).reshape(-1, 2 * n)
        integrator = Integrator(self.compiled, self.held, read(t), solver, self.scale)
        states = np.empty((len(starts), len(t), 2 * n))
        if drive.table:
            knots, parts = drive.table()
            parts = np.moveaxis(parts, 0, -3)
            parts = np.broadcast_to(parts, (*batch, *parts.shape[-3:]))
            parts = parts.reshape(len(starts), *parts.shape[-3:])
            finished = follow_together(integrator, starts, knots, parts, states)
            statuses: list[Status] = [
                "ok" if done else integrator.follow(start, Pieces(knots, own), path)
                for done, start, own, path in zip(finished, starts, parts, states, strict=True)
            ]
        elif (law := drive.of_arrays) and not batch:
            statuses = [
                integrator.follow(starts[0], lambda time, z: law(time, z[:n], z[n:]), states[0])
            ]
        else:
            return None
        return torch.from_numpy(states).to(t.device).transpose(0, 1), statuses


def fast_start(
    dynamics: Dynamics, q: Tensor, motion: Tensor, project: bool, held: bool
) -> FastStart | None:
    """None where PyTorch is faster, or where the mass is singular, which only it can handle."""
    compiled, scale = dynamics.compiled(), dynamics.state_scale()
    if not compiled or scale is None or not 0 < q.shape[:-1].numel() <= compiled.most_together:
        return None
    at, own, u = read(q), read(motion), np.zeros((*q.shape[:-1], len(dynamics.inputs)))
    if not np.isfinite((compiled.held if held else compiled.plain)(at, own, u)).all():
        return None
    own = compiled.project(at, own, u) if project else own
    return FastStart(compiled, held, q, q.new_tensor(own), read(scale))
