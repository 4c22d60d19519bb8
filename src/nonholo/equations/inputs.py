"""What drives a simulation: signals in closed form, the actuators that follow them, and laws."""

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Self

import numpy as np

from nonholo.arrays import Array, is_tensor, like, namespace, to_numpy

APART = 1e-9  # seconds: closer knots are one


class Law(NamedTuple):
    """u = `function`(time, q, q̇). Without `feedback`, it ignores the state."""

    function: Callable[[float, Array, Array], Array]
    feedback: bool


class Signal(NamedTuple):
    """From each of the `knots` to the next: level + slope · s + transient · exp(−decay · s).

    s is the time since that knot. The arrays are (knots, ..., k), and `decay` is (k,). The first
    level also holds before the first knot.
    """

    knots: np.ndarray
    level: Array
    slope: Array
    transient: Array
    decay: np.ndarray

    @classmethod
    def constant(cls, u: Array) -> Self:
        return cls.sampled(np.zeros(1), u[None])

    @classmethod
    def sampled(cls, t: np.ndarray, u: Array, held: bool = False) -> Self:
        """`u` has `t` as its first axis. It is `held`, or else joined by straight lines."""
        slope = 0 * u
        if not held:
            steps = like(np.diff(t).reshape(-1, *[1] * (u.ndim - 1)), u)
            slope = namespace(u).concatenate([(u[1:] - u[:-1]) / steps, slope[:1]])
        if not is_tensor(u) and len(t) > 1:  # an integrator stops at each knot, so spare it
            same = (slope[1:] == slope[:-1]) & ((u[1:] == u[:-1]) | (not held))
            kept = np.r_[True, ~same.reshape(len(same), -1).all(1)]
            t, u, slope = t[kept], u[kept], slope[kept]
        return cls(t, u, slope, 0 * u, np.zeros(u.shape[-1]))

    @classmethod
    def joined(cls, signals: Sequence[Self]) -> Self:
        """Several inputs side by side, on the knots of them all."""
        knots = np.unique(np.concatenate([x.knots for x in signals]))
        parts = [x.from_knots(knots[np.r_[True, np.diff(knots) > APART]]) for x in signals]
        xp = namespace(parts[0].level)
        level, slope, transient = (
            xp.concatenate([x[k] for x in parts], axis=-1) for k in (1, 2, 3)
        )
        return cls(
            parts[0].knots, level, slope, transient, np.concatenate([x.decay for x in parts])
        )

    def from_knots(self, knots: np.ndarray) -> Self:
        """The same signal, described from each of these times on."""
        piece = (np.searchsorted(self.knots, knots + APART, "right") - 1).clip(0)
        shape = -1, *[1] * (self.level.ndim - 1)
        since = (knots - self.knots[piece]).reshape(shape)
        begun, since = like(1.0 * (since > -APART), self.level), since.clip(0)
        level = self.level[piece] + self.slope[piece] * like(since, self.level)
        transient = self.transient[piece] * like(np.exp(-self.decay * since), self.level)
        return type(self)(knots, level, self.slope[piece] * begun, transient, self.decay)

    def at(self, times: np.ndarray) -> Array:
        """(times, ..., k)"""
        described = self.from_knots(times)
        return described.level + described.transient

    def area(self, times: np.ndarray) -> np.ndarray:
        """The integral from the first knot to each of the `times`, which may not lie before it."""
        shape, rates = (-1, *[1] * (self.level.ndim - 1)), np.maximum(self.decay, 1e-300)

        def within(piece: np.ndarray | slice, since: np.ndarray) -> np.ndarray:
            s = since.reshape(shape)
            settled = -np.expm1(-rates * s) / rates * self.transient[piece]
            return np.asarray(s * (self.level[piece] + self.slope[piece] * s / 2) + settled)

        before = np.cumsum(within(slice(-1), np.diff(self.knots)), 0)
        piece = (np.searchsorted(self.knots, times, "right") - 1).clip(0)
        whole = np.concatenate([0 * self.level[:1], before])[piece]
        return np.asarray(whole + within(piece, times - self.knots[piece]))

    def stops(self, first: float, last: float) -> np.ndarray:
        """Where an integrator must end a step, up to and with the time `last`."""
        return np.r_[self.knots[(self.knots > first + APART) & (self.knots < last - APART)], last]

    def table(self, knots: np.ndarray) -> np.ndarray:
        """(..., knots, 5, k): the origin, level, slope, transient and decay from these times on."""
        arrays = [*map(to_numpy, self.from_knots(knots)[1:4])]
        origins = knots.reshape(-1, *[1] * (arrays[0].ndim - 1))
        return np.moveaxis(np.stack(np.broadcast_arrays(origins, *arrays, self.decay), -2), 0, -3)


def piece_value(
    xp: Any, time: Any, origin: Any, level: Any, slope: Any, transient: Any, decay: Any
) -> Any:
    """Of one row of a `Signal.table`, where `xp` is NumPy or CasADi."""
    return level + slope * (time - origin) + transient * xp.exp(decay * (origin - time))


Drive = Signal | Law


class Response(NamedTuple):
    """How an actuator follows its command. `components.actuators` explains the entries."""

    delay: float
    lag: float
    neutral: float = 0.0
    dead_zone: float = 0.0
    limit: float = math.inf
    held: bool = False

    def settled(self, command: Array) -> Array:
        """The actuator's state under a constant command."""
        limited = (command - self.neutral).clip(-self.limit, self.limit)
        return (
            limited - limited.clip(-self.dead_zone, self.dead_zone) if self.dead_zone else limited
        )

    def followed(
        self, t: np.ndarray, commands: Array, since: float, state: Array | None = None
    ) -> Signal:
        """The actuator's exact state from the time `since` on, for `commands` (time, ..., 1).

        The first command has always held. Without a `state` at that time, it had settled on that.
        """
        since = min(since, t[0]) if state is None else since
        goal = Signal.sampled(t + self.delay, self.settled(commands), self.held)
        goal = goal.from_knots(np.r_[since, goal.knots[goal.knots > since + APART]])
        trailing = goal.level - self.lag * goal.slope  # where the state would be, had it caught up
        shape = -1, *[1] * (commands.ndim - 1)
        steps = like(np.diff(goal.knots).reshape(shape), commands)
        jumps = trailing[:-1] + steps * goal.slope[:-1] - trailing[1:]
        first = (goal.level[0] if state is None else state) - trailing[0]
        xp = namespace(first)
        transient = xp.concatenate([first[None], jumps])
        # Each jump fades through all later pieces. Doubling the reach adds them up in few passes.
        reach = 1
        while reach < len(transient):
            fading = np.exp((goal.knots[:-reach] - goal.knots[reach:]) / self.lag)
            if fading.max() < 1e-17:
                break
            carried = like(fading.reshape(-1, *[1] * first.ndim), first) * transient[:-reach]
            transient = xp.concatenate([transient[:reach], transient[reach:] + carried])
            reach *= 2
        return Signal(goal.knots, trailing, goal.slope, transient, np.array([1 / self.lag]))


def actuator_signal(
    responses: Sequence[Response],
    t: np.ndarray,
    commands: Array,
    since: float,
    states: Array | None = None,
) -> Signal:
    """`Response.followed` for all inputs."""
    if states is not None:  # one signal may drive a whole batch of starts
        padding = [1] * (states.ndim + 1 - commands.ndim)
        commands = commands.reshape(len(t), *padding, *commands.shape[1:]) + 0 * states
    return Signal.joined(
        [
            response.followed(
                t, commands[..., [k]], since, None if states is None else states[..., [k]]
            )
            for k, response in enumerate(responses)
        ]
    )
