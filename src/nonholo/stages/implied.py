"""The physics that a recording implies, so that its user need not state it."""

import math
from typing import Any

import numpy as np

from nonholo.components.robots.assembly import free_joints
from nonholo.components.robots.links import links_of
from nonholo.data.recording import Recording
from nonholo.data.spelling import spelled
from nonholo.errors import InputError
from nonholo.settings import PhysicsSettings, RecordingSettings, Settings
from nonholo.settings.urdf import xml_of


def with_implied_physics(asked: Settings, recording: Recording) -> tuple[Settings, Recording]:
    system = asked.system
    assert isinstance(system, RecordingSettings)
    if system.physics and system.physics.urdf:
        system, recording = _of_joints(system, system.physics, recording)
    elif asked.model.family in ("auto", "formula"):
        system = _of_a_pose(system, recording)
    if is_an_arm(recording) and system.constraints == "auto" and not system.physics:
        system = system.model_copy(update={"constraints": 0})
    return asked.model_copy(update={"system": system}), recording


def is_an_arm(recording: Recording) -> bool:
    """With a motor on each joint, a path can be anything. So what it avoids is no constraint."""
    return 1 < len(recording.coordinates) == len(recording.angles) <= len(recording.inputs)


def _of_a_pose(system: RecordingSettings, recording: Recording) -> RecordingSettings:
    """A pose in space is a rigid body's, unless its mechanics are stated."""
    physics = system.physics or PhysicsSettings(rest="formula")
    if physics.states_the_dynamics or system.mass is not None or not recording.quaternion:
        return system
    return system.model_copy(update={"physics": physics.model_copy(update={"rigid_body": "auto"})})


def _of_joints(
    system: RecordingSettings, physics: PhysicsSettings, recording: Recording
) -> tuple[RecordingSettings, Recording]:
    """A joint that was logged at rest is locked there, and a bag's efforts are the forces."""
    free, changes = free_joints(physics), dict[str, Any]()
    _require_radians(physics, recording)
    parked = {x: at for x, at in recording.still.items() if x in free}
    for joint in (x for x, at in parked.items() if math.isnan(at)):
        raise InputError(
            f"The joint '{joint}' never moves, but rests elsewhere in each run: expected one "
            "place. Fit the runs of one place, or add a run in which it moves."
        )
    changes["locked"] = physics.locked | parked
    if recording.efforts and not physics.forces:
        if not recording.inputs:
            from nonholo.reading.files import find_files  # pandas is slow to import
            from nonholo.reading.reader import read_files

            idle = {x.joint for x in links_of(str(physics.urdf))} - {x.joint for x in free.values()}
            joints = [x for x in recording.coordinates if x not in idle]
            columns = {
                "coordinates": joints,
                "angles": [x for x in recording.angles if x in joints],
            }
            system = system.model_copy(
                update=columns | {"inputs": [recording.efforts[x] for x in joints]}
            )
            recording = read_files(find_files(system.path or []), system)
        driven = (x for x in recording.coordinates if recording.efforts.get(x) in recording.inputs)
        changes["forces"] = {x: spelled(recording.efforts[x]) for x in driven}
    return system.model_copy(update={"physics": physics.model_copy(update=changes)}), recording


def _require_radians(physics: PhysicsSettings, recording: Recording) -> None:
    """An angle without a unit that goes far beyond its joint's limits is in degrees."""
    limited = xml_of(str(physics.urdf).encode()).xpath("joint[@type='revolute'][limit/@upper]")
    reach = {x.get("name"): x.xpath("number(limit/@upper) - number(limit/@lower)") for x in limited}
    for name, link in free_joints(physics).items():
        if name in recording.coordinates and not recording.units.get(name):
            place = recording.coordinates.index(name)
            span = max(np.nanmax(x.q[:, place]) - np.nanmin(x.q[:, place]) for x in recording.runs)
            if 0 < (limit := reach.get(link.joint, 0.0)) < span > 2 * max(limit, np.pi):
                raise InputError(
                    f"'{name}' spans {span:.3g}, but its limits in the URDF allow {limit:.3g} rad. "
                    f"Say its unit, as in units={{'{name}': 'deg'}}."
                )
