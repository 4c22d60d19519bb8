"""All the settings of a run, and how they must fit together."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Self

import yaml
from pydantic import Discriminator, Field, Tag, model_validator

from nonholo.settings.callbacks import CallbackSettings
from nonholo.settings.loss import LossSettings
from nonholo.settings.model import LAGRANGIAN_FAMILIES, ModelSettings
from nonholo.settings.noise import NoiseSettings
from nonholo.settings.optimizer import OptimizerSettings
from nonholo.settings.scheduler import ScheduleSettings
from nonholo.settings.section import (
    Section,
)
from nonholo.settings.system import RecordingSettings, SystemSettings
from nonholo.settings.trainer import TrainerSettings
from nonholo.watch import FOR_TRAINING


def _kind_of_system(values: Any) -> str:
    name = values.get("name") if isinstance(values, Mapping) else getattr(values, "name", None)
    return "recording" if name == "recording" else "known"


class Settings(Section):
    seed: Annotated[int, Field(ge=0, lt=2**63, strict=True)]
    conclusions: bool
    system: Annotated[
        Annotated[SystemSettings, Tag("known")] | Annotated[RecordingSettings, Tag("recording")],
        Discriminator(_kind_of_system),
    ]
    noise: NoiseSettings
    model: ModelSettings
    loss: LossSettings
    optimizer: OptimizerSettings
    scheduler: ScheduleSettings
    trainer: TrainerSettings
    callbacks: CallbackSettings

    @model_validator(mode="after")
    def _parts_fit_together(self) -> Self:
        family, loss = self.model.family, self.loss.name
        fitting = LAGRANGIAN_FAMILIES
        if loss in ("tuned", "published"):
            fitting = [family if loss == "tuned" else "three_network"]
        if family not in (*fitting, "auto"):
            raise ValueError(
                f"loss={loss} does not fit model={family}. "
                f"Use loss=tuned, or model={' or '.join(fitting)}"
            )
        if self.model.friction is True and family in ("three_network", "mechanical"):
            raise ValueError(f"model={family} cannot learn friction. Use model=lagrangian or lnn")
        counts = [self.trainer.batch_size]
        if isinstance(self.system, SystemSettings):
            if family == "vehicle":
                raise ValueError("model=vehicle is for recordings. Use system=recording")
            counts += [self.system.samples.train, self.system.samples.validation]
        elif self.noise.sigma or loss == "next_step":
            raise ValueError("noise=on and loss=next_step are for known systems. Leave them out")
        if self.trainer.world_size > min(counts):
            raise ValueError(
                f"{self.trainer.world_size} devices cannot share {min(counts)} samples. Use fewer "
                "devices, or raise trainer.batch_size and system.samples"
            )
        return self

    @property
    def step_budget(self) -> int | None:
        return self.model.steps if self.trainer.max_steps == "auto" else self.trainer.max_steps

    @property
    def training_seconds(self) -> float | None:
        """For a recording, max_time is of the whole run, so a part of it is kept for scoring."""
        share = 1.0 if isinstance(self.system, SystemSettings) else FOR_TRAINING
        return self.trainer.max_time and share * self.trainer.max_time

    def without_folders(self) -> Self:
        """With the user's files by their names alone, for whatever may be passed on."""
        names: dict[str, Any] = {}
        if isinstance(system := self.system, SystemSettings):
            names["file"] = system.file and Path(system.file).name
        else:
            for key, files in (("path", system.path), ("input_path", system.input_path)):
                names[key] = files and [Path(file).name for file in files]
        return self.model_copy(update={"system": system.model_copy(update=names)})

    def as_yaml(self) -> str:
        return yaml.safe_dump(self.plain(), sort_keys=False, allow_unicode=True)

    def plain(self) -> dict[str, Any]:
        return self.model_dump(mode="json")
