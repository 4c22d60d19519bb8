"""What a run keeps of its recording: the held-out motion, and how the choices were made."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from itertools import accumulate
from pathlib import Path
from typing import Any, Self

import numpy as np

from nonholo.data.channels import times_of
from nonholo.data.cutting import Span, Stretch, cut, sample_count
from nonholo.data.pieces import Piece, pooled
from nonholo.data.recording import Episode, Recording
from nonholo.data.samples import Samples
from nonholo.data.splitting import Split
from nonholo.discovery.constraints import Evidence
from nonholo.estimation.estimate import Estimate
from nonholo.estimation.preparing import Prepared
from nonholo.estimation.tracking import tracked
from nonholo.models.fitted import FittedModel
from nonholo.storage.archive import expecting_whole, read_archive, write_archive

MOST_KEPT = 50_000  # samples
MOST_SCORED = 5000
PAST = 0.05  # of a test span: what comes before it, from which its first forecast starts
MOST_VALIDATION = 3000
EXCERPT = 3000
MOST_DRAWN = 4  # stretches with disturbances


@dataclass(frozen=True)
class HeldOut:
    """`pieces` are the test motion, and `excerpt` is the part of it that the report draws.

    With inputs or sensors, `drives` are the same motion as it was measured, with its rests.
    On `one_path`, position alone gives the velocity, so that any dynamics would fit the motion.
    """

    description: list[str]
    kept_units: list[str]
    evidence: list[Evidence]
    few_paths: bool
    one_path: bool
    timed: bool
    validation: Samples
    pieces: list[Piece]
    excerpt: Piece
    drives: list[Stretch]
    partly_seen: bool = False  # if so, the model itself has given the states of the `pieces`
    disturbances: list[Span] = field(default_factory=list)
    disturbed: list[Stretch] = field(default_factory=list)  # around the first few, for the report

    @classmethod
    def of(
        cls, recording: Recording, prepared: Prepared, split: Split, validation: Sequence[Piece]
    ) -> Self:
        """Still without the evidence for the constraints."""
        pieces = prepared.pieces(_kept(prepared.within(split.test)))
        with_past = [
            Span(run, first - PAST * (last - first), last) for run, first, last in split.test
        ]
        return cls(
            description_of(recording, prepared, split),
            [*recording.kept_units.values()],
            [],
            prepared.are_paths and not split.whole_runs,
            False,
            prepared.timed,
            pooled(validation, MOST_VALIDATION),
            pieces,
            max(pieces, key=len)[:EXCERPT],
            _drives(prepared, cut(prepared.stretches, with_past, inside=True)),
        )

    @classmethod
    def of_tracked(
        cls,
        recording: Recording,
        prepared: Prepared,
        split: Split | None,
        model: FittedModel,
        estimate: Estimate | None,
    ) -> Self:
        """Where some of the state is not measured. Without a `split`, all the motion tests."""
        test = _kept(prepared.within(split.test) if split else prepared.motion)
        fit = tracked([x.episode for x in test], model, estimate, refit=True)
        pieces = []
        for number, (run, episode) in enumerate(test):
            times = [
                times_of(x.episode)[: len(episode.q) * (k == number)] for k, x in enumerate(test)
            ]
            q, qdot, qddot, u = fit.states_at(times)
            measured = np.c_[episode.q, np.nan * q[:, episode.q.shape[1] :]]
            pieces.append(Piece(run, times[number], measured, Samples(q, qdot, qdot, qddot, u)))
        return cls(
            description_of(recording, prepared, split),
            [*recording.kept_units.values()],
            [],
            split is not None and not split.whole_runs,
            False,
            True,
            pooled(pieces, MOST_VALIDATION),
            pieces,
            max(pieces, key=len)[:EXCERPT],
            test,
            partly_seen=True,
        )

    def with_disturbances(self, spans: list[Span], prepared: Prepared) -> Self:
        around: list[Stretch] = []
        for run, first, last in spans:
            for episode in (x.episode for x in prepared.stretches if x.run == run):
                t = times_of(episode)
                if len(around) < MOST_DRAWN and t[0] <= last and first <= t[-1]:
                    start = max(0, int(np.searchsorted(t, first)) - EXCERPT // 4)
                    around.append(Stretch(run, episode[start : start + EXCERPT]))
        distinct = {(x.run, times_of(x.episode)[0]): x for x in around}
        return replace(self, disturbances=spans, disturbed=[*distinct.values()])

    def without(
        self, spans: list[Span], calm: Prepared, split: Split, validation: Sequence[Piece]
    ) -> Self:
        """With the motion of `calm`, from which these spans were cut."""
        pieces = calm.pieces(_kept(calm.within(split.test)))
        return replace(
            self.with_disturbances(spans, calm),
            validation=pooled(validation, MOST_VALIDATION),
            pieces=pieces,
            excerpt=max(pieces, key=len)[:EXCERPT],
        )

    def with_warnings(self, lines: list[str]) -> Self:
        return replace(self, description=[*self.description, *lines])

    def tested_on(self, recording: Recording, prepared: Prepared) -> Self:
        pieces = prepared.pieces(_kept(prepared.motion))
        return replace(
            self,
            description=description_of(recording, prepared, None),
            timed=prepared.timed,
            pieces=pieces,
            excerpt=max(pieces, key=len)[:EXCERPT],
            drives=_drives(prepared, prepared.stretches),
            disturbances=[],
            disturbed=[],
        )

    @cached_property
    def test(self) -> Samples:
        return pooled(self.pieces, MOST_SCORED)

    @property
    def stretches(self) -> list[Stretch]:
        """The `pieces`, as they were measured."""
        return self.drives if self.partly_seen else [Stretch(x.run, x.episode) for x in self.pieces]

    def write(self, path: Path) -> None:
        parts = {
            "evidence": [asdict(each) for each in self.evidence],
            "validation": self.validation.arrays(),
            "pieces": [*map(_plain, self.pieces)],
            "excerpt": _plain(self.excerpt),
            "drives": [[run, x.t, x.q, x.u, x.readings] for run, x in self.drives],
            "disturbances": [[*x] for x in self.disturbances],
            "disturbed": [[run, x.t, x.q, None, x.readings] for run, x in self.disturbed],
        }
        keys = "description", "kept_units", "few_paths", "one_path", "timed", "partly_seen"
        write_archive(path, "recording", {key: getattr(self, key) for key in keys} | parts)

    @classmethod
    def read(cls, path: Path) -> Self:
        contents = read_archive(path, "recording")
        with expecting_whole(path):
            return cls(
                contents["description"],
                contents["kept_units"],
                [Evidence(**each) for each in contents["evidence"]],
                contents["few_paths"],
                contents["one_path"],
                contents["timed"],
                _samples(contents["validation"]),
                [*map(_piece, contents["pieces"])],
                _piece(contents["excerpt"]),
                [_stretch(*x) for x in contents["drives"]],
                contents.get("partly_seen", False),
                [Span(*x) for x in contents.get("disturbances", [])],
                [_stretch(*x) for x in contents.get("disturbed", [])],
            )


def description_of(recording: Recording, prepared: Prepared, split: Split | None) -> list[str]:
    lines = repr(recording).splitlines()
    if prepared.strays:
        lines.append(
            f"Ignored {prepared.strays:,} stray values, far off the path of their neighbours."
        )
    if (resting := sum(len(run.q) for run in recording.runs) - sample_count(prepared.motion)) > 0:
        lines.append(f"{resting:,} samples are at rest, or in stretches that are too short.")
    if split is None:
        return [
            *lines,
            "All of it is scored. That is a fair test only if the model never trained on it.",
        ]
    train, validation, test = (sample_count(prepared.within(spans)) for spans in split[:3])
    unit = "whole runs" if split.whole_runs else "blocks"
    return [
        *lines,
        f"Split in {unit}: {train:,} training, {validation:,} validation and "
        f"{test:,} test samples.",
    ]


def _kept(stretches: Sequence[Stretch]) -> list[Stretch]:
    """Stretches from all along the recording, up to a size that a run folder can bear."""
    spread = stretches[:: max(1, -(-sample_count(stretches) // MOST_KEPT))]
    before = accumulate((len(x.episode.q) for x in spread), initial=0)
    pairs = zip(spread, before, strict=False)
    return [
        Stretch(run, x[: MOST_KEPT - total]) for (run, x), total in pairs if total < MOST_KEPT - 100
    ]


def _drives(prepared: Prepared, stretches: Sequence[Stretch]) -> list[Stretch]:
    return _kept(
        [
            x
            for x in stretches
            if prepared.positions_alone
            and (x.episode.u is not None or x.episode.readings is not None)
        ]
    )


def _plain(piece: Piece) -> dict[str, Any]:
    return vars(piece) | {"samples": piece.samples.arrays()}


def _stretch(run: int, t: Any, q: Any, u: Any, readings: Any = None) -> Stretch:
    u, readings = (None if x is None else np.asarray(x) for x in (u, readings))
    return Stretch(run, Episode(np.asarray(t), np.asarray(q), u=u, readings=readings))


def _samples(values: dict[str, Any]) -> Samples:
    return Samples(**{key: np.asarray(x) for key, x in values.items()})


def _piece(values: dict[str, Any]) -> Piece:
    return Piece(
        values["run"],
        np.asarray(values["t"]),
        np.asarray(values["measured"]),
        _samples(values["samples"]),
    )
