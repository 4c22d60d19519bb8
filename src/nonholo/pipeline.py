"""The stages of a run, in order: data, choices, start, training, conclusions, evaluation."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import torch
from threadpoolctl import threadpool_limits

from nonholo.analysis.conclusions import Conclusions
from nonholo.analysis.report import write_results
from nonholo.analysis.results import Results
from nonholo.analysis.stored_run import evaluate_run, read_reference
from nonholo.data.samples import Layout, Samples, thinned
from nonholo.errors import InputError
from nonholo.models.families import build_model
from nonholo.models.start import start_model
from nonholo.optim.friction_choice import without_needless_friction
from nonholo.optim.progress import Progress, copy_weights
from nonholo.optim.symmetry_search import plan_search
from nonholo.settings import Settings
from nonholo.sources.source import Source, open_source
from nonholo.storage.checkpoint import Checkpoint
from nonholo.storage.run_folder import RunFolder
from nonholo.training import board, devices
from nonholo.training.data_module import SamplesDataModule
from nonholo.training.fitting import fit
from nonholo.training.monitoring import ConstraintDeviations

DEVIATION_SAMPLES = 256


def prepare(settings: Settings) -> Source:
    """The data and the choices. Whatever cannot run is refused here, before anything is written."""
    devices.choose_accelerator(settings.trainer, weights=0)
    devices.cluster_environment(settings.trainer)
    with threads_of(settings):
        return open_source(settings)


def train(
    source: Source, folder: RunFolder, resumed: Checkpoint | None = None, leads: bool = True
) -> None:
    """Every stage up to the conclusions that `resumed` has not been through.

    Of ranks that were started from outside, only the one that `leads` writes.
    """
    settings = source.settings
    with threads_of(settings) as threads:
        if leads and not folder.reference.exists():
            source.reference().write(folder.reference)
        start, data = _begin(source, resumed)
        callbacks: list[Any] = []
        if settings.callbacks.deviations and start.layout.n_constraints:
            watched = thinned(data.validation, DEVIATION_SAMPLES)
            true_rows = None if source.system is None else source.system.constraints(watched.q)
            callbacks.append(ConstraintDeviations(watched, true_rows))
        fit(start, data, folder, threads, callbacks)
        if leads:
            _conclude(source, data, folder)


def evaluate(source: Source, folder: RunFolder) -> Results:
    """best.ckpt keeps the verdict, so that a model is never passed on without its caveats."""
    results = evaluate_run(folder, source.system)
    summary = {"metrics": results.metrics, "findings": results.findings() + results.notes()}
    replace(Checkpoint.read(folder.best), summary=summary).write(folder.best)
    return results


def report(source: Source, folder: RunFolder, varied: dict[str, Any] | None = None) -> Results:
    """The evaluation, into the run folder. `varied` holds the settings that a sweep varies."""
    with threads_of(source.settings):
        results = evaluate(source, folder)
        board.log_results(folder, results, write_results(results, folder), varied or {})
    return results


def _begin(source: Source, resumed: Checkpoint | None) -> tuple[Checkpoint, SamplesDataModule]:
    if resumed is not None:
        assert resumed.progress is not None
        data = source.data(resumed.progress.guide)
        if len(data.train) != resumed.progress.samples:
            raise InputError(
                f"The run began with {resumed.progress.samples:,} training samples, but its data "
                f"now give {len(data.train):,}, so it cannot be resumed. Start a new run."
            )
        return replace(resumed, settings=source.settings), data
    began = time.monotonic()
    guide = source.learn_guide()
    progress = Progress(seconds=time.monotonic() - began, guide=guide)
    data = source.data(guide)
    progress.search = plan_search(source.settings, source.smoothed)
    return first_checkpoint(source.settings, source.layout, data.train, progress), data


def first_checkpoint(
    settings: Settings, layout: Layout, samples: Samples, progress: Progress | None = None
) -> Checkpoint:
    began, progress = time.monotonic(), progress or Progress(search=plan_search(settings, False))
    model = build_model(layout, settings.model)
    start_model(model, samples, settings.seed)
    progress.samples = len(samples)
    progress.seconds += time.monotonic() - began
    return Checkpoint(settings, layout, copy_weights(model), 0, progress=progress)


def _conclude(source: Source, data: SamplesDataModule, folder: RunFolder) -> None:
    best = Checkpoint.read(folder.best)
    model, conclusions = best.model().requires_grad_(False), None
    if best.settings.model.friction == "auto":
        sets = data.train, data.validation
        model = without_needless_friction(model, *sets, best.settings, best.step)
    if best.settings.conclusions:
        # Guided samples resemble a network, so they would favour it over a formula.
        plain = source.data({}) if source.smoothed else data
        test = read_reference(folder, best.settings).test
        conclusions = Conclusions.of(model, plain.train, plain.validation, test).plain()
    replace(best, weights=copy_weights(model), conclusions=conclusions).write(folder.best)


@contextmanager
def threads_of(settings: Settings) -> Iterator[int]:
    before = torch.get_num_threads()
    torch.set_num_threads(count := devices.thread_count(settings.trainer, before))
    try:
        with threadpool_limits(count, "blas"):  # NumPy's and SciPy's
            yield count
    finally:
        torch.set_num_threads(before)
