"""A new recording, read as a stored model's own was, to score that model on."""

from dataclasses import replace

from nonholo.data.mass import constant_mass
from nonholo.data.whiteness import require_motion
from nonholo.errors import InputError
from nonholo.estimation.estimate import Estimate
from nonholo.estimation.preparing import Prepared
from nonholo.evaluation.held_out import HeldOut
from nonholo.models.fitted import FittedModel
from nonholo.reading.files import find_files
from nonholo.reading.reader import read_files
from nonholo.settings import RecordingSettings


def held_out_from(
    settings: RecordingSettings, model: FittedModel, estimate: Estimate | None, old: HeldOut
) -> HeldOut:
    """`old`, with all of a new recording as its test motion."""
    n = model.layout.names.n_measured
    names = settings.coordinates or list(model.coordinates[:n])
    if len(names) != n or len(settings.inputs) != len(model.inputs):
        raise InputError(
            f"The model has the columns {', '.join(model.coordinates[:n] + model.inputs)}: "
            "expected as many from the new recording."
        )
    angles = [
        name for name, is_angle in zip(names, model.layout.is_angle, strict=False) if is_angle
    ]
    columns = {"coordinates": names, "angles": angles}
    files = find_files(settings.path or [])
    try:
        recording = read_files(files, settings.model_copy(update=columns))
    except InputError as error:
        raise InputError(f"{error} Here, such settings go in reading='{{key: value}}'.") from None
    for name, before in zip(recording.kept_units, old.kept_units, strict=True):
        if (new := recording.units[name]) and before and new != before:
            raise InputError(
                f"The new recording has '{name}' in {new}, but the model in {before}. Convert it."
            )
    if recording.sensors != list(model.layout.sensors):
        if settings.sensors:
            raise InputError(
                f"The new recording has the sensors {recording.sensors}: expected the model's, "
                f"{list(model.layout.sensors)}."
            )
        recording.drop_sensors(recording.sensors)
    require_motion(recording)
    prepared = Prepared(recording, model.form, constant_mass(settings.mass, n), old.partly_seen)
    if old.partly_seen:
        tracked = HeldOut.of_tracked(recording, prepared, None, model, estimate)
        return replace(tracked, evidence=old.evidence)
    return old.tested_on(recording, prepared)
