"""From a model and its reference, or from their run folder, to the evaluation."""

from dataclasses import replace
from typing import TYPE_CHECKING, Any

from nonholo.errors import CheckpointError
from nonholo.evaluation.conclusions import Conclusions, stored_conclusions
from nonholo.evaluation.held_out import HeldOut
from nonholo.evaluation.partly_seen import PartlySeenEvaluation
from nonholo.evaluation.recording import RecordingEvaluation
from nonholo.evaluation.results import Metrics, Results
from nonholo.evaluation.vehicle import VehicleEvaluation
from nonholo.networks.learning.progress import Progress
from nonholo.settings import RecordingSettings
from nonholo.storage.checkpoint import Checkpoint
from nonholo.storage.run_folder import RunFolder

if TYPE_CHECKING:  # all that concerns a known system imports torch
    from nonholo.evaluation.reference import Reference
    from nonholo.systems import KnownSystem


def results_of(
    best: Checkpoint,
    progress: Progress | None,
    reference: "Reference | HeldOut",
    system: "KnownSystem | None",
) -> Results:
    training: Metrics = {
        "val_loss": best.val_loss,
        "best_step": best.step,
        "steps": None if progress is None else progress.step,
        "train_seconds": None if progress is None else progress.seconds,
    }
    conclusions = None if best.conclusions is None else Conclusions.from_plain(best.conclusions)
    shared: tuple[Any, Any, Any, Any, Any, Any] = (
        best.settings,
        best.model(),
        training,
        progress,
        conclusions,
        best.estimate,
    )
    if isinstance(reference, HeldOut):
        kind = VehicleEvaluation if best.estimate and best.estimate.vehicle else RecordingEvaluation
        return (PartlySeenEvaluation if reference.partly_seen else kind)(*shared, reference)
    from nonholo.evaluation.known_system import Evaluation

    return Evaluation(*shared, reference, system)


def evaluate_run(
    folder: RunFolder, system: "KnownSystem | None", new_rollout: bool = False
) -> Results:
    """Scores best.ckpt. With `new_rollout`, from the start and horizon that `system` now has."""
    best = Checkpoint.read(folder.require_best())
    stored_conclusions(best, folder.best)  # names the file if they are damaged
    if isinstance(best.settings.system, RecordingSettings):
        return results_of(best, _progress(folder), HeldOut.read(folder.reference), None)
    from nonholo.evaluation.reference import Reference, true_rollout

    reference = Reference.read(folder.reference)
    if new_rollout and system is not None:
        reference = replace(reference, rollout=true_rollout(system, best.model().form))
    return results_of(best, _progress(folder), reference, system)


def _progress(folder: RunFolder) -> Progress | None:
    """The best model can be scored without last.ckpt; only the loss curves are lost."""
    try:
        return Checkpoint.read(folder.last).progress
    except CheckpointError:
        return None
