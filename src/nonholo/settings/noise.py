"""The keys of `noise`."""

from typing import Annotated

from pydantic import Field

from nonholo.settings.section import Count, Fraction, Section


class NoiseSettings(Section):
    sigma: Fraction
    copies: Annotated[Count, Field(le=1000)]
