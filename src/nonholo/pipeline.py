"""The method, stage by stage: prepare, learn, conclude, evaluate, report.

`train.py` and `fit` both call `prepare`, which refuses whatever cannot run, and then `run`.
"""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

import torch
from threadpoolctl import threadpool_limits

from nonholo.data.mass import MassMatrix, constant_mass, with_momenta
from nonholo.data.preparing import pooled, velocity_noise
from nonholo.data.preparing import prepare as differentiate
from nonholo.data.recording import Recording
from nonholo.data.samples import Layout, Samples
from nonholo.data.sampling import draw_set, require_learnable, training_sets
from nonholo.data.splitting import MOST_TRAINING_SAMPLES, far_apart, hold_out
from nonholo.data.streams import Stream
from nonholo.discovery.constraint_count import gather_evidence, with_constraints
from nonholo.discovery.polynomial_constraints import with_affordable_degree
from nonholo.errors import InputError
from nonholo.evaluation.conclusions import Conclusions
from nonholo.evaluation.held_out import HeldOut
from nonholo.evaluation.reference import Reference
from nonholo.evaluation.results import Results
from nonholo.evaluation.stored_run import results_of
from nonholo.learning.family_choice import for_recording, with_network_family
from nonholo.learning.friction_choice import without_needless_friction
from nonholo.learning.guide import Resmoother
from nonholo.learning.memory import require_memory
from nonholo.models.layers import copy_weights
from nonholo.report.run_report import write_results
from nonholo.settings import RecordingSettings, Settings, SystemSettings
from nonholo.storage.checkpoint import Checkpoint
from nonholo.storage.run_folder import RunFolder
from nonholo.systems import KnownSystem
from nonholo.systems.loading import build_system
from nonholo.training import board, devices
from nonholo.training.fitting import first_checkpoint, fit


@dataclass(frozen=True)
class Problem:
    """What there is to learn from, and the `reference` that the result is scored against.

    `settings` have every choice made. With `smoothed`, even the validation samples are noisy.
    """

    settings: Settings
    layout: Layout
    train: Samples
    validation: Samples
    reference: Reference | HeldOut
    system: KnownSystem | None = None
    smoothed: bool = False
    resmoother: Resmoother | None = None
    mass: MassMatrix | None = None

    def understood(self) -> str:
        """What to tell the user before training starts."""
        if not isinstance(self.reference, HeldOut):
            return ""
        model = self.settings.model
        friction = {"auto": ", with friction if the data show any", True: ", with friction"}
        count = self.reference.count_sentences(self.layout.n_constraints)
        family = f"Model: {model.family}{friction.get(model.friction, '')}."
        return "\n".join([*self.reference.description, *count, family])


def prepare(
    settings: Settings, recording: Recording | None = None, mass: MassMatrix | None = None
) -> Problem:
    """The data and the choices. Nothing is written yet."""
    devices.choose_accelerator(settings.trainer, weights=0)
    devices.cluster_environment(settings.trainer)
    with threads_of(settings):
        if isinstance(settings.system, SystemSettings):
            return _sample_system(settings, settings.system)
        if recording is None:
            settings, recording = _read(settings, settings.system)
        return _prepare_recording(settings, recording, mass)


def run(
    problem: Problem,
    folder: RunFolder,
    resumed: Checkpoint | None = None,
    with_report: bool = True,
    varied: dict[str, Any] | None = None,
) -> Results:
    """Every stage that `resumed` has not been through. `varied` is what a sweep varies."""
    with threads_of(problem.settings):
        if not folder.reference.exists():
            problem.reference.write(folder.reference)
        last, train, validation = learn(problem, folder, resumed)
        best = conclude(problem, last.best(), train, validation)
        results = results_of(best, last.progress, problem.reference, problem.system)
        # The verdict is stored with the model, which is never passed on without its caveats.
        replace(best, summary=results.summary()).write(folder.best)
        if with_report:
            board.log_results(folder, results, write_results(results, folder), varied or {})
    return results


def _sample_system(settings: Settings, own: SystemSettings) -> Problem:
    system = build_system(own)
    settings, layout = with_network_family(settings, system.form), layout_of(system)
    require_memory(settings, len(system.coordinates), sum(own.samples.model_dump().values()))
    require_learnable(system, settings)
    scored = (draw_set(system, settings, stream) for stream in (Stream.VALIDATION, Stream.TEST))
    reference = Reference.of(system, next(scored), next(scored), settings.model.form)
    return Problem(settings, layout, *training_sets(system, settings), reference, system)


