"""From a recording to a plan: a formula or a vehicle, and networks only where those fall short."""

from dataclasses import replace

import numpy as np

from nonholo.data.cutting import Span, merged
from nonholo.data.pieces import pooled
from nonholo.discovery.constraints import MOST_SLIP
from nonholo.discovery.library import FEW_COORDINATES
from nonholo.discovery.search import Search
from nonholo.discovery.sources import MOST_STATES, OfMachine, PartlySeen, Paths, Rates, Source
from nonholo.discovery.term_moves import HOPELESS
from nonholo.discovery.vehicles.drives import Drives
from nonholo.errors import InputError
from nonholo.estimation.predictability import GROSS
from nonholo.evaluation.constraint_evidence import count_sentences
from nonholo.evaluation.held_out import HeldOut, description_of
from nonholo.evaluation.vehicle import UNLEARNED_ABOVE
from nonholo.settings import RecordingSettings
from nonholo.stages import choosing, searching
from nonholo.stages.implied import is_an_arm
from nonholo.stages.machines import start_of, without_failures
from nonholo.stages.plan import Plan
from nonholo.stages.recording_task import RecordingTask
from nonholo.stages.searching import Found
from nonholo.storage.checkpoint import Checkpoint
from nonholo.training.devices import threads_of
from nonholo.watch import Say, doing, time_to_train

SHORT_ARM = 3  # joints. A longer one has more terms than a search can find
OF_ARMS = (
    "This looks like a robot arm, whose equations are too long to find from its log alone. Give "
    "its "
    "URDF, as in physics=nonholo.Physics(urdf='arm.urdf', forces={'q1': 'tau1', …}); see "
    "docs/robots.md."
)
NETWORK_SECONDS = 8.0  # in less, they have hardly started
LOOKS = 2  # for disturbances: the equations found without the gross ones show the milder


def planned(task: RecordingTask, automatic: bool, say: Say) -> Plan:
    """With `automatic`, each family is tried in turn until one suffices."""
    description = description_of(task.recording, task.prepared, task.split)
    say("\n".join(description))
    doing("Smoothing the motion")
    if task.prepared.partly_seen or start_of(task):
        return _of_stated(task, description)
    held_out = HeldOut.of(task.recording, task.prepared, task.split, task.validation)
    if task.settings.model.family == "vehicle":
        return _of_vehicle(_vehicle(task), task, held_out)
    search = _search(task, automatic)
    if (
        is_an_arm(task.recording)
        and len(task.layout.coordinates) > SHORT_ARM
        and not task.statement
    ):
        if automatic and not search.has_plain_dynamics():
            raise InputError(f"{OF_ARMS} To search for terms all the same, say model=formula.")
        say(OF_ARMS)
    if _may_be_a_long_chain(task, search):
        from nonholo.stages.network_plan import of_long_chain  # which imports torch

        with threads_of(task.settings.trainer):
            if plan := of_long_chain(task, search, held_out):
                return plan
    if automatic and (vehicle := _vehicle_if_better(task, search)):
        return _of_vehicle(vehicle, task, held_out)
    wanted = automatic or task.settings.conclusions or not task.settings.model.has_networks
    spans = list[Span]()
    if wanted:
        task, search, spans = _undisturbed(task, search, automatic)
    if spans:
        held_out = held_out.without(spans, task.prepared, task.split, task.validation)
    found = _found(task, search, wanted)
    held_out = held_out.with_warnings(_of_units(task, found))
    held_out = replace(held_out, evidence=found.evidence, one_path=search.constraints.one_path)
    enough = not task.settings.model.has_networks
    if automatic and found.formula:
        enough, reason = choosing.suffices(found.formula, task.validation)
        if not enough and getattr(task.asked.system, "sensors", None):
            enough, reason = True, "The formula won, since networks cannot use sensors."
        if not enough and time_to_train() < NETWORK_SECONDS:
            enough, reason = True, "The formula won, since max_time leaves no time for networks."
        found = replace(found, formula=choosing.with_choice(found.formula, reason))
    if enough and found.formula:
        return _of_formula(found.formula, held_out)
    doing("Preparing the networks")
    from nonholo.stages.network_plan import network_plan

    with threads_of(task.settings.trainer):  # anew, now that there is torch
        return network_plan(task, found, held_out)


def decisions(plan: Plan) -> list[str]:
    """In sentences, before any networks are trained."""
    held_out, system, lines = plan.reference, plan.settings.system, []
    assert isinstance(system, RecordingSettings) and isinstance(held_out, HeldOut)
    if plan.settings.model.family != "vehicle":
        lines += count_sentences(
            held_out.evidence, plan.layout.n_constraints, system, held_out.few_paths
        )
    if plan.formula and plan.formula.estimate and plan.formula.estimate.choice:
        lines.append(plan.formula.estimate.choice)
    return [*lines, f"Model: {plan.settings.model.family}."]


def _of_formula(formula: Checkpoint, held_out: HeldOut) -> Plan:
    return Plan(formula.settings, formula.layout, held_out, formula)


def _of_stated(task: RecordingTask, description: list[str]) -> Plan:
    """Of a machine, or of a state that is only partly seen. No other family could learn those."""
    doing("Finding first values")
    whole = task.prepared
    task, failures, warnings = without_failures(task)
    task, search, spans = _undisturbed(task, _search(task, False), False)
    found = _found(task, search, wanted=True)
    assert found.formula is not None
    if task.prepared.partly_seen:  # only the model can give the states of the held-out motion
        model, estimate = found.formula.model(), found.formula.estimate
        held_out = HeldOut.of_tracked(task.recording, task.prepared, task.split, model, estimate)
    else:
        held_out = HeldOut.of(task.recording, task.prepared, task.split, task.validation)
    held_out = replace(held_out, description=description + warnings, evidence=found.evidence)
    return _of_formula(found.formula, held_out.with_disturbances(merged(failures + spans), whole))


