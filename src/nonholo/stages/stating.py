"""From what a user states, and the recording's sensors, to the components that a search keeps."""

from nonholo.components.component import Names
from nonholo.components.recipe import Recipe
from nonholo.components.robots.assembly import free_joints, hidden_wheels
from nonholo.components.sensors import Sensors
from nonholo.components.statement import Statement, parsed_texts
from nonholo.data.mass import Mass
from nonholo.data.recording import METRES, Recording
from nonholo.errors import InputError, offer
from nonholo.models.layout import Layout
from nonholo.settings import PhysicsSettings, RecordingSettings, Settings

QUATERNION = ("qx", "qy", "qz", "qw")


def layout_of(recording: Recording, physics: PhysicsSettings | None) -> Layout:
    """The measured coordinates come first, then the hidden ones, and then the states."""
    hidden, states = (dict(physics.hidden), physics.states) if physics else ({}, {})
    pose = [recording.position, recording.quaternion]
    if not (physics and physics.states_the_dynamics):
        pose = [[], []]
    elif physics.rigid_body:
        if others := [*hidden, *(x for x in recording.coordinates if x not in pose[0] + pose[1])]:
            raise InputError(
                f"A rigid body has only its pose, but got the coordinates {', '.join(others)}. "
                "Read x, y, z, qx, qy, qz and qw with coordinates=, or a gyroscope with sensors=. "
                "For more than one body, state a urdf or a lagrangian."
            )
        if not recording.quaternion:
            hidden, pose = dict.fromkeys(QUATERNION, "length"), [[], [*QUATERNION]]
    turning = list[str]()
    if physics and physics.urdf:
        hidden |= dict.fromkeys(hidden_wheels(physics, [*recording.coordinates, *hidden]), "angle")
        turning = [name for name, x in free_joints(physics).items() if x.kind == "revolute"]
        turning += physics.base[2:] if len(physics.base) == 3 else []
        pose = [physics.base[:3], physics.base[3:]] if len(physics.base) == 7 else [[], []]
        _require_metres(recording, pose[1])
    if twice := sorted({*hidden, *states} & {*recording.coordinates, *recording.inputs}):
        raise InputError(
            f"'{twice[0]}' is hidden or a state, but is also read as a coordinate or an input. "
            "Rename it, or read that column as a sensor."
        )
    if not (coordinates := (*recording.coordinates, *hidden, *states)):
        raise InputError(
            "The recording has only sensors. Say what they read, with a physics that has hidden "
            "coordinates or states."
        )
    if (
        physics
        and (hidden or (states and recording.coordinates))
        and physics.lagrangian is None
        and not physics.is_machine
    ):
        raise InputError(
            "A Lagrangian cannot be found while some of the state is not measured. State it, with "
            "a name for each constant that you do not know."
        )
    turning += [name for name, kind in hidden.items() if kind == "angle"]
    angles = tuple(dict.fromkeys([*recording.angles, *turning]))
    return Layout(
        coordinates,
        angles,
        0,
        tuple(recording.inputs),
        n_hidden=len(hidden),
        n_states=len(states),
        sensors=tuple(recording.sensors),
        position=tuple(map(coordinates.index, pose[0])),
        quaternion=tuple(map(coordinates.index, pose[1])),
        gravity=(physics and physics.gravity)
        or (Names.gravity if physics and physics.urdf and not pose[1] else recording.gravity),
        is_stated=bool(physics and physics.states_the_dynamics),
    )


def _require_metres(recording: Recording, quaternion: list[str]) -> None:
    for name in (x for x in recording.coordinates if recording.units.get(x, "").lower() in METRES):
        raise InputError(
            f"'{name}' is in {recording.units[name]}, but a URDF is in metres. Convert that column."
        )
    if quaternion != recording.quaternion:
        raise InputError(
            f"base has the quaternion {quaternion or 'of none'}, but the recording has "
            f"{recording.quaternion or 'none'}: expected the same, in the order x, y, z, w."
        )


