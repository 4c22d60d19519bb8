"""The keys of `model`."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from nonholo.settings.scheduler import ScheduleSettings
from nonholo.settings.section import Count, Positive, Section, either

Activation = Literal["silu", "tanh", "gelu", "softplus", "sin"]
LAGRANGIAN_FAMILIES = ["lagrangian", "lnn"]


class NetworkSettings(Section):
    width: Annotated[Count, Field(le=4096)]
    depth: Annotated[Count, Field(le=16)]
    activation: Activation
    lr: Positive | None
    scheduler: ScheduleSettings | None = None


class ModelSettings(Section):
    family: Literal[
        "auto", "three_network", "mechanical", "lagrangian", "lnn", "formula", "vehicle"
    ]
    steps: Count | None
    scaled: bool
    shortcuts: bool
    affine: bool
    symmetries: bool
    friction: Annotated[bool | Literal["auto"], either("true, false or auto")]
    energy: NetworkSettings
    rows: NetworkSettings
    multipliers: NetworkSettings | None = None

    @property
    def form(self) -> Literal["p", "qdot"]:
        """What a network reads beside q. A formula takes either, as its data have it."""
        return "qdot" if self.family in LAGRANGIAN_FAMILIES else "p"

    @property
    def has_networks(self) -> bool:
        """Whether it is trained in steps, and not found by a search."""
        return self.family not in ("formula", "vehicle")

    @model_validator(mode="after")
    def _has_its_networks(self) -> Self:
        if self.family in ("auto", "three_network") and self.multipliers is None:
            raise ValueError("the three-network model needs its own keys: use model=three_network")
        return self
