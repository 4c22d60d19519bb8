"""Trajectories of any `Dynamics`."""

from dataclasses import replace

import numpy as np

from nonholo.arrays import (
    Array,
    gradients,
    is_differentiated,
    like,
    namespace,
    to_numpy,
    under_transform,
)
from nonholo.equations.field import Field
from nonholo.equations.inputs import Drive, Law, Signal
from nonholo.errors import InputError
from nonholo.mechanics.dynamics import Dynamics, VectorField
from nonholo.simulation.integration import integrate
from nonholo.simulation.rank import watching_rank
from nonholo.simulation.stepping import Status, Stepping
from nonholo.simulation.trajectory import Trajectory, outcome


def check_times(t: np.ndarray) -> None:
    if t.ndim != 1 or len(t) == 0:
        raise InputError(
            f"t has shape {t.shape}: expected one or more finite, strictly increasing "
            "times, such as np.linspace(0, 10, 501)."
        )
    if not (finite := np.isfinite(t)).all():
        at = finite.argmin()
        raise InputError(f"t[{at}] is {t[at]}: expected finite times. Leave out NaN, NaT and inf.")
    if not (later := np.diff(t) > 0).all():
        at = later.argmin()
        raise InputError(
            f"t[{at + 1}] = {t[at + 1]} follows t[{at}] = {t[at]}: expected strictly "
            "increasing times. Sort them, and leave out repeats."
        )


def simulate(
    dynamics: Dynamics,
    t: Array,
    q: Array,
    motion: Array,
    stepping: Stepping | None = None,
    project: bool = True,
    drive: Drive | None = None,
) -> Trajectory[Array]:
    """Follow (q, motion), given at t[0], through the times `t`. Without a `drive`, u is zero.

    `project` moves the start onto the constraints, and holds the motion there. Without it, the
    plain `vector_field` is followed, which carries the start's slip along or even adds to it.
    The result has the same kind of arrays as q.
    """
    check_times(t := to_numpy(t))
    if (in_velocities := dynamics.in_form("qdot")) is not dynamics:
        path = simulate(in_velocities, t, q, dynamics.velocity(q, motion), stepping, project, drive)
        return replace(path, p=dynamics.motion_of(path.q, path.qdot))
    if any(to_numpy(~namespace(x).isfinite(x)).any() for x in (q, motion)):
        raise InputError(f"The start holds NaN or inf: expected finite q and {dynamics.form}.")
    drive = drive or Signal.constant(np.zeros(len(dynamics.inputs)))

    def follow(t: np.ndarray, stepping: Stepping) -> Trajectory[Array]:
        with np.errstate(all="ignore"):
            return _followed(dynamics, t, q, motion, stepping, project, drive)

    if not dynamics.nonlinear_constraints or under_transform() or 0 in q.shape:
        return follow(t, stepping or Stepping())
    first_qdot = dynamics.call(dynamics.velocity, to_numpy(q), to_numpy(motion))
    return watching_rank(dynamics, follow, t, stepping or Stepping(), first_qdot)


def _followed(
    dynamics: Dynamics,
    t: np.ndarray,
    q: Array,
    motion: Array,
    stepping: Stepping,
    project: bool,
    drive: Drive,
) -> Trajectory[Array]:
    given, n, held = q, q.shape[-1], project or dynamics.keeps_constraints
    if isinstance(drive, Law) and drive.feedback and dynamics.form == "p":
        law = drive.function
        drive = Law(lambda time, q, p: law(time, q, dynamics.call(dynamics.velocity, q, p)), True)
    first_inputs = drive.function(t[0], q, motion) if isinstance(drive, Law) else drive.transient
    with gradients(differentiated := is_differentiated(q, motion, first_inputs)):
        if not differentiated:
            q, motion = to_numpy(q), to_numpy(motion)
        if field := None if differentiated else _usable_field(dynamics, q, motion, held):
            motion = field.project(q, motion) if project else motion
            rates = _Rates(_as_vector_field(field, held), drive, q, motion)
        else:
            q, motion = dynamics.native(q), dynamics.native(motion)
            motion = dynamics.call(dynamics.start_from, q, motion) if project else motion
            function = dynamics.field_near(q, motion) if held else dynamics.vector_field
            rates = _Rates(function, drive, q, motion, differentiated)
        scale = dynamics.state_scale()
        scale = np.ones(rates.starts.shape[1]) if scale is None else scale
        states, statuses = _integrated(rates, field, held, t, stepping, scale)
        if not under_transform():
            dynamics.check_along(*np.split(to_numpy(states).reshape(-1, len(scale)), [n], 1))
        states = like(states.reshape(len(t), *q.shape[:-1], len(scale)), given)
        q, motion = states[..., :n], states[..., n:]
        qdot = dynamics.call(dynamics.velocity, q, motion)
    outside = dynamics.outside_data(to_numpy(q), to_numpy(motion))
    if dynamics.responses and isinstance(drive, Signal):
        beyond = dynamics.outside_inputs(to_numpy(drive.at(t)))
        outside = (outside.T | beyond.T).T
    left = np.where(outside.any(0), t[outside.argmax(0)], np.nan)
    ending = outcome(np.array(statuses).reshape(left.shape), left)
    return Trajectory(like(t, given), q, motion if dynamics.form == "p" else None, qdot, *ending)


