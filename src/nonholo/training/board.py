"""A run's TensorBoard folder."""

import io
from typing import Any

from matplotlib.image import imread
from torch.utils.tensorboard import SummaryWriter
from torch.utils.tensorboard.summary import hparams

from nonholo.evaluation.results import Results
from nonholo.report.style import Picture
from nonholo.report.tables import LABELS
from nonholo.settings import Settings
from nonholo.storage.run_folder import RunFolder


def hyperparameters(settings: Settings) -> dict[str, Any]:
    """The same keys for every run: TensorBoard takes its columns from the first one it finds."""
    return {
        "system": settings.system.name,
        "noise": settings.noise.sigma,
        "model": settings.model.family,
        "scheduler": settings.scheduler.name,
        "optimizer": settings.optimizer.name,
        "optimizer.lr": settings.optimizer.lr,
        "seed": settings.seed,
        "loss": settings.loss.name,
        "trainer.batch_size": settings.trainer.batch_size,
    }


def log_results(
    folder: RunFolder, evaluation: Results, pictures: list[Picture], varied: dict[str, Any]
) -> None:
    """The final metrics against the hyperparameters, which `varied` adds to, and the figures."""
    step = int(evaluation.metrics["steps"] or 0)
    final = {f"final/{key}": evaluation.metrics[key] for key in (*LABELS, "val_error")}
    values = hyperparameters(evaluation.settings)
    with SummaryWriter(str(folder.tensorboard)) as writer:
        assert writer.file_writer is not None
        # add_hparams would open a second run, apart from the curves.
        for summary in hparams(varied | values, final):
            writer.file_writer.add_summary(summary)
        for key, value in final.items():
            if value is not None:
                writer.add_scalar(key, value, step)
        for picture in pictures:
            image = imread(io.BytesIO(picture.png))[..., :3]
            writer.add_image(f"figures/{picture.name}", image, step, dataformats="HWC")
