"""The method, stage by stage. `train.py` and `fit` both call `prepare`, `discover` and `run`.

1. Prepare the data: cut them where they are broken, and hold some out.
2. Discover the constraints, and then a formula or a vehicle, by one loop of moves.
3. Train networks, only where those fall short or the user asks for them.
4. Choose the model that forecasts the validation motion best.
5. Conclude: short formulas, holonomy, and the width of the forecasts' bands.
6. Score the result on the test motion, and report it.

Only `run` writes anything. Whatever imports torch is imported where it is first needed.
"""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from nonholo.cores import seldom_collecting
from nonholo.data.mass import Mass
from nonholo.data.recording import Recording
from nonholo.errors import InputError
from nonholo.evaluation.held_out import HeldOut
from nonholo.evaluation.results import Results
from nonholo.evaluation.stored_run import results_of
from nonholo.settings import Settings, SystemSettings
from nonholo.stages import choosing, concluding, discovering
from nonholo.stages.family_choice import tries_formula_first
from nonholo.stages.plan import Plan, Training
from nonholo.stages.recording_task import RecordingTask
from nonholo.storage.checkpoint import Checkpoint
from nonholo.storage.run_folder import RunFolder
from nonholo.training.devices import require_available, threads_of
from nonholo.watch import Say, doing, elapsed, time_to_train, was_cut_short, watching

if TYPE_CHECKING:
    from nonholo.stages.system_task import SystemTask

    Task = RecordingTask | SystemTask


@contextmanager
def watched(settings: Settings, say: Say) -> Iterator[None]:
    """Around all the stages. Ranks must find the same, so no clock may stop their search."""
    trainer = settings.trainer
    limit = trainer.max_time if trainer.world_size == 1 else None
    with seldom_collecting(), watching(say if settings.callbacks.progress_bar else None, limit):
        yield


def prepare(
    settings: Settings, recording: Recording | None = None, mass: Mass | None = None
) -> "Task":
    """Sample the system, or read and split the recording. Refuses whatever cannot run."""
    doing("Preparing the data")
    require_available(settings.trainer)
    if isinstance(settings.system, SystemSettings):
        from nonholo.stages.system_task import SystemTask

        with threads_of(settings.trainer):
            return SystemTask.of(settings, settings.system)
    if recording is None:
        return RecordingTask.of_files(settings, settings.system)
    return RecordingTask.of(settings, recording, mass)


def discover(task: "Task", given: Collection[str], say: Say) -> Plan:
    """Find the equations, and whether networks are needed. The user has set the keys `given`."""
    try:
        with threads_of(task.settings.trainer):
            if not isinstance(task, RecordingTask):
                return task.planned()
            plan = discovering.planned(task, tries_formula_first(task.asked, given), say)
    except InputError as error:
        if not was_cut_short():
            raise
        raise InputError(  # since the data may not be to blame
            f"trainer.max_time={task.settings.trainer.max_time:g} ended the search before it had "
            f"a model. Give it more time. What it had met by then: {error}"
        ) from None
    say("\n".join(discovering.decisions(plan)))
    return plan


def restore(task: "Task", folder: RunFolder, last: Checkpoint | None) -> Plan | None:
    """What a stopped run had discovered. None if it had not come so far."""
    if last is None and not folder.samples.exists():
        return None
    training = None
    if not isinstance(task, RecordingTask):
        training = (
            Training(task.train, task.validation) if task.settings.model.has_networks else None
        )
        return Plan(task.settings, task.layout, task.reference, None, training).with_stored(
            folder, last
        )
    if task.settings.model.has_networks:
        from nonholo.stages.network_plan import smoothed_training

        training = smoothed_training(task)
    return Plan(
        task.settings, task.layout, HeldOut.read(folder.reference), None, training
    ).with_stored(folder, last)


def run(
    task: "Task",
    plan: Plan,
    folder: RunFolder,
    resumed: Checkpoint | None = None,
    with_report: bool = True,
    varied: dict[str, Any] | None = None,
) -> Results:
    """The stages after discovery. `varied` is what a sweep varies."""
    with threads_of(plan.settings.trainer):
        plan.keep(folder)
        if isinstance(task, RecordingTask) and isinstance(plan.reference, HeldOut):
            task = task.without(plan.reference.disturbances)
        last = train(task, plan, folder, resumed)
        doing("Scoring the model")
        best = choose(task, plan, last)
        results = results_of(best, last.progress, plan.reference, getattr(task, "system", None))
        best = concluding.with_conclusions(best, plan, results)
        if isinstance(task, RecordingTask) and task.prepared.timed:
            sets = map(task.prepared.within, task.split[:2])
            best = concluding.with_calibrated_bands(best, results.model, *sets)
        results = results.with_conclusions(best.conclusions, best.estimate)
        # The verdict is stored with the model, which is never passed on without its caveats.
        replace(best, summary=results.summary()).write(folder.best)
        if with_report:
            doing("Writing the report")
            from nonholo.report.board import log_results  # Matplotlib is slow to import
            from nonholo.report.run_report import write_results

            log_results(folder, results, write_results(results, folder), varied or {})
    doing("")
    return results


def train(task: "Task", plan: Plan, folder: RunFolder, resumed: Checkpoint | None) -> Checkpoint:
    """The networks, if there are any. This is all that the further ranks of a cluster job do."""
    settings, formula = plan.settings, plan.formula
    if plan.training is None:
        assert formula is not None
        return formula
    doing("Starting the networks")
    from nonholo.training.fitting import first_checkpoint, fit

    samples, validation, noise, smoothed = plan.training
    if noise and (was_cut_short() or time_to_train() <= 0):
        noise = replace(noise, cut_short=True)
    with threads_of(settings.trainer) as threads:
        start = (
            replace(resumed, settings=settings)
            if resumed
            else replace(first_checkpoint(settings, plan.layout, samples, smoothed), estimate=noise)
        )
        if not resumed and start.progress and isinstance(task, RecordingTask):
            start.progress.seconds = elapsed()
        doing("")
        return fit(start, samples, validation, folder, threads, getattr(task, "system", None))


def choose(task: "Task", plan: Plan, last: Checkpoint) -> Checkpoint:
    """The networks' best checkpoint, with or without friction; or a formula that beats it."""
    if plan.training is None:
        return replace(last, progress=None)
    from nonholo.networks.learning.friction_choice import without_needless_friction

    best, formula = last.best(), plan.formula
    if best.settings.model.friction == "auto":
        model = without_needless_friction(
            best.networks().requires_grad_(False), *plan.training[:2], best.settings, best.step
        )
        best = replace(best, weights={name: x.clone() for name, x in model.state_dict().items()})
    if isinstance(task, RecordingTask) and formula and formula.estimate and formula.estimate.choice:
        return choosing.better_of(replace(formula, progress=None), best, task.validation)
    return best
