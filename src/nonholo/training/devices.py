"""Which device trains, with how many threads, and who starts the ranks."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Literal

from threadpoolctl import threadpool_limits

from nonholo.errors import InputError
from nonholo.settings import TrainerSettings
from nonholo.training.launch import launcher

if TYPE_CHECKING:
    from lightning.pytorch.plugins.environments import ClusterEnvironment

# Weights × batch size. Below it a step is some hundreds of kernels too small to fill a GPU.
GPU_PAYS_FROM = 2e7


def choose_accelerator(trainer: TrainerSettings, weights: int) -> Literal["cpu", "cuda"]:
    import torch  # which a formula is spared

    gpus = 0 if trainer.accelerator == "cpu" else torch.cuda.device_count()
    if trainer.accelerator == "gpu" and gpus < trainer.devices:
        raise InputError(
            f"trainer.accelerator=gpu with trainer.devices={trainer.devices} needs that many CUDA "
            f"devices, and torch {torch.__version__} sees {gpus}. Use trainer.accelerator=cpu, "
            "or install a CUDA build of torch."
        )
    worthwhile = trainer.world_size > 1 or weights * trainer.batch_size >= GPU_PAYS_FROM
    wanted = trainer.accelerator == "gpu" or worthwhile
    return "cuda" if wanted and gpus >= trainer.devices else "cpu"


def thread_count(trainer: TrainerSettings, available: int) -> int:
    """`available` is torch's own default, which a parallel sweep has already divided."""
    return trainer.threads or max(1, available // trainer.devices)


@contextmanager
def threads_of(trainer: TrainerSettings) -> Iterator[int]:
    """Limits those of NumPy and SciPy, and those of torch if that has been imported."""
    if (torch := sys.modules.get("torch")) is None:
        with threadpool_limits(trainer.threads, "blas"):
            yield trainer.threads or 1
        return
    before = torch.get_num_threads()
    torch.set_num_threads(count := thread_count(trainer, before))
    try:
        with threadpool_limits(count, "blas"):
            yield count
    finally:
        torch.set_num_threads(before)


def require_available(trainer: TrainerSettings) -> None:
    if trainer.accelerator == "gpu":
        choose_accelerator(trainer, weights=0)
    if launcher() or trainer.num_nodes > 1:
        cluster_environment(trainer)


def cluster_environment(trainer: TrainerSettings) -> "ClusterEnvironment":
    """srun and torchrun start the ranks themselves. Otherwise they are spawned here."""
    from lightning.pytorch.plugins.environments import (  # takes seconds, which a formula is spared
        LightningEnvironment,
        SLURMEnvironment,
        TorchElasticEnvironment,
    )

    if launcher() is None:
        if trainer.num_nodes > 1 and {"MASTER_ADDR", "MASTER_PORT", "NODE_RANK"} - {*os.environ}:
            raise InputError(
                f"trainer.num_nodes={trainer.num_nodes} needs the nodes to find each other. Start "
                "it with srun or torchrun, or set MASTER_ADDR, MASTER_PORT and NODE_RANK on each "
                "node."
            )
        return LightningEnvironment()
    try:
        srun = launcher() == "srun"
        environment = SLURMEnvironment(auto_requeue=False) if srun else TorchElasticEnvironment()
        if environment.world_size() == trainer.world_size:
            environment.validate_settings(trainer.devices, trainer.num_nodes)
            return environment
    except (RuntimeError, ValueError) as error:  # Lightning's, which name the remedy
        raise InputError(f"{launcher()} and the trainer's settings disagree. {error}") from None
    raise InputError(
        f"{environment.world_size()} processes were started, but trainer.devices × "
        f"trainer.num_nodes is {trainer.world_size}. Make the two equal."
    )
