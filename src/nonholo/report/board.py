"""A run's TensorBoard folder."""

import time
from typing import Any

from tensorboard.compat.proto.event_pb2 import Event
from tensorboard.compat.proto.summary_pb2 import Summary
from tensorboard.plugins.hparams import summary_v2 as hparams
from tensorboard.summary.writer.event_file_writer import EventFileWriter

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
    values = varied | hyperparameters(evaluation.settings)
    columns = [*map(hparams.HParam, values)], [*map(hparams.Metric, final)]
    results = [
        Summary.Value(tag=key, simple_value=float(x)) for key, x in final.items() if x is not None
    ]
    results += [
        Summary.Value(tag=f"figures/{x.name}", image=Summary.Image(encoded_image_string=x.png))
        for x in pictures
    ]
    writer = EventFileWriter(str(folder.tensorboard))
    for summary in (
        hparams.hparams_config_pb(*columns),
        hparams.hparams_pb(values),
        Summary(value=results),
    ):
        writer.add_event(Event(wall_time=time.time(), step=step, summary=summary))
    writer.close()
