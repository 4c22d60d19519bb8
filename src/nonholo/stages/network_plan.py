"""What networks need from a recording: smoothed samples, and constraints to start from."""

from dataclasses import replace

from nonholo.data.mass import with_momenta
from nonholo.data.pieces import Piece, pooled
from nonholo.discovery.constraints import ENOUGH_RUNS
from nonholo.discovery.search import Search
from nonholo.estimation.estimate import Estimate
from nonholo.evaluation.held_out import MOST_VALIDATION, HeldOut
from nonholo.networks.learning.memory import require_memory
from nonholo.networks.resmoothing import MOST_TRAINING_SAMPLES, is_worth_resmoothing, resmoothed
from nonholo.networks.starts.chaining import Chaining
from nonholo.networks.starts.chains import FORMULA_DEPTH
from nonholo.networks.starts.polynomial_constraints import starting_from, with_affordable_degree
from nonholo.stages.plan import Plan, Training
from nonholo.stages.recording_task import RecordingTask
from nonholo.stages.searching import Found


def smoothed_training(task: RecordingTask) -> Training:
    prepared = task.prepared
    train = pooled(prepared.pieces(prepared.within(task.split.train)), MOST_TRAINING_SAMPLES)
    return Training(
        train.in_torch(),
        pooled(task.validation, MOST_VALIDATION).in_torch(),
        smoothed=bool(prepared.missing),
    )


def of_long_chain(task: RecordingTask, search: Search, held_out: HeldOut) -> Plan | None:
    """None unless the constraints are a chain of bodies, for which there is no short formula."""
    fit, training = search.unconstrained, smoothed_training(task)
    chaining = Chaining(task.settings.model, task.layout, training.train, training.validation)
    if task.runs < ENOUGH_RUNS:
        return None
    if not task.settings.model.has_networks:
        chaining.require_no_long_chain(task.stated_count)
        return None
    noise = Estimate(
        fit.sample_noise.tolist(),
        [],
        [],
        path_noise=fit.path_noise(),
    )
    plan = _with_chain(
        task,
        chaining,
        Plan(task.settings, task.layout, held_out, training=training._replace(noise=noise)),
    )
    return plan and _resmoothed(task, plan)


def network_plan(task: RecordingTask, found: Found, held_out: HeldOut) -> Plan:
    require_memory(task.settings, len(task.layout.coordinates), MOST_TRAINING_SAMPLES)
    layout = replace(task.layout, n_constraints=found.count)
    training = smoothed_training(task)._replace(noise=found.noise)
    if 0 < found.constraints.m == found.count and all(
        x.verdict != "fails" for x in found.evidence[: found.count]
    ):
        layout = starting_from(layout, found.constraints)
    plan = Plan(task.settings, with_affordable_degree(layout), held_out, found.formula, training)
    chaining = Chaining(task.settings.model, task.layout, training.train, training.validation)
    return _resmoothed(
        task, (task.runs >= ENOUGH_RUNS and _with_chain(task, chaining, plan)) or plan
    )


def _with_chain(task: RecordingTask, chaining: Chaining, plan: Plan) -> Plan | None:
    if (chain := chaining.chain(task.stated_count, FORMULA_DEPTH + 1)) is None:
        return None
    assert isinstance(plan.reference, HeldOut)
    held_out = replace(plan.reference, evidence=chain.evidence(), one_path=False)
    return replace(plan, layout=chaining.layout_of(chain), reference=held_out, formula=None)


def _resmoothed(task: RecordingTask, plan: Plan) -> Plan:
    prepared, training, formula = task.prepared, plan.training, plan.formula
    assert training is not None
    if not (
        training.noise
        and training.noise.path_noise
        and is_worth_resmoothing(plan.settings, len(training.train))
    ):
        return plan
    sets: list[list[Piece]] = [
        prepared.pieces(prepared.within(x), in_velocities=True) for x in task.split[:2]
    ]
    complete = (
        formula.model().in_form("qdot")
        if formula and formula.estimate and not formula.estimate.unexplained
        else None
    )
    samples = resmoothed(sets[0], sets[1], complete, plan.layout, plan.settings, training.noise)
    train, validation = (
        (x if prepared.mass is None else with_momenta(x, prepared.mass)).in_torch() for x in samples
    )
    return replace(plan, training=training._replace(train=train, validation=validation))
