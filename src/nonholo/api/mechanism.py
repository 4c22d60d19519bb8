"""Any dynamics with the public methods: arrays in and out, in the user's own units."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import Tensor

from nonholo.api.arrays import Array, as_tensor, by_label, in_seconds, like
from nonholo.api.driving import Law, as_drive
from nonholo.api.linearising import slopes
from nonholo.errors import InputError
from nonholo.mechanics.actuators import simulate_with_actuators
from nonholo.mechanics.calculus import detached_unless_tracked
from nonholo.mechanics.dynamics import Dynamics, motion_names
from nonholo.mechanics.integration import Solver
from nonholo.mechanics.simulation import check_times, simulate
from nonholo.mechanics.trajectory import Trajectory

OF_INPUTS = ("u", "actuators")
CHUNK = 1024  # NumPy input goes through in pieces, which bounds the memory of the derivatives


@contextmanager
def no_grad_for_inference() -> Iterator[None]:
    """The equations of motion are derivatives, which inference mode would forbid."""
    if not torch.is_inference_mode_enabled():
        yield
        return
    with torch.inference_mode(False), torch.no_grad():
        yield


class Mechanism:
    """A learned model, or a true system.

    Arrays have any leading batch shape. NumPy in gives float64 NumPy out. A tensor in gives a
    differentiable float64 tensor out, on the same device. After q, Hamiltonian dynamics take `p`
    and Lagrangian ones `qdot`, by position or by name. A formula takes either by name, and by
    position only momenta, if it was fitted to them.
    A pandas Series or DataFrame is read by its labels. Where inputs act late, `actuators=` are the
    states that they have reached; by default those have settled on `u`.
    """

    def __init__(self, dynamics: Dynamics, device: torch.device | None = None) -> None:
        self._dynamics, self._device = dynamics, device or torch.device("cpu")
        self._forms: dict[str, Dynamics] = {dynamics.form: dynamics}
        self._by_position: str | None = dynamics.form  # what an unnamed array after q is

    @property
    def coordinates(self) -> list[str]:
        return list(self._dynamics.coordinates)

    @property
    def angles(self) -> list[str]:
        return list(self._dynamics.angles)

    @property
    def inputs(self) -> list[str]:
        return list(self._dynamics.inputs)

    @property
    def n_constraints(self) -> int:
        return self._dynamics.n_constraints

    @property
    def state_names(self) -> list[str]:
        """q, then q̇ (or p, for a Hamiltonian model), then any actuators."""
        return self._forms.get("qdot", self._dynamics).state_names

    @property
    def delays(self) -> dict[str, float]:
        """For each input, the seconds before its actuator begins to follow it."""
        return dict(zip(self.inputs, self._dynamics.delays, strict=True))

    def constraints(self, q: Array, qdot: Array | None = None) -> tuple[Any, Any]:
        """A (..., m, n) and b (..., m). Data fix only their row space.

        Nonlinear constraints need `qdot`, and give their linearisation there.
        """
        if qdot is None:
            return self._call(self._dynamics.constraints, {"q": q})
        return self._call(self._dynamics.constraints_at, {"q": q, "qdot": qdot})

    def constraint_residual(self, q: Array, qdot: Array) -> Any:
        """φ (..., m), which is zero on admissible motion: A q̇ − b, unless it is nonlinear."""
        return self._call(self._dynamics.constraint_residual, {"q": q, "qdot": qdot})

    def energy(
        self,
        q: Array,
        motion: Array | None = None,
        *,
        p: Array | None = None,
        qdot: Array | None = None,
    ) -> Any:
        """Shaped (...). Data fix H only up to a constant, and L far less."""
        dynamics, state = self._state(q, motion, p, qdot)
        return self._call(dynamics.energy, state)

    def multipliers(
        self,
        q: Array,
        motion: Array | None = None,
        *,
        p: Array | None = None,
        qdot: Array | None = None,
        u: Array | None = None,
        actuators: Array | None = None,
    ) -> Any:
        """λ (..., m), for the A that `constraints` gives."""
        dynamics, state = self._state(q, motion, p, qdot)
        return self._driven(dynamics.multipliers, state, u, actuators)

    def constraint_force(
        self,
        q: Array,
        motion: Array | None = None,
        *,
        p: Array | None = None,
        qdot: Array | None = None,
        u: Array | None = None,
        actuators: Array | None = None,
    ) -> Any:
        """Aᵀλ (..., n)."""
        dynamics, state = self._state(q, motion, p, qdot)
        return self._driven(dynamics.constraint_force, state, u, actuators)

    def vector_field(
        self, q: Array, p: Array, u: Array | None = None, *, actuators: Array | None = None
    ) -> tuple[Any, Any]:
        """(q̇, ṗ)."""
        if "p" not in self._forms:
            raise InputError("A Lagrangian model has no momenta. Use acceleration(q, qdot).")
        return self._driven(self._forms["p"].vector_field, {"q": q, "p": p}, u, actuators)

    def acceleration(
        self, q: Array, qdot: Array, u: Array | None = None, *, actuators: Array | None = None
    ) -> Any:
        """q̈ (..., n)."""
        dynamics = self._forms.get("qdot", self._dynamics)
        if actuators is None and (fast := self._fast_acceleration(q, qdot, u)) is not None:
            return fast

        def acceleration(q: Tensor, qdot: Tensor, u: Tensor | None = None) -> Tensor:
            motion = dynamics.motion_of(q, qdot)
            return dynamics.rate_as("qdot", q, motion, *dynamics.vector_field(q, motion, u))

        return self._driven(acceleration, {"q": q, "qdot": qdot}, u, actuators)

    @no_grad_for_inference()
    def linearize(
        self, q: Array, qdot: Array, u: Array | None = None, *, actuators: Array | None = None
    ) -> tuple[Any, Any]:
        """A (..., s, s) and B (..., s, k): the Jacobians of d(state)/dt by the state and by u.

        The state is that of `state_names`. Where inputs act late, u is the command that arrives.
        """
        dynamics = self._forms.get("qdot", self._dynamics)
        arrays = {"q": q, "qdot": qdot} | self._inputs(u) | self._actuators(actuators)
        fast = not any(isinstance(array, Tensor) for array in arrays.values())

        def linearize(q: Tensor, qdot: Tensor, *given: Tensor) -> tuple[Tensor, Tensor]:
            u = given[0] if given else q[..., :0]
            felt = given[1] if len(given) > 1 else dynamics.settled(u)
            return slopes(dynamics, q, dynamics.motion_of(q, qdot), u, felt, fast)

        A, B = self._call(linearize, arrays)
        return A, B

    def project(
        self,
        q: Array,
        motion: Array | None = None,
        *,
        p: Array | None = None,
        qdot: Array | None = None,
    ) -> Any:
        """p or q̇, after the impulse that makes it satisfy the constraints."""
        dynamics, state = self._state(q, motion, p, qdot)
        return self._call(dynamics.project, state)

    @no_grad_for_inference()
    def simulate(
        self,
        t: Array,
        q: Array,
        motion: Array | None = None,
        *,
        p: Array | None = None,
        qdot: Array | None = None,
        u: Array | Law | None = None,
        method: str = Solver.method,
        tolerance: float = Solver.tolerance,
        step: float | None = None,
        max_steps: int | None = Solver.max_steps,
        project: bool | None = None,
        actuators: Array | None = None,
    ) -> Trajectory[Any]:
        """Follow the state, given at t[0], through the times `t`.

        `t` holds seconds, durations or dates. `u` is a constant (k,), a signal with `t` as its
        first axis, a function u(t), or a feedback law u(t, q, qdot). `method` is "auto" or
        "dopri5", which adapt to `tolerance`, or "rk4", whose steps are at most `step`. A trajectory
        that would need more than `max_steps` ends as "stalled". The motion starts and stays on the
        constraints; with `project=False` it follows the plain vector field from the given state.
        `actuators` are their states at t[0], where the model has any; by default they have settled.
        """
        given = (q, motion, p, qdot, u, t, actuators)
        times = as_tensor("t", in_seconds(t), self._device)
        check_times(times)
        dynamics, state = self._state(q, motion, p, qdot)
        q0, motion = self._tensors(state)
        drive = as_drive(u, self.inputs, times, q0.shape[:-1], given) if self._inputs(u) else None
        solver = Solver(method, tolerance, in_seconds(step), max_steps)
        held, start = project is None or project, self._actuators(actuators)
        if drive is not None and dynamics.responses:
            first = self._tensors(state | start)[-1] if start else None
            path = simulate_with_actuators(dynamics, times, q0, motion, solver, held, drive, first)
        else:
            path = simulate(dynamics, times, q0, motion, solver, held, drive)
        arrays = {name: getattr(path, name) for name in ("t", "q", "p", "qdot")}
        return replace(path, **{k: like(x, *given) for k, x in arrays.items() if x is not None})

    def _fast_acceleration(self, q: Any, qdot: Any, u: Any) -> np.ndarray | None:
        """None for whatever needs more care: tensors, labels, unlike shapes, a singular mass."""
        return None

    def _state(
        self, q: Array, motion: Array | None, p: Array | None, qdot: Array | None
    ) -> tuple[Dynamics, dict[str, Array]]:
        form = self._dynamics.form
        given = {name: value for name, value in (("p", p), ("qdot", qdot)) if value is not None}
        if motion is not None and (given or self._by_position is None):
            raise InputError(
                "Got an array after q without a name, which may be a velocity or a momentum. "
                "Give one of them, as qdot= or as p=."
            )
        if motion is not None:
            given = {form: motion}
        if len(given) == 1 and (dynamics := self._forms.get(next(iter(given)))):
            return dynamics, {"q": q} | given
        if len(self._forms) > 1:
            raise InputError(
                f"Got {' and '.join(given) or 'q alone'}: expected q and either p= or qdot=."
            )
        kind = "Hamiltonian" if form == "p" else "Lagrangian"
        raise InputError(
            f"Got {' and '.join(given) or 'q alone'}, but this model is {kind}: "
            f"expected q and {form}=." + " From a velocity, p is M(q) q̇." * (form == "p")
        )

    def _actuators(self, actuators: Array | None) -> dict[str, Any]:
        if actuators is not None and not self._dynamics.responses:
            raise InputError(
                "Got actuators=, but this model's inputs act at once. Give them as u=."
            )
        return {} if actuators is None else {"actuators": actuators}

    def _driven(
        self,
        method: Callable[..., Any],
        state: dict[str, Array],
        u: Array | None,
        actuators: Array | None,
    ) -> Any:
        if own := self._actuators(actuators):
            return self._call(method, state | own)

        def settled(q: Tensor, motion: Tensor, *u: Tensor) -> Any:
            return method(q, motion, *map(self._dynamics.settled, u))

        return self._call(settled, state | self._inputs(u))

    def _inputs(self, u: Any) -> dict[str, Any]:
        if self.inputs and u is None:
            raise InputError(f"This model is driven: expected u=, with {', '.join(self.inputs)}.")
        if u is not None and not self.inputs:
            raise InputError("Got u=, but this model has no inputs. Leave it out.")
        return {} if u is None else {"u": u}

    @no_grad_for_inference()
    def _call(self, method: Callable[..., Any], arrays: dict[str, Array]) -> Any:
        tensors = self._tensors(arrays)
        if any(isinstance(array, Tensor) for array in arrays.values()):
            results = [detached_unless_tracked(x, *tensors) for x in _as_tuple(method(*tensors))]
        else:
            batch = tensors[0].shape[:-1]
            chunks = zip(*(x.reshape(-1, x.shape[-1]).split(CHUNK) for x in tensors), strict=True)
            pieces = [[x.detach() for x in _as_tuple(method(*chunk))] for chunk in chunks]
            joined = (torch.cat(piece) for piece in zip(*pieces, strict=True))
            results = [x.reshape(batch + x.shape[1:]) for x in joined]
        converted = tuple(like(result, *arrays.values()) for result in results)
        return converted if len(converted) > 1 else converted[0]

    def _tensors(self, arrays: dict[str, Array]) -> list[Tensor]:
        """Checked, and with one batch shape."""
        tensors = {name: self._tensor(name, array) for name, array in arrays.items()}
        for name, tensor in tensors.items():
            names = self.inputs if name in OF_INPUTS else self.coordinates
            if tensor.shape[-1:] != (len(names),):
                raise InputError(
                    f"{name} has shape {tuple(tensor.shape)}: expected (..., {len(names)}), "
                    f"with one entry for each of {', '.join(names)} on the last axis."
                )
        try:
            batch = np.broadcast_shapes(*(x.shape[:-1] for x in tensors.values()))
        except ValueError:
            shapes = " and ".join(f"{name} {tuple(x.shape)}" for name, x in tensors.items())
            raise InputError(f"The shapes {shapes} differ: expected one batch shape.") from None
        return [x.expand(*batch, -1) for x in tensors.values()]

    def _tensor(self, name: str, array: Array) -> Tensor:
        spellings = [self.inputs if name in OF_INPUTS else self.coordinates]
        if name in ("p", "qdot"):
            spellings.insert(0, motion_names(self.coordinates, "p" if name == "p" else "qdot"))
        return as_tensor(name, by_label(name, array, *spellings), self._device)


def _as_tuple(result: Tensor | tuple[Tensor, ...]) -> tuple[Tensor, ...]:
    return result if isinstance(result, tuple) else (result,)
