"""The stages of a run, in order: data, choices, start, training, evaluation."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import torch

from nonholo.analysis.evaluation import Evaluation
from nonholo.analysis.reference import Reference
from nonholo.analysis.report import write_results
from nonholo.analysis.stored_run import evaluate_run
from nonholo.data.samples import Layout, Samples
from nonholo.data.sampling import draw_points, draw_set, observe
from nonholo.data.streams import Stream
from nonholo.errors import InputError
from nonholo.mechanics.lagrangian import LagrangianDynamics
from nonholo.models.families import build_model
from nonholo.models.start import start_model
from nonholo.optim.progress import Progress, copy_weights
from nonholo.optim.symmetry_search import plan_search
from nonholo.settings import Settings
from nonholo.storage.checkpoint import Checkpoint
from nonholo.storage.run_folder import RunFolder
from nonholo.systems import KnownSystem
from nonholo.training import board, devices
from nonholo.training.data_module import SamplesDataModule
from nonholo.training.fitting import fit
from nonholo.training.memory import require_memory
from nonholo.training.monitoring import ConstraintDeviations

DEVIATION_SAMPLES = 256


def check(settings: Settings, system: KnownSystem) -> None:
    """Refuse what cannot run, before a run folder is written."""
    devices.choose_accelerator(settings.trainer, weights=0)
    devices.cluster_environment(settings.trainer)
    require_memory(settings, len(layout_of(system).coordinates))
    points = draw_points(system, 64, Stream.TRAIN.generator(settings.seed))
    observe(system, points, settings.model.form)
    driven = isinstance(system, LagrangianDynamics) and bool(system.applied_force(*points).any())
    if driven and settings.model.form == "p":
        raise InputError(
            f"system={settings.system.name} has friction or inputs, which "
            f"model={settings.model.family} cannot learn. Use model=lagrangian or model=lnn."
        )


def train(
    settings: Settings,
    system: KnownSystem,
    folder: RunFolder,
    resumed: Checkpoint | None = None,
    leads: bool = True,
    varied: dict[str, Any] | None = None,
) -> Evaluation | None:
    """Run every stage that `resumed` has not been through.

    Of ranks that were started from outside, only the one that `leads` writes and evaluates.
    `varied` holds the settings that a sweep varies, for TensorBoard.
    """
    threads = devices.thread_count(settings.trainer, torch.get_num_threads())
    with _threads(threads):
        data = SamplesDataModule.of_system(system, settings)
        if leads and not folder.reference.exists():
            validation, test = (
                draw_set(system, settings, x) for x in (Stream.VALIDATION, Stream.TEST)
            )
            Reference.of(system, validation, test, settings.model.form).write(folder.reference)
        if resumed is None:
            start = first_checkpoint(settings, layout_of(system), data.train)
        else:
            start = replace(resumed, settings=settings)
        watched = data.validation[:DEVIATION_SAMPLES]
        callbacks: list[Any] = []
        if settings.callbacks.deviations and system.n_constraints:
            callbacks.append(ConstraintDeviations(watched, system.constraints(watched.q)))
        fit(start, data, folder, threads, callbacks)
        if not leads:
            return None
        evaluation = evaluate_run(folder, system)
        board.log_results(folder, evaluation, write_results(evaluation, folder), varied or {})
        return evaluation


def first_checkpoint(settings: Settings, layout: Layout, samples: Samples) -> Checkpoint:
    began = time.monotonic()
    model = build_model(layout, settings.model)
    start_model(model, samples, settings.seed)
    progress = Progress(seconds=time.monotonic() - began, search=plan_search(settings))
    return Checkpoint(settings, layout, copy_weights(model), 0, progress=progress)


def layout_of(system: KnownSystem) -> Layout:
    """All that a model is told about its system."""
    return Layout(
        tuple(system.coordinates), tuple(system.angles), system.n_constraints, tuple(system.inputs)
    )


@contextmanager
def _threads(count: int) -> Iterator[None]:
    before = torch.get_num_threads()
    torch.set_num_threads(count)
    try:
        yield
    finally:
        torch.set_num_threads(before)
