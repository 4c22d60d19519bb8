"""A model as d(state)/dt of the state and the commands, where the actuators are states too."""

import casadi as ca
import numpy as np

from nonholo.mechanics.symbolic import SX
from nonholo.models.fitted import FittedModel
from nonholo.models.symbolic import compiled, settled


def state_space(model: FittedModel) -> tuple[SX, SX, SX]:
    """The state, the commands as they arrive after their delays, and the state's rate."""
    own = compiled(model).symbolic
    if not model.responses:
        return ca.vertcat(own.q, own.motion), own.u, ca.vertcat(*own.plain[:2])
    commands, lags = ca.SX.sym("u", own.u.numel()), np.array(model.responses)[:, 1]
    following = (settled(model, commands) - own.u) / lags
    return ca.vertcat(own.q, own.motion, own.u), commands, ca.vertcat(*own.plain[:2], following)


def as_casadi(model: FittedModel, name: str = "rhs") -> ca.Function:
    state, u, rate = state_space(model)
    own = compiled(model).symbolic.function("rhs", [state, u], [rate])
    given = own.sx_in() if own.is_a("SXFunction") else own.mx_in()
    return ca.Function(name, given, own.call(given, True, False), ["state", "u"], ["rate"])
