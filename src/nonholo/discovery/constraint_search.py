"""Successive short constraints that the increments obey.

For a set of terms, the best constraint has the least misfit for its spread: a small generalised
eigenproblem. The sets are searched by a beam, and each term has a penalty.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from nonholo.components.terms import Product, Term, constraint_term
from nonholo.cores import in_threads
from nonholo.discovery.increments import Increments
from nonholo.discovery.library import Library

GAIN = 1.15  # by which one more term must divide the slip, on ample data
MOST_TERMS = 9
BEAM, JUDGED = 40, 200  # sets of one size that are carried on, and that are solved exactly
JUDGED_WINDOWS = 200
PURSUITS = [(1, 1e-5), (2, 1e-5), (np.inf, 1e-3)]  # the highest degree, and the ridge
FOLDS = 5
EXACT = 1e-6  # a smaller slip is as good as none
Best = tuple[float, float, np.ndarray, np.ndarray]  # a score, its slip, terms and coefficients


@dataclass(frozen=True)
class Candidate:
    """`slip` is a share of the usual speed, and `held_out` the same on motion left out of the fit.

    `elsewhere` is what most of the motion exceeds, where whole episodes are left out.
    `score` is the logarithm of the slip plus the terms' penalty: below zero, it is worth them.
    """

    values: dict[Term, float]
    normal: np.ndarray  # in each window, among the velocities that were still allowed
    slip: float
    held_out: float
    elsewhere: float
    score: float


class ConstraintSearch:
    def __init__(
        self, increments: Increments, products: Sequence[Product], library: Library
    ) -> None:
        averages, self.g = increments.averages, increments.functions
        count, _, width = averages.shape
        self.products, self.n = products, width - 1
        velocities = averages[:, products.index(()), :-1]
        self.speed = np.sqrt((velocities**2).mean(0)).clip(1e-300)
        self.g = self.g / (sizes := np.sqrt((self.g**2).mean(0)).clip(1e-300))
        self.mean_g = averages[..., -1] / sizes
        self.size = np.outer(sizes, np.r_[self.speed, 1]).ravel()
        self.design = averages.reshape(count, -1) / self.size
        self.misfit = self.design.T @ self.design / count
        self.function, self.velocity = np.divmod(np.arange(len(self.size)), width)
        # How often the velocity changes by its own size: the independent events in the data.
        self.events = count * min(
            1, np.sqrt((np.diff(velocities / self.speed, axis=0) ** 2).mean())
        )
        # Precise data show finer changes too, up to one in every two windows.
        self.events = float(np.clip(count / 2, self.events, 2 * self.events))
        penalty = np.log(GAIN) + np.log(len(self.size)) / max(self.events, 1)
        self.degree = np.array([*map(library.degree, products)])[self.function]
        self.penalties = penalty * (1 + self.degree / 2)
        self.episode, self._found = increments.episode, dict[tuple[int, bool], Candidate]()
        self.accepted, self.entries = 0, increments.velocities
        # Takes a constraint's entries to its normal, among the velocities that are still allowed.
        self.free = np.tile(np.eye(width, self.n), (count, 1, 1))
        if increments.slopes is not None:
            speed = self.speed[: increments.slopes.shape[2]]
            self.free = increments.slopes * speed / np.r_[self.speed, 1][:, None]

    def candidate(self, affine: bool) -> Candidate:
        """The best next one, measured only in the velocities that the accepted ones allow."""
        if (self.accepted, affine) not in self._found:
            self._found[self.accepted, affine] = self._sought(affine)
        return self._found[self.accepted, affine]

    def _sought(self, affine: bool) -> Candidate:
        self.allowed = (self.velocity < self.n) | affine
        spread = _spread(self.g, self.free @ self.free.mT)
        score, slip, terms, coefficients = self._best(spread)
        values = {
            constraint_term(self.accepted, self.products[self.function[k]], *self.entries[v]): x
            for k, v, x in zip(
                terms,
                self.velocity[terms].tolist(),
                (coefficients / self.size[terms]).tolist(),
                strict=True,
            )
        }
        normal = (self._normals(self.g, terms[None], coefficients[None]) @ self.free)[:, 0]
        rows, starts = np.arange(len(self.g)), np.flatnonzero(np.diff(self.episode)) + 1
        squares = self._held_out(terms, spread, np.array_split(rows, min(FOLDS, len(rows))))
        held_out, elsewhere = float(np.sqrt(squares.mean())), 0.0
        if len(starts) > 1:  # one run alone may show a term, so the worst of them does not count
            groups = np.array_split(np.r_[0, starts], min(FOLDS, len(starts) + 1))
            squares = self._held_out(terms, spread, np.split(rows, [x[0] for x in groups[1:]]))
            elsewhere = float(np.sqrt(np.quantile(squares, 0.25)))
        return Candidate(values, normal, slip, held_out, elsewhere, score)

    def accept(self, normal: np.ndarray) -> None:
        """A constraint's, in each window, in units of the usual speeds."""
        normal = normal / np.linalg.norm(normal, axis=1, keepdims=True).clip(1e-150)
        self.free = self.free - self.free @ normal[:, :, None] * normal[:, None]
        self.accepted += 1

    def _best(self, spread: np.ndarray) -> Best:
        found = in_threads(partial(self._by_beam, spread), [False, True])
        return min(found, key=lambda x: x[0])

    def _by_beam(self, spread: np.ndarray, from_pursuits: bool) -> Best:
        """It starts from the sets that the pursuits find, or else from single terms."""
        found, windows = [], slice(None, None, -(-len(self.g) // JUDGED_WINDOWS))

        def judged(sets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            """The best of these sets, with their coefficients."""
            sets = np.unique(np.sort(sets, 1), axis=0)
            coefficients = _least_misfit(self.misfit, spread, sets)
            slips = np.sqrt(self._square_slips(sets, coefficients, windows).mean(0))
            # As in Akaike's corrected criterion: nearly as many terms as events fit anything.
            spare = max(1 - (sets.shape[1] - 1) / max(self.events, 1), 0.1)
            scores = np.log(slips) + self.penalties[sets].sum(1) / spare
            order = scores.argsort()[:BEAM]
            found.append(
                (scores[order[0]], slips[order[0]], sets[order[0]], coefficients[order[0]])
            )
            return sets[order], coefficients[order]

        def shrunk(sets: np.ndarray, least: int) -> tuple[np.ndarray, np.ndarray]:
            beam = judged(sets)
            while (size := beam[0].shape[1]) > least:
                beam = judged(np.concatenate([np.delete(beam[0][:20], k, 1) for k in range(size)]))
            return beam

        def grown(beam: tuple[np.ndarray, np.ndarray]) -> np.ndarray:
            while beam[0].shape[1] < min(MOST_TERMS, self.allowed.sum()):
                beam = judged(self._grown(*beam, spread))
            return beam[0]

        if from_pursuits:
            plain = np.flatnonzero((self.velocity < self.n) & (self.degree <= 1))
            start = shrunk(np.concatenate([self._pursued(spread[plain], *x) for x in PURSUITS]), 3)
        else:
            start = judged(np.flatnonzero(self.velocity < self.n)[:, None])
        shrunk(grown(start), 2)
        score, slip, terms, coefficients = min(found, key=lambda x: x[0])
        return float(score), float(slip), terms, coefficients

    def _pursued(self, overlaps: np.ndarray, degree: float, ridge: float) -> np.ndarray:
        """For each plain term, a sparse constraint that overlaps it, by reweighted least squares.

        This finds terms that are of no help until all are there, which a beam cannot.
        """
        count = min(MOST_TERMS, self.allowed.sum())
        limit = max(degree, np.sort(self.degree[self.allowed])[count - 1])
        terms = np.flatnonzero(self.allowed & (self.degree <= limit))
        weights = ridge * 3.0**self.degree
        normal = self.misfit[np.ix_(terms, terms)] + np.diag(weights[terms])
        values = np.abs(np.linalg.solve(normal, overlaps[:, terms].T)).T
        sets = np.tile(terms, (len(overlaps), 1))
        while (size := sets.shape[1]) > count:
            keep = (-values).argsort(1)[:, : min(100, max(count, int(0.8 * size)))]
            sets, values = (np.take_along_axis(x, keep, 1) for x in (sets, values))
            shares = (values / values[:, :1].clip(1e-300)).clip(1e-6)
            normal = self.misfit[sets[:, :, None], sets[:, None]]
            normal += np.eye(sets.shape[1]) * (weights[sets] / shares)[:, None]
            right = np.take_along_axis(overlaps, sets, 1)
            values = np.abs(np.linalg.solve(normal, right[..., None]))[..., 0]
        return sets

    def _grown(self, sets: np.ndarray, coefficients: np.ndarray, spread: np.ndarray) -> np.ndarray:
        """The most promising sets with one more term, by the eigenproblem in two dimensions."""
        misfit, block = self.misfit[sets], (sets[:, :, None], sets[:, None])
        regression = np.linalg.inv(self.misfit[block] + 1e-12 * np.eye(sets.shape[1])) @ misfit
        new_misfit = (np.diag(self.misfit) - (regression * misfit).sum(1)).clip(0) + 1e-12
        reach = spread[sets] - spread[block] @ regression
        new = (np.diag(spread) - (regression * (spread[sets] + reach)).sum(1) - 1e-3) / new_misfit
        mixed = (coefficients[:, None] @ reach)[:, 0] ** 2 / new_misfit
        old = (coefficients[:, None] @ spread[block] @ coefficients[..., None])[..., 0]
        ratio = (old + new) / 2 + np.sqrt(((old - new) / 2) ** 2 + mixed)
        scores = (
            self.penalties[sets].sum(1)[:, None] + self.penalties - np.log(ratio.clip(1e-9)) / 2
        )
        scores[:, ~self.allowed] = np.inf
        np.put_along_axis(scores, sets, np.inf, 1)
        count = min(JUDGED, int(np.isfinite(scores).sum()) - 1)
        parent, term = np.unravel_index(
            scores.ravel().argpartition(count)[: count + 1], scores.shape
        )
        return np.c_[sets[parent], term]

    def _normals(self, g: np.ndarray, sets: np.ndarray, coefficients: np.ndarray) -> np.ndarray:
        """(windows, sets, n + 1)"""
        entries = np.zeros((self.g.shape[1], len(sets), self.n + 1))
        entries[self.function[sets], np.arange(len(sets))[:, None], self.velocity[sets]] = (
            coefficients
        )
        used = np.unique(self.function[sets])
        return np.tensordot(g[:, used], entries[used], 1)

    def _square_slips(
        self, sets: np.ndarray, coefficients: np.ndarray, windows: slice
    ) -> np.ndarray:
        """Against the constraint's own size in each window, or it could hide where it is small."""
        normals = (self._normals(g[windows], sets, coefficients) for g in (self.g, self.mean_g))
        parts = (x @ self.free[windows] for x in normals)
        reach = np.minimum(*(np.einsum("wsk,wsk->ws", x, x) for x in parts))
        misses = np.einsum("wsk,sk->ws", self.design[windows][:, sets], coefficients)
        return np.asarray((misses**2 / reach.clip(1e-300)).clip(EXACT**2, 1))

    def _held_out(
        self, terms: np.ndarray, spread: np.ndarray, parts: list[np.ndarray]
    ) -> np.ndarray:
        """The square slips of each part in turn, with the coefficients fitted to the others."""
        squares, every = [], np.arange(len(terms))[None]
        for part in parts:
            rest = np.delete(self.design[:, terms], part, 0)
            fitted = _least_misfit(rest.T @ rest / len(self.g), spread[np.ix_(terms, terms)], every)
            squares.append(self._square_slips(terms[None], fitted, slice(part[0], part[-1] + 1)))
        return np.concatenate(squares)


def _spread(g: np.ndarray, free: np.ndarray) -> np.ndarray:
    """The mean square of a constraint's size along the velocities that are `free`."""
    weighted = (g[:, :, None] * free.reshape(len(g), 1, -1)).reshape(len(g), -1)
    count, width = g.shape[1], free.shape[1]
    spread = (g.T @ weighted / len(g)).reshape(count, count, width, width)
    return spread.transpose(0, 2, 1, 3).reshape(count * width, -1)


def _least_misfit(misfit: np.ndarray, spread: np.ndarray, sets: np.ndarray) -> np.ndarray:
    """Each set's coefficients, with a misfit of one. Terms that merely cancel gain nothing."""
    block, eye = (sets[:, :, None], sets[:, None]), np.eye(sets.shape[1])
    root = np.linalg.inv(np.linalg.cholesky(misfit[block] + EXACT**2 * eye))
    vectors = np.linalg.eigh(root @ (spread[block] - 1e-3 * eye) @ root.mT).eigenvectors
    return np.asarray((root.mT @ vectors[..., -1:])[..., 0])
