"""A vector field on CasADi's virtual machine: microseconds a call, with no compiler."""

from functools import cached_property
from typing import Any

import casadi as ca
import numpy as np

from nonholo.arrays import Array, newton
from nonholo.equations.evaluator import Evaluator
from nonholo.equations.motion import Motion
from nonholo.equations.symbols import SX


class Field:
    """Each evaluator is built when it is first used, and takes q, the motion and u.

    `free` is the plain vector field, and `holding` the one that keeps the constraints.
    """

    most_together = np.inf  # states, beyond which torch is faster

    def __init__(
        self, q: SX, motion: SX, u: SX, free: Motion, holding: Motion | None = None
    ) -> None:
        self.q, self.motion, self.u, self.n = q, motion, u, q.numel()
        self.free, self.holding = free, holding or free
        self.steps: dict[Any, Evaluator] = {}  # of the integrator, which builds them

    def function(
        self, name: str, inputs: list[SX], outputs: list[SX], portable: bool = False
    ) -> ca.Function:
        """A `portable` one needs no library beside CasADi's own code."""
        return ca.Function(name, inputs, ca.cse([*map(ca.densify, outputs)]))

    def evaluator(self, *outputs: SX, further: SX | None = None) -> Evaluator:
        argument = ca.vertcat(self.q, self.motion, self.u, *([] if further is None else [further]))
        return Evaluator(self.function("field", [argument], [ca.veccat(*outputs)]))

    @cached_property
    def plain(self) -> Evaluator:
        return self.evaluator(self.free.velocity, self.free.rate)

    @cached_property
    def held(self) -> Evaluator:
        if self.holding is self.free:
            return self.plain
        return self.evaluator(self.holding.velocity, self.holding.rate)

    @cached_property
    def _impulse(self) -> Evaluator:
        return self.evaluator(self.holding.impulse)

    def project(self, q: Array, motion: Array) -> Array:
        return newton(lambda x: self._impulse(q, x, np.zeros(self.u.numel())), motion)

    def acceleration(self, q: np.ndarray, qdot: np.ndarray, u: np.ndarray) -> np.ndarray:
        return np.asarray(self.plain(q, qdot, u)[..., self.n :])

    @cached_property
    def _jacobians(self) -> Evaluator:
        function = self.plain.function
        kind = ca.SX if function.is_a("SXFunction") else ca.MX
        argument = kind.sym("z", function.nnz_in(0))
        jacobian = ca.densify(ca.jacobian(function(argument), argument))
        return Evaluator(ca.Function("jacobians", [argument], [ca.vec(jacobian.T)]))

    def jacobians(self, q: Array, motion: Array, u: Array) -> Array:
        """Of the plain field, by q, the motion and u."""
        rows, columns = self.n + self.motion.numel(), self.plain.function.nnz_in(0)
        return self._jacobians(q, motion, u).reshape(*q.shape[:-1], rows, columns)
