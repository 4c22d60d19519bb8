"""The keys of `scheduler`."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from nonholo.settings.section import Fraction, Positive, Section


class ConstantSchedule(Section):
    name: Literal["constant"]
    warmup: Annotated[int, Field(ge=0)]


class StepSchedule(Section):
    name: Literal["step"]
    warmup: Annotated[int, Field(ge=0)]
    milestones: list[Positive]
    factors: list[Positive]

    @model_validator(mode="after")
    def _one_factor_for_each_milestone(self) -> Self:
        if len(self.milestones) != len(self.factors):
            raise ValueError("expected one factor for each milestone")
        return self


class DecaySchedule(Section):
    name: Literal["cosine", "tuned"]
    warmup: Annotated[int, Field(ge=0)]
    floor: Fraction


class PlateauSchedule(Section):
    name: Literal["plateau"]
    warmup: Annotated[int, Field(ge=0)]
    factor: Annotated[Fraction, Field(gt=0)]
    patience: Annotated[int, Field(ge=0)]
    floor: Fraction


ScheduleSettings = Annotated[
    ConstantSchedule | StepSchedule | DecaySchedule | PlateauSchedule, Field(discriminator="name")
]
