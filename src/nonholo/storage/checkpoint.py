"""A stored model, with the settings of its run and, in last.ckpt, the state of its training."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from nonholo.arrays import Array
from nonholo.estimation.estimate import Estimate
from nonholo.models.fitted import FittedModel
from nonholo.models.formula import FormulaModel
from nonholo.models.layout import Layout
from nonholo.models.scales import Scales
from nonholo.networks.learning.progress import Progress
from nonholo.settings import Settings, parse
from nonholo.storage.archive import expecting_whole, read_archive, write_archive

if TYPE_CHECKING:
    from nonholo.networks.models.families import LearnedModel


@dataclass(frozen=True)
class Checkpoint:
    settings: Settings
    layout: Layout
    weights: dict[str, Array]
    step: int
    val_loss: float | None = None
    progress: Progress | None = None
    optimizer: dict[str, Any] | None = None
    conclusions: dict[str, Any] | None = None
    summary: dict[str, Any] | None = None  # the metrics and findings of the finished run
    estimate: Estimate | None = None

    @classmethod
    def of_formula(
        cls, settings: Settings, layout: Layout, scales: Scales, estimate: Estimate, seconds: float
    ) -> Self:
        """Its only weights are its scales."""
        weights = {f"scaling.{name}": values for name, values in scales._asdict().items()}
        return cls(
            settings, layout, weights, 0, progress=Progress(seconds=seconds), estimate=estimate
        )

    def model(self) -> FittedModel:
        """In the form of its data, and with its weights frozen."""
        if self.settings.model.has_networks:
            networks = self.networks().requires_grad_(False)
            networks.stored = True
            return networks
        scales = Scales(
            *(np.array(self.weights[f"scaling.{name}"], float) for name in Scales._fields)
        )
        return FormulaModel(self.layout, self.settings.model, scales).in_form(self.layout.form)

    def networks(self) -> "LearnedModel":
        from nonholo.networks.models.families import build_model  # which imports torch

        model = build_model(self.layout, self.settings.model)
        model.load_state_dict(self.weights)
        return model

    def best(self) -> "Checkpoint":
        """The best model of the training so far."""
        assert self.progress is not None
        best = self.progress.best
        own = self.settings, self.layout, best.weights, best.step, best.loss
        return Checkpoint(*own, estimate=self.estimate)

    def write(self, path: Path) -> None:
        # Only a checkpoint that training goes on from needs to know where the user's files lie.
        settings = self.settings if self.progress else self.settings.without_folders()
        contents = {
            "settings": settings.plain(),
            "layout": asdict(self.layout),
            "state_dict": self.weights,
            "step": self.step,
            "val_loss": self.val_loss,
            "progress": None if self.progress is None else self.progress.plain(),
            "optimizer": self.optimizer,
            "conclusions": self.conclusions,
            "summary": self.summary,
            "estimate": self.estimate and self.estimate.plain(),
        }
        write_archive(path, "checkpoint", contents)

    @classmethod
    def read(cls, path: Path) -> Self:
        contents = read_archive(path, "checkpoint")
        with expecting_whole(path):
            progress = contents["progress"]
            checkpoint = cls(
                parse(Settings, contents["settings"]),
                Layout(**contents["layout"]),
                contents["state_dict"],
                contents["step"],
                contents["val_loss"],
                None if progress is None else Progress.from_plain(progress),
                contents["optimizer"],
                contents["conclusions"],
                contents["summary"],
                contents["estimate"] and Estimate.from_plain(contents["estimate"]),
            )
            checkpoint.model()  # the weights must fit the settings
        return checkpoint
