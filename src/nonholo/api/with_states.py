"""The methods of a model with first-order states, which take those as `states=`.

Within the equations, each state is the velocity of one further coordinate. These methods add those
coordinates to a user's arrays, and take them out of the results again.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from nonholo.api.arrays import as_array, by_label, first_tensor, in_seconds
from nonholo.api.driving import as_drive, takes_the_state
from nonholo.api.model import Model
from nonholo.arrays import Array, like, matvec, namespace, to_numpy
from nonholo.equations.inputs import Signal
from nonholo.errors import InputError
from nonholo.mechanics.dynamics import motion_names
from nonholo.simulation.trajectory import Trajectory

NEWTON_STEPS = 30


class ModelWithStates(Model):
    """By default the `states` have settled. Without coordinates, q and qdot may be left out."""

    @property
    def coordinates(self) -> list[str]:
        return list(self._dynamics.coordinates[: self._count])

    @property
    def _count(self) -> int:
        return self._dynamics.layout.names.n_mechanical

    def _given(self, name: str, array: Array | None, *spellings: list[str]) -> Array:
        if array is None and not spellings[0]:
            return np.zeros(0)
        if array is None:
            raise InputError(
                f"{name} is missing: expected one entry for each of {', '.join(spellings[0])}."
            )
        values = as_array(name, by_label(name, array, *spellings))
        if values.shape[-1:] != (len(spellings[0]),):
            raise InputError(
                f"{name} has shape {tuple(values.shape)}: expected (..., {len(spellings[0])}), "
                f"with one entry for each of [{', '.join(spellings[0])}] on the last axis."
            )
        return values

    def _padded(self, name: str, array: Array | None, states: Array | None = None) -> Array:
        """With the `states` at its end, or with zeros."""
        spellings = [self.coordinates]
        if name == "qdot":
            spellings.insert(0, motion_names(self.coordinates, "qdot"))
        first = self._given(name, array, *spellings)
        last = np.zeros(self._dynamics.layout.n_states) if states is None else states
        example = first_tensor(first, last)
        batch = np.broadcast_shapes(first.shape[:-1], last.shape[:-1])
        xp = namespace(example)
        return xp.concatenate(
            [xp.broadcast_to(like(x, example), (*batch, x.shape[-1])) for x in (first, last)],
            axis=-1,
        )

    def _whole(
        self, q: Array | None, qdot: Array | None, u: Array | None, states: Array | None
    ) -> tuple[Array, Array]:
        whole_q, count = self._padded("q", q), self._count
        if states is not None:
            names = list(self._dynamics.coordinates[count:])
            return whole_q, self._padded("qdot", qdot, self._given("states", states, names))
        n = len(self._dynamics.coordinates)
        states = self._dynamics.scales.centre[-self._dynamics.layout.n_states :]
        for _ in range(NEWTON_STEPS):
            motion = self._padded("qdot", qdot, states)
            rates = super().acceleration(whole_q, motion, u)[..., count:]
            slopes = super().linearize(whole_q, motion, u)[0][..., n + count :, n + count :]
            step = matvec(like(np.linalg.pinv(np.nan_to_num(to_numpy(slopes))), rates), rates)
            states = like(states, step) - step
            left = np.abs(to_numpy(rates)) / self._dynamics.scales.force[count:]
            if not (left > 1e-9).any():
                return whole_q, self._padded("qdot", qdot, states)
        raise InputError(
            f"The states {', '.join(self._dynamics.coordinates[count:])} do not settle here. Give "
            "them as states=."
        )

    def constraints(self, q: Array, qdot: Array | None = None) -> tuple[Any, Any]:
        rates = None if qdot is None else self._padded("qdot", qdot)
        A, b = super().constraints(self._padded("q", q), rates)
        return A[..., : self._count], b

    def constraint_residual(self, q: Array, qdot: Array) -> Any:
        return super().constraint_residual(self._padded("q", q), self._padded("qdot", qdot))

    def mass_matrix(self, q: Array) -> Any:
        return super().mass_matrix(self._padded("q", q))[..., : self._count, : self._count]

    def energy(self, q: Array, qdot: Array) -> Any:  # type: ignore[override]
        return super().energy(self._padded("q", q), qdot=self._padded("qdot", qdot))

    def project(self, q: Array, qdot: Array) -> Any:  # type: ignore[override]
        return super().project(self._padded("q", q), qdot=self._padded("qdot", qdot))[
            ..., : self._count
        ]

    def multipliers(  # type: ignore[override]
        self, q: Array, qdot: Array, *, u: Array | None = None, states: Array | None = None
    ) -> Any:
        q, qdot = self._whole(q, qdot, u, states)
        return super().multipliers(q, qdot=qdot, u=u)

    def constraint_force(  # type: ignore[override]
        self, q: Array, qdot: Array, *, u: Array | None = None, states: Array | None = None
    ) -> Any:
        q, qdot = self._whole(q, qdot, u, states)
        return super().constraint_force(q, qdot=qdot, u=u)[..., : self._count]

    def acceleration(  # type: ignore[override]
        self, q: Array, qdot: Array, u: Array | None = None, *, states: Array | None = None
    ) -> Any:
        return super().acceleration(*self._whole(q, qdot, u, states), u)[..., : self._count]

    def inverse_dynamics(
        self, q: Array, qdot: Array, qddot: Array, *, states: Array | None = None
    ) -> Any:
        """By default the states are zero, so that the result is the force that they must give."""
        zeros = np.zeros(self._dynamics.layout.n_states)
        q, qdot = self._whole(q, qdot, None, zeros if states is None else states)
        return super().inverse_dynamics(q, qdot, self._padded("qddot", qddot))[..., : self._count]

    def linearize(  # type: ignore[override]
        self,
        q: Array | None = None,
        qdot: Array | None = None,
        u: Array | None = None,
        *,
        states: Array | None = None,
    ) -> tuple[Any, Any]:
        A, B = super().linearize(*self._whole(q, qdot, u, states), u)
        n = len(self._dynamics.coordinates)
        kept = [*range(self._count), *range(n, 2 * n)]
        return A[..., kept, :][..., kept], B[..., kept, :]

    def simulate(  # type: ignore[override]
        self,
        t: Array,
        q: Array | None = None,
        qdot: Array | None = None,
        *,
        u: Array | Callable[..., Array] | None = None,
        states: Array | None = None,
        **options: Any,
    ) -> Trajectory[Any]:
        """A feedback law sees the coordinates and their velocities, but not the states."""
        count, law, first_inputs = self._count, u, None
        if callable(u) and takes_the_state(function := u):

            def law(time: float, q: Array, qdot: Array) -> Array:
                return function(time, q[..., :count], qdot[..., :count])

        if states is None and self._inputs(law):
            times, start = to_numpy(as_array("t", in_seconds(t))), self._padded("q", q)
            drive = as_drive(law, self.inputs, times, start)
            if isinstance(drive, Signal):
                first_inputs = drive.at(times[:1])[0]
            else:
                first_inputs = drive.function(times[0], start, self._padded("qdot", qdot))
        q, qdot = self._whole(q, qdot, first_inputs, states)
        path = super().simulate(t, q, qdot=qdot, u=law, **options)
        return replace(
            path, q=path.q[..., :count], qdot=path.qdot[..., :count], states=path.qdot[..., count:]
        )
