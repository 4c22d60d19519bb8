"""The keys of `loss`."""

from typing import Literal, Self

from pydantic import model_validator

from nonholo.settings.section import NonNegative, Positive, Section


class LossSettings(Section):
    name: Literal["tuned", "published", "derivative", "next_step"]
    velocity_weight: NonNegative
    force_weight: NonNegative
    constraint_weight: NonNegative
    step: Positive | None = None

    @model_validator(mode="after")
    def _next_step_has_its_length(self) -> Self:
        if (self.name == "next_step") != (self.step is not None):
            raise ValueError("step is needed by loss=next_step, and by it alone")
        return self
