"""Symbolic expressions at numbers: one state or many, in NumPy's arrays or torch's tensors."""

import math
import threading
from collections.abc import Sequence
from functools import cached_property

import casadi as ca
import numpy as np

from nonholo.arrays import Array, is_tensor, like, namespace
from nonholo.equations.instructions import Program
from nonholo.equations.symbols import SX, column

CHUNK = 32  # states in one call to CasADi's virtual machine
MANY, WIDEST = 500, 1500  # states, from which NumPy is the faster; and that it takes at once


class BoundCall:
    """A function of one vector, bound to arrays of its own. Running it overwrites `result`."""

    def __init__(self, function: ca.Function) -> None:
        self.argument, self.result = np.zeros(function.nnz_in(0)), np.zeros(function.nnz_out(0))
        self._buffer, self.run = function.buffer()
        self._buffer.set_arg(0, self.argument.data)
        self._buffer.set_res(0, self.result.data)


class Evaluator:
    """A CasADi function of one vector, giving one. Threads may share it.

    It is called with the parts of that vector, which may have any batch shape in common.
    A few states go to CasADi's virtual machine. Many go through NumPy's operations, and tensors
    through torch's.
    """

    def __init__(self, function: ca.Function) -> None:
        self.function, self._lock = function, threading.Lock()

    @classmethod
    def of(cls, inputs: Sequence[SX], output: SX) -> "Evaluator":
        return cls(ca.Function("f", [column(inputs)], [ca.densify(output)]))

    @cached_property
    def program(self) -> Program:
        return Program(self.function)

    @cached_property
    def _single(self) -> BoundCall:
        return BoundCall(self.function)

    @cached_property
    def _chunked(self) -> BoundCall:
        return BoundCall(self.function.map(CHUNK))

    def __call__(self, *parts: Array) -> Array:
        if all(type(x) is np.ndarray and x.ndim == 1 for x in parts):
            with self._lock:
                np.concatenate(parts, out=self._single.argument)
                self._single.run()
                return self._single.result.copy()
        xp, batch = namespace(*parts), np.broadcast_shapes(*(x.shape[:-1] for x in parts))
        example = next(filter(is_tensor, parts), parts[0])
        whole = [xp.broadcast_to(like(x, example), (*batch, x.shape[-1])) for x in parts]
        if xp is not np:
            return self.program(xp.concatenate(whole, axis=-1))
        count = math.prod(batch)
        rows = [x.reshape(count, x.shape[-1]) for x in whole]
        is_many = count >= MANY and self.function.is_a("SXFunction")
        results = self._by_numpy(rows) if is_many else self._by_casadi(np.hstack(rows))
        return results.reshape(*batch, results.shape[1])

    def _by_numpy(self, parts: list[np.ndarray]) -> np.ndarray:
        count = len(parts[0])
        size = math.ceil(count / math.ceil(count / WIDEST))
        (given, run), results = self.program.bound(size), np.empty((self.program.outputs, count))
        with np.errstate(all="ignore"):
            for first in range(0, count, size):
                chunk = [x[first : first + size].T for x in parts]
                np.concatenate(chunk, out=given[:, : count - first])
                results[:, first : first + size] = run()[:, : count - first]
        return results.T

    def _by_casadi(self, rows: np.ndarray) -> np.ndarray:
        count, width = len(rows), self.function.nnz_out(0)
        results = np.empty((count, width))
        with self._lock:
            size, call = (CHUNK, self._chunked) if count >= CHUNK else (1, self._single)
            given = call.argument.reshape(size, rows.shape[1])
            taken = call.result.reshape(size, width)
            for first in range(0, count if width else 0, size):
                chunk = rows[first : first + size]
                given[: len(chunk)] = chunk
                call.run()
                results[first : first + size] = taken[: len(chunk)]
        return results


class MatrixEvaluator:
    """The same for a matrix, of which only the nonzero entries are computed."""

    def __init__(self, inputs: Sequence[SX], matrix: SX) -> None:
        self.shape, (rows, columns) = matrix.shape, matrix.sparsity().get_triplet()
        self.places = np.array(rows, int) * self.shape[1] + np.array(columns, int)
        self.nonzeros = Evaluator.of(inputs, ca.sparsity_cast(matrix, ca.Sparsity.dense(len(rows))))

    def __call__(self, *parts: Array) -> Array:
        values, size = self.nonzeros(*parts), math.prod(self.shape)
        if is_tensor(values):  # a product, since torch's transforms allow no writing in place
            flat = values @ like(1.0 * (self.places[:, None] == np.arange(size)), values)
        else:
            flat = np.zeros((*values.shape[:-1], size))
            flat[..., self.places] = values
        return flat.reshape(*values.shape[:-1], *self.shape)
