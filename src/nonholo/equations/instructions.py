"""CasADi's scalar instructions, carried out on whole arrays: NumPy's, or torch's.

torch can then differentiate them, and NumPy is the faster for many states at once.
"""

import math
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any, NamedTuple

import casadi as ca
import numpy as np

from nonholo.arrays import Array, namespace

SAME_NAME = "sin cos tan asin acos atan sinh cosh tanh exp log log1p sqrt sign floor fmin fmax"
# The function of each operation, by the name that it has in both NumPy and torch.
FUNCTION_NAMES = {getattr(ca, f"OP_{name.upper()}"): name for name in SAME_NAME.split()} | {
    ca.OP_ASSIGN: "positive",
    ca.OP_ADD: "add",
    ca.OP_SUB: "subtract",
    ca.OP_MUL: "multiply",
    ca.OP_DIV: "divide",
    ca.OP_NEG: "negative",
    ca.OP_INV: "reciprocal",
    ca.OP_SQ: "square",
    ca.OP_POW: "pow",
    ca.OP_CONSTPOW: "pow",
    ca.OP_FABS: "abs",
}


class Instruction(NamedTuple):
    """`operands` and `target` are places in the memory. An input or output has its number too."""

    operation: int
    operands: Sequence[int]
    target: Sequence[int]
    constant: float


def instructions_of(function: ca.Function) -> list[Instruction]:
    instructions = []
    for place in range(function.n_instructions()):
        operation = function.instruction_id(place)
        constant = function.instruction_constant(place) if operation == ca.OP_CONST else 0.0
        places = function.instruction_input(place), function.instruction_output(place)
        instructions.append(Instruction(operation, *places, constant))
    return instructions


@cache
def operation_table(xp: Any) -> dict[int, Callable[..., Array]]:
    return {operation: getattr(xp, name) for operation, name in FUNCTION_NAMES.items()} | {
        ca.OP_TWICE: lambda x: x + x,
        ca.OP_LT: lambda x, y: xp.where(x < y, xp.ones_like(x), 0.0),
        ca.OP_LE: lambda x, y: xp.where(x <= y, xp.ones_like(x), 0.0),
        ca.OP_NOT: lambda x: xp.where(x == 0, xp.ones_like(x), 0.0),
        ca.OP_IF_ELSE_ZERO: lambda condition, x: xp.where(condition != 0, x, 0.0),
        ca.OP_ERF: getattr(xp, "erf", np.vectorize(math.erf)),
    }


class Program:
    """A function of one vector, giving one. Each entry of both is an array."""

    def __init__(self, function: ca.Function) -> None:
        self.inputs, self.outputs = function.nnz_in(0), function.nnz_out(0)
        self.work = function.sz_w()
        # The memory holds the argument, the work, the result and the constants, in this order.
        first_result = self.inputs + self.work
        self.constants: list[float] = []
        self.steps: list[tuple[int, list[int], int]] = []
        holder: dict[int, int] = {}  # where the value of each of CasADi's own places is kept
        for operation, operands, target, constant in instructions_of(function):
            if operation == ca.OP_INPUT:
                holder[target[0]] = operands[1]
            elif operation == ca.OP_CONST:
                holder[target[0]] = first_result + self.outputs + len(self.constants)
                self.constants.append(constant)
            elif operation == ca.OP_OUTPUT:
                self.steps.append((ca.OP_ASSIGN, [holder[operands[0]]], first_result + target[1]))
            else:
                self.steps.append(
                    (operation, [holder[x] for x in operands], self.inputs + target[0])
                )
                holder[target[0]] = self.inputs + target[0]

    def __call__(self, argument: Array) -> Array:
        """For tensors, with the entries on the last axis. Nothing is overwritten."""
        xp, zero = namespace(argument), argument[..., :0].sum(-1)
        table, constants = operation_table(xp), argument.new_tensor(self.constants).unbind()
        memory = [*argument.unbind(-1), *[zero] * (self.work + self.outputs), *constants]
        for operation, operands, target in self.steps:
            memory[target] = table[operation](*[memory[x] for x in operands])
        results = memory[self.inputs + self.work :][: self.outputs]
        return xp.stack(xp.broadcast_tensors(zero, *results), -1)[..., 1:]

    def bound(self, count: int) -> tuple[np.ndarray, Callable[[], np.ndarray]]:
        """For `count` columns of NumPy's: an argument to fill in, and the call.

        Each call overwrites the result of the one before.
        """
        memory = np.zeros((self.inputs + self.work + self.outputs, count))
        table = operation_table(np)
        rows = [*memory, *map(np.array, self.constants)]
        calls = [
            (_writing(table[operation]), [rows[x] for x in (*operands, target)])
            for operation, operands, target in self.steps
        ]

        def run() -> np.ndarray:
            for function, arguments in calls:
                function(*arguments)
            return memory[self.inputs + self.work :]

        return memory[: self.inputs], run


def _writing(function: Callable[..., np.ndarray]) -> Callable[..., Any]:
    """The same with a last argument to write into, as NumPy's own functions have."""
    if isinstance(function, np.ufunc):
        return function
    return lambda *arguments: np.copyto(arguments[-1], function(*arguments[:-1]))
