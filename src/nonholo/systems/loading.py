"""From settings to a `System`, whether it ships with the package or is in a user's file."""

import dataclasses
import hashlib
import importlib
import importlib.util
import sys
import traceback
import typing
from pathlib import Path
from types import ModuleType
from typing import Any

import pydantic

from nonholo.errors import InputError, NonholoError
from nonholo.settings import SystemSettings, explain
from nonholo.systems.system import KnownSystem

BUILT_IN = "nonholo.systems."


def find_file(settings: SystemSettings, folders: list[Path]) -> Path:
    """The file of a user's system: `file` or its module, in `folders` or on the Python path."""
    module = settings.target.rpartition(".")[0]
    name = Path(settings.file or f"{module.replace('.', '/')}.py").expanduser()
    for folder in (*folders, *map(Path, sys.path)):
        if (folder / name).is_file():
            return folder / name
    raise InputError(
        f"Cannot find {name} for system._target_={settings.target}: expected it beside the "
        "system's YAML file or in the working folder. Give its place as +system.file=PATH."
    )


def with_file(settings: SystemSettings, file: Path) -> SystemSettings:
    """Settings tied to this very file, so that a change to it is noticed."""
    if not file.is_file():
        raise InputError(f"{file} does not exist: expected the Python file of {settings.target}.")
    return settings.model_copy(update={"file": str(file.resolve()), "file_sha256": _digest(file)})


def why_unavailable(settings: SystemSettings, run: Path) -> str | None:
    """Why a stored run's system cannot be built here, if it cannot."""
    if settings.target.startswith(BUILT_IN):
        return None
    file = Path(settings.file or settings.target)
    if not file.is_file():
        return f"the system's file {file} is missing"
    if file != file.resolve() or file.is_relative_to(run):
        return f"the system's file {file} came with the run, and is not executed unasked"
    if _digest(file) != settings.file_sha256:
        return f"the system's file {file} has changed since the run"
    return None


def build_system(settings: SystemSettings) -> KnownSystem:
    module_name, _, class_name = settings.target.rpartition(".")
    try:
        found = getattr(_import(module_name, settings), class_name, None)
        if not (isinstance(found, type) and issubclass(found, KnownSystem)):
            raise InputError(
                f"system._target_={settings.target} is not a system: expected module.Class, "
                "with a subclass of nonholo.System or nonholo.LagrangianSystem."
            )
        return found(**_arguments(found, settings.model_extra or {}))
    except NonholoError:
        raise
    except Exception as error:
        frames = traceback.extract_tb(error.__traceback__)
        lines = [f", line {frame.lineno}" for frame in frames if frame.filename == settings.file]
        place = f"{settings.file or settings.target}{lines[-1] if lines else ''}"
        raise InputError(
            f"Cannot build the system ({place}): {type(error).__name__}: {error}"
        ) from error


def _digest(file: Path) -> str:
    return hashlib.sha256(file.read_bytes()).hexdigest()


def _import(name: str, settings: SystemSettings) -> ModuleType:
    if settings.target.startswith(BUILT_IN):
        return importlib.import_module(name)
    alias = f"nonholo_user_system_{settings.file_sha256}"
    spec = importlib.util.spec_from_file_location(alias, settings.file)
    if spec is None or spec.loader is None:
        raise InputError(f"system.file={settings.file} is not valid: expected a .py file.")
    module = sys.modules[alias] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def _arguments(system: type[KnownSystem], values: dict[str, Any]) -> dict[str, Any]:
    """`values`, checked against the annotations of the class's fields."""
    hints = typing.get_type_hints(system, include_extras=True)
    fields: dict[str, Any] = {}
    for field in dataclasses.fields(system):
        required = field.default is field.default_factory is dataclasses.MISSING
        fields[field.name] = (hints[field.name], ... if required else None)
    config = pydantic.ConfigDict(extra="forbid", allow_inf_nan=False, arbitrary_types_allowed=True)
    try:
        checked = pydantic.create_model("Arguments", __config__=config, **fields)(**values)
    except pydantic.ValidationError as error:
        raise InputError(explain(error, prefix="system.")) from None
    return {name: getattr(checked, name) for name in values}
