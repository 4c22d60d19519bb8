"""Constraints that nest: each has the waves of an earlier one, turned by one more joint.

A row's entries are sums of sin w·q and cos w·q over its frequencies w. The k-th row of a chain of
bodies is a polynomial of degree k in the joints' sines and cosines, yet has only k frequencies.
Everything here is in scaled units, with the batch last.
"""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import pad

from nonholo.discovery.constraint_search import EXACT
from nonholo.discovery.constraints import ALIKE, MOST_SLIP, Evidence
from nonholo.models.layout import Frequency, joints_of
from nonholo.networks.models.waves import distinct, phases_of, waves_at
from nonholo.networks.starts.wave_fit import WaveFit

LEAST_SAMPLES, SAMPLES_AN_UNKNOWN = 1000, 30  # on which candidates are compared
ITERATIONS = 6
GAIN = 2.0  # by which a longer row must divide the slip of the best short one
FORMULA_DEPTH = 2  # a row with more frequencies has no short formula


class ScaledMotion(NamedTuple):
    """Positions and velocities (n, samples). `spread` undoes the positions' scaling."""

    q: Tensor
    velocity: Tensor
    spread: Tensor

    def waves(self, frequencies: Sequence[Frequency], part: slice = slice(None)) -> Tensor:
        return waves_at(phases_of(distinct(frequencies), self.spread), self.q[:, part])


class Link(NamedTuple):
    """A row's frequencies, with signs that agree, and the signed coordinate that came last."""

    frequencies: tuple[Frequency, ...]
    joint: Frequency

    def successors(self, joints: Sequence[int]) -> Iterator["Link"]:
        """A joint's angle may be measured from the body before it, or as that body's own is."""
        n, begun = len(self.joint), any(self.joint)
        for back in range(1 + begun):
            for index, sign in ((i, s) for i in joints for s in (1, -1)[: 1 + begun]):
                joint = tuple(sign * (i == index) for i in range(n))
                turned = (
                    tuple(a + b - back * c for a, b, c in zip(w, joint, self.joint, strict=True))
                    for w in (*self.frequencies, (0,) * n)
                )
                yield Link(tuple(turned), joint)


class Chain(NamedTuple):
    """Each row's frequencies and held-out slip. `beyond` is the slip of the best further row."""

    rows: tuple[tuple[Frequency, ...], ...]
    slips: list[float]
    beyond: float | None

    @property
    def depth(self) -> int:
        return max(map(len, self.rows), default=0)

    @property
    def is_whole(self) -> bool:
        """Whether no further constraint is likely."""
        return self.beyond is None or self.beyond > MOST_SLIP

    def evidence(self) -> list[Evidence]:
        """No noise model judges these, so only an exact one is said to hold."""
        rows = [Evidence(x, x, "holds" if x <= EXACT else "slips") for x in self.slips]
        return rows + [Evidence(x, x, "fails") for x in filter(None, [self.beyond])]


class Allowed:
    """The velocities that the rows so far allow, as a basis (samples, n, ·) at each sample.

    A row is given by its entries (n, samples).
    """

    def __init__(self, motion: ScaledMotion) -> None:
        n, count = motion.q.shape
        self.motion, self.basis = motion, torch.eye(n).to(motion.q).expand(count, n, n)

    def slip(self, entries: Tensor, b: Tensor | float = 0.0) -> float:
        """Against the row's own size at each sample, or it could hide where it is small."""
        size = (entries.T[:, None] @ self.basis)[:, 0].norm(dim=1)
        shares = ((entries * self.motion.velocity).sum(0) - b) / size
        return float(shares.nan_to_num(1.0).square().clamp(max=1).mean().sqrt())

    def accept(self, entries: Tensor) -> None:
        """A reflection turns the row's direction into the first of the basis, which goes."""
        mirror = entries.T[:, None] @ self.basis
        mirror[..., 0] += mirror.norm(dim=2).copysign(mirror[..., 0])
        mirror = mirror / mirror.norm(dim=2, keepdim=True).clamp_min(1e-150)
        self.basis = self.basis[..., 1:] - 2 * (self.basis @ mirror.mT) * mirror[..., 1:]


