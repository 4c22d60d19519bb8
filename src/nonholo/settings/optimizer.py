"""The keys of `optimizer`."""

from typing import Literal, Self

from pydantic import model_validator

from nonholo.settings.section import Count, Fraction, Positive, Section


class OptimizerSettings(Section):
    name: Literal["soap", "adam"]
    lr: Positive
    betas: tuple[Fraction, Fraction]
    refresh_every: Count | None = None

    @model_validator(mode="after")
    def _soap_has_its_interval(self) -> Self:
        if (self.name == "soap") != (self.refresh_every is not None):
            raise ValueError("refresh_every is needed by soap, and by soap alone")
        return self
