"""Any dynamics with the public methods: arrays in and out, in the user's own units."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import casadi
import numpy as np

from nonholo.api.arrays import as_array, by_label, first_tensor, in_seconds
from nonholo.api.driving import as_drive
from nonholo.api.linearising import linearised
from nonholo.api.physics import Physics
from nonholo.api.quick import quick_acceleration
from nonholo.arrays import Array, gradients, like, namespace, to_numpy
from nonholo.errors import InputError
from nonholo.export.signature import COMMENTS, is_untouched_export, signed
from nonholo.export.state_space import as_casadi
from nonholo.export.urdf import as_urdf
from nonholo.mechanics.dynamics import Dynamics, motion_names
from nonholo.models.fitted import FittedModel
from nonholo.models.of_urdf import robot_of
from nonholo.simulation.commands import simulate_commands
from nonholo.simulation.simulation import check_times
from nonholo.simulation.stepping import Stepping
from nonholo.simulation.trajectory import Trajectory
from nonholo.storage.files import require_replaceable, write_atomically

OF_INPUTS = ("u", "actuators")


class Mechanism:
    """A learned model, a true system, or the `Physics` of a URDF with its file's own values.

    Arrays have any leading batch shape. NumPy in gives float64 NumPy out. A tensor in gives a
    differentiable float64 tensor out, on the same device. After q, Hamiltonian dynamics take `p`
    and Lagrangian ones `qdot`, by position or by name. A formula takes either by name, and by
    position only momenta, if it was fitted to them.
    A pandas Series or DataFrame is read by its labels. Where inputs act late, `actuators=` are the
    states that they have reached; by default those have settled on `u`.
    """

    def __init__(self, dynamics: Dynamics | Physics) -> None:
        if isinstance(dynamics, Physics):
            dynamics = robot_of(dynamics.settings())
        self._dynamics, self._in_velocities = dynamics, dynamics.in_form("qdot")
        self._forms: dict[str, Dynamics] = {
            x.form: x for x in (dynamics.in_form("p"), self._in_velocities)
        }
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
        return self._in_velocities.state_names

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
        dynamics = self._in_velocities
        if actuators is None and (quick := quick_acceleration(dynamics, q, qdot, u)) is not None:
            return quick
        return self._driven(dynamics.acceleration, {"q": q, "qdot": qdot}, u, actuators)

    def inverse_dynamics(self, q: Array, qdot: Array, qddot: Array) -> Any:
        """The generalised force (..., n) that inputs must supply for this acceleration.

        It includes friction, of which the dry part is zero at rest. Under constraints, it is the
        least such force. Its unit is that of L, which a stated input or a known mass sets.
        """
        dynamics = self._in_velocities.for_linearising()
        if dynamics.form != "qdot" or not dynamics.has_forces:
            raise InputError(
                "inverse_dynamics needs a Lagrangian, and this model has none that gives its "
                "motion. Fit with model='formula' or model='lagrangian'."
            )
        return self._call(dynamics.inverse_dynamics, {"q": q, "qdot": qdot, "qddot": qddot})

    @gradients()
    def linearize(
        self, q: Array, qdot: Array, u: Array | None = None, *, actuators: Array | None = None
    ) -> tuple[Any, Any]:
        """A (..., s, s) and B (..., s, k): the Jacobians of d(state)/dt by the state and by u.

        The state is that of `state_names`. Dry friction counts as a constant force, as while it
        slides. Where inputs act late, u is the command that arrives.
        """
        q, qdot, *given = self._arrays(
            {"q": q, "qdot": qdot} | self._inputs(u) | self._actuators(actuators)
        )
        u = given[0] if given else q[..., :0]
        return linearised(
            self._in_velocities,
            q,
            qdot,
            u,
            given[1] if len(given) > 1 else self._dynamics.settled(u),
        )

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

    @gradients()
    def simulate(
        self,
        t: Array,
        q: Array,
        motion: Array | None = None,
        *,
        p: Array | None = None,
        qdot: Array | None = None,
        u: Array | Callable[..., Array] | None = None,
        method: str = Stepping.method,
        tolerance: float = Stepping.tolerance,
        step: float | None = None,
        max_steps: int | None = Stepping.max_steps,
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
        check_times(times := to_numpy(as_array("t", in_seconds(t))))
        example = first_tensor(q, motion, p, qdot, u, t, actuators)
        (dynamics, state) = self._state(q, motion, p, qdot)
        q, motion, *first = (
            like(x, example) for x in self._arrays(state | self._actuators(actuators))
        )
        drive = as_drive(u, self.inputs, times, q) if self._inputs(u) else None
        stepping = Stepping(method, tolerance, in_seconds(step), max_steps)
        return simulate_commands(
            dynamics, times, q, motion, stepping, project is None or project, drive, *first
        )

    def mass_matrix(self, q: Array) -> Any:
        """M (..., n, n), with p = M q̇ for velocities that satisfy the constraints."""
        model = self._equations("mass_matrix")
        if (family := model.settings.family) in ("lnn", "three_network"):
            raise InputError(
                f"A {family} model has no mass matrix. Train model=mechanical or lagrangian."
            )
        return self._call(self._dynamics.mass_matrix, {"q": q})  # type: ignore[attr-defined]

    def to_casadi(self) -> casadi.Function:
        """(state, u) → d(state)/dt, for the `state_names`. The caller applies any `delays`."""
        return as_casadi(self._equations("to_casadi"))

    def export(self, path: str | os.PathLike[str]) -> list[str]:
        """Write d(state)/dt as C that compiles alone (.c), or as a module for NumPy (.py).

        Or write a robot's file with the fitted values (.urdf). Returns what the file cannot hold.
        """
        path, model, left_out = Path(path).expanduser(), self._equations("export"), list[str]()
        if path.suffix not in COMMENTS:
            raise InputError(
                f"Cannot export to {path}: expected a name that ends in .c or .py, or for a robot "
                "in .urdf. For a file that nonholo.load opens, use save."
            )
        require_replaceable(path, is_untouched_export, "an export")
        if path.suffix == ".c":
            from nonholo.export.c_source import as_c

            source = as_c(model, path.stem)
        elif path.suffix == ".py":
            from nonholo.export.python_source import as_python

            source = as_python(model)
        else:
            source, left_out = as_urdf(model.recipe)
        write_atomically(path, signed(source, path.suffix))
        return left_out

    def _equations(self, method: str) -> FittedModel:
        if not isinstance(self._in_velocities, FittedModel):
            raise InputError(
                f"{method} needs a model or a URDF, but this is a System. Fit it first."
            )
        return self._in_velocities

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
        if given := self._actuators(actuators):
            return self._call(method, state | given)

        def settled(q: Array, motion: Array, *u: Array) -> Any:
            return method(q, motion, *map(self._dynamics.settled, u))

        return self._call(settled, state | self._inputs(u))

    def _inputs(self, u: Any) -> dict[str, Any]:
        if self.inputs and u is None:
            raise InputError(f"This model is driven: expected u=, with {', '.join(self.inputs)}.")
        if u is not None and not self.inputs:
            raise InputError("Got u=, but this model has no inputs. Leave it out.")
        return {} if u is None else {"u": u}

    @gradients()
    def _call(self, method: Callable[..., Any], arrays: dict[str, Array]) -> Any:
        with np.errstate(all="ignore"):
            return self._dynamics.call(method, *self._arrays(arrays))

    def _arrays(self, given: dict[str, Array]) -> list[Array]:
        """Checked, of one kind, and with one batch shape."""
        arrays = {name: self._array(name, array) for name, array in given.items()}
        for name, array in arrays.items():
            names = self.inputs if name in OF_INPUTS else self._dynamics.coordinates
            if array.shape[-1:] != (len(names),):
                raise InputError(
                    f"{name} has shape {tuple(array.shape)}: expected (..., {len(names)}), "
                    f"with one entry for each of {', '.join(names)} on the last axis."
                )
        try:
            batch = np.broadcast_shapes(*(x.shape[:-1] for x in arrays.values()))
        except ValueError:
            shapes = " and ".join(f"{name} {tuple(x.shape)}" for name, x in arrays.items())
            raise InputError(f"The shapes {shapes} differ: expected one batch shape.") from None
        example = first_tensor(*arrays.values())
        whole = [
            namespace(example).broadcast_to(like(x, example), (*batch, x.shape[-1]))
            for x in arrays.values()
        ]
        return whole if example is not None else [x.copy() for x in whole]

    def _array(self, name: str, array: Array) -> Array:
        spellings = [self.inputs if name in OF_INPUTS else self._dynamics.coordinates]
        if name == "qddot":
            spellings.insert(0, [f"{x}_ddot" for x in self._dynamics.coordinates])
        if name in ("p", "qdot"):
            spellings.insert(
                0, motion_names(self._dynamics.coordinates, "p" if name == "p" else "qdot")
            )
        return as_array(name, by_label(name, array, *spellings))
