"""A CasADi function of scalars on many arguments at once: each instruction is one of NumPy's."""

from collections.abc import Callable
from typing import Any

import casadi as ca
import numpy as np
from scipy.special import erf

ALIKE = "add sin cos tan sinh cosh tanh exp log log1p sqrt sign floor fabs fmin fmax"
OPERATIONS: dict[int, Callable[..., Any]] = {
    **{getattr(ca, f"OP_{name.upper()}"): getattr(np, name) for name in ALIKE.split()},
    ca.OP_ASSIGN: np.positive,
    ca.OP_SUB: np.subtract,
    ca.OP_MUL: np.multiply,
    ca.OP_DIV: np.divide,
    ca.OP_NEG: np.negative,
    ca.OP_INV: np.reciprocal,
    ca.OP_SQ: np.square,
    ca.OP_TWICE: lambda x, out: np.add(x, x, out),
    ca.OP_POW: np.power,
    ca.OP_CONSTPOW: np.power,
    ca.OP_ASIN: np.arcsin,
    ca.OP_ACOS: np.arccos,
    ca.OP_ATAN: np.arctan,
    ca.OP_ERF: erf,
    ca.OP_LT: np.less,
    ca.OP_LE: np.less_equal,
    ca.OP_NOT: np.logical_not,
    ca.OP_IF_ELSE_ZERO: lambda condition, x, out: np.copyto(out, np.where(condition, x, 0.0)),
}


class Vectorised:
    """Of one vector, giving one. Arguments and results are columns."""

    def __init__(self, function: ca.Function) -> None:
        self.inputs, self.outputs = function.nnz_in(0), function.nnz_out(0)
        self.rows = self.inputs + self.outputs + function.sz_w()
        self.constants: list[np.ndarray] = []
        # Operands are numbered: the argument's rows, the result's, the work's, the constants.
        self.program: list[tuple[Callable[..., Any], list[int]]] = []
        holds: dict[int, int] = {}
        for place in range(function.n_instructions()):
            operation = function.instruction_id(place)
            given, target = function.instruction_input(place), function.instruction_output(place)
            if operation == ca.OP_INPUT:
                holds[target[0]] = given[1]
            elif operation == ca.OP_CONST:
                holds[target[0]] = self.rows + len(self.constants)
                self.constants.append(np.array(function.instruction_constant(place)))
            elif operation == ca.OP_OUTPUT:
                self.program.append((np.positive, [holds[given[0]], self.inputs + target[1]]))
            else:
                row = self.inputs + self.outputs + target[0]
                self.program.append((OPERATIONS[operation], [*(holds[x] for x in given), row]))
                holds[target[0]] = row

    def bound(self, columns: int) -> tuple[np.ndarray, Callable[[], np.ndarray]]:
        """An argument to fill in, and the call, whose result the next one overwrites."""
        memory = np.zeros((self.rows, columns))
        operands = [*memory, *self.constants]
        calls = [(operation, [operands[x] for x in own]) for operation, own in self.program]

        def run() -> np.ndarray:
            for operation, own in calls:
                operation(*own)
            return memory[self.inputs : self.inputs + self.outputs]

        return memory[: self.inputs], run
