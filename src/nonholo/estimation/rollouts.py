"""A vehicle's forecasts of many windows at once, and their derivatives by its unknowns.

Through the past, an observer pulls the model toward the measurements. It also estimates a bias of
each goal, as from a weak battery or a slack steering, which fades in the future. Its gains are
fitted with the rest. A state is (q, speed, turn rate, their biases), with its index first.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.signal import lfilter

from nonholo.data.windows import STEP, SUBSTEPS, Windows
from nonholo.models.vehicle_equations import SPEED, TURN, Key, VehicleEquations

OF_ACTUATORS = ("delay", "lag", "dead zone", "cut")
NUDGE = 1e-6


def actuator(vehicle: VehicleEquations, number: int, commands: np.ndarray) -> np.ndarray:
    """Its mean in each step (steps, windows). Before them, the first command has always held."""
    own, tick = vehicle.shaped(np, number, commands), STEP / SUBSTEPS
    lag = max(vehicle["lag", number], 1e-9)
    keep, change = np.exp(-tick / lag), own - own[0]
    state = lfilter([1 - keep], [1, -keep], change, axis=0)
    area = np.r_[0 * own[:1], tick * change.cumsum(0) - lag * state]
    place = (np.arange(0, len(area), SUBSTEPS) - vehicle["delay", number] / tick).clip(0)
    below, share = place.astype(int), (place % 1)[:, None]
    area = area[below] * (1 - share) + area[np.minimum(below + 1, len(area) - 1)] * share
    return np.asarray(own[0] + np.diff(area, axis=0) / STEP)


def stepped(
    vehicle: VehicleEquations,
    state: np.ndarray,
    actuators: Any,
    seen: np.ndarray | None,
    extra: Any = 0.0,
) -> tuple[np.ndarray, np.ndarray]:
    """The next state and the step's mean one, by a midpoint rule that is exact for the settling.

    `seen` are the step's mean positions, and `extra` is added to the sums.
    """
    n, (x, y, heading, mirror) = vehicle.n, vehicle.pose
    q, motion, bias = state[:n], state[n : n + 2], state[n + 2 :]
    middle, mean = q, motion
    gains = [vehicle["observer", k] for k in (SPEED, TURN)]
    for stage in range(2):
        sums = np.array(vehicle.sums(np, middle, mean, actuators)) + extra
        goals = sums[:2] + bias
        rates = np.array(vehicle.settling_rates(mean, goals))
        if seen is not None and stage:
            (cos, sin), misses = vehicle.direction(np, middle), np.nan_to_num(seen - middle)
            errors = [misses[x] * cos + mirror * misses[y] * sin, misses[heading]]
            errors = [error / (1 + STEP * gain) for error, gain in zip(errors, gains, strict=True)]
            goals = goals + np.array([g**2 * e for g, e in zip(gains, errors, strict=True)]) / rates
        left = np.exp(-STEP * rates)
        mean = goals + (motion - goals) * (1 - left) / (STEP * rates)
        velocity = np.array(vehicle.velocity(np, middle, mean, sums))
        if not stage:
            middle = q + STEP / 2 * velocity
    bias = np.array([b * np.exp(-STEP * vehicle["fading", k]) for k, b in enumerate(bias)])
    if seen is not None:
        for index in range(n):
            gain = gains[index not in (x, y)]
            velocity[index] += 2 * gain / (1 + STEP * gain) * misses[index]
        bias += STEP * np.array(
            [vehicle["adapting", k] * gains[k] * errors[k] for k in (SPEED, TURN)]
        )
    after = np.concatenate([q + STEP * velocity, goals + (motion - goals) * left, bias])
    return after, np.concatenate([middle, mean])


class Rollout:
    """`states` is (steps + 1, state, windows)."""

    def __init__(self, vehicle: VehicleEquations, windows: Windows) -> None:
        self.vehicle, self.windows = vehicle, windows
        self.actuators = np.stack([actuator(vehicle, *x) for x in enumerate(windows.commands)], 1)
        q, qdot = windows.start
        states, means = [np.concatenate([q, vehicle.motion_of(np, q, qdot), 0 * q[:2]])], []
        with np.errstate(all="ignore"):
            for step, actuators in enumerate(self.actuators):
                state, mean = stepped(vehicle, states[-1], actuators, self._seen(step))
                states.append(state)
                means.append(mean)
        self.states, self.means = np.array(states), np.array(means)

    def _seen(self, step: int) -> np.ndarray | None:
        return self.windows.seen[:, step] if step < self.windows.past else None

    @property
    def forecast(self) -> np.ndarray:
        """Shaped as the windows' `recorded`."""
        return self.states[self.windows.past + 1 :, : self.vehicle.n].swapaxes(0, 1)

    def jacobian(self, keys: Sequence[Key], horizons: np.ndarray) -> np.ndarray:
        """(windows, horizons · n, keys), of the positions so many steps ahead, by the adjoint."""
        vehicle, (steps, k, count), n = self.vehicle, self.actuators.shape, self.vehicle.n
        direct = [x for x in keys if isinstance(x[0], str) and x[0] not in OF_ACTUATORS]
        size = n + 4
        nudges = (
            NUDGE * np.eye(size + k + n + len(direct), size + k + n + len(direct) + 1, 1)[..., None]
        )
        nudges[:size] *= self._state_sizes()[:, None, None]
        nudges[size : size + k] *= np.array(vehicle.usual[2:])[:, None, None]
        of_state, of_actuators, of_sums, of_direct = np.split(
            nudges, [size, size + k, size + k + n]
        )
        nudged = vehicle.with_values(
            {x: vehicle[x] + own for x, own in zip(direct, of_direct, strict=True)}
        )
        adjoint = np.zeros((count, len(horizons), n, size))
        flat, through = (
            adjoint.reshape(count, -1, size),
            np.zeros((steps, count, len(horizons) * n, k + n)),
        )
        by_direct = np.zeros((count, len(horizons) * n, len(direct)))
        for step in reversed(range(steps)):
            adjoint[:, horizons == step + 1 - self.windows.past, :, :n] = np.eye(n)
            seen = self._seen(step)
            state, actuators = (
                self.states[step][:, None] + of_state,
                self.actuators[step][:, None] + of_actuators,
            )
            after = stepped(
                nudged, state, actuators, None if seen is None else seen[:, None], of_sums
            )[0]
            slopes = ((after[:, 1:] - after[:, :1]) / nudges.sum(1)).transpose(2, 0, 1)
            own = flat @ np.ascontiguousarray(slopes)
            flat[:], through[step] = own[..., :size], own[..., size : size + k + n]
            by_direct += own[..., size + k + n :]
        q, qdot = self.windows.start
        first = np.array(np.broadcast_arrays(*nudged.motion_of(np, q, qdot), of_sums[0])[:2])
        by_direct += (
            flat[..., n : n + 2]
            @ (first[:, first.shape[1] - len(direct) :] - first[:, :1]).transpose(2, 0, 1)
            / NUDGE
        )
        columns: dict[Key, np.ndarray] = dict(
            zip(direct, np.moveaxis(by_direct, 2, 0), strict=True)
        )
        for channel, (own_keys, signals) in self._signals(keys).items():
            weights = np.ascontiguousarray(through[..., channel].transpose(1, 2, 0))
            own = weights @ np.stack(signals, -1).swapaxes(0, 1)
            columns |= zip(own_keys, np.moveaxis(own, 2, 0), strict=True)
        return np.stack([columns[key] for key in keys], -1)

    def _state_sizes(self) -> np.ndarray:
        sizes, (speed, turn, *_) = np.ones(self.vehicle.n), self.vehicle.usual
        sizes[[*self.vehicle.pose[:2]]] = speed
        return np.r_[sizes, speed, turn, speed, turn]

    def _signals(self, keys: Sequence[Key]) -> dict[int, tuple[list[Key], list[np.ndarray]]]:
        """For each actuator and then each sum: the keys that act through it, and how much."""
        vehicle, k = self.vehicle, self.actuators.shape[1]
        means, actuators = self.means.swapaxes(0, 1), self.actuators.swapaxes(0, 1)
        at = means[: vehicle.n], means[vehicle.n :], actuators
        units = vehicle.activations(np, *at[1:]) if vehicle.centres else None
        found: dict[int, tuple[list[Key], list[np.ndarray]]] = {}
        for key in keys:
            first, second = key
            if isinstance(second, str):
                signal = vehicle.features(np, [second], *at)[0] + 0 * means[0]
            elif isinstance(first, int) and units is not None:
                signal = units[..., second]
            elif first in OF_ACTUATORS:
                nudge = 1e-4 * (vehicle.reach[second] if first in OF_ACTUATORS[2:] else 1)
                other = vehicle.with_values({key: vehicle[key] + nudge})
                signal = (
                    actuator(other, second, self.windows.commands[second]) - actuators[second]
                ) / nudge
            else:
                continue
            own = found.setdefault(k + first if isinstance(first, int) else int(second), ([], []))
            own[0].append(key)
            own[1].append(signal)
        return found
