"""What the models of every family have in common."""

from abc import abstractmethod
from typing import TYPE_CHECKING

import torch
from torch import Tensor, nn

from nonholo.data.samples import Layout
from nonholo.mechanics.calculus import CHUNK
from nonholo.mechanics.dynamics import Dynamics
from nonholo.mechanics.geometry import normalised, violation
from nonholo.models.scaling import Scaling
from nonholo.settings import ModelSettings

if TYPE_CHECKING:
    from nonholo.mechanics.compiled import Compiled


class FittedModel(nn.Module, Dynamics):
    """Dynamics, with the scales and the range of the data that they were fitted to."""

    def __init__(self, layout: Layout, settings: ModelSettings) -> None:
        super().__init__()
        self.layout, self.settings = layout, settings
        self.coordinates, self.angles = layout.coordinates, layout.angles
        self.n_constraints, self.inputs = layout.n_constraints, layout.inputs
        self.nonlinear_constraints = layout.nonlinear and layout.n_constraints > 0
        self.scaling = Scaling(layout.is_angle, len(layout.inputs))
        # The model in the form of its data, if that is another. As a module, it would be stored.
        self.original: tuple[FittedModel, ...] = ()

    @abstractmethod
    def inputs_used(self) -> dict[str, Tensor]:
        """For each part, by its key in the configuration: which of q, or of the state, it reads."""

    @property
    def has_friction(self) -> bool | None:
        """None where it was not looked for."""
        return None

    def compiled(self) -> "Compiled | None":
        from nonholo.models.symbolic import compiled  # which imports every family

        return compiled(self) if self.replayable else None

    def slips(self, q: Tensor, qdot: Tensor) -> Tensor:
        """(m, samples): the distance from each constraint, in the spread of the velocities."""
        A, b = self.constraints_at(q, qdot)
        unit = self.scaling.velocity
        return violation(*normalised(A * unit, b), qdot / unit).T

    def state_scale(self) -> Tensor:
        return self.scaling.spread

    def outside_data(self, q: Tensor, motion: Tensor) -> Tensor:
        """A coordinate that no part reads may go anywhere."""
        if self.original:
            (own,) = self.original
            states = (x.detach().reshape(-1, q.shape[-1]).split(CHUNK) for x in (q, motion))
            outside = (
                own.outside_data(x, own.motion_of(x, self.velocity(x, y)))
                for x, y in zip(*states, strict=True)
            )
            return torch.cat(list(outside)).view(q.shape[:-1])
        used = [each[: len(self.coordinates)] for each in self.inputs_used().values()]
        matters = torch.cat([torch.stack(used).any(0), torch.ones_like(used[0])])
        return (self.scaling.outside(torch.cat([q, motion], -1)) & matters).any(-1)
