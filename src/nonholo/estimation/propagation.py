"""How far a forecast may be off: its errors, carried along it by the linearised equations.

They come from the starting state, from the coefficients, and from how far the noise
model lets the equations fail.
"""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
from scipy import sparse

from nonholo.components.actuators import Actuators
from nonholo.components.recipe import key_from_plain
from nonholo.data.samples import Samples
from nonholo.equations.expressions import Key
from nonholo.estimation.collocation import Collocation
from nonholo.estimation.estimate import Estimate
from nonholo.estimation.linear_algebra import inverses
from nonholo.estimation.quantities import States
from nonholo.estimation.single_states import SingleStates
from nonholo.estimation.tracking import acceleration_and_jacobian
from nonholo.models.fitted import FittedModel

PAST_TIMES = 24  # at which the variance is exact
CHUNK = 4000  # states


class Linearised(NamedTuple):
    """For x = (q, q̇), and coefficients that are off by z standard deviations, with the batch first.

    ẋ changes by `by_state` δx + `by_coefficients` z + white noise of this `density`. A start is
    moved onto the constraints by `onto` (δx, z).
    """

    by_state: np.ndarray
    by_coefficients: np.ndarray
    density: np.ndarray
    onto: np.ndarray


class Propagation:
    """From `fit`, whose episodes all have the times `t`."""

    def __init__(
        self, fit: Collocation, model: FittedModel, estimate: Estimate | None, t: np.ndarray
    ) -> None:
        self.fit, self.model, self.t, self.n = fit, model, t, fit.recipe.n
        self.batch = len(fit.measured.episodes)
        rows = estimate.root if estimate and fit.recipe.has_dynamics else []
        self.keys = [key_from_plain(fit.recipe.names, key) for key, _ in rows]
        self.root = np.array([row for _, row in rows]) if rows else np.zeros((0, 0))
        known = estimate and estimate.path_noise
        self.defect_deviation = known.looseness[-1] if known else fit.looseness[-1]
        self.follow = np.zeros((fit.path.size, self.root.shape[1]))
        if self.keys:
            follow = fit.reduced(self.keys).follow
            self.follow = np.stack([follow(x) - fit.solution.step for x in self.root.T], 1)

    def _at(self, time: float, orders: int) -> tuple[np.ndarray, np.ndarray]:
        """Each episode's covariance of q, or of q and q̇, and their slopes by z."""
        points, size = self.fit.measured.space.at([np.array([time])] * self.batch), orders * self.n
        pick = np.tile(np.eye(size).reshape(size, orders, self.n), (self.batch, 1, 1, 1))
        rows = points.sparse_rows(
            points.local_rows(pick.reshape(self.batch, size, orders, self.n)), self.n
        )
        # The episodes are independent, so one right side serves them all.
        right = rows.T @ sparse.vstack([sparse.eye_array(size)] * self.batch)
        covariance = rows @ self.fit.solution.solve(right.toarray())
        return covariance.reshape(-1, size, size), (rows @ self.follow).reshape(
            self.batch, size, -1
        )

    def past(self) -> np.ndarray:
        """The variances (time, batch, 2n) of the estimated states."""
        turns = np.linspace(0, np.pi, PAST_TIMES)  # closer at the ends, where they change most
        rows = np.unique(((1 - np.cos(turns)) / 2 * (len(self.t) - 1)).round().astype(int))
        rows = np.union1d(rows, self._in_gaps())
        known = np.stack([self._variance(*self._at(time, 2)) for time in self.t[rows]])
        return interpolated(self.t, self.t[rows], known)

    def _in_gaps(self) -> np.ndarray:
        """Rows around and within the longest stretches in which a coordinate was not measured."""
        seen, gaps = np.isfinite([x.q for x in self.fit.measured.episodes]), set()
        for column in np.unique(seen.swapaxes(1, 2).reshape(-1, len(self.t)), axis=0)[: seen.size]:
            rows = np.unique(np.r_[0, np.flatnonzero(column), len(self.t) - 1])
            long = np.diff(self.t[rows]) > 3 * self.fit.measured.spacing
            gaps |= {*zip(rows[:-1][long].tolist(), rows[1:][long].tolist(), strict=True)}
        longest = np.array(sorted(gaps, key=lambda x: x[0] - x[1])[:PAST_TIMES]).reshape(-1, 2)
        shares = np.r_[-1, -0.2, np.linspace(0, 1, 9), 1.2, 2]
        return (
            (longest[:, :1] + np.diff(longest) * shares)
            .round()
            .clip(0, len(self.t) - 1)
            .astype(int)
            .ravel()
        )

    def future(
        self, t: np.ndarray, path: States, input_slopes: Callable[[Key], np.ndarray]
    ) -> np.ndarray:
        """The same along a `path` (time, batch, ·) from the last state, by the trapezoidal rule.

        `input_slopes` gives the derivative of the path's u by a parameter of the actuators.
        """
        late = [
            k
            for k, key in enumerate(self.keys)
            if isinstance(self.fit.recipe.owner(key), Actuators)
        ]
        by_late = np.stack([input_slopes(self.keys[k]) for k in late] or [0 * path.u], -1)
        input_errors = by_late @ (self.root[late] if late else np.zeros((1, self.root.shape[1])))
        (covariance, slopes), size = self._at(self.t[-1], 2), 2 * self.n
        steps, eye = self._along(path, input_errors), np.eye(size)
        before = next(steps)
        onto = before.onto[..., :size]
        covariance, slopes = onto @ covariance @ onto.mT, onto @ slopes + before.onto[..., size:]
        variances = [self._variance(covariance, slopes)]
        for half, now in zip(np.diff(t) / 2, steps, strict=True):
            back, forth = inverses(eye - half * now.by_state), eye + half * before.by_state
            slopes = back @ (forth @ slopes + half * (before.by_coefficients + now.by_coefficients))
            covariance = forth @ covariance @ forth.mT + half * (before.density + now.density)
            covariance, before = back @ covariance @ back.mT, now
            variances.append(self._variance(covariance, slopes))
        return np.stack(variances)

    def _variance(self, covariance: np.ndarray, slopes: np.ndarray) -> np.ndarray:
        return np.asarray(np.diagonal(covariance, 0, 1, 2) + (slopes**2).sum(2))

    def _along(self, path: States, input_errors: np.ndarray) -> Iterator[Linearised]:
        count = max(1, CHUNK // self.batch)
        for first in range(0, len(path.q), count):
            parts = [x[first : first + count] for x in path]
            flat = States(*(x.reshape(len(x) * self.batch, x.shape[2]) for x in parts))
            linearised = (
                x.reshape(len(parts[0]), self.batch, *x.shape[1:])
                for x in self._linearised(flat, np.concatenate(input_errors[first : first + count]))
            )
            yield from map(Linearised, *linearised)

    def _linearised(self, states: States, input_errors: np.ndarray) -> Linearised:
        fit, n, count, k = self.fit, self.n, len(states.q), self.root.shape[1]
        slopes, density = np.zeros((count, 2 * n, 2 * n + k)), np.zeros((count, 2 * n, 2 * n))
        onto = np.tile(np.eye(2 * n, 2 * n + k), (count, 1, 1))
        slopes[:, :n, n : 2 * n], kicks = np.eye(n), np.diag(self.defect_deviation * fit.scale)
        if recipe := self.model.recipe:
            q, qdot, qddot, u = states
            at, m = SingleStates(Samples(q, qdot, qdot, qddot, u), False, recipe), recipe.m
            columns = at.columns(self.keys) @ self.root if k else at.slopes[..., :0]
            columns = columns + at.slopes[..., 2 * n : 2 * n + u.shape[1]] @ input_errors
            rows = np.concatenate([at.slopes[..., : 2 * n], columns], 2)
            moves = at.speed[:, None] ** 2 * at.slip.normals.mT
            slopes[:, n:], onto[:, n:] = rows[:, m:], onto[:, n:] - moves @ rows[:, :m]
            kicks = kicks - moves @ at.slip.normals @ kicks
            if fit.input_noise.size:  # the inputs to come are taken to be as noisy as those fitted
                by_inputs = at.slopes[:, m:, 2 * n : 2 * n + u.shape[1]]
                kicks = np.concatenate([kicks, by_inputs * fit.input_noise], 2)
            drifts = fit.speed[:, None] ** 2 * at.slip.normals.mT
            drifts = drifts / np.linalg.norm(drifts / fit.speed[:, None], axis=1, keepdims=True)
            density[:, :n, :n] = drifts * np.resize(fit.looseness[:-1], m) ** 2 @ drifts.mT
        else:
            slopes[:, n:] = acceleration_and_jacobian(self.model, states, fit)[1]
        density[:, n:, n:] = kicks @ kicks.mT
        return Linearised(
            slopes[..., : 2 * n], slopes[..., 2 * n :], density * fit.measured.spacing, onto
        )


def interpolated(t: np.ndarray, known: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Along the first axis, and level beyond the ends."""
    place = np.interp(t, known, np.arange(len(known)))
    share = (place % 1).reshape(-1, *[1] * (values.ndim - 1))
    below, above = values[place.astype(int)], values[np.ceil(place).astype(int)]
    return np.asarray(below + share * (above - below))
