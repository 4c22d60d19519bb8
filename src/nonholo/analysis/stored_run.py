"""From a run folder to its evaluation."""

from dataclasses import replace
from typing import Any

from nonholo.analysis.conclusions import stored_conclusions
from nonholo.analysis.evaluation import Evaluation
from nonholo.analysis.held_out import HeldOut
from nonholo.analysis.recording_evaluation import RecordingEvaluation
from nonholo.analysis.reference import Reference, true_rollout
from nonholo.analysis.results import Metrics
from nonholo.errors import CheckpointError
from nonholo.optim.progress import Progress
from nonholo.settings import RecordingSettings, Settings
from nonholo.storage.checkpoint import Checkpoint
from nonholo.storage.run_folder import RunFolder
from nonholo.systems import KnownSystem


def read_reference(folder: RunFolder, settings: Settings) -> Reference | HeldOut:
    kind = HeldOut if isinstance(settings.system, RecordingSettings) else Reference
    return kind.read(folder.reference)


def evaluate_run(
    folder: RunFolder, system: KnownSystem | None, new_rollout: bool = False
) -> Evaluation | RecordingEvaluation:
    """Scores best.ckpt. With `new_rollout`, from the start and horizon that `system` now has."""
    best = Checkpoint.read(folder.require_best())
    reference, progress = read_reference(folder, best.settings), _progress(folder)
    training: Metrics = {
        "val_loss": best.val_loss,
        "best_step": best.step,
        "steps": None if progress is None else progress.step,
        "train_seconds": None if progress is None else progress.seconds,
    }
    shared: dict[str, Any] = {
        "settings": best.settings,
        "model": best.model().requires_grad_(False),
        "training": training,
        "progress": progress,
        "conclusions": stored_conclusions(best, folder.best),
    }
    if isinstance(reference, HeldOut):
        return RecordingEvaluation(**shared, held_out=reference)
    if new_rollout and system is not None:
        reference = replace(reference, rollout=true_rollout(system, best.settings.model.form))
    return Evaluation(**shared, reference=reference, system=system)


def _progress(folder: RunFolder) -> Progress | None:
    """The best model can be scored without last.ckpt; only the loss curves are lost."""
    try:
        return Checkpoint.read(folder.last).progress
    except CheckpointError:
        return None
