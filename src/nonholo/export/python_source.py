"""A model as a module that needs only NumPy. A formula's parts get functions of their own."""

import keyword
import re
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import casadi as ca
import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined

from nonholo.equations.symbols import SX, rate_along
from nonholo.export.state_space import field_of, state_space
from nonholo.export.straight_line import statements
from nonholo.models.fitted import FittedModel
from nonholo.models.formula import FormulaModel
from nonholo.networks.models.jets import NetworkField

# The template's own names, which no variable may hide.
RESERVED = {"np", "math", "q", "qdot", "u", "float", "result", *keyword.kwlist, "__debug__"}


class Part(NamedTuple):
    """A function in the module. It returns an array of this `shape`."""

    signature: str
    description: str
    lines: list[str]
    shape: tuple[int, ...]


def as_python(model: FittedModel) -> str:
    templates = Environment(
        loader=PackageLoader("nonholo.export"),
        undefined=StrictUndefined,
        trim_blocks=True,
        keep_trailing_newline=True,
    )
    (state, u, rate), field, networks = state_space(model), field_of(model), []
    inputs = {"state": state, "u": u}
    if isinstance(field, NetworkField):
        jets = field.jets_of([rate := field.at_centres([ca.densify(rate)])[0]])
        inputs |= {
            f"jets[{i}][{k}]": x for i, jet in enumerate(jets) for k, x in enumerate(jet.symbols)
        }
        networks = [_network(jet, state) for jet in jets]
    return templates.get_template("model.py.jinja").render(
        family=model.settings.family,
        state_names=ascii(model.state_names),
        input_names=ascii(list(model.inputs)),
        delays=list(model.delays),
        friction_note=model.friction_note,
        lags=[x.lag for x in model.responses],
        parts=[*_parts(model)]
        if isinstance(model, FormulaModel)
        and not (model.equations.speeds or model.equations.n_states)
        else [],
        networks=networks,
        rate=_indexed(inputs, rate),
    )


def _indexed(inputs: dict[str, SX], output: SX) -> list[str]:
    names = [f"{name}[{k}]" for name, x in inputs.items() for k in range(x.numel())]
    return statements(ca.veccat(*inputs.values()), names, output)


def _network(jet: Any, state: SX) -> dict[str, Any]:
    z = ca.SX.sym("z")
    return {
        "features": _indexed({"state": state}, jet.x),
        "activation": _indexed({"z": z}, ca.vertcat(*jet.activation(z))),
        "layers": [np.asarray(layer).tolist() for layer in jet.layers],
        "order": len(jet.symbols) - 1,
    }


def _identifiers(names: Sequence[str], spare: Sequence[str]) -> list[str]:
    """A user's name where it is a harmless one, and otherwise its `spare`."""
    plain = [re.sub(r"\W+", "_", x, flags=re.ASCII).strip("_") for x in names]
    taken = [*plain, *(f"{x}_dot" for x in plain), *RESERVED]
    usable = [re.fullmatch(r"[A-Za-z]\w*", x) and taken.count(x) == 1 for x in plain]
    return [x if fits else y for x, y, fits in zip(plain, spare, usable, strict=True)]


def _parts(model: FormulaModel) -> Iterator[Part]:
    equations, n, m = model.equations, len(model.coordinates), model.n_constraints
    spare = [f"_q{i}" for i in range(n)] + [f"_u{i}" for i in range(equations.k)]
    names = _identifiers([*model.coordinates, *model.inputs], spare)
    groups = {"q": names[:n], "qdot": [f"{x}_dot" for x in names[:n]], "u": names[n:]}
    q, qdot, phi = equations.q, equations.qdot, equations.constraints

    def part(signature: str, description: str, value: SX, *shape: int) -> Part:
        arguments = [x for x in re.findall(r"\w+", signature)[1:] if groups[x]]
        unpacking = [
            f"{', '.join(groups[x])}{',' * (len(groups[x]) == 1)} = {x}" for x in arguments
        ]
        lines = statements(
            ca.vertcat(q, qdot, equations.u), [x for group in groups.values() for x in group], value
        )
        return Part(signature, description, unpacking + lines, shape)

    inertial = ca.gradient(equations.lagrangian, q) - rate_along(equations.momentum, q, qdot)
    yield part("lagrangian(q, qdot)", "L", equations.lagrangian)
    yield part("mass_matrix(q)", "d2L/dqdot2", equations.mass, n, n)
    yield part(
        "inertial_force(q, qdot)",
        "Gravity, springs, and the centrifugal and Coriolis forces.",
        inertial,
        n,
    )
    yield part(
        "applied_force(q, qdot, u)", "Friction, and what the inputs do.", equations.forces, n
    )
    if m:
        yield part("constraints(q, qdot)", "Each is zero on admissible motion.", phi, m)
        yield part(
            "constraint_matrix(q, qdot)",
            "A, along whose rows the constraint forces lie.",
            equations.normals,
            m,
            n,
        )
        yield part(
            "constraint_drift(q, qdot)",
            "Their rates where there is no acceleration.",
            rate_along(phi, q, qdot),
            m,
        )
    yield part(
        "acceleration(q, qdot, u=())",
        "Where inputs act late, u has their actuators' states.",
        model.field.free.rate,
        n,
    )
