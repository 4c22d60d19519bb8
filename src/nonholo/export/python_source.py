"""A model as a module that needs only NumPy. A formula reads as its equations."""

import keyword
import re
from collections.abc import Sequence
from types import SimpleNamespace
from typing import Any

import casadi as ca
import numpy as np
import sympy
from jinja2 import Environment, PackageLoader, StrictUndefined
from sympy.printing.numpy import NumPyPrinter

from nonholo.export.state_space import state_space
from nonholo.export.straight_line import statements
from nonholo.models.fitted import FittedModel
from nonholo.models.formula import equations_of
from nonholo.models.parsing import FUNCTIONS as INERT
from nonholo.models.parsing import with_sympy_functions
from nonholo.models.scalar_formula import scalar_parts
from nonholo.models.symbolic import FUNCTIONS, compiled
from nonholo.models.terms import Equations

# The template's own names, which no variable may hide.
RESERVED = {"np", "q", "qdot", "u", "abs", "float", "len", *keyword.kwlist, "__debug__"}
# SymPy's own sign has no plain slope.
SYMPY = SimpleNamespace(**{x: getattr(sympy, x) for x in FUNCTIONS} | {"sign": INERT["sign"]})


class _Printer(NumPyPrinter):
    def _module_format(self, name: str, register: bool = True) -> str:
        return name.replace("numpy.", "np.")

    def _print_Float(self, number: Any) -> str:
        return repr(float(number))


def as_python(model: FittedModel) -> str:
    equations = equations_of(model)
    parts = _of_formula(model, equations) if equations else _of_expressions(model)
    templates = Environment(
        loader=PackageLoader("nonholo.export"),
        undefined=StrictUndefined,
        trim_blocks=True,
        keep_trailing_newline=True,
    )
    return templates.get_template("formula.py.jinja" if equations else "general.py.jinja").render(
        family=model.settings.family,
        state_names=ascii(model.state_names),
        input_names=ascii(list(model.inputs)),
        delays=list(model.delays),
        lags=[lag for _, lag in model.responses],
        n=len(model.coordinates),
        **parts,
    )


def _identifiers(names: Sequence[str], spare: Sequence[str]) -> list[str]:
    """A user's name where it is a harmless one, and otherwise its `spare`."""
    own = [re.sub(r"\W+", "_", x, flags=re.ASCII).strip("_") for x in names]
    taken = [*own, *(f"{x}_dot" for x in own), *RESERVED]
    usable = [re.fullmatch(r"[A-Za-z]\w*", x) and taken.count(x) == 1 for x in own]
    return [x if fits else y for x, y, fits in zip(own, spare, usable, strict=True)]


def _of_formula(model: FittedModel, equations: Equations) -> dict[str, Any]:
    n, k = equations.n, len(model.inputs)
    spare = [f"_q{i}" for i in range(n)] + [f"_u{i}" for i in range(k)]
    names = _identifiers([*model.coordinates, *model.inputs], spare)
    groups = names[:n], [f"{x}_dot" for x in names[:n]], names[n:]
    q, qdot, u = ([sympy.Symbol(x, real=True) for x in group] for group in groups)
    L, slips, applied = scalar_parts(equations, SYMPY, q, qdot, u)

    def slopes(expression: Any, variables: list[Any]) -> list[Any]:
        return [sympy.diff(expression, x) for x in variables]

    def coasting(expression: Any) -> Any:
        return sum(x * v for x, v in zip(slopes(expression, q), qdot, strict=True))

    def written(value: Any) -> Any:
        if isinstance(value, list):
            return [*map(written, value)]
        return _Printer().doprint(with_sympy_functions(sympy.sympify(value)))

    momenta = slopes(L, qdot)
    own = {
        "lagrangian": sympy.Add.make_args(sympy.sympify(L)),
        "mass": [slopes(p, qdot) for p in momenta],
        "inertial": [x - coasting(p) for x, p in zip(slopes(L, q), momenta, strict=True)],
        "applied": applied,
        "slips": slips,
        "normals": [slopes(x, qdot) for x in slips],
        "drift": [coasting(x) for x in slips],
    }
    unpacked = [", ".join(group) + "," * (len(group) == 1) for group in groups]
    return {key: written(list(x)) for key, x in own.items()} | {"variables": unpacked}


def _of_expressions(model: FittedModel) -> dict[str, Any]:
    own, (state, u, rate) = compiled(model).symbolic, state_space(model)
    (rate,) = ca.cse(own.at_centres([ca.densify(rate)]))
    jets = own.jets_of([rate])
    taylor = {f"jets[{i}][{k}]": x for i, jet in enumerate(jets) for k, x in enumerate(jet.symbols)}
    networks = []
    for jet in jets:
        z = ca.SX.sym("z")
        networks.append({
            "features": statements({"state": state}, jet.x),
            "activation": statements({"z": z}, ca.vertcat(*jet.activation(z))),
            "layers": [np.asarray(layer).tolist() for layer in jet.layers],
            "order": len(jet.symbols) - 1,
        })  # fmt: skip
    return {"networks": networks, "rate": statements({"state": state, "u": u} | taylor, rate)}