class Rows(Allowed):
    """Fits one row after another. A row is then its coefficients (n, waves)."""

    def __init__(self, motion: ScaledMotion) -> None:
        super().__init__(motion)
        self.joints: set[int] = set()

    def best(self, frequencies: Sequence[Frequency], briefly: bool = False) -> Tensor:
        """The least misfit for a given weight on the new joint's rate.

        Where there is no such rate, the row's size on the allowed velocities is given.
        """
        n, count = self.motion.q.shape
        enough = max(LEAST_SAMPLES, SAMPLES_AN_UNKNOWN * n * (2 * len(frequencies) + 1))
        part = slice(None, None, max(1, count // enough) if briefly else 1)
        waves, velocity = self.motion.waves(frequencies, part), self.motion.velocity[:, part]
        basis, fit = self.basis[part], WaveFit(velocity, waves)
        if len(frequencies) > 1 and (joints := joints_of(frequencies) - self.joints):
            pull = torch.zeros_like(velocity)
            pull[sorted(joints)] = 1
            row = fit.solved(pull)
        else:
            row = _most_novel(fit, basis)
        for _ in range(2):  # takes out the ridge's bias, if that is all that is left
            purer = row - fit.solved(fit.predicted(row) * velocity)
            row = purer if purer.norm() > row.norm() / 2 else row
        return row / _size(row @ waves, basis)

    def slip_of_any_other(self, judged: Allowed) -> float:
        """Of the best row outside the chain, which has b and the waves of every coordinate."""
        n, velocity = len(self.motion.q), self.motion.velocity
        each = [tuple(int(i == k) for i in range(n)) for k in range(n)]
        fit = WaveFit(
            torch.cat([velocity, -torch.ones_like(velocity[:1])]), self.motion.waves(each)
        )
        entries = _most_novel(fit, pad(self.basis, (0, 0, 0, 1))) @ judged.motion.waves(each)
        return judged.slip(entries[:-1], entries[-1])

    def add(self, frequencies: Sequence[Frequency], row: Tensor) -> None:
        self.joints |= joints_of(frequencies)
        self.accept(row @ self.motion.waves(frequencies))


def _size(entries: Tensor, basis: Tensor) -> Tensor:
    return (entries.T[:, None] @ basis).square().sum(2).mean().sqrt()


def _most_novel(fit: WaveFit, basis: Tensor) -> Tensor:
    """By inverse iteration."""
    row = torch.randn(fit.shape, generator=torch.Generator().manual_seed(0)).to(basis)
    for _ in range(ITERATIONS):
        entries = row @ fit.waves
        new = entries.T[:, None] @ basis @ basis.mT
        row = fit.solved(new[:, 0].T / _size(entries, basis))
    return row


def find_chain(train: ScaledMotion, held_out: ScaledMotion, most: int) -> Chain:
    """Up to `most` rows, and as far as they hold about as well as those before them."""
    n, fitted, judged = len(train.q), Rows(train), Allowed(held_out)
    root, links, slips = Link((), (0,) * n), list[Link](), list[float]()

    def families() -> Iterator[Iterator[Link]]:
        """The likeliest first: the chain goes on, one branches off, or a body has a second
        constraint, as a wheel that also rolls."""
        joints = [i for i in range(n) if i not in fitted.joints]
        yield from (x.successors(joints) for x in reversed(dict.fromkeys(links)))
        yield iter(dict.fromkeys(x for x in links if len(x.frequencies) > FORMULA_DEPTH))
        firsts = dict.fromkeys(x for x in links if len(x.frequencies) == 1)
        yield (x for first in firsts for x in first.successors(sorted(fitted.joints)))

    def best_of(candidates: Iterator[Link]) -> tuple[float, Link]:
        best = math.inf, root
        for link in candidates:
            row = fitted.best(link.frequencies, briefly=True)
            best = min(best, (judged.slip(row @ held_out.waves(link.frequencies)), link))
            if best[0] <= EXACT:
                break
        return best

    while len(links) < most:
        limit = min(MOST_SLIP, ALIKE * max([*slips, EXACT])) if slips else MOST_SLIP
        short = (x for x in dict.fromkeys(links) if 1 < len(x.frequencies) <= FORMULA_DEPTH)
        slip, link = plain = best_of(iter([*root.successors(range(n)), *short]))
        for family in families() if slip > EXACT else ():
            if (longer := best_of(family))[0] < plain[0] / GAIN:
                slip, link = min((slip, link), longer)
            if slip <= limit:
                break
        if slip > limit:
            beyond = min(slip, fitted.slip_of_any_other(judged)) if links else slip
            return Chain(tuple(x.frequencies for x in links), slips, beyond)
        fitted.add(link.frequencies, row := fitted.best(link.frequencies, briefly=True))
        judged.accept(row @ held_out.waves(link.frequencies))
        links.append(link)
        slips.append(slip)
    return Chain(tuple(x.frequencies for x in links), slips, None)


def fitted_rows(rows: Sequence[Sequence[Frequency]], motion: ScaledMotion) -> Tensor:
    """The coefficients (m, n, waves) of these rows, on the waves of all of them."""
    fitted, every = Rows(motion), distinct(w for row in rows for w in row)
    coefficients = motion.q.new_zeros(len(rows), len(motion.q), 2 * len(every) + 1)
    for own, frequencies in zip(coefficients, rows, strict=True):
        places = [every.index(w) for w in distinct(frequencies)]
        fitted.add(frequencies, row := fitted.best(frequencies))
        own[:, [*places, *(len(every) + x for x in places), -1]] = row
    return coefficients
