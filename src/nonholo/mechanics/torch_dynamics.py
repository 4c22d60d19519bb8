"""Dynamics that are written in torch, and differentiated by autograd: networks and systems."""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from nonholo.arrays import Array, gradients, is_tensor, matvec, to_numpy
from nonholo.mechanics.calculus import copies, detached_unless_tracked, diagonal, partials
from nonholo.mechanics.constraints import violation
from nonholo.mechanics.dynamics import Dynamics
from nonholo.mechanics.hidden_slopes import warn_of_hidden_slopes

CHUNK_ENTRIES = 2**19  # of m n² numbers a state, which bounds the memory of the derivatives


class TorchDynamics(Dynamics):
    """A subclass overrides `constraints`, or `constraint_residual` if they are nonlinear."""

    @property
    def is_built_in(self) -> bool:
        """Whether all of its code is this package's. A user's may leave torch unseen."""
        patched = any(callable(value) for value in vars(self).values())
        return type(self).__module__.startswith("nonholo.") and not patched

    @property
    def chunk(self) -> int:
        """How many states are differentiated at once."""
        return max(1, CHUNK_ENTRIES // (self.n_constraints + 1) // len(self.coordinates) ** 2)

    def native(self, values: Array) -> Tensor:
        return values if is_tensor(values) else torch.tensor(np.ascontiguousarray(values))

    def call(self, method: Callable[..., Any], *arrays: Array) -> Any:
        tensors, batch = [*map(self.native, arrays)], arrays[0].shape[:-1]
        given: Any = next(filter(is_tensor, arrays), None)
        results: list[Array]
        with gradients(None if is_tensor(given) else False):
            if is_tensor(given):
                found = _as_tuple(method(*tensors))
                results = [detached_unless_tracked(x, *tensors).to(given.device) for x in found]
            else:
                rows = (x.reshape(np.prod(batch, dtype=int), x.shape[-1]) for x in tensors)
                chunks = zip(*(x.split(self.chunk) for x in rows), strict=True)
                pieces = [[*map(to_numpy, _as_tuple(method(*chunk)))] for chunk in chunks]
                joined = map(np.concatenate, zip(*pieces, strict=True))
                results = [x.reshape(batch + x.shape[1:]) for x in joined]
        return tuple(results) if len(results) > 1 else results[0]

    def constraints(self, q: Tensor) -> tuple[Tensor, Tensor]:
        if self.nonlinear_constraints:
            return super().constraints(q)
        return q.new_zeros(*q.shape[:-1], 0, q.shape[-1]), q.new_zeros(*q.shape[:-1], 0)

    def constraint_residual(self, q: Tensor, qdot: Tensor, /) -> Tensor:
        return violation(*self.constraints(q), qdot)

    def constraints_at(self, q: Tensor, qdot: Tensor, /) -> tuple[Tensor, Tensor]:
        if not self.nonlinear_constraints:
            return self.constraints(q)

        def residuals(each: Tensor) -> tuple[Tensor, Tensor]:
            phi = diagonal(self.constraint_residual(copies(q.clone(), self.n_constraints), each))
            return phi, phi

        A, phi = partials(residuals, copies(qdot, self.n_constraints))
        b = matvec(A, qdot) - phi
        return detached_unless_tracked(A, q, qdot), detached_unless_tracked(b, q, qdot)

    @abstractmethod
    def project(self, q: Tensor, motion: Tensor, /, solve_for: Sequence[int] = ()) -> Tensor:
        """The change may instead fall on the k entries `solve_for`, for the first k constraints."""

    def jacobians(self, q: Tensor, motion: Tensor, u: Tensor, /) -> Tensor:
        def rates(*state: Tensor) -> Tensor:
            return diagonal(torch.cat(self.vector_field(*state), -1))

        copied = [copies(x, 2 * q.shape[-1]) for x in (q, motion, u)]
        try:
            return torch.cat(partials(rates, *copied), -1)
        except torch.linalg.LinAlgError:  # autograd's answer to a singular matrix
            return torch.cat(copied, -1) * torch.nan

    def check_along(self, q: Array, motion: Array) -> None:
        if not self.is_built_in:
            warn_of_hidden_slopes(self, self.native(q), self.native(motion))


def _as_tuple(result: Tensor | tuple[Tensor, ...]) -> tuple[Tensor, ...]:
    return result if isinstance(result, tuple) else (result,)
