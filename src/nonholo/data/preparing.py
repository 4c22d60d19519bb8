"""From a recording to samples: cut where it is broken, differentiated, and split three ways."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from nonholo.data.recording import Recording, Run
from nonholo.data.samples import Samples
from nonholo.data.smoothing import choose_spacings, smoothed
from nonholo.errors import InputError
from nonholo.mechanics.calculus import matvec, rate_of_gradient
from nonholo.mechanics.dynamics import Form

GAP = 4.5  # usual steps; a few lost frames are bridged
FROZEN = 5  # equal rows in a row: a standstill, or a tracker that repeats its last fix
GLITCH = 8.0  # times the speed that all but a twentieth of the steps keep below
STILL = 0.02  # of the usual speed
SHORTEST_PIECE = 20
FEWEST_SAMPLES = 100
MOST_TRAINING_SAMPLES = 200_000
LEAST_SHARE = 0.04  # of the samples, in each set
MassMatrix = Callable[[Tensor], Tensor]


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


class Split(NamedTuple):
    train: list[Piece]
    validation: list[Piece]
    test: list[Piece]
    whole_runs: bool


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
    runs = [
        (number, part)
        for number, run in enumerate(recording.runs)
        for part in _unbroken(run, to_smooth=bool(missing))
        if len(part.q) >= (SHORTEST_PIECE if missing else 1)
    ]
    _require_enough(sum(len(run.q) for _, run in runs))
    measured, spacings = [run.q for _, run in runs], []
    for chain in missing:
        # Differentiate the highest quantity that was measured.
        chain = chain[1:] if chain[1] in given else chain
        own = choose_spacings(
            [(_times(run), run.arrays()[chain[0]]) for _, run in runs], len(chain) - 1
        )
        runs = [(number, _differentiated(run, chain, own)) for number, run in runs]
        spacings += own
    pieces = [
        Piece(
            number,
            torch.tensor(_times(run)),
            torch.tensor(q),
            _samples(run, form, None if own_momenta else mass),
        )
        for (number, run), q in zip(runs, measured, strict=True)
    ]
    # A spline's ends are loose. A very coarse one, as for a steady speed, has little noise even so.
    usual = int(np.quantile([len(piece) for piece in pieces], 0.75))
    margin = min(max(spacings, default=0), max(min(spacings, default=0), usual // 10))
    pieces = [piece[margin : len(piece) - margin] for piece in pieces if len(piece) > 3 * margin]
    _require_enough(sum(map(len, pieces)))
    pieces = _without_standstills(pieces) if missing else pieces
    _require_enough(sum(map(len, pieces)))
    return Prepared(pieces, spacings, "t" in given)


def hold_out(prepared: Prepared) -> Split:
    """Whole runs where there are enough, or else blocks: neighbouring samples are near copies."""
    pieces, total = prepared.pieces, sum(map(len, prepared.pieces))
    place = {run: index for index, run in enumerate(sorted({piece.run for piece in pieces}))}
    split = _dealt([(place[piece.run], piece) for piece in pieces], whole_runs=True)
    if all(sum(map(len, each)) >= LEAST_SHARE * total for each in split[:3]):
        return split
    size = total / (7 * min(4, 2 + total // 10_000))
    guard = int(min(6 * max(prepared.spacings, default=0), size / 3))  # a spline's reach
    blocks = [block for piece in pieces for block in _blocks(piece, size, guard)]
    # A model can bridge a block in the middle by having memorised the path, but not the end.
    split = _dealt(list(enumerate(blocks[:-2])), whole_runs=False)
    return split._replace(test=split.test + blocks[-2:])


def _dealt(units: list[tuple[int, Piece]], whole_runs: bool) -> Split:
    """Of every seven units, the second validates and the fourth tests."""
    train = [piece for index, piece in units if index % 7 not in (1, 3)]
    validation, test = ([piece for index, piece in units if index % 7 == x] for x in (1, 3))
    return Split(train, validation, test, whole_runs)


def pooled(pieces: list[Piece], most: int) -> Samples:
    samples = Samples.joined([piece.samples for piece in pieces])
    return samples[torch.linspace(0, len(samples) - 1, min(most, len(samples))).long()]


def _times(run: Run) -> np.ndarray:
    return np.arange(len(run.q), dtype=float) if run.t is None else run.t


def _require_enough(count: int) -> None:
    if count < FEWEST_SAMPLES:
        raise InputError(
            f"The recording has {count} usable samples of motion: expected at least "
            f"{FEWEST_SAMPLES}, in unbroken stretches of {SHORTEST_PIECE} or more. "
            "Record for longer."
        )


def _stretches(keep: np.ndarray) -> Iterator[slice]:
    edges = np.flatnonzero(np.diff(np.r_[False, keep, False]))
    return map(slice, edges[::2], edges[1::2])


def _unbroken(run: Run, to_smooth: bool) -> list[Run]:
    if run.t is None or len(run.t) < 2:
        return [run]
    steps = np.diff(run.t)
    joined = steps < GAP * np.median(steps)
    if to_smooth:
        for speed in np.abs(np.diff(run.q, axis=0)).T / steps:
            if speed.any():
                joined &= speed <= GLITCH * np.quantile(speed[speed > 0], 0.95)
        for repeats in _stretches((np.diff(run.q, axis=0) == 0).all(1)):
            if repeats.stop - repeats.start >= FROZEN:
                joined[repeats.start : repeats.stop + 1] = False  # and the jump that ends it
    return [run[links.start : links.stop + 1] for links in _stretches(joined)]


def _differentiated(run: Run, chain: list[str], spacings: list[int]) -> Run:
    derivatives = smoothed(_times(run), run.arrays()[chain[0]], spacings, len(chain) - 1)
    return replace(run, **dict(zip(chain, derivatives, strict=True)))


def _samples(run: Run, form: Form, mass: MassMatrix | None) -> Samples:
    arrays = {key: torch.tensor(value) for key, value in run.arrays().items()}
    q, qdot = arrays["q"], arrays["qdot"]
    u = arrays.get("u", q[:, :0])
    if form == "p" and mass is None:
        return Samples(q, arrays["p"], qdot, arrays["pdot"], u)
    samples = Samples(q, qdot, qdot, arrays["qddot"], u)
    return samples if form == "qdot" or mass is None else with_momenta(samples, mass)


def with_momenta(samples: Samples, mass: MassMatrix) -> Samples:
    def kinetic(q: Tensor, qdot: Tensor) -> Tensor:
        return (qdot * matvec(mass(q), qdot)).sum(-1) / 2

    q, qdot = samples.q, samples.qdot
    pdot = rate_of_gradient(kinetic, q, qdot, qdot, samples.motion_rate).detach()
    return replace(samples, motion=matvec(mass(q), qdot), motion_rate=pdot)


def _without_standstills(pieces: list[Piece]) -> list[Piece]:
    """At rest every direction looks forbidden. A mere turning point is too short to be cut."""
    usual = np.quantile(pooled(pieces, 100_000).qdot.abs().numpy(), 0.99, axis=0)
    moving = []
    for piece in pieces:
        keep = np.ones(len(piece), bool)
        for rest in _stretches((piece.samples.qdot.abs().numpy() <= STILL * usual).all(1)):
            keep[rest] = rest.stop - rest.start < SHORTEST_PIECE
        moving += [piece[rows] for rows in _stretches(keep)]
    return moving


def _blocks(piece: Piece, size: float, guard: int) -> list[Piece]:
    edges = np.linspace(0, len(piece), max(1, round(len(piece) / size)) + 1).astype(int)
    return [piece[first + guard * (first > 0) : last] for first, last in pairwise(edges)]
