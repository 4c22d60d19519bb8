"""From a recording to samples: cut where it is broken, and differentiated."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from nonholo.data.cutting import Numbered, stretches, unbroken, without_jolts
from nonholo.data.mass import MassMatrix, with_momenta
from nonholo.data.mending import filled, marked
from nonholo.data.recording import Episode, Recording
from nonholo.data.samples import Samples
from nonholo.data.smoothing import choose_spacings, smoothed
from nonholo.errors import InputError
from nonholo.mechanics.dynamics import Form

STILL = 0.02  # of the usual speed
SHORTEST_PIECE = 20
FEWEST_SAMPLES = 100


@dataclass(frozen=True)
class Piece:
    """Unbroken motion, with the positions as `measured`. Without times, `t` counts the rows."""

    run: int
    t: Tensor
    measured: Tensor
    samples: Samples

    def __len__(self) -> int:
        return len(self.t)

    def __getitem__(self, rows: slice) -> "Piece":
        return Piece(self.run, self.t[rows], self.measured[rows], self.samples[rows])


class Prepared(NamedTuple):
    """`spacings` are the smoother's, in samples; empty if nothing had to be differentiated."""

    pieces: list[Piece]
    spacings: list[int]
    timed: bool
    paths: bool  # whether each row follows on from the one before
    raw: list[tuple[Episode, Episode]]  # each run's positions with NaN for lost cells, and filled
    strays: int

    def with_momenta(self, mass: MassMatrix) -> "Prepared":
        pieces = [replace(x, samples=with_momenta(x.samples, mass)) for x in self.pieces]
        return self._replace(pieces=pieces)


def prepare(recording: Recording, form: Form, mass: MassMatrix | None = None) -> Prepared:
    given = set(recording.quantities)
    if form == "p" and "p" not in given and mass is None:
        raise InputError(
            "A Hamiltonian model needs momenta, and the recording has none. Add columns p_x, "
            "give the mass matrix, or use model=lagrangian."
        )
    own_momenta = form == "p" and "p" in given
    chains = [["q", "qdot"], ["p", "pdot"]] if own_momenta else [["q", "qdot", "qddot"]]
    missing = [chain for chain in chains if chain[-1] not in given or chain[1] not in given]
    if missing and "t" not in given:
        raise InputError(f"The recording has neither times nor {missing[0][-1]}. Give rate=HZ.")
    positions_alone = "t" in given and given.isdisjoint({"qddot", "p"})
    raw = [(own := marked(run), filled(own)) for run in recording.runs] if positions_alone else []
    lost = sum(int(np.isnan(run.partial.q).sum()) for run in recording.runs if run.partial)
    strays = sum(int(np.isnan(own.q).sum()) for own, _ in raw) - lost * bool(raw)
    runs = [
        (number, part)
        for number, run in enumerate([whole for _, whole in raw] or recording.runs)
        for part in unbroken(run, to_smooth=bool(missing))
    ]
    runs = _long_enough(runs, SHORTEST_PIECE if missing else 1)
    smooth, spacings = _differentiated_runs(runs, missing, given)
    if "qdot" not in given and (calm := without_jolts(runs, smooth, spacings)):
        runs = _long_enough(calm, SHORTEST_PIECE)
        smooth, spacings = _differentiated_runs(runs, missing, given)
    pieces = [
        Piece(
            number,
            torch.tensor(_times(run)),
            torch.tensor(measured.q),
            _samples(run, own_momenta),
        )
        for (number, measured), run in zip(runs, smooth, strict=True)
    ]
    # A spline's ends are loose. A very coarse one, as for a steady speed, has little noise even so.
    usual = int(np.quantile([len(piece) for piece in pieces], 0.75))
    margin = min(max(spacings, default=0), max(min(spacings, default=0), usual // 10))
    pieces = [piece[margin : len(piece) - margin] for piece in pieces if len(piece) > 3 * margin]
    _require_enough(sum(map(len, pieces)))
    pieces = _without_standstills(pieces) if missing else pieces
    _require_enough(sum(map(len, pieces)))
    paths = bool(spacings) or _are_paths(pieces)
    prepared = Prepared(pieces, spacings, "t" in given, paths, raw, strays)
    return prepared if form == "qdot" or own_momenta or not mass else prepared.with_momenta(mass)


def _are_paths(pieces: list[Piece]) -> bool:
    """Whether the rows step along their velocities. A column of times does not settle it."""
    samples = Samples.joined([piece.samples for piece in pieces])[:5000]
    unit = samples.qdot.std(0).clamp_min(1e-300)
    steps, velocities = samples.q.diff(dim=0) / unit, samples.qdot[1:] / unit
    return bool(torch.cosine_similarity(steps, velocities, eps=1e-100).quantile(0.25) > 0.9)


def pooled(pieces: list[Piece], most: int) -> Samples:
    samples = Samples.joined([piece.samples for piece in pieces])
    return samples[torch.linspace(0, len(samples) - 1, min(most, len(samples))).long()]


def _times(run: Episode) -> np.ndarray:
    return np.arange(len(run.q), dtype=float) if run.t is None else run.t


def _require_enough(count: int) -> None:
    if count < FEWEST_SAMPLES:
        raise InputError(
            f"The recording has {count} usable samples of motion: expected at least "
            f"{FEWEST_SAMPLES}, in unbroken stretches of {SHORTEST_PIECE} or more. "
            "Record for longer."
        )


def _long_enough(runs: Numbered, shortest: int) -> Numbered:
    runs = [(number, run) for number, run in runs if len(run.q) >= shortest]
    _require_enough(sum(len(run.q) for _, run in runs))
    return runs


def _differentiated_runs(
    runs: Numbered, chains: list[list[str]], given: set[str]
) -> tuple[list[Episode], list[int]]:
    done, spacings = [run for _, run in runs], []
    for chain in chains:
        # Differentiate the highest quantity that was measured.
        chain = chain[1:] if chain[1] in given else chain
        own = choose_spacings([(_times(x), x.arrays()[chain[0]]) for x in done], len(chain) - 1)
        done = [_differentiated(run, chain, own) for run in done]
        spacings += own
    return done, spacings


def _differentiated(run: Episode, chain: list[str], spacings: list[int]) -> Episode:
    derivatives = smoothed(_times(run), run.arrays()[chain[0]], spacings, len(chain) - 1)
    changes: dict[str, Any] = dict(zip(chain, derivatives, strict=True))
    return replace(run, **changes)


def _samples(run: Episode, momenta: bool) -> Samples:
    arrays = {key: torch.tensor(value) for key, value in run.arrays().items()}
    q, qdot = arrays["q"], arrays["qdot"]
    u = arrays.get("u", q[:, :0])
    if momenta:
        return Samples(q, arrays["p"], qdot, arrays["pdot"], u)
    return Samples(q, qdot, qdot, arrays["qddot"], u)


def _without_standstills(pieces: list[Piece]) -> list[Piece]:
    """At rest every direction looks forbidden. A mere turning point is too short to be cut."""
    usual = np.quantile(pooled(pieces, 100_000).qdot.abs().numpy(), 0.99, axis=0)
    moving = []
    for piece in pieces:
        keep = np.ones(len(piece), bool)
        for rest in stretches((piece.samples.qdot.abs().numpy() <= STILL * usual).all(1)):
            keep[rest] = rest.stop - rest.start < SHORTEST_PIECE
        moving += [piece[rows] for rows in stretches(keep)]
    return moving
