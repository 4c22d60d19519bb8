"""How the search for a body or a robot begins."""

from collections.abc import Callable
from dataclasses import replace

from nonholo.data.cutting import Span
from nonholo.discovery.bodies.failures import first_fit
from nonholo.discovery.bodies.start import first_path_of_body
from nonholo.discovery.bodies.stated import stated_body
from nonholo.discovery.robots.start import robot_start
from nonholo.estimation.collocation import Collocation
from nonholo.estimation.objective import Objective
from nonholo.estimation.smoothing import Smoothed
from nonholo.evaluation.estimate_findings import listed_spans
from nonholo.stages.recording_task import RecordingTask


def start_of(task: RecordingTask) -> Callable[[Smoothed], Objective] | None:
    """None where there is no machine. A body starts from what `without_failures` has found."""
    statement, base = task.statement, task.base
    if statement and statement.physics.rigid_body:
        return lambda smoothed: Collocation(smoothed, base, first_path_of_body(smoothed, base))
    if statement and statement.physics.urdf:
        return lambda smoothed: robot_start(smoothed, statement)
    if statement and statement.names.quaternion:
        return lambda smoothed: stated_body(smoothed, statement)
    return None


def without_failures(task: RecordingTask) -> tuple[RecordingTask, list[Span], list[str]]:
    """Without the spans in which a body slips, flies or is held. The first two get warnings."""
    if not (task.statement and task.statement.physics.rigid_body):
        return task, [], []
    fit, found = first_fit(task.prepared.motion, task.statement, task.split.test)
    task = replace(task, base=fit.recipe)
    calm = task.without(found.spans)
    outcome = "That is left out" if calm.has_every_set else "Too little is left to fit without that"
    warnings = [
        f"Warning: the body {cause} in {listed_spans(spans)}. {outcome}."
        for cause, spans in (("slips", found.slips), ("leaves the floor", found.leaves))
        if spans
    ]
    return (calm, found.spans, warnings) if calm.has_every_set else (task, [], warnings)
