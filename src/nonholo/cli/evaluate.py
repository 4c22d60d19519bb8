"""nonholo-evaluate"""

import hashlib
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from omegaconf import DictConfig
from pydantic import BeforeValidator, ValidationError

from nonholo.cli.composing import plain
from nonholo.cli.exits import as_process, exit_on_error
from nonholo.cli.hydra_setup import run_command
from nonholo.errors import InputError
from nonholo.settings import (
    Names,
    Positive,
    RecordingSettings,
    Section,
    SystemSettings,
    explain,
    parse,
)
from nonholo.storage.run_folder import RunFolder

if TYPE_CHECKING:
    from nonholo.evaluation.results import Results
    from nonholo.systems import KnownSystem

# Hydra reads a folder named 0 as a number.
Location = Annotated[Path, BeforeValidator(lambda value: Path(str(value)).expanduser().resolve())]


class Request(Section):
    run: Location | None
    start: dict[str, float] | None
    horizon: Positive | None
    recording: Names | None
    reading: dict[str, Any] | None
    output: Location | None
    system_file: Location | None

    @property
    def changes(self) -> dict[str, Any]:
        """What sets this evaluation apart from the run's own."""
        return self.model_dump(
            include={"start", "horizon", "recording", "reading"}, exclude_none=True
        )


def task(config: DictConfig) -> None:
    exit_on_error(lambda: evaluate(config))  # here, or Hydra adds a message of its own


def evaluate(config: DictConfig) -> None:
    request = parse(Request, plain(config))
    if request.run is None:
        raise InputError("No run was given: expected run=FOLDER, whose path train.py prints.")
    folder = RunFolder(request.run)
    best = folder.require_best()

    from nonholo.evaluation.stored_run import evaluate_run
    from nonholo.report.run_report import write_results
    from nonholo.report.terminal import print_results
    from nonholo.storage.checkpoint import Checkpoint

    own = Checkpoint.read(best).settings.system
    evaluation: Results
    if isinstance(own, RecordingSettings):
        evaluation, whole = _on_recording(evaluate_run(folder, None), own, request), True
    elif request.recording or request.reading:
        raise InputError(
            f"recording= is for a run of system=recording, and this one is of {own.name}."
        )
    else:
        own = own.model_copy(update={"file": folder.system_file() or own.file})
        system = _system(own, request, folder.root)
        evaluation, whole = evaluate_run(folder, system, bool(request.changes)), system is not None
    whole &= evaluation.progress is not None
    output = RunFolder(request.output or _default_output(folder, request, whole))
    if output.root != folder.root and output.best.exists():
        raise InputError(f"output={output.root} holds another run. Choose a different folder.")
    output.require_room_for_results()
    write_results(evaluation, output)
    if request.recording:
        print(*evaluation.introduction(), sep="\n")
    print_results(evaluation, output)
    if output.forecast.exists():
        print(f"Forecasts: {output.forecast}")


def _on_recording(evaluation: "Results", own: RecordingSettings, request: Request) -> "Results":
    from nonholo.evaluation.new_recording import held_out_from
    from nonholo.evaluation.recording import RecordingEvaluation

    assert isinstance(evaluation, RecordingEvaluation)
    if request.start is not None:
        raise InputError(
            "start= is for known systems. Forecasts of a recording start from its samples."
        )
    held_out = evaluation.held_out
    if request.recording is not None:
        changed = own.model_dump() | {"input_path": None} | (request.reading or {})
        changed |= {"path": request.recording}
        try:
            settings = RecordingSettings.model_validate(changed)
        except ValidationError as error:
            raise InputError(explain(error, prefix="reading.")) from None
        held_out = held_out_from(settings, evaluation.model, evaluation.estimate, held_out)
    evaluation = replace(evaluation, held_out=held_out, horizon=request.horizon)
    if request.horizon and evaluation.forecasts is None:
        raise InputError(
            f"horizon={request.horizon:g} is longer than any held-out stretch. Shorten it."
        )
    return evaluation


def _system(settings: SystemSettings, request: Request, run: Path) -> "KnownSystem | None":
    from nonholo.systems.loading import build_system, why_unavailable, with_file

    if request.system_file is not None:
        settings = with_file(settings, request.system_file)
    elif reason := why_unavailable(settings, run):
        if request.changes:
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
    if request.changes:
        label = hashlib.sha256(repr(request.changes).encode()).hexdigest()[:8]
        return folder.root / "evaluations" / label
    return folder.root if whole else folder.root / "evaluations" / "partial"


def main() -> None:
    as_process(lambda: run_command("evaluate", task))