def _usable_field(
    dynamics: Dynamics, q: np.ndarray, motion: np.ndarray, held: bool
) -> Field | None:
    """None where torch is faster, or where the mass is singular, which CasADi cannot handle."""
    field = dynamics.compiled()
    if not field or not 0 < q[..., 0].size <= field.most_together:
        return None
    rates = (field.held if held else field.plain)(q, motion, np.zeros(len(dynamics.inputs)))
    return field if np.isfinite(rates).all() else None


def _as_vector_field(field: Field, held: bool) -> VectorField:
    def vector_field(
        q: np.ndarray, motion: np.ndarray, u: np.ndarray | None
    ) -> tuple[Array, Array]:
        rates = (field.held if held else field.plain)(q, motion, u)
        return rates[..., : field.n], rates[..., field.n :]

    return vector_field


class _Rates:
    """A vector field with its inputs, on the stacked states (batch, ·) of some of the `starts`."""

    def __init__(
        self,
        field: VectorField,
        drive: Drive,
        q: Array,
        motion: Array,
        differentiated: bool = False,
    ) -> None:
        self.field, self.drive, self.differentiated = field, drive, differentiated
        self.batch, self.n, self.xp = q.shape[:-1], q.shape[-1], namespace(q)
        self.starts = self.xp.concatenate([q, motion], axis=-1).reshape(
            -1, self.n + motion.shape[-1]
        )

    def inputs(self, time: float, state: Array, members: slice) -> Array:
        """A law always sees the whole batch, with the other trajectories at their starts."""
        if isinstance(self.drive, Signal):
            u = self.drive.at(np.array([time]))[0] if len(self.drive.decay) else self.drive.decay
        else:
            if len(state) < len(starts := self.starts):
                state = self.xp.concatenate(
                    [starts[: members.start], state, starts[members.stop :]]
                )
            state = state.reshape(*self.batch, -1)
            u = self.drive.function(time, state[..., : self.n], state[..., self.n :])
        u = self.xp.broadcast_to(like(u, state), (*self.batch, u.shape[-1]))
        return u.reshape(len(self.starts), u.shape[-1])[members]

    def __call__(self, time: float, state: Array, members: slice) -> Array:
        u = self.inputs(time, state, members)
        rates = self.xp.concatenate(self.field(state[:, : self.n], state[:, self.n :], u), axis=-1)
        return rates if self.differentiated or self.xp is np else rates.detach()


def _integrated(
    rates: _Rates,
    field: Field | None,
    held: bool,
    t: np.ndarray,
    stepping: Stepping,
    scale: np.ndarray,
) -> tuple[Array, list[Status]]:
    """The states (time, batch, ·), by the fastest integrator that can give them."""
    drive, starts = rates.drive, rates.starts
    stops = drive.stops(t[0], t[-1]) if isinstance(drive, Signal) else t[-1:]
    has_table = field is not None and isinstance(drive, Signal)
    if stepping.method != "auto" or rates.differentiated or not (has_table or len(starts) == 1):
        return integrate(rates, starts, t, stepping, scale, stops)
    from nonholo.simulation.dop853 import CompiledIntegrator, Integrator  # slow to import
    from nonholo.simulation.lockstep import follow_together

    starts, states = to_numpy(starts), np.empty((len(starts), len(t), len(scale)))
    if field is not None and isinstance(drive, Signal):
        tables = drive.table(np.r_[t[0], stops[:-1]])
        tables = np.broadcast_to(tables, (*rates.batch, *tables.shape[-3:]))
        tables = tables.reshape(len(starts), *tables.shape[-3:])
        integrator = CompiledIntegrator(
            field, field.held if held else field.plain, t, stepping, scale, stops
        )
        finished = follow_together(integrator, starts, tables, states)
        each = zip(finished, starts, tables, states, strict=True)
        return states.swapaxes(0, 1), [
            "ok" if done else integrator.follow_table(*x) for done, *x in each
        ]

    def of_one(time: float, state: np.ndarray) -> np.ndarray:
        if field is not None and isinstance(drive, Law) and not rates.batch:  # a controller's loop
            u = to_numpy(drive.function(time, state[: rates.n], state[rates.n :]))
            return np.asarray((field.held if held else field.plain)(state, u))
        return to_numpy(rates(time, like(state[None], rates.starts), slice(0, 1)))[0]

    status = Integrator(t, stepping, scale, stops, isinstance(drive, Law)).follow(
        starts[0], of_one, states[0]
    )
    return states.swapaxes(0, 1), [status]
