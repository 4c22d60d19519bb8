"""What there is to learn from: samples of a known system, or a recording."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import torch

from nonholo.data.cutting import Numbered
from nonholo.data.mass import MassMatrix, constant_mass
from nonholo.data.preparing import Prepared, prepare
from nonholo.data.recording import Recording
from nonholo.data.samples import Layout, Samples
from nonholo.data.sampling import draw_set, form_of_data, require_learnable, training_sets
from nonholo.data.splitting import MOST_TRAINING_SAMPLES, Split, hold_out, raw_episodes
from nonholo.data.streams import Stream
from nonholo.discovery.polynomial_constraints import with_affordable_degree
from nonholo.errors import InputError
from nonholo.estimation.estimate import Estimate
from nonholo.evaluation.held_out import HeldOut
from nonholo.evaluation.reference import Reference
from nonholo.learning.family_choice import for_recording, with_formula_family, with_network_family
from nonholo.learning.memory import require_memory
from nonholo.settings import RecordingSettings, Settings, SystemSettings
from nonholo.storage.checkpoint import Checkpoint
from nonholo.systems import KnownSystem
from nonholo.systems.loading import build_system

if TYPE_CHECKING:
    from nonholo.models.statement import Statement


@dataclass(frozen=True)
class Recorded:
    """`split` has smoothed pieces, and `raw` the positions outside its test set, if these are all
    that was measured. `runs` counts the independent starts, and `asked` are the user's settings."""

    split: Split
    in_velocities: Split
    raw: Numbered
    runs: float
    smoothed: bool
    mass: MassMatrix | None
    asked: Settings
    statement: "Statement | None"
    prepared: Prepared


@dataclass(frozen=True)
class Problem:
    """The data, the choices made so far, and the `reference` that the result is scored against.

    `formula` is the fitted formula or vehicle, and `estimate` the noise of a recording.
    """

    settings: Settings
    layout: Layout
    train: Samples
    validation: Samples
    reference: Reference | HeldOut
    system: KnownSystem | None = None
    recorded: Recorded | None = None
    formula: Checkpoint | None = None
    estimate: Estimate | None = None

    @property
    def needs_networks(self) -> bool:
        return self.settings.model.has_networks


def of_system(settings: Settings, own: SystemSettings) -> Problem:
    system = build_system(own)
    settings = with_network_family(settings, system.form)
    layout = replace(layout_of(system), form=form_of_data(system, settings))
    require_memory(settings, len(system.coordinates), sum(own.samples.model_dump().values()))
    require_learnable(system, settings)
    scored = (draw_set(system, settings, stream) for stream in (Stream.VALIDATION, Stream.TEST))
    reference = Reference.of(system, next(scored), next(scored), layout.form)
    return Problem(settings, layout, *training_sets(system, settings), reference, system)


def layout_of(system: KnownSystem) -> Layout:
    """All that a model is told about its system."""
    names = tuple(system.coordinates), tuple(system.angles)
    layout = Layout(*names, system.n_constraints, tuple(system.inputs))
    return with_affordable_degree(replace(layout, nonlinear=system.nonlinear_constraints))


def of_files(settings: Settings, own: RecordingSettings) -> Problem:
    from nonholo.reading.files import find_files  # pandas is slow to import
    from nonholo.reading.reader import read_files

    if own.path is None:
        raise InputError("system=recording needs its file: add system.path=FILE.")
    recording = read_files(find_files(own.path), own)
    system = own.model_copy(update=recording.origin)
    return of_recording(settings.model_copy(update={"system": system}), recording, None)


def of_recording(asked: Settings, recording: Recording, mass: MassMatrix | None) -> Problem:
    own, n = asked.system, len(recording.coordinates)
    assert isinstance(own, RecordingSettings)
    mass = mass or constant_mass(own.mass, n)
    statement = _statement(asked, own, recording, mass)
    # Without its commands, a vehicle still has its constraint.
    if statement or (asked.model.family == "vehicle" and not recording.inputs):
        asked = with_formula_family(asked)
    settings, form = for_recording(asked, recording, mass)
    names = tuple(recording.coordinates), tuple(recording.angles)
    layout = Layout(*names, 0, tuple(recording.inputs), form=form)
    if own.mass is not None and mass is not None:
        layout = replace(layout, mass=mass(torch.zeros(n)).tolist())
    if own.constraints != "auto" and own.constraints >= n:
        raise InputError(f"constraints={own.constraints}: expected fewer than the {n} coordinates.")
    require_memory(settings, n, MOST_TRAINING_SAMPLES)
    own_mass = mass if form == "p" else None
    plain = prepare(recording, "qdot" if own_mass else form)
    split = hold_out(prepared := plain.with_momenta(own_mass) if own_mass else plain)
    train, validation = split.pooled()
    if settings.trainer.world_size > len(validation):
        raise InputError(
            f"{settings.trainer.world_size} devices cannot share {len(validation)} samples."
        )
    runs = len({x.run for x in split.train + split.validation}) if prepared.paths else torch.inf
    recorded = Recorded(
        split,
        hold_out(plain),
        raw_episodes(prepared, split),
        runs,
        bool(prepared.spacings),
        own_mass,
        asked,
        statement,
        prepared,
    )
    held_out = HeldOut.of(recording, prepared, split, validation)
    return Problem(settings, layout, train, validation, held_out, recorded=recorded)


def _statement(
    asked: Settings, own: RecordingSettings, recording: Recording, mass: MassMatrix | None
) -> "Statement | None":
    """Refuses the settings that the physics contradicts."""
    if own.physics is None:
        return None
    from nonholo.models.statement import Statement  # SymPy is slow to import

    if asked.model.family not in ("auto", "formula"):
        raise InputError(
            f"model={asked.model.family} cannot use physics: expected model=formula or auto. "
            "For a network beside the stated physics, set its rest to 'network'."
        )
    if mass is not None:
        raise InputError("Got both mass and physics. Leave out mass, and put it in the lagrangian.")
    if (listed := own.physics.constraints) is not None and own.constraints not in (
        "auto",
        len(listed),
    ):
        raise InputError(
            f"constraints={own.constraints}, but the physics lists {len(listed)}. Leave out either."
        )
    return Statement.of(own.physics, recording.coordinates, recording.inputs)
