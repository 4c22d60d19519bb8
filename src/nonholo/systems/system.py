"""The base of every known system."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from nonholo.errors import InputError, offer
from nonholo.mechanics.dynamics import Dynamics
from nonholo.settings import Positive


def vector(entries: Sequence[Tensor | float], like: Tensor) -> Tensor:
    """Numbers and batched tensors, stacked to (..., k) with the batch shape of `like` (..., n)."""
    zero = torch.zeros_like(like[..., 0])
    return torch.stack([zero + entry for entry in entries], -1)


def matrix(rows: Sequence[Sequence[Tensor | float]], like: Tensor) -> Tensor:
    """Rows of numbers and batched tensors, stacked to (..., m, k)."""
    return torch.stack([vector(row, like) for row in rows], -2)


@dataclass(kw_only=True)
class System(Dynamics):
    """Subclass as a dataclass: name the coordinates, and define `energy` and `constraints`.

    `box` gives the sampling range and `start` the test start, for each coordinate `x` and
    momentum `p_x`. The momenta in `solve_for` follow from the constraints, and may be left out
    of both. Without `solve_for`, momenta are projected onto the constraints.
    """

    box: dict[str, tuple[float, float]]
    start: dict[str, float]
    horizon: Positive
    solve_for: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        self._check_names()
        self._check_equations()

    @property
    def variables(self) -> list[str]:
        """The keys of `box` and `start`. To sample others, override this and `state_from`."""
        return [*self.coordinates, *self._momenta()]

    def state_from(self, values: Tensor) -> tuple[Tensor, Tensor]:
        """(q, p) from values (..., k) of the `variables`."""
        q, p = values.chunk(2, -1)
        return q, p

    def admissible(self, q: Tensor, p: Tensor) -> tuple[Tensor, Tensor]:
        """The state, moved onto the constraints. Override it to enforce conditions on q too."""
        solved = [self._momenta().index(name) for name in self.solve_for]
        moved = self.project(q, p, solved)
        # What the constraints forbid must be zero, not rounding error that scaling would magnify.
        return q, moved.where(~(moved.abs() < 1e-13 * p.abs()), 0.0)

    def undetermined_forces(self, q: Tensor) -> Tensor:
        """Directions (..., k, n) of holonomic rows, where no data can tell force from potential."""
        return q.new_zeros(*q.shape[:-1], 0, q.shape[-1])

    def sample_states(self, count: int, random: np.random.Generator) -> tuple[Tensor, Tensor]:
        low, high = np.array([self.box.get(name, (0, 0)) for name in self.variables]).T
        states = torch.from_numpy(random.uniform(low, high, (count, len(low))))
        return self.admissible(*self.state_from(states))

    def test_start(self) -> tuple[Tensor, Tensor]:
        return self.admissible(*self._given_start())

    def _momenta(self) -> list[str]:
        return [f"p_{name}" for name in self.coordinates]

    def _given_start(self) -> tuple[Tensor, ...]:
        values = [self.start.get(name, 0.0) for name in self.variables]
        return self.state_from(torch.tensor(values, dtype=torch.float64))

    def _check_names(self) -> None:
        names = getattr(self, "coordinates", ())
        if not names or isinstance(names, str) or len({*names, *self._momenta()}) != 2 * len(names):
            raise InputError(
                f"{type(self).__name__}.coordinates is {names!r}: expected distinct names, "
                "such as ('x', 'y')."
            )
        for key, given, allowed in (
            ("angles", self.angles, names),
            ("solve_for", self.solve_for, self._momenta()),
            ("box", self.box, self.variables),
            ("start", self.start, self.variables),
        ):
            for name in set(given) - set(allowed):
                raise InputError(
                    f"system.{key} has the unknown name '{name}'. {offer(name, set(allowed))}"
                )
        for key, given in (("box", self.box), ("start", self.start)):
            missing = [name for name in self.variables if name not in (*given, *self.solve_for)]
            if missing:
                raise InputError(f"system.{key} lacks {', '.join(missing)}. Give each a value.")
        for name, (low, high) in self.box.items():
            if not low <= high:
                raise InputError(f"system.box.{name}=[{low}, {high}]: expected [low, high].")

    def _check_equations(self) -> None:
        name, n = type(self).__name__, len(self.coordinates)
        q, p = (x.expand(2, 1, n) for x in self._given_start())
        A, b = self.constraints(q)
        m = self.n_constraints = A.shape[-2] if A.ndim > 1 else 0
        for what, value, shape in (
            ("energy", self.energy(q, p), (2, 1)),
            ("A", A, (2, 1, m, n)),
            ("b", b, (2, 1, m)),
        ):
            if value.shape != shape:
                raise InputError(
                    f"{name} gives {what} the shape {tuple(value.shape)} for q (2, 1, {n}): "
                    f"expected {shape}. Use q.unbind(-1), nonholo.matrix and nonholo.vector."
                )
        if m >= n:
            raise InputError(f"{name} has {m} constraints on {n} coordinates: expected fewer.")
        if len(self.solve_for) > m:
            raise InputError(
                f"system.solve_for names {len(self.solve_for)} momenta: expected at most one "
                f"for each of the {m} constraints."
            )
