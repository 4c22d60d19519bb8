"""CasADi's scalar expressions as Python statements on NumPy's numbers."""

from collections import Counter
from collections.abc import Mapping

import casadi as ca

from nonholo.mechanics.symbolic import SX

LONGEST = 80  # characters of an expression, beyond which it gets a variable
NAMED = "sin cos tan sinh cosh tanh exp log log1p sqrt sign floor fabs fmin fmax"
FORMS = {getattr(ca, f"OP_{x.upper()}"): f"np.{x}({{all}})" for x in NAMED.split()} | {
    ca.OP_ASSIGN: "{0}",
    ca.OP_ADD: "({0} + {1})",
    ca.OP_SUB: "({0} - {1})",
    ca.OP_MUL: "({0} * {1})",
    ca.OP_DIV: "({0} / {1})",
    ca.OP_NEG: "(-{0})",
    ca.OP_INV: "(1 / {0})",
    ca.OP_SQ: "({0} ** 2)",
    ca.OP_TWICE: "(2 * {0})",
    ca.OP_POW: "({0} ** {1})",
    ca.OP_CONSTPOW: "({0} ** {1})",
    ca.OP_ASIN: "np.arcsin({0})",
    ca.OP_ACOS: "np.arccos({0})",
    ca.OP_ATAN: "np.arctan({0})",
    ca.OP_ERF: "np.vectorize(math.erf)({0})",
    ca.OP_LT: "(1.0 * ({0} < {1}))",
    ca.OP_LE: "(1.0 * ({0} <= {1}))",
    ca.OP_NOT: "(1.0 * ({0} == 0))",
    ca.OP_IF_ELSE_ZERO: "np.where({0}, {1}, 0.0)",
}


def statements(inputs: Mapping[str, SX], output: SX) -> list[str]:
    """They end by returning a list. An input is read by its name, flat and column after column."""
    options, names = {"live_variables": False}, list(inputs)
    function = ca.Function("f", list(inputs.values()), [ca.densify(output)], options)
    steps = [
        (function.instruction_id(k), function.instruction_input(k), function.instruction_output(k))
        for k in range(function.n_instructions())
    ]
    uses = Counter(x for operation, given, _ in steps if operation != ca.OP_INPUT for x in given)
    texts: dict[int, str] = {}
    lines, results = list[str](), [""] * output.numel()
    for place, (operation, given, target) in enumerate(steps):
        if operation == ca.OP_OUTPUT:
            results[target[1]] = texts[given[0]]
        elif operation == ca.OP_INPUT:
            texts[target[0]] = f"{names[given[0]]}[{given[1]}]"
        elif operation == ca.OP_CONST:
            value = function.instruction_constant(place)
            texts[target[0]] = f"({value!r})" if value < 0 else repr(value)
        else:
            parts = [texts[x] for x in given]
            text = FORMS[operation].format(*parts, all=", ".join(parts))
            if uses[target[0]] > 1 or len(text) > LONGEST:
                lines.append(f"w{len(lines)} = {text}")
                text = f"w{len(lines) - 1}"
            texts[target[0]] = text
    return [*lines, "return [", *(f"    {x}," for x in results), "]"]
