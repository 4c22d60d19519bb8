"""A recording to learn from, and the settings that suit it. Nothing here is slow."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from nonholo.components.component import Names
from nonholo.components.statement import Statement
from nonholo.data.cutting import Span, Stretch, cut, sample_count
from nonholo.data.mass import Mass, constant_mass
from nonholo.data.pieces import Piece
from nonholo.data.recording import Recording
from nonholo.data.splitting import Split, hold_out
from nonholo.errors import InputError
from nonholo.estimation.preparing import Prepared
from nonholo.models.layout import Layout
from nonholo.settings import RecordingSettings, Settings
from nonholo.stages.family_choice import for_recording, with_formula_family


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

    @classmethod
    def of_files(cls, settings: Settings, system: RecordingSettings) -> Self:
        from nonholo.reading.files import find_files  # pandas is slow to import
        from nonholo.reading.reader import read_files

        if system.path is None:
            raise InputError("system=recording needs its file: add system.path=FILE.")
        recording = read_files(find_files(system.path), system)
        return cls.of(
            settings.model_copy(update={"system": system.model_copy(update=recording.origin)}),
            recording,
        )

    @classmethod
    def of(cls, asked: Settings, recording: Recording, mass: Mass | None = None) -> Self:
        """Refuses whatever cannot run."""
        system, n = asked.system, len(recording.coordinates)
        assert isinstance(system, RecordingSettings)
        layout = Layout(
            tuple(recording.coordinates), tuple(recording.angles), 0, tuple(recording.inputs)
        )
        if mass is None and (mass := constant_mass(system.mass, n)) is not None:
            layout = replace(layout, mass=mass.tolist())
        statement = _statement(asked, system, layout.names, mass)
        # Without its commands, a vehicle still has its constraint.
        if statement or (asked.model.family == "vehicle" and not recording.inputs):
            asked = with_formula_family(asked)
        settings, form = for_recording(asked, recording, mass)
        if system.constraints != "auto" and system.constraints >= n:
            raise InputError(
                f"constraints={system.constraints}: expected fewer than the {n} coordinates."
            )
        prepared = Prepared(recording, form, mass)
        split = hold_out(prepared.motion)
        if settings.trainer.world_size > (count := sample_count(prepared.within(split.validation))):
            raise InputError(f"{settings.trainer.world_size} devices cannot share {count} samples.")
        return cls(
            asked, settings, replace(layout, form=form), recording, prepared, split, statement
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
        if system.physics and system.physics.constraints is not None:
            return len(system.physics.constraints)
        return None if system.constraints == "auto" else system.constraints

    @cached_property
    def motion(self) -> list[Stretch]:
        """All that lies outside the test set."""
        return self.prepared.within(self.split.test, inside=False)

    @cached_property
    def drives(self) -> list[Stretch]:
        """The same with its rests."""
        parts = cut(self.prepared.stretches, self.split.test, inside=False)
        return [x for x in parts if np.isfinite(x.episode.q).sum(0).min() > 4]

    @property
    def runs(self) -> float:
        """The number of independent starts."""
        return len({x.run for x in self.motion}) if self.prepared.are_paths else np.inf

    @cached_property
    def validation(self) -> list[Piece]:
        return self.prepared.pieces(self.prepared.within(self.split.validation))


def _statement(
    asked: Settings, system: RecordingSettings, names: Names, mass: Mass | None
) -> Statement | None:
    """Refuses the settings that the physics contradicts."""
    if system.physics is None:
        return None
    if asked.model.family not in ("auto", "formula"):
        raise InputError(
            f"model={asked.model.family} cannot use physics: expected model=formula or auto. "
            "For a network beside the stated physics, set its rest to 'network'."
        )
    if mass is not None:
        raise InputError("Got both mass and physics. Leave out mass, and put it in the lagrangian.")
    if (listed := system.physics.constraints) is not None and system.constraints not in (
        "auto",
        len(listed),
    ):
        raise InputError(
            f"constraints={system.constraints}, but the physics lists {len(listed)}. "
            "Leave out either."
        )
    return Statement.of(system.physics, names)
