"""One training job, from Hydra's configuration to the printed results."""

import math
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from signal import Signals
from typing import Any

from hydra.conf import HydraConf
from omegaconf import DictConfig, OmegaConf

from nonholo.cli import resuming
from nonholo.cli.composing import plain
from nonholo.errors import InputError, StoppedError
from nonholo.settings import RecordingSettings, Settings, SystemSettings, parse
from nonholo.storage.files import write_atomically
from nonholo.storage.run_folder import RunFolder
from nonholo.training import signals
from nonholo.training.launch import leads


def override_keys(hydra: HydraConf) -> list[str]:
    keys = (override.partition("=")[0].lstrip("+~") for override in hydra.overrides.task)
    return [key.rpartition("@")[2] for key in keys]


def run_job(config: DictConfig, hydra: HydraConf, varied: dict[str, Any] | None = None) -> float:
    """The validation error. It is infinite where there is none, as in all ranks but the first."""
    output = Path(hydra.runtime.output_dir)
    try:
        values = plain(config)
        resume = values.pop("resume")
        with signals.stopping_at_once():
            if resume is None or resume == "auto":
                parse(Settings, values)  # a bad value is refused before anything slow
                return _run(RunFolder(output), hydra, values, varied, resume)
            folder = RunFolder(Path(str(resume)).expanduser().resolve())
            folder.require_run()
            return _run(folder, hydra, values, varied, resume="named")
    finally:
        with suppress(OSError):
            output.rmdir()  # Hydra makes the folder before it is known to be needed


def _run(
    folder: RunFolder,
    hydra: HydraConf,
    values: dict[str, Any],
    varied: dict[str, Any] | None,
    resume: str | None,
) -> float:
    if resume is None and leads():
        folder.require_empty()
    stored, checkpoint = None, None
    # Another rank may see the first one's settings file while there is no run yet.
    if resume == "named" or (resume and (folder.holds_run() if leads() else folder.last.exists())):
        stored, checkpoint = resuming.stored_state(folder)
    if stored is not None and resume == "named":
        keys = override_keys(hydra)
        settings = resuming.with_overrides(stored, values, keys)
        if isinstance(stored.system, RecordingSettings) and stored.system.path is None:
            raise InputError(
                f"The run in {folder.root} was fitted to arrays, or with a mass function, which "
                "it does not hold. It cannot be resumed: call fit again."
            )
        if "system.file" in keys:
            settings = _with_system_file(settings, hydra)
        elif isinstance(settings.system, SystemSettings):
            from nonholo.systems.loading import why_unavailable  # which imports torch

            if reason := why_unavailable(settings.system, folder.root):
                raise InputError(f"Cannot resume: {reason}. Give its place as +system.file=PATH.")
    else:
        settings = _with_system_file(parse(Settings, values), hydra)

    from nonholo import pipeline
    from nonholo.report.terminal import print_results

    say = partial(print, flush=True) if leads() else lambda text: None
    with _telling_what_is_lost(folder), pipeline.watched(settings, say):
        task = pipeline.prepare(resuming.with_decisions(settings, stored) if stored else settings)
        if stored is not None:
            resuming.require_same_run(stored, task.settings, folder)
        decided = pipeline.restore(task, folder, checkpoint) if stored else None
        plan = decided or pipeline.discover(task, override_keys(hydra), say)
        if not leads():
            pipeline.train(task, plan, folder, checkpoint)
            return math.inf
        with folder.locked():
            if stored is None:
                folder.require_empty()
                _write_hydra_files(folder, hydra)
            folder.write_settings(plan.settings)
            since = f", from step {checkpoint.step:,}" if checkpoint else ""
            say(f"Run folder: {folder.root}{since}")
            results = pipeline.run(task, plan, folder, checkpoint, varied=varied)
            print_results(results, folder)
    error = results.metrics["val_error"]
    return math.inf if error is None else float(error)


@contextmanager
def _telling_what_is_lost(folder: RunFolder) -> Iterator[None]:
    try:
        yield
    except StoppedError as stop:
        if folder.holds_run():
            raise
        raise StoppedError(
            f"Stopped by {Signals(stop.signal_number).name} before the run had anything to store. "
            "Start it again with the same command.",
            stop.signal_number,
        ) from None


def _write_hydra_files(folder: RunFolder, hydra: HydraConf) -> None:
    write_atomically(folder.hydra / "hydra.yaml", OmegaConf.to_yaml({"hydra": hydra}))
    write_atomically(folder.hydra / "overrides.yaml", OmegaConf.to_yaml(hydra.overrides.task))


def _with_system_file(settings: Settings, hydra: HydraConf) -> Settings:
    """Finds a user's module beside its YAML file, in the working folder or on the Python path."""
    if not isinstance(system := settings.system, SystemSettings):
        return settings
    from nonholo.systems.loading import BUILT_IN, find_file, with_file

    if system.target.startswith(BUILT_IN):
        return settings
    roots = [Path(each.path) for each in hydra.runtime.config_sources if each.schema == "file"]
    folders = [*(root / "system" for root in roots), *roots, Path(hydra.runtime.cwd)]
    return settings.model_copy(update={"system": with_file(system, find_file(system, folders))})
