"""A simulation under commands, which reach the equations through delays and lags."""

from dataclasses import replace

import numpy as np

from nonholo.arrays import Array, like, namespace, to_numpy
from nonholo.equations.inputs import Drive, Law, Signal, actuator_signal
from nonholo.mechanics.dynamics import Dynamics
from nonholo.simulation.simulation import simulate
from nonholo.simulation.stepping import Stepping
from nonholo.simulation.trajectory import Trajectory, outcome

SAMPLING = 0.005  # seconds, for a function of time
FEWEST_STEPS = 200  # that an interval between two commands is allowed


def simulate_commands(
    dynamics: Dynamics,
    t: np.ndarray,
    q: Array,
    motion: Array,
    stepping: Stepping,
    project: bool,
    commands: Drive | None,
    actuators: Array | None = None,
) -> Trajectory[Array]:
    """`actuators` are their states at t[0], if they have not settled on the first command."""
    if commands is None or not (responses := dynamics.responses):
        return simulate(dynamics, t, q, motion, stepping, project, commands)
    if stepping.method == "rk4" and stepping.step is None:
        stepping = replace(stepping, step=dynamics.longest_step)
    if isinstance(commands, Signal):
        sent = t if len(commands.knots) > 1 else t[:1]
        u = commands.at(sent)
    elif commands.feedback:
        return _under_feedback(dynamics, t, q, motion, stepping, project, commands, actuators)
    else:
        sent = np.linspace(t[0], t[-1], int(np.ceil(np.ptp(t) / SAMPLING)) + 1)
        u = namespace(q).stack([commands.function(time, q, motion) for time in sent.tolist()])
        responses = tuple(x._replace(held=False) for x in responses)
    signal = actuator_signal(responses, sent, like(u, q), t[0], actuators)
    return simulate(dynamics, t, q, motion, stepping, project, signal)


def _under_feedback(
    dynamics: Dynamics,
    t: np.ndarray,
    q: Array,
    motion: Array,
    stepping: Stepping,
    project: bool,
    law: Law,
    actuators: Array | None,
) -> Trajectory[Array]:
    """The law is asked at each of the times `t`, and held, as by a digital controller."""
    xp, responses = namespace(q), [x._replace(held=True) for x in dynamics.responses]
    if stepping.max_steps and stepping.method != "rk4":  # the intervals share one budget
        stepping = replace(stepping, max_steps=max(FEWEST_STEPS, stepping.max_steps // len(t)))
    parts, sent = [simulate(dynamics, t[:1], q, motion, stepping, project)], []
    for index in range(len(t) - 1):
        last = parts[-1]
        if not to_numpy(xp.isfinite(last.q[-1])).any():
            parts.append(last)
            continue
        q, motion, qdot = (xp.nan_to_num(x[-1]) for x in (last.q, last.motion, last.qdot))
        sent.append(
            xp.broadcast_to(law.function(t[index], q, qdot), (*q.shape[:-1], len(responses)))
        )
        first = max(0, int(np.searchsorted(t, t[index] - max(dynamics.delays))) - 1)
        signal = actuator_signal(
            responses, t[first : index + 1], xp.stack(sent[first:]), t[index], actuators
        )
        parts.append(simulate(dynamics, t[index : index + 2], q, motion, stepping, project, signal))
        actuators = signal.at(t[[index + 1]])[0]
    return _joined(parts, like(t, q))


def _joined(parts: list[Trajectory[Array]], t: Array) -> Trajectory[Array]:
    """The last state of each. A trajectory ends with its first failure."""
    xp = namespace(t)
    q, qdot, motion = (
        xp.stack([getattr(x, key)[-1] for x in parts]) for key in ("q", "qdot", "motion")
    )
    lost = xp.isnan(q).any(-1).cumsum(0)[..., None] > 0
    q, qdot, motion = (xp.where(lost, np.nan, x) for x in (q, qdot, motion))
    statuses = np.array([x.status for x in parts])
    status = np.take_along_axis(statuses, (statuses != "ok").argmax(0)[None], 0)[0]
    times = [
        np.fmin.reduce(np.array([getattr(x, key) for x in parts], float))
        for key in ("left_data_at", "singular_at")
    ]
    return Trajectory(t, q, None if parts[0].p is None else motion, qdot, *outcome(status, *times))
