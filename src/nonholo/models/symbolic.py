"""Each family's model as CasADi's expressions, built once for as long as its weights stand."""

from types import SimpleNamespace
from typing import Any
from weakref import WeakKeyDictionary

import casadi as ca
import numpy as np

from nonholo.mechanics.compiled import Compiled
from nonholo.mechanics.symbolic import SX, Motion, Symbolic, in_momenta, lagrangian_motion
from nonholo.models.families import LearnedModel
from nonholo.models.fitted import FittedModel
from nonholo.models.formula import FormulaInMomenta, FormulaModel
from nonholo.models.scalar_formula import scalar_parts
from nonholo.models.symbolic_networks import of_networks
from nonholo.models.vehicle import VehicleModel
from nonholo.models.vehicle_equations import SIDE, VehicleEquations

FUNCTIONS = "sin cos tan asin acos atan sinh cosh tanh exp log sign".split()  # noqa: SIM905
CASADI = SimpleNamespace(
    **{name: getattr(ca, name) for name in FUNCTIONS},
    clip=lambda x, low, high: ca.fmin(ca.fmax(x, low), high),
)
# Beside the models, which therefore still copy and pickle.
_built: WeakKeyDictionary[FittedModel, tuple[Any, Compiled]] = WeakKeyDictionary()


def compiled(model: FittedModel) -> Compiled:
    learned = isinstance(model, LearnedModel)
    weights = [x.cpu().numpy().tobytes() for x in model.state_dict().values()] if learned else []
    if model not in _built or _built[model][0] != weights:
        _built[model] = weights, Compiled(_symbolic(model), model.form == "p")
    return _built[model][1]


def settled(model: FittedModel, commands: SX) -> SX:
    if not isinstance(model, VehicleModel):
        return commands
    return ca.vertcat(*(model.vehicle.shaped(CASADI, *x) for x in enumerate(_entries(commands))))


def _symbolic(model: FittedModel) -> Symbolic:
    n = len(model.coordinates)
    q, motion, u = ca.SX.sym("q", n), ca.SX.sym("motion", n), ca.SX.sym("u", len(model.inputs))
    if isinstance(model, LearnedModel):
        return of_networks(model, q, motion, u)
    if isinstance(model, VehicleModel):
        plain, held = (_vehicle(model, x, q, motion, u) for x in (model.vehicle, model.rolling))
        return Symbolic(q, motion, u, plain, held)
    assert isinstance(model, FormulaModel | FormulaInMomenta)
    qdot = ca.SX.sym("qdot", n) if model.form == "p" else motion
    L, slips, applied = scalar_parts(model.equations, CASADI, *map(_entries, (q, qdot, u)))
    L, slips, applied = ca.SX(L), _column(slips), _column(applied)
    speed = None if model.layout.regular_mass else model.scaling.velocity.cpu().numpy()
    own = lagrangian_motion(q, qdot, L, slips, applied, speed)
    if model.form == "p":
        own = in_momenta(q, qdot, motion, L, slips, own, speed)
    return Symbolic(q, motion, u, own, own)


def _entries(column: SX) -> list[SX]:
    return list(ca.vertsplit(column)) if column.numel() else []


def _column(entries: list[Any]) -> SX:
    return ca.vertcat(ca.SX(0, 1), *entries)


def _vehicle(model: VehicleModel, of: VehicleEquations, q: SX, qdot: SX, u: SX) -> Motion:
    """The velocity, and the rate of that which the equations `of` give."""
    vehicle, own, body = model.vehicle, _entries(q), ca.SX.sym("body", SIDE)
    motion, actuators = _entries(body), _entries(u)
    sums = vehicle.without(vehicle.units).sums(CASADI, own, motion, actuators)
    x = ca.vertcat(body, u) / np.array(vehicle.usual)
    for goal, unit in vehicle.units:
        closeness = ca.exp(-ca.sumsqr(x - np.array(vehicle.centres[unit])) / 2 / vehicle.width**2)
        sums[goal] += vehicle[goal, unit] * closeness
    rates = _column(vehicle.settling_rates(motion, sums)) * (_column(sums[:SIDE]) - body)
    velocity, carried = (
        _column(vehicle.velocity(CASADI, own, motion, sums)),
        _column(of.velocity_of(CASADI, own, motion)),
    )
    rate = ca.jacobian(carried, q) @ velocity + ca.jacobian(carried, body) @ rates
    seen = _column(vehicle.motion_of(CASADI, own, _entries(qdot)))
    return Motion(*ca.substitute([velocity, rate, qdot - carried], [body], [seen]))