def _of_vehicle(vehicle: Checkpoint, task: RecordingTask, held_out: HeldOut) -> Plan:
    assert vehicle.estimate is not None
    spans = [Span(int(run), first, last) for run, first, last in vehicle.estimate.disturbances]
    return _of_formula(vehicle, held_out.with_disturbances(spans, task.prepared))


def _search(task: RecordingTask, automatic: bool) -> Search:
    source = _source(task)
    return searching.search_for(
        source,
        task.asked,
        task.layout,
        base=task.base if isinstance(source, Paths) else None,
        runs=task.runs,
        constraints=task.stated_count,
        statement=task.statement,
        network=task.statement.physics.rest == "network" if task.statement else automatic,
    )


def _undisturbed(
    task: RecordingTask, search: Search, automatic: bool
) -> tuple[RecordingTask, Search, list[Span]]:
    """Without the motion that is not free. Only equations that explain the rest can tell that."""
    calm, again, spans = task, search, list[Span]()
    for _ in range(LOOKS):
        further = again.disturbances(calm.prepared.motion)
        if not (further and (shorter := calm.without(further)).has_every_set):
            break
        calm, spans = shorter, merged([*spans, *further])
        again = _search(calm, automatic)
    if spans and again.plainest.ok and again.plainest.lasting_error < HOPELESS / 2:
        return calm, again, spans
    return task, search, []


def _of_units(task: RecordingTask, found: Found) -> list[str]:
    """A small swing in degrees looks like a wide one on a torsion spring."""
    if not (found.formula and (estimate := found.formula.estimate)):
        return []
    recording, terms = task.recording, found.formula.layout.built_recipe().terms
    factors = [x for term in terms for x in term.factors]
    wound = {x.index for x in factors if x.kind == "q"}
    if estimate.is_complete:  # in which a sine of the angle shows its unit
        wound -= {x.index for x in factors if x.kind in ("sin", "cos")}
    amiss = task.statement is not None and (estimate.unexplained or 0) > HOPELESS
    return [
        f"Warning: '{name}' has no unit and was read as radians, but it does not act like an "
        f"angle. If it is in degrees, say so with units={{{name}: deg}}."
        for index, name in enumerate(recording.coordinates)
        if name in recording.angles and not recording.units.get(name)
        if (index in wound or amiss) and max(np.ptp(x.q[:, index]) for x in recording.runs) > 1
    ]


def _source(task: RecordingTask) -> Source:
    prepared = task.prepared
    if start := start_of(task):
        return OfMachine([x.episode for x in task.motion], start)
    if prepared.partly_seen and task.statement:
        return PartlySeen([x.episode for x in task.motion], task.statement)
    if prepared.positions_alone and not callable(prepared.mass):
        return Paths([x.episode for x in task.motion], task.layout.is_angle)
    return Rates(pooled(prepared.pieces(task.motion), 4 * MOST_STATES), task.layout.form == "p")


def _found(task: RecordingTask, search: Search, wanted: bool) -> Found:
    """Networks can do without a formula."""
    required = not task.settings.model.has_networks
    if not wanted:
        return searching.constraints_found_by(search)
    return searching.found_by(search, task.asked, task.layout, required)


def _may_be_a_long_chain(task: RecordingTask, search: Search) -> bool:
    if task.statement or len(task.layout.coordinates) <= FEW_COORDINATES:
        return False
    return search.candidates.candidate(search.library.affine).held_out <= MOST_SLIP


def _vehicle(task: RecordingTask) -> Checkpoint:
    names, count = task.layout.coordinates, len(task.layout.coordinates) - 2
    if task.stated_count not in (None, count):
        raise InputError(
            f"A vehicle with these coordinates has {count} constraints. Leave out constraints=."
        )
    if not task.prepared.positions_alone:
        raise InputError(
            "model=vehicle needs positions in time. Leave out accelerations and momenta."
        )
    if (drives := Drives(task.drives, task.base)).start is None:
        raise InputError(
            f"No two lengths and an angle among {', '.join(names)} roll like a vehicle. Name the "
            "heading with angles=[…], check that x and y share a unit, or use model=formula."
        )
    return searching.vehicle_checkpoint(drives, task.asked, task.layout)


def _vehicle_if_better(task: RecordingTask, search: Search) -> Checkpoint | None:
    """No formula fits a vehicle under commands, so its rival has only the plainest terms."""
    layout, lengths = task.layout, np.logical_not(task.layout.is_angle).sum()
    driven = layout.inputs and layout.angles and lengths > 1 and task.prepared.positions_alone
    if not driven or task.stated_count not in (None, len(layout.coordinates) - 2):
        return None
    vehicles = Drives(task.drives, task.base)
    if vehicles.start is None or not vehicles.are_long_enough:
        return None
    formula = (
        searching.formula_checkpoint(search.plainest, search, task.asked, layout)
        if search.plainest.ok
        else None
    )
    is_near = search.plainest.ok and search.plainest.lasting_error < GROSS
    if formula and is_near and choosing.suffices(formula, task.validation)[0]:
        return None
    vehicle = searching.vehicle_checkpoint(vehicles, task.asked, layout)
    if vehicle.estimate is None or (vehicle.estimate.unexplained or 0) >= UNLEARNED_ABOVE:
        return None
    if formula is None:
        return choosing.with_choice(
            vehicle, "The vehicle model won, since no formula forecasts this motion."
        )
    winner = choosing.better_of(formula, vehicle, task.validation)
    return winner if winner.layout is vehicle.layout else None
