"""CasADi's scalar expressions as Python statements on NumPy's numbers."""

from collections import Counter
from collections.abc import Sequence

import casadi as ca

from nonholo.equations.instructions import FUNCTION_NAMES, instructions_of
from nonholo.equations.symbols import SX

LONGEST = 80  # characters of an expression, beyond which it gets a variable
# The operations without a function, as Python in which `np` is either library.
FORMS = {
    ca.OP_TWICE: "(2 * {0})",
    ca.OP_LT: "(1.0 * ({0} < {1}))",
    ca.OP_LE: "(1.0 * ({0} <= {1}))",
    ca.OP_NOT: "(1.0 * ({0} == 0))",
    ca.OP_IF_ELSE_ZERO: "np.where({0} != 0, {1}, 0.0)",
    ca.OP_ERF: "np.vectorize(math.erf)({0})",
}
OPERATORS = {
    ca.OP_ASSIGN: "{0}",
    ca.OP_ADD: "({0} + {1})",
    ca.OP_SUB: "({0} - {1})",
    ca.OP_MUL: "({0} * {1})",
    ca.OP_DIV: "({0} / {1})",
    ca.OP_NEG: "(-{0})",
    ca.OP_INV: "(1 / {0})",
    ca.OP_SQ: "({0} ** 2)",
    ca.OP_POW: "np.power({0}, {1})",
    ca.OP_CONSTPOW: "np.power({0}, {1})",
    # NumPy has had the shorter names only since version 2.
    **{getattr(ca, f"OP_A{x.upper()}"): f"np.arc{x}({{0}})" for x in ("sin", "cos", "tan")},
}
PYTHON = (
    {operation: f"np.{name}({{all}})" for operation, name in FUNCTION_NAMES.items()}
    | FORMS
    | OPERATORS
)


def statements(inputs: SX, names: Sequence[str], output: SX) -> list[str]:
    """They end by listing the entries of `output`, row after row, as `result`.

    `names` has the Python for each entry of `inputs`.
    """
    flat = ca.cse(ca.densify(ca.vec(output.T)))
    instructions = instructions_of(ca.Function("f", [inputs], [flat], {"live_variables": False}))
    uses = Counter(
        x for each in instructions if each.operation != ca.OP_INPUT for x in each.operands
    )
    texts, lines, results = dict[int, str](), list[str](), [""] * output.numel()
    for operation, operands, target, constant in instructions:
        if operation == ca.OP_OUTPUT:
            results[target[1]] = texts[operands[0]]
        elif operation == ca.OP_INPUT:
            texts[target[0]] = names[operands[1]]
        elif operation == ca.OP_CONST:
            texts[target[0]] = f"({constant!r})" if constant < 0 else repr(constant)
        else:
            parts = [texts[x] for x in operands]
            text = PYTHON[operation].format(*parts, all=", ".join(parts))
            if uses[target[0]] > 1 or len(text) > LONGEST:
                lines.append(f"_{len(lines)} = {text}")
                text = f"_{len(lines) - 1}"
            texts[target[0]] = text
    return [*lines, "result = [", *(f"    {x}," for x in results), "]"]
