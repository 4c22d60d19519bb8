"""PySINDy on positions alone: q̈ as a sparse sum of functions of q, q̇ and u.

Each coordinate gets the library, smoothing, ridge and threshold that do best on a held-out run,
and is then fitted again to all the runs. SINDy knows no constraints or mass matrix, so the
inverse of a mass that varies must be approximated by the library.
"""

import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import combinations, combinations_with_replacement, product

import numpy as np
import pysindy
from scipy.signal import savgol_coeffs, savgol_filter

ORDER, WINDOWS = 5, (9, 13, 19, 27, 39, 55, 79, 111)  # of the Savitzky–Golay filter, in samples
HALF_WIDTHS = (0.1, 0.2, 0.4)  # of the weak form's test functions, in seconds
THRESHOLDS, RIDGES = (0.003, 0.01, 0.03, 0.1, 0.3), (1e-6, 1e-3)  # for columns of unit norm
MOST_TERMS = 500  # beyond this, a library has more terms than the runs have independent samples
HELD_OUT = 1  # the run on which nonholo validates


@dataclass(frozen=True)
class Library:
    """Functions of q, times 1, q̇ᵢ, q̇ᵢq̇ⱼ, q̇ᵢ|q̇ᵢ| or an input.

    `degree` is that of the functions beside velocities and inputs. Alone they go one higher.
    """

    is_angle: Sequence[bool]
    is_positive: Sequence[bool]
    degree: int

    def _functions(self, q: np.ndarray, degree: int) -> list[np.ndarray]:
        angles, lengths = q.T[np.array(self.is_angle)], q.T[~np.array(self.is_angle)]
        factors = [*np.cos(angles), *np.sin(angles), *lengths]
        functions = [
            np.prod([np.ones(len(q)), *(factors[i] for i in chosen)], 0)
            for k in range(degree + 1)
            for chosen in combinations_with_replacement(range(len(factors)), k)
            if all(chosen.count(i) < 2 for i in range(len(angles)))  # cos² is 1 − sin²
        ]
        if degree == 1:  # products of two hold these already
            functions += [f(a - b) for a, b in combinations(angles, 2) for f in (np.sin, np.cos)]
        radii = q.T[np.array(self.is_positive) & ~np.array(self.is_angle)]
        return functions + [x**-power for x in radii for power in range(1, degree + 1)]

    def __call__(self, q: np.ndarray, qdot: np.ndarray, u: np.ndarray) -> np.ndarray:
        motions = [*qdot.T, *(a * b for a, b in combinations_with_replacement(qdot.T, 2)), *u.T]
        mixed = [x * y for x in self._functions(q, self.degree) for y in motions]
        drag = (qdot * np.abs(qdot)).T
        return np.stack([*self._functions(q, self.degree + 1), *mixed, *drag], 1)


