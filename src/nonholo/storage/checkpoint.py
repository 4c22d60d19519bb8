"""A stored model, with the settings of its run and, in last.ckpt, the state of its training."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Self

from torch import Tensor

from nonholo.data.samples import Layout
from nonholo.estimation.estimate import Estimate
from nonholo.learning.progress import Progress
from nonholo.models.families import LearnedModel, build_model
from nonholo.models.fitted import FittedModel
from nonholo.models.formula import FormulaInMomenta, FormulaModel
from nonholo.models.vehicle import VehicleModel
from nonholo.settings import Settings, parse
from nonholo.storage.archive import expecting_whole, read_archive, write_archive


@dataclass(frozen=True)
class Checkpoint:
    settings: Settings
    layout: Layout
    weights: dict[str, Tensor]
    step: int
    val_loss: float | None = None
    progress: Progress | None = None
    optimizer: dict[str, Any] | None = None
    conclusions: dict[str, Any] | None = None
    summary: dict[str, Any] | None = None  # the metrics and findings of the finished run
    estimate: Estimate | None = None

    def model(self) -> FittedModel:
        formula = FormulaInMomenta if self.layout.form == "p" else FormulaModel
        searched = {"formula": formula, "vehicle": VehicleModel}
        build = searched.get(self.settings.model.family, build_model)
        model: FittedModel = build(self.layout, self.settings.model)
        model.load_state_dict(self.weights)
        return model

    def networks(self) -> LearnedModel:
        model = self.model()
        assert isinstance(model, LearnedModel)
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
