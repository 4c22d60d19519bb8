"""The method, stage by stage: prepare, discover, learn, choose, conclude, calibrate, report.

`train.py` and `fit` both call `prepare`, which refuses whatever cannot run, `discover`, and `run`.
Only the last writes anything.
"""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import torch
from threadpoolctl import threadpool_limits

from nonholo.data.mass import MassMatrix
from nonholo.data.recording import Recording
from nonholo.evaluation.held_out import HeldOut
from nonholo.evaluation.results import Results
from nonholo.evaluation.stored_run import results_of
from nonholo.learning.family_choice import tries_formula_first
from nonholo.report.run_report import write_results
from nonholo.settings import Settings, SystemSettings
from nonholo.stages import (
    calibrating,
    chaining,
    choosing,
    concluding,
    discovering,
    keeping,
    resmoothing,
    vehicle,
)
from nonholo.stages.problem import Problem, of_files, of_recording, of_system
from nonholo.storage.checkpoint import Checkpoint
from nonholo.storage.run_folder import RunFolder
from nonholo.training import board, devices


def prepare(
    settings: Settings, recording: Recording | None = None, mass: MassMatrix | None = None
) -> Problem:
    """Sample the system, or read, smooth and split the recording."""
    devices.require_available(settings.trainer)
    with threads_of(settings):
        if isinstance(settings.system, SystemSettings):
            return of_system(settings, settings.system)
        if recording is None:
            return of_files(settings, settings.system)
        return of_recording(settings, recording, mass)


def discover(problem: Problem, given: Collection[str], say: discovering.Say) -> Problem:
    """Find the constraints and the formula, and whether networks are needed.

    `given` are the keys that the user set.
    """
    with threads_of(problem.settings):
        if problem.recorded is None:
            return discovering.for_system(chaining.for_system(problem), say)
        assert isinstance(problem.reference, HeldOut)
        say("\n".join(problem.reference.description))
        problem = _of_recording(problem, tries_formula_first(problem.recorded.asked, given), say)
        problem = resmoothing.resmoothed(problem)
    say(f"Model: {problem.settings.model.family}.")
    return problem


def _of_recording(problem: Problem, automatic: bool, say: discovering.Say) -> Problem:
    """No formula fits a vehicle under commands, so before one the search for that is brief."""
    if problem.settings.model.family == "vehicle":
        return vehicle.as_vehicle(problem, say)
    if not automatic:
        return discovering.for_recording(problem, False, say)
    chosen = problem
    if vehicle.may_be_a_vehicle(problem):
        brief = choosing.with_family(discovering.for_recording(problem, True, say, brief=True))
        chosen = vehicle.with_vehicle_if_better(brief, say)
    if chosen.needs_networks:
        chosen = choosing.with_family(discovering.for_recording(problem, True, say))
    choosing.announce(chosen, say)
    return chosen


def run(
    problem: Problem,
    folder: RunFolder,
    resumed: Checkpoint | None = None,
    with_report: bool = True,
    varied: dict[str, Any] | None = None,
) -> Results:
    """The stages after discovery. `varied` is what a sweep varies."""
    with threads_of(problem.settings):
        keeping.keep(problem, folder)
        last = learn(problem, folder, resumed)
        best = concluding.with_conclusions(problem, choose(problem, last))
        best = calibrating.with_calibrated_bands(problem, best)
        results = results_of(best, last.progress, problem.reference, problem.system)
        # The verdict is stored with the model, which is never passed on without its caveats.
        replace(best, summary=results.summary()).write(folder.best)
        if with_report:
            board.log_results(folder, results, write_results(results, folder), varied or {})
    return results


def learn(problem: Problem, folder: RunFolder, resumed: Checkpoint | None) -> Checkpoint:
    """Train the networks, if any are needed. All that the further ranks of a cluster job do."""
    settings, formula = problem.settings, problem.formula
    if formula is not None and not problem.needs_networks:
        return formula
    from nonholo.training.fitting import first_checkpoint, fit  # Lightning is slow to import

    with threads_of(settings) as threads:
        if resumed is None:
            noisy = problem.recorded is not None and problem.recorded.smoothed
            start = first_checkpoint(settings, problem.layout, problem.train, noisy)
            start = replace(start, estimate=problem.estimate)
            if start.progress and formula and formula.progress:
                start.progress.seconds += formula.progress.seconds
        else:
            start = replace(resumed, settings=settings)
        return fit(start, problem.train, problem.validation, folder, threads, problem.system)


def choose(problem: Problem, last: Checkpoint) -> Checkpoint:
    """The best checkpoint, with or without friction; or the formula, if it forecasts better."""
    if not problem.needs_networks:
        return replace(last, progress=None)
    best, formula = concluding.with_friction_decided(problem, last.best()), problem.formula
    if problem.recorded and formula and formula.estimate and formula.estimate.choice:
        return choosing.better_of(
            formula, best, problem.recorded.split.validation, problem.recorded.split.pooled()[1]
        )
    return best


@contextmanager
def threads_of(settings: Settings) -> Iterator[int]:
    before = torch.get_num_threads()
    torch.set_num_threads(count := devices.thread_count(settings.trainer, before))
    try:
        with threadpool_limits(count, "blas"):  # NumPy's and SciPy's
            yield count
    finally:
        torch.set_num_threads(before)
