"""A recording to learn from, and the settings that suit it. Nothing here is slow."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from nonholo.components.recipe import Recipe
from nonholo.components.sensors import Sensors
from nonholo.components.statement import Statement
from nonholo.data.cutting import Span, Stretch, cut, sample_count
from nonholo.data.mass import Mass, constant_mass
from nonholo.data.pieces import Piece
from nonholo.data.recording import Recording
from nonholo.data.splitting import Split, hold_out
from nonholo.data.whiteness import require_motion
from nonholo.errors import InputError
from nonholo.estimation.preparing import Prepared
from nonholo.models.layout import Layout
from nonholo.settings import RecordingSettings, Settings
from nonholo.stages.family_choice import for_recording, with_formula_family
from nonholo.stages.implied import with_implied_physics
from nonholo.stages.stating import layout_of, stated


@dataclass(frozen=True)
class RecordingTask:
    """`asked` are the user's settings. In `settings`, model=auto has become a family."""

    asked: Settings
    settings: Settings
    layout: Layout
    recording: Recording
    prepared: Prepared
    split: Split
    statement: Statement | None
    base: Recipe  # with the sensors that no statement has, or a body's first fit

    @classmethod
    def of_files(cls, settings: Settings, system: RecordingSettings) -> Self:
        from nonholo.reading.files import find_files  # pandas is slow to import
        from nonholo.reading.reader import read_files

        if system.path is None:
            raise InputError("system=recording needs its file: add system.path=FILE.")
        require_motion(recording := read_files(find_files(system.path), system))
        return cls.of(
            settings.model_copy(update={"system": system.model_copy(update=recording.origin)}),
            recording,
        )

    @classmethod
    def of(cls, asked: Settings, recording: Recording, mass: Mass | None = None) -> Self:
        """Refuses whatever cannot run."""
        asked, recording = with_implied_physics(asked, recording)
        system = asked.system
        assert isinstance(system, RecordingSettings)
        layout = layout_of(recording, system.physics)
        n = len(layout.coordinates)
        if mass is None and (mass := constant_mass(system.mass, n)) is not None:
            layout = replace(layout, mass=mass.tolist())
        statement, base = stated(asked, recording, layout.names, mass)
        if (sensors := base.component(Sensors)) and sensors.read_a_vehicle:
            if statement or not recording.inputs:
                raise InputError(
                    "A sensor reads speed, side or turn, which only model=vehicle has. That needs "
                    "inputs, and no other physics. Otherwise write it in x_dot and y_dot."
                )
            asked = with_formula_family(asked, "vehicle")
        # Without its commands, a vehicle still has its constraint.
        if statement or (asked.model.family == "vehicle" and not recording.inputs):
            asked = with_formula_family(asked)
        settings, form = for_recording(asked, recording, mass)
        if system.constraints != "auto" and system.constraints >= n:
            raise InputError(
                f"constraints={system.constraints}: expected fewer than the {n} coordinates."
            )
        partly_seen = statement is not None and statement.needs_sensors(system.sensor_names)
        prepared = Prepared(recording, form, mass, partly_seen)
        if statement and statement.physics.is_machine and not prepared.positions_alone:
            raise InputError(
                "A body or a robot needs positions in time. Leave out accelerations and momenta, "
                "with roles={NAME: ignored}."
            )
        is_given = settings.model.family == "vehicle" or (
            statement and statement.physics.is_machine
        )
        split = hold_out(prepared.motion, may_memorise=not is_given)
        if settings.trainer.world_size > (count := sample_count(prepared.within(split.validation))):
            raise InputError(f"{settings.trainer.world_size} devices cannot share {count} samples.")
        return cls(
            asked, settings, replace(layout, form=form), recording, prepared, split, statement, base
        )

    def without(self, spans: Sequence[Span]) -> Self:
        """With the same split."""
        return replace(self, prepared=self.prepared.without(spans)) if spans else self

    @property
    def has_every_set(self) -> bool:
        return all(map(self.prepared.within, self.split[:3]))

    @property
    def stated_count(self) -> int | None:
        """Of the constraints."""
        system = self.settings.system
        assert isinstance(system, RecordingSettings)
        if self.statement and (self.statement.physics.is_machine or self.layout.quaternion):
            return None  # the equations themselves have the count
        if self.statement and self.statement.physics.constraints is not None:
            return len(self.statement.physics.constraints)
        return None if system.constraints == "auto" else system.constraints

    @cached_property
    def motion(self) -> list[Stretch]:
        """All that lies outside the test set."""
        return self.prepared.within(self.split.test, inside=False)

    @cached_property
    def drives(self) -> list[Stretch]:
        """The same with its rests."""
        parts = cut(self.prepared.stretches, self.split.test, inside=False)
        return [x for x in parts if x.episode.usable > 4]

    @property
    def runs(self) -> float:
        """The number of independent starts."""
        return len({x.run for x in self.motion}) if self.prepared.are_paths else np.inf

    @cached_property
    def validation(self) -> list[Piece]:
        return self.prepared.pieces(self.prepared.within(self.split.validation))
