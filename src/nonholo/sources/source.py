"""The first two stages of a run: data, and choices."""

from typing import Protocol

from torch import Tensor

from nonholo.analysis.held_out import HeldOut
from nonholo.analysis.reference import Reference
from nonholo.data.samples import Layout
from nonholo.settings import Settings, SystemSettings
from nonholo.sources.known import SystemSource
from nonholo.systems import KnownSystem
from nonholo.training.data_module import SamplesDataModule


class Source(Protocol):
    """`settings` have every choice made. With `smoothed`, even the validation samples are noisy."""

    settings: Settings
    layout: Layout
    system: KnownSystem | None
    smoothed: bool

    def learn_guide(self) -> dict[str, Tensor]:
        """The weights of a first model that helps to clean the samples, if one does."""

    def data(self, guide: dict[str, Tensor]) -> SamplesDataModule: ...

    def reference(self) -> Reference | HeldOut: ...

    def understood(self) -> str:
        """What to tell the user before training starts."""


def open_source(settings: Settings) -> Source:
    """Refuses whatever cannot run, before a run folder is written."""
    if isinstance(settings.system, SystemSettings):
        return SystemSource(settings, settings.system)
    from nonholo.sources.recorded import read_source  # pandas is slow to import

    return read_source(settings, settings.system)