def layout_of(system: KnownSystem) -> Layout:
    """All that a model is told about its system."""
    names = tuple(system.coordinates), tuple(system.angles)
    return with_affordable_degree(Layout(*names, system.n_constraints, tuple(system.inputs)))


def _read(settings: Settings, own: RecordingSettings) -> tuple[Settings, Recording]:
    from nonholo.reading.reader import find_files, read_files  # pandas is slow to import

    if own.path is None:
        raise InputError("system=recording needs its file: add system.path=FILE.")
    recording = read_files(find_files(own.path), own)
    system = own.model_copy(update=recording.origin)
    return settings.model_copy(update={"system": system}), recording


def _prepare_recording(
    settings: Settings, recording: Recording, mass: MassMatrix | None
) -> Problem:
    own, n = settings.system, len(recording.coordinates)
    assert isinstance(own, RecordingSettings)
    layout = Layout(tuple(recording.coordinates), tuple(recording.angles), 0, (*recording.inputs,))
    mass = mass or constant_mass(own.mass, n)
    settings = for_recording(settings, recording, mass)
    if mass is not None and settings.model.form == "qdot":
        layout, mass = replace(layout, mass=mass(torch.zeros(n)).tolist()), None
    if own.constraints != "auto" and own.constraints >= n:
        raise InputError(f"constraints={own.constraints}: expected fewer than the {n} coordinates.")
    require_memory(settings, n, MOST_TRAINING_SAMPLES)
    plain = differentiate(recording, settings.model.form if mass is None else "qdot")
    prepared = plain if mass is None else plain.with_momenta(mass)
    split = hold_out(prepared)
    train, validation = split.pooled()
    if settings.trainer.world_size > len(validation):
        raise InputError(
            f"{settings.trainer.world_size} devices cannot share {len(validation)} samples."
        )
    first, rest, independent = far_apart(split, prepared.paths)
    noise = velocity_noise(prepared, measured="qdot" in recording.quantities)
    evidence = gather_evidence(layout, pooled(first, 5000), pooled(rest, 5000), independent, noise)
    count = None if own.constraints == "auto" else own.constraints
    layout = with_affordable_degree(with_constraints(layout, evidence, count))
    held_out, resmoother = HeldOut.of(recording, prepared, split, validation, evidence), None
    if own.resmooth and not {"qdot", "p"} & {*recording.quantities}:
        resmoother = Resmoother(settings, layout, hold_out(plain), prepared.spacings)
    smoothed = bool(prepared.spacings)
    return Problem(settings, layout, train, validation, held_out, None, smoothed, resmoother, mass)


def learn(
    problem: Problem, folder: RunFolder, resumed: Checkpoint | None
) -> tuple[Checkpoint, Samples, Samples]:
    """Train the networks. All that the further ranks of a cluster job do."""
    settings, began = problem.settings, time.monotonic()
    train, validation, guide = problem.train, problem.validation, {}
    with threads_of(settings) as threads:
        if problem.resmoother is not None:
            progress = None if resumed is None else resumed.progress
            if guide := progress.guide if progress else problem.resmoother.learn_guide():
                train, validation = problem.resmoother.guided(guide).pooled()
                if problem.mass is not None:
                    train, validation = (with_momenta(x, problem.mass) for x in (train, validation))
        if resumed is None:
            start = first_checkpoint(settings, problem.layout, train, problem.smoothed)
            assert start.progress is not None
            start.progress.guide, start.progress.seconds = guide, time.monotonic() - began
        else:
            start = replace(resumed, settings=settings)
        return fit(start, train, validation, folder, threads, problem.system), train, validation


def conclude(problem: Problem, best: Checkpoint, train: Samples, validation: Samples) -> Checkpoint:
    """Whether there is friction, short formulas, and which constraints are holonomic."""
    settings, model, conclusions = best.settings, best.model().requires_grad_(False), None
    if settings.model.friction == "auto":
        model = without_needless_friction(model, train, validation, settings, best.step)
    if settings.conclusions:
        sets = problem.train, problem.validation, problem.reference.test
        conclusions = Conclusions.of(model, *sets).plain()
    return replace(best, weights=copy_weights(model), conclusions=conclusions)


@contextmanager
def threads_of(settings: Settings) -> Iterator[int]:
    before = torch.get_num_threads()
    torch.set_num_threads(count := devices.thread_count(settings.trainer, before))
    try:
        with threadpool_limits(count, "blas"):  # NumPy's and SciPy's
            yield count
    finally:
        torch.set_num_threads(before)
