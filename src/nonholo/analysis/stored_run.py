"""From a run folder to its evaluation."""

from dataclasses import replace

from nonholo.analysis.evaluation import Evaluation, Metrics
from nonholo.analysis.reference import Reference, true_rollout
from nonholo.errors import CheckpointError
from nonholo.optim.progress import Progress
from nonholo.storage.checkpoint import Checkpoint
from nonholo.storage.run_folder import RunFolder
from nonholo.systems import KnownSystem


def evaluate_run(
    folder: RunFolder, system: KnownSystem | None, new_rollout: bool = False
) -> Evaluation:
    """Scores best.ckpt. With `new_rollout`, from the start and horizon that `system` now has."""
    best = Checkpoint.read(folder.require_best())
    reference = Reference.read(folder.reference)
    if new_rollout and system is not None:
        reference = replace(reference, rollout=true_rollout(system, best.settings.model.form))
    progress = _progress(folder)
    training: Metrics = {
        "val_loss": best.val_loss,
        "best_step": best.step,
        "steps": None if progress is None else progress.step,
        "train_seconds": None if progress is None else progress.seconds,
    }
    model = best.model().requires_grad_(False)
    return Evaluation(best.settings, model, reference, system, training, progress)


def _progress(folder: RunFolder) -> Progress | None:
    """The best model can be scored without last.ckpt; only the loss curves are lost."""
    try:
        return Checkpoint.read(folder.last).progress
    except CheckpointError:
        return None
