"""The keys of `trainer`."""

from typing import Annotated, Literal, Self

from pydantic import model_validator

from nonholo.settings.section import Count, Duration, Section, either


class TrainerSettings(Section):
    max_steps: Annotated[Count | Literal["auto"] | None, either("a positive integer, auto or null")]
    max_time: Duration | None
    batch_size: Count
    validate_every: Count
    precision: Literal[32, 64]
    accelerator: Literal["auto", "cpu", "gpu"]
    devices: Count
    num_nodes: Count
    threads: Count | None

    @model_validator(mode="after")
    def _has_a_budget(self) -> Self:
        if self.max_steps is None and self.max_time is None:
            raise ValueError("expected max_steps, max_time or both")
        return self

    @property
    def world_size(self) -> int:
        return self.devices * self.num_nodes
