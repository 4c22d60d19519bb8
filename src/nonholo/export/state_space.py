"""A model as d(state)/dt of the state and the commands, where the actuators are states too."""

import casadi as ca

from nonholo.equations.field import Field
from nonholo.equations.inputs import Response
from nonholo.equations.symbols import SX
from nonholo.models.fitted import FittedModel


def field_of(model: FittedModel) -> Field:
    field = model.compiled()
    assert field is not None
    return field


def _settled(response: Response, command: SX) -> SX:
    def clipped(value: SX, size: float) -> SX:
        return ca.fmin(ca.fmax(value, -size), size)

    sent = command - response.neutral
    sent = clipped(sent, response.limit) if response.limit < ca.inf else sent
    return sent - clipped(sent, response.dead_zone) if response.dead_zone else sent


def state_space(model: FittedModel) -> tuple[SX, SX, SX]:
    """The state, the commands as they arrive after their delays, and the state's rate."""
    field = field_of(model)
    positions = slice(model.layout.names.n_mechanical)  # a first-order state has none
    state = ca.vertcat(field.q[positions, 0], field.motion)
    rate = ca.vertcat(field.free.velocity[positions, 0], field.free.rate)
    if not model.responses:
        return state, field.u, rate
    commands = ca.SX.sym("command", field.u.numel())
    following = [
        (_settled(x, commands[k]) - field.u[k]) / x.lag for k, x in enumerate(model.responses)
    ]
    return ca.vertcat(state, field.u), commands, ca.vertcat(rate, *following)


def as_casadi(model: FittedModel, name: str = "rhs") -> ca.Function:
    state, u, rate = state_space(model)
    function = field_of(model).function("rhs", [state, u], [rate], portable=True)
    given = function.sx_in() if function.is_a("SXFunction") else function.mx_in()
    return ca.Function(name, given, function.call(given, True, False), ["state", "u"], ["rate"])