def stated(
    asked: Settings, recording: Recording, names: Names, mass: Mass | None
) -> tuple[Statement | None, Recipe]:
    """The statement, and a recipe with any sensors that are no part of it."""
    system = asked.system
    assert isinstance(system, RecordingSettings)
    physics = system.physics or PhysicsSettings()
    physics = physics.model_copy(update={"sensors": _formulas(recording, physics)})
    if (
        names.n_measured < len(names.coordinates)
        and physics.constraints is None
        and not physics.is_machine
    ):
        physics = physics.model_copy(update={"constraints": []})  # only positions could show them
    if system.sensors and asked.model.family not in ("auto", "formula", "vehicle"):
        raise InputError(
            f"model={asked.model.family} cannot use sensors: expected model=formula, vehicle or "
            "auto. Leave out either."
        )
    recipe = Recipe(names)
    if physics.sensors and not physics.states_the_dynamics:
        of_sensors, physics = _apart(physics)
        recipe = recipe.with_component(*Sensors.of(of_sensors, names))
    only_sensors = physics == PhysicsSettings() and (
        system.physics is None or system.physics.sensors
    )
    if only_sensors:
        return None, recipe
    _require_compatible(asked, system, physics, mass)
    if physics.urdf and names.inputs and not (physics.forces or physics.states):
        raise InputError(
            f"Nothing says what the inputs do to the robot. State it, as in "
            f"forces={{{names.coordinates[len(physics.base)]}: {names.inputs[0]}}}."
        )
    if names.quaternion and not physics.is_machine and physics.constraints is None:
        raise InputError(
            "A stated lagrangian of an orientation needs its constraints too, or [] for none. "
            "The quaternion's unit length is added for you."
        )
    return Statement.of(physics, names), recipe


def _formulas(recording: Recording, physics: PhysicsSettings) -> dict[str, str]:
    for name in physics.sensors.keys() - recording.sensors:
        hint = offer(name, recording.sensors) if recording.sensors else ""
        raise InputError(
            f"The physics has the sensor '{name}', but the recording does not. Read its column "
            f"with sensors=[…]. {hint}".strip()
        )
    formulas = recording.sensor_formulas | physics.sensors
    for name in (x for x in recording.sensors if x not in formulas):
        raise InputError(
            f"Nothing says what the sensor '{name}' reads. Give its formula, as in "
            f"sensors={{{name}: 'x_dot + bias'}}, to read or to the physics."
        )
    return {name: formulas[name] for name in recording.sensors}


def _apart(physics: PhysicsSettings) -> tuple[PhysicsSettings, PhysicsSettings]:
    """The sensors with the values that are given for them, and all the rest."""
    parts = PhysicsSettings(sensors=physics.sensors), physics.model_copy(update={"sensors": {}})
    bare: dict[str, dict[str, float]] = {"known": {}, "guess": {}, "bounds": {}}
    words = [
        {y for *_, x in parsed_texts(part.model_copy(update=bare)) for y in x.places}
        for part in parts
    ]
    first, second = (
        part.model_copy(
            update={
                key: {k: x for k, x in getattr(physics, key).items() if k in used} for key in bare
            }
        )
        for part, used in zip(parts, words, strict=True)
    )
    return first, second


def _require_compatible(
    asked: Settings, system: RecordingSettings, physics: PhysicsSettings, mass: Mass | None
) -> None:
    if asked.model.family not in ("auto", "formula"):
        raise InputError(
            f"model={asked.model.family} cannot use physics: expected model=formula or auto. "
            "For a network beside the stated physics, set its rest to 'network'."
        )
    if mass is not None:
        raise InputError("Got both mass and physics. Leave out mass, and put it in the lagrangian.")
    listed = physics.constraints
    if physics.is_machine and (listed or system.constraints != "auto"):
        raise InputError(
            "A body or a robot has its own constraints, but got others. Leave them out, or state "
            "the lagrangian too, without rigid_body and urdf."
        )
    if listed is not None and system.constraints not in ("auto", len(listed)):
        raise InputError(
            f"constraints={system.constraints}, but the physics lists {len(listed)}. "
            "Leave out either."
        )
