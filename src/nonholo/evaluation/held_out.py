"""What a run keeps of its recording: the held-out motion, and how the choices were made."""

from dataclasses import asdict, dataclass, replace
from functools import cached_property
from itertools import accumulate
from pathlib import Path
from typing import Any, Self

import torch

from nonholo.data.cutting import Numbered
from nonholo.data.drives import cut, samples_of, spans_of, whole_drives
from nonholo.data.preparing import Piece, Prepared, pooled
from nonholo.data.recording import Episode, Recording
from nonholo.data.samples import Samples
from nonholo.data.splitting import MOST_TRAINING_SAMPLES, Split
from nonholo.discovery.constraints import Evidence
from nonholo.storage.archive import expecting_whole, read_archive, write_archive

MOST_KEPT = 50_000  # samples
MOST_SCORED = 5000
EXCERPT = 3000


@dataclass(frozen=True)
class HeldOut:
    """`pieces` are the test motion. `excerpt` is the start of the data, for the report.

    `drives` are the test motion as it was measured, where there are inputs.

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
    drives: Numbered

    @classmethod
    def of(
        cls,
        recording: Recording,
        prepared: Prepared,
        split: Split,
        validation: Samples,
    ) -> Self:
        """Still without the evidence for the constraints."""
        train, chosen, test = (
            sum(map(len, x)) for x in (split.train, split.validation, split.test)
        )
        unit = "whole runs" if split.whole_runs else "blocks"
        held = (
            f"Split in {unit}: {train:,} training, {chosen:,} validation and {test:,} test samples."
        )
        if train > MOST_TRAINING_SAMPLES:
            held += f" Networks train on {MOST_TRAINING_SAMPLES:,} of the first, evenly spaced."
        if between := sum(map(len, prepared.pieces)) - train - chosen - test:
            held += f" Another {between:,} keep the blocks apart."
        description = [*_describe(recording, prepared), held]
        return cls(
            description,
            [*recording.kept_units.values()],
            [],
            prepared.paths and not split.whole_runs,
            False,
            prepared.timed,
            validation,
            _kept(split.test),
            _excerpt(prepared),
            _kept_drives(cut(whole_drives(prepared), spans_of(split.test, split.whole_runs), True)),
        )

    def tested_on(self, recording: Recording, prepared: Prepared) -> Self:
        description = [
            *_describe(recording, prepared),
            "All of it is scored. That is a fair test only if the model never trained on it.",
        ]
        pieces, excerpt = _kept(prepared.pieces), _excerpt(prepared)
        drives = _kept_drives(whole_drives(prepared))
        return replace(
            self,
            description=description,
            timed=prepared.timed,
            pieces=pieces,
            excerpt=excerpt,
            drives=drives,
        )

    @cached_property
    def test(self) -> Samples:
        return pooled(self.pieces, MOST_SCORED)

    @cached_property
    def driven(self) -> Samples:
        """The test motion as a vehicle is scored on it."""
        return samples_of(self.drives) or self.test

    def write(self, path: Path) -> None:
        parts = {
            "evidence": [asdict(each) for each in self.evidence],
            "validation": _own(self.validation.arrays()),
            "pieces": [_plain(piece) for piece in self.pieces],
            "excerpt": _plain(self.excerpt),
            "drives": [[run, *map(torch.tensor, (x.t, x.q, x.u))] for run, x in self.drives],
        }
        scalars = {
            key: getattr(self, key)
            for key in ("description", "kept_units", "few_paths", "one_path", "timed")
        }
        write_archive(path, "recording", scalars | parts)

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
                Samples(**contents["validation"]),
                [_piece(each) for each in contents["pieces"]],
                _piece(contents["excerpt"]),
                [
                    (run, Episode(t.numpy(), q.numpy(), u=u.numpy()))
                    for run, t, q, u in contents.get("drives", [])
                ],
            )


def _describe(recording: Recording, prepared: Prepared) -> list[str]:
    lines = repr(recording).splitlines()
    if prepared.strays:
        lines.append(
            f"Ignored {prepared.strays:,} stray values, far off the path of their neighbours."
        )
    if prepared.spacings:
        spacings, count = ", ".join(map(str, prepared.spacings)), len(prepared.pieces)
        lines.append(f"Smoothed with a knot every {spacings} samples. Unbroken pieces: {count}.")
    if (cut := sum(len(run.q) for run in recording.runs) - sum(map(len, prepared.pieces))) > 0:
        lines.append(f"The pieces lack {cut:,} samples: at rest, in jolts, and at their ends.")
    return lines


def _kept(pieces: list[Piece]) -> list[Piece]:
    """Pieces from all along the recording, up to a size that a run folder can bear."""
    spread = pieces[:: -(-sum(map(len, pieces)) // MOST_KEPT)]
    before = accumulate(map(len, spread), initial=0)
    return [
        x[: MOST_KEPT - total]
        for x, total in zip(spread, before, strict=False)
        if total < MOST_KEPT
    ]


def _kept_drives(drives: Numbered) -> Numbered:
    before = accumulate((len(x.q) for _, x in drives), initial=0)
    own = zip(drives, before, strict=False)
    return [(run, x[: MOST_KEPT - total]) for (run, x), total in own if total < MOST_KEPT - 1]


def _excerpt(prepared: Prepared) -> Piece:
    return max(prepared.pieces[:20], key=len)[:EXCERPT]


def _own(tensors: dict[str, Any]) -> dict[str, Any]:
    """A slice would be saved with all that it was cut from."""
    return {key: tensor.clone() for key, tensor in tensors.items()}


def _plain(piece: Piece) -> dict[str, Any]:
    return {"run": piece.run, "samples": _own(piece.samples.arrays())} | _own(
        {"t": piece.t, "measured": piece.measured}
    )


def _piece(values: dict[str, Any]) -> Piece:
    return Piece(values["run"], values["t"], values["measured"], Samples(**values["samples"]))
