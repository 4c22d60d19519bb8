"""nonholo-evaluate"""

import hashlib
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from omegaconf import DictConfig
from pydantic import BeforeValidator

from nonholo.cli.hydra_setup import plain, run_command
from nonholo.cli.terminal import exit_on_error, print_results
from nonholo.errors import InputError
from nonholo.settings import Positive, Section, SystemSettings, parse
from nonholo.storage.run_folder import RunFolder

if TYPE_CHECKING:
    from nonholo.systems import KnownSystem

# Hydra reads a folder named 0 as a number.
Location = Annotated[Path, BeforeValidator(lambda value: Path(str(value)).expanduser().resolve())]


class Request(Section):
    run: Location | None
    start: dict[str, float] | None
    horizon: Positive | None
    output: Location | None
    system_file: Location | None

    @property
    def changes_rollout(self) -> bool:
        return self.start is not None or self.horizon is not None


def task(config: DictConfig) -> None:
    exit_on_error(lambda: evaluate(config))  # here, or Hydra adds a message of its own


def evaluate(config: DictConfig) -> None:
    request = parse(Request, plain(config))
    if request.run is None:
        raise InputError("No run was given: expected run=FOLDER, whose path train.py prints.")
    folder = RunFolder(request.run)
    best = folder.require_best()

    from nonholo.analysis.report import write_results
    from nonholo.analysis.stored_run import evaluate_run
    from nonholo.storage.checkpoint import Checkpoint

    system = _system(Checkpoint.read(best).settings.system, request, folder.root)
    evaluation = evaluate_run(folder, system, request.changes_rollout)
    whole = system is not None and evaluation.progress is not None
    output = RunFolder(request.output or _default_output(folder, request, whole))
    if output.root != folder.root and output.best.exists():
        raise InputError(f"output={output.root} holds another run. Choose a different folder.")
    write_results(evaluation, output)
    print_results(evaluation, output)


def _system(settings: SystemSettings, request: Request, run: Path) -> "KnownSystem | None":
    from nonholo.systems.loading import build_system, why_unavailable, with_file

    if request.system_file is not None:
        settings = with_file(settings, request.system_file)
    elif reason := why_unavailable(settings, run):
        if request.changes_rollout:
            raise InputError(
                f"Another start or horizon needs the true system, but {reason}. "
                "Give its place as system_file=PATH."
            )
        return None
    system = build_system(settings)
    start, horizon = system.start | (request.start or {}), request.horizon or system.horizon
    return replace(system, start=start, horizon=horizon)


def _default_output(folder: RunFolder, request: Request, whole: bool) -> Path:
    """The run's own results are replaced only by the same evaluation."""
    if request.changes_rollout:
        label = hashlib.sha256(repr((request.start, request.horizon)).encode()).hexdigest()[:8]
        return folder.root / "evaluations" / label
    return folder.root if whole else folder.root / "evaluations" / "partial"


def main() -> None:
    exit_on_error(lambda: run_command("evaluate", task))