def _best_window(q: np.ndarray) -> int:
    """The index of the window that predicts a sample best from its neighbours."""

    def miss(window: int) -> float:
        left = (q - savgol_filter(q, window, ORDER, axis=1))[:, window // 2 : -(window // 2)]
        own_weight = savgol_coeffs(window, ORDER)[window // 2]
        return float(np.log(left.std((0, 1)) / (1 - own_weight)).sum())

    return int(np.argmin([*map(miss, WINDOWS)]))


@cache
def _integrals(samples: int, step: float, half_width: float) -> tuple[np.ndarray, np.ndarray]:
    """PySINDy's weak form as two matrices, for ∫ φ f and ∫ φ ḟ, since every run shares them."""
    np.random.seed(0)  # it draws the test functions from the global generator
    times, identity = step * np.arange(samples), np.eye(samples)
    with warnings.catch_warnings(action="ignore"):  # of the labels on its own arrays' axes
        library = pysindy.WeakPDELibrary(
            pysindy.IdentityLibrary(), spatiotemporal_grid=times, H_xt=half_width, K=200
        )
        return np.asarray(library.fit_transform(identity)), library.convert_u_dot_integral(identity)


@dataclass(frozen=True)
class Regression:
    """`q` and `u` are (run, time, ·). Without a `half_width`, the form is the ordinary one."""

    step: float
    q: np.ndarray
    u: np.ndarray

    def rows(
        self, library: Library, window: int, half_width: float | None
    ) -> tuple[np.ndarray, np.ndarray]:
        """The terms and the accelerations, for each run."""
        inner = slice(window // 4, -(window // 4))  # the filter is poor at the ends
        q, qdot, qddot = (
            savgol_filter(self.q, window, ORDER, k, self.step, axis=1)[:, inner] for k in range(3)
        )
        terms = np.stack([*map(library, q, qdot, self.u[:, inner])])
        if half_width is None:
            return terms, qddot
        of_values, of_rates = _integrals(q.shape[1], self.step, half_width)
        return of_values @ terms, of_rates @ qdot


def _solver(terms: np.ndarray, targets: np.ndarray) -> Callable[[float, float], np.ndarray]:
    """STLSQ for a threshold and a ridge. A QR factor poses the same problem in fewer rows."""
    terms, targets = np.concatenate(terms), np.concatenate(targets)
    norms, sizes = (np.linalg.norm(x, axis=0).clip(1e-300) for x in (terms, targets))
    factor = np.linalg.qr(np.c_[terms / norms, targets / sizes], "r")[: len(norms)]
    left, right = np.split(factor, [len(norms)], 1)

    def solve(threshold: float, ridge: float) -> np.ndarray:
        unused = np.ones((len(sizes), len(norms)))  # spares PySINDy a least-squares fit
        optimizer = pysindy.STLSQ(threshold, ridge, initial_guess=unused)
        with warnings.catch_warnings(action="ignore"):  # of thresholds that leave no term
            return np.asarray(optimizer.fit(left, right).coef_ / norms * sizes[:, None])

    return solve


def fit_sindy(
    t: np.ndarray, q: np.ndarray, u: np.ndarray, is_angle: Sequence[bool], weak: bool
) -> Callable[..., np.ndarray]:
    """From runs shaped (run, time, ·) to the function q̈(q, q̇, u)."""
    data, n, middle = Regression(float(t[1] - t[0]), q, u), q.shape[-1], _best_window(q)
    libraries = [Library(is_angle, (q.min((0, 1)) > 0).tolist(), degree) for degree in range(3)]
    libraries = [x for x in libraries if x(q[0], q[0], u[0]).shape[1] <= MOST_TERMS]
    smoothings: list[tuple[int, float | None]] = [
        (window, None) for window in WINDOWS[max(middle - 1, 0) : middle + 2]
    ]
    if weak:  # its integrals smooth too, so its filter may be lighter
        light = WINDOWS[max(middle - 2, 0)]
        smoothings = [(light, x) for x in HALF_WIDTHS[:2]]
        smoothings += [(WINDOWS[middle], x) for x in HALF_WIDTHS[1:]]
    choices, misses = [], []
    for library in libraries:
        # One yardstick for all: against its own derivatives, the heaviest smoothing would win.
        terms, targets = (x[HELD_OUT] for x in data.rows(library, WINDOWS[middle], HALF_WIDTHS[1]))
        for smoothing in smoothings:
            solve = _solver(*(np.delete(x, HELD_OUT, 0) for x in data.rows(library, *smoothing)))
            for sparsity in product(THRESHOLDS, RIDGES):
                choices.append((library, smoothing, sparsity))
                misses.append(np.abs(terms @ solve(*sparsity).T - targets).mean(0))
    chosen = [choices[index] for index in np.argmin(misses, 0)]
    equations = [
        (library, _solver(*data.rows(library, *smoothing))(*sparsity)[index])
        for index, (library, smoothing, sparsity) in zip(range(n), chosen, strict=True)
    ]

    def acceleration(q: np.ndarray, qdot: np.ndarray, u: np.ndarray | None = None) -> np.ndarray:
        inputs = q[:, :0] if u is None else u
        return np.stack([library(q, qdot, inputs) @ weights for library, weights in equations], 1)

    return acceleration
