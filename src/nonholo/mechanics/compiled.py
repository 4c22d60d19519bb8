"""A model's equations on CasADi's virtual machine: microseconds a call, with no compiler."""

import threading
from collections.abc import Callable
from functools import cached_property

import casadi as ca
import numpy as np

from nonholo.mechanics.calculus import FOUND, NEWTON_STEPS
from nonholo.mechanics.symbolic import Symbolic, rate_along, solve
from nonholo.mechanics.vectorised import Vectorised


def _newton(change: Callable[[np.ndarray], np.ndarray], x: np.ndarray) -> np.ndarray:
    """As `calculus.newton`, whose tensors would cost more than these steps."""
    first = np.abs(x).max(-1, keepdims=True)
    for _ in range(NEWTON_STEPS):
        step = change(x)
        x = x - step
        size = np.abs(x).max(-1, keepdims=True)
        if not (np.abs(step) > 1e-12 * size).any():
            break
    found = (np.abs(step) <= FOUND * np.maximum(size, first)) & np.isfinite(x)
    return np.where(found.all(-1, keepdims=True), x, np.nan)


class Call:
    """A function of one vector, bound to arrays of its own. Running it overwrites `result`."""

    def __init__(self, function: ca.Function) -> None:
        self.argument, self.result = np.zeros(function.nnz_in(0)), np.zeros(function.nnz_out(0))
        self._buffer, self.run = function.buffer()
        self._buffer.set_arg(0, self.argument.data)
        self._buffer.set_res(0, self.result.data)


class Batched:
    """A function of one vector, for the rows of a matrix. Threads may share it."""

    def __init__(self, function: ca.Function) -> None:
        self.function, self._one, self._lock = function, Call(function), threading.Lock()

    def __call__(self, *parts: np.ndarray) -> np.ndarray:
        """The parts are joined on their last axis."""
        if parts[0].ndim == 1:
            with self._lock:
                np.concatenate(parts, out=self._one.argument)
                self._one.run()
                return self._one.result.copy()
        rows = np.concatenate(parts, -1)
        if not rows.size:
            return np.zeros((*rows.shape[:-1], len(self._one.result)))
        call = Call(self.function.map(rows.size // rows.shape[-1]))
        call.argument[:] = rows.ravel()
        call.run()
        return call.result.reshape(*rows.shape[:-1], -1)


class Compiled:
    """Each function is built when it is first used, and takes q, the motion and u.

    `most_together` is the batch beyond which PyTorch's products of matrices are faster.
    """

    def __init__(self, symbolic: Symbolic, in_momenta: bool) -> None:
        self.symbolic, self.in_momenta, self.n = symbolic, in_momenta, symbolic.q.numel()
        self.most_together = 24 if symbolic.jets else np.inf
        self.steps: dict[tuple[bool, bool], ca.Function] = {}
        self.vectorised_steps: dict[bool, Vectorised] = {}

    def _batched(self, *outputs: ca.SX, extra: ca.SX | None = None) -> Batched:
        own = self.symbolic
        argument = ca.vertcat(own.q, own.motion, own.u, *([] if extra is None else [extra]))
        return Batched(own.function("field", [argument], [ca.veccat(*outputs)], "classic"))

    @cached_property
    def plain(self) -> Batched:
        return self._batched(*self.symbolic.plain[:2])

    @cached_property
    def held(self) -> Batched:
        same = self.symbolic.held is self.symbolic.plain
        return self.plain if same else self._batched(*self.symbolic.held[:2])

    @cached_property
    def _impulse(self) -> Batched:
        return self._batched(self.symbolic.held.impulse)

    def project(self, q: np.ndarray, motion: np.ndarray, u: np.ndarray) -> np.ndarray:
        return _newton(lambda own: self._impulse(q, own, u), motion)

    @cached_property
    def _toward_velocity(self) -> Batched:
        """Newton's step on the momenta, for a wanted velocity; and the acceleration there."""
        own, wanted = self.symbolic, ca.SX.sym("wanted", self.n)
        velocity, rate, _ = own.plain
        mobility, rates = ca.jacobian(velocity, own.motion), ca.SX.sym("rates", self.n)
        acceleration = ca.substitute(rate_along(velocity, own.q, rates), rates, velocity)
        step = solve(mobility, velocity - wanted)
        return self._batched(step, acceleration + mobility @ rate, extra=wanted)

    def acceleration(self, q: np.ndarray, qdot: np.ndarray, u: np.ndarray) -> np.ndarray:
        if not self.in_momenta:
            return self.plain(q, qdot, u)[..., self.n :]
        last = np.empty((*qdot.shape[:-1], 2 * self.n))

        def change(p: np.ndarray) -> np.ndarray:
            last[:] = self._toward_velocity(q, p, u, qdot)
            return last[..., : self.n]

        return np.where(np.isnan(_newton(change, np.zeros_like(qdot))), np.nan, last[..., self.n :])

    @cached_property
    def slopes(self) -> Batched:
        """The plain field's Jacobian by q, the motion and u, row after row."""
        function = self.plain.function
        argument = (ca.MX if self.symbolic.jets else ca.SX).sym("z", function.nnz_in(0))
        jacobian = ca.densify(ca.jacobian(function(argument), argument))
        return Batched(ca.Function("slopes", [argument], [ca.vec(jacobian.T)]))
