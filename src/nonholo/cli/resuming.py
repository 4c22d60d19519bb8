"""Which settings a command runs with: its own, or those of the run that it carries on."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from omegaconf import OmegaConf

from nonholo.cli.hydra_setup import flatten
from nonholo.errors import InputError
from nonholo.settings import Settings, parse
from nonholo.storage.run_folder import RunFolder

if TYPE_CHECKING:
    from nonholo.storage.checkpoint import Checkpoint

DEVICE_KEYS = ("trainer.accelerator", "trainer.devices", "trainer.num_nodes")
MAY_CHANGE = (
    *DEVICE_KEYS,
    "trainer.threads",
    "trainer.max_steps",
    "trainer.max_time",
    "system.file",
    "system.path",
    "system.input_path",
)


def stored_state(folder: RunFolder) -> "tuple[Settings, Checkpoint | None]":
    """A run that was stopped before its first checkpoint starts again from its settings."""
    from nonholo.storage.checkpoint import Checkpoint

    folder.require_run()
    if folder.last.exists():
        last = Checkpoint.read(folder.last)
        if last.progress is not None:
            return last.settings, last
    elif not folder.metrics.exists() and not (
        folder.best.exists() and Checkpoint.read(folder.best).step
    ):
        return parse(Settings, OmegaConf.to_container(OmegaConf.load(folder.settings))), None
    raise InputError(
        f"{folder.last} is missing or holds no training state, so the run cannot be resumed. "
        f"Its best model still opens with evaluate.py run={folder.root}"
    )


def with_overrides(stored: Settings, composed: dict[str, Any], keys: Sequence[str]) -> Settings:
    """`stored`, with what the command line gave for `keys`, which are settings or groups."""
    merged, given = OmegaConf.create(stored.plain()), OmegaConf.create(composed)
    groups = {"trainer": DEVICE_KEYS, "experiment": tuple(composed)}
    expanded = [each for key in keys for each in groups.get(key, [key])]
    for key in expanded:
        if key.split(".")[0] in merged:
            value = OmegaConf.select(given, key)
            if key == "system" and value.name == stored.system.name:
                continue  # the stored one has its constants, and the file that was found
            OmegaConf.update(merged, key, value, merge=False)
    return parse(Settings, OmegaConf.to_container(merged))


def with_decisions(wanted: Settings, stored: Settings) -> Settings:
    """What a command leaves open stays as the run decided it, whatever would be chosen today."""
    open_values = {"family": "auto", "steps": None, "friction": "auto"}
    decided = {
        key: getattr(stored.model, key)
        for key, value in open_values.items()
        if getattr(wanted.model, key) == value
    }
    return wanted.model_copy(update={"model": wanted.model.model_copy(update=decided)})


def require_same_run(stored: Settings, wanted: Settings, folder: RunFolder) -> None:
    before, after = dict(flatten(stored.plain())), dict(flatten(wanted.plain()))
    if (
        stored.system.name == wanted.system.name
        and stored.system.file_sha256 != wanted.system.file_sha256
    ):
        raise InputError(
            f"The system's file has changed since the run in {folder.root} began. "
            "Restore it, or start a new run in another folder."
        )
    for key in sorted(before.keys() | after.keys()):
        if before.get(key) != after.get(key) and not (
            key in MAY_CHANGE or key.startswith("callbacks.")
        ):
            raise InputError(
                f"{key}={after.get(key)} differs from {before.get(key)} in {folder.root}. "
                "A resumed run may change only its budget, devices, threads and callbacks. "
                "Drop that setting, or start a new run in another folder."
            )
