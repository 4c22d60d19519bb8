"""One schema for each config group. The default values are in `conf/` alone."""

from pathlib import Path

from nonholo.settings.callbacks import CallbackSettings
from nonholo.settings.loss import LossSettings
from nonholo.settings.model import LAGRANGIAN_FAMILIES, ModelSettings, NetworkSettings
from nonholo.settings.noise import NoiseSettings
from nonholo.settings.optimizer import OptimizerSettings
from nonholo.settings.physics import PhysicsSettings
from nonholo.settings.run import Settings
from nonholo.settings.scheduler import (
    ConstantSchedule,
    DecaySchedule,
    PlateauSchedule,
    ScheduleSettings,
    StepSchedule,
)
from nonholo.settings.section import Count, Names, NonNegative, Positive, Section, explain, parse
from nonholo.settings.system import ReadSettings, RecordingSettings, SystemSettings
from nonholo.settings.trainer import TrainerSettings

__all__ = [
    "CONFIG_DIR",
    "LAGRANGIAN_FAMILIES",
    "CallbackSettings",
    "ConstantSchedule",
    "Count",
    "DecaySchedule",
    "LossSettings",
    "ModelSettings",
    "Names",
    "NetworkSettings",
    "NoiseSettings",
    "NonNegative",
    "OptimizerSettings",
    "PhysicsSettings",
    "PlateauSchedule",
    "Positive",
    "ReadSettings",
    "RecordingSettings",
    "ScheduleSettings",
    "Section",
    "Settings",
    "StepSchedule",
    "SystemSettings",
    "TrainerSettings",
    "explain",
    "parse",
]

_PACKAGE = Path(__file__).resolve().parents[1]
# A wheel carries conf/ inside the package; a checkout has it at the top.
CONFIG_DIR = _PACKAGE / "conf" if (_PACKAGE / "conf").is_dir() else _PACKAGE.parents[1] / "conf"
