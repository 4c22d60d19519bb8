"""Sets up Lightning's Trainer and runs it, in this process or in spawned ranks."""

import logging
import multiprocessing
import os
import re
import sys
import time
import warnings
from typing import Any

import torch
from lightning import Callback, Trainer
from lightning.pytorch.loggers import TensorBoardLogger
from lightning.pytorch.strategies import DDPStrategy
from torch.multiprocessing.spawn import ProcessException

from nonholo.data.samples import Samples
from nonholo.errors import NonholoError
from nonholo.mechanics.dynamics import Dynamics
from nonholo.models.layout import Layout
from nonholo.networks.learning.progress import Progress
from nonholo.networks.learning.symmetry_search import plan_search
from nonholo.networks.models.families import build_model
from nonholo.networks.models.layers import copy_weights
from nonholo.networks.starts.start import start_model
from nonholo.settings import Settings
from nonholo.storage.checkpoint import Checkpoint
from nonholo.storage.run_folder import RunFolder
from nonholo.training import devices, signals
from nonholo.training.checkpointing import Checkpoints, stopped
from nonholo.training.data_module import SamplesDataModule
from nonholo.training.module import NonholoModule
from nonholo.training.monitoring import ConstraintDeviations, ProgressDisplay, RecordLogging


def _quieten_lightning() -> None:
    """Its advice is about loaders, optimisers and launchers that differ here on purpose."""
    for name in ("lightning.pytorch", "lightning.fabric"):
        logging.getLogger(name).setLevel(logging.ERROR)
    logging.getLogger("torch.multiprocessing.spawn").setLevel(logging.ERROR)
    warnings.filterwarnings("ignore", module=r"lightning\..*")


class _RankSetup(Callback):
    """What a spawned rank does not inherit."""

    def __init__(self, threads: int) -> None:
        self.threads = threads

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        _quieten_lightning()
        signals.listen()

    def on_fit_start(self, *_: Any) -> None:
        torch.set_num_threads(self.threads)


def _error_of_rank(failure: ProcessException, folder: RunFolder) -> NonholoError:
    """Only the text of a spawned rank's exception comes back. Ours needs no traceback."""
    ours = re.search(r"^nonholo\.errors\.\w+: (.*)", str(failure), re.MULTILINE | re.DOTALL)
    text = ours[1] if ours else f"{str(failure).strip()}\nCarry on with resume={folder.root}"
    return NonholoError(text.strip())


def _prepare_ranks(nodes: int) -> None:
    if multiprocessing.get_start_method(allow_none=True) == "loky":
        multiprocessing.set_start_method("spawn", force=True)  # a rank does not know joblib's
    if nodes == 1 and sys.platform == "linux":
        os.environ.setdefault("GLOO_SOCKET_IFNAME", "lo")  # the host's name may not resolve


def _logger(folder: RunFolder, first_step: int) -> TensorBoardLogger:
    """What a killed run logged after its last checkpoint is purged."""
    return TensorBoardLogger(
        folder.root,
        name=folder.tensorboard.name,
        version="",
        default_hp_metric=False,
        purge_step=first_step,
        flush_secs=5,
    )


def first_checkpoint(
    settings: Settings, layout: Layout, samples: Samples, noisy: bool = False
) -> Checkpoint:
    """Step zero. With `noisy`, the validation samples are."""
    began, model = time.monotonic(), build_model(layout, settings.model)
    start_model(model, samples, settings.seed)
    progress = Progress(search=plan_search(model, settings, noisy))
    progress.seconds = time.monotonic() - began
    return Checkpoint(settings, layout, copy_weights(model), 0, progress=progress)


def fit(
    start: Checkpoint,
    train: Samples,
    validation: Samples,
    folder: RunFolder,
    threads: int,
    truth: Dynamics | None = None,
) -> Checkpoint:
    """Train from `start` to the end of its budget. The `truth` is only logged against."""
    _quieten_lightning()
    settings, callbacks = start.settings, []
    if settings.callbacks.deviations and start.layout.n_constraints:
        callbacks.append(ConstraintDeviations(validation, truth))
    module = NonholoModule(start, train, validation)
    weights = sum(weight.numel() for weight in module.parameters())
    environment = devices.cluster_environment(settings.trainer)
    parallel = settings.trainer.world_size > 1
    spawn = parallel and not environment.creates_processes_externally
    # Lightning's other launcher would run the command line again in each rank, sweep and all.
    ddp = DDPStrategy(start_method="spawn" if spawn else "popen", broadcast_buffers=False)
    trainer = Trainer(
        accelerator=devices.choose_accelerator(settings.trainer, weights),
        devices=settings.trainer.devices,
        num_nodes=settings.trainer.num_nodes,
        strategy=ddp if parallel else "auto",
        plugins=[environment],
        logger=_logger(folder, start.progress.validated_step + 1 if start.progress else 0),
        callbacks=[
            _RankSetup(threads),
            *callbacks,
            RecordLogging(),
            ProgressDisplay(settings.callbacks.progress_bar),
            Checkpoints(folder, settings.callbacks.checkpoint_seconds),
        ],
        default_root_dir=folder.root,
        max_epochs=-1,
        reload_dataloaders_every_n_epochs=1,
        num_sanity_val_steps=0,
        inference_mode=False,  # validation differentiates the networks
        use_distributed_sampler=False,
        enable_checkpointing=False,
        enable_progress_bar=False,
        enable_model_summary=False,
    )
    if parallel:
        _prepare_ranks(settings.trainer.num_nodes)
    try:
        with signals.listening(forward=spawn):
            trainer.fit(module, datamodule=SamplesDataModule(train, validation, settings))
    except ProcessException as failure:
        if not signals.received:
            raise _error_of_rank(failure, folder) from None
    finally:
        number = signals.take()
    if number:  # forwarded to spawned ranks, or come after the last block
        raise stopped(number, folder)
    # Spawned ranks have trained in other processes.
    return Checkpoint.read(folder.last) if spawn else module.last_checkpoint()
