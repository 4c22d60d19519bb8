"""A body's centre of mass and inertia. Newton's and Euler's equations are linear in both."""

from typing import Any, NamedTuple

import numpy as np

from nonholo.components.body import Body, Written
from nonholo.components.body_forces import PAIRS
from nonholo.components.recipe import Recipe
from nonholo.discovery.bodies.kinematics import Kinematics, skew
from nonholo.equations.evaluator import Evaluator
from nonholo.equations.symbols import column, symbolic, variables
from nonholo.estimation.quantities import States

UNITS = np.array([np.outer(*np.eye(3)[[i, j]]) for i, j in PAIRS])
UNITS = np.maximum(UNITS, UNITS.mT)  # the matrices that the six entries multiply
TRACE = np.trace(UNITS, axis1=1, axis2=2)
LEAST_MOMENT = 0.01  # of the greatest
OTHER_GRAVITY = 0.1  # of the stated one: a smaller change is left to the search


class Masses(NamedTuple):
    """`misses` has the size of each state's miss, over the usual size of what it balances."""

    values: dict[Any, float]
    misses: np.ndarray
    hangs: bool = False


def masses_of(recipe: Recipe, states: States) -> Masses:
    """For a `recipe` that has its geometry."""
    body, motion = recipe.component(Body), Kinematics.of(recipe.names, states)
    assert body is not None
    gravity = float(np.linalg.norm(recipe.names.gravity))
    if body.motion == "rolling":
        return _rolling(recipe, body, motion, states, gravity)
    if body.motion == "pivoted":
        return _pivoted(motion, gravity)
    turning = _free(motion)
    if not recipe.names.position:
        return turning
    flight = flight_of(motion, gravity)
    return Masses(turning.values | flight.values, np.maximum(turning.misses, flight.misses))


def flight_of(motion: Kinematics, gravity: float) -> Masses:
    """The point that falls freely, and any clear change of gravity that it needs."""
    level = np.stack([motion.east, motion.north, motion.up], 2)
    columns = np.concatenate([motion.sweeping(), -level], 2)
    x, misses = _solved(columns, -motion.acceleration - gravity * motion.up, np.zeros(6))
    values: dict[Any, float] = {("centre_of_mass", k): x[k] for k in range(3)}
    values |= {
        ("gravity_change", k): c for k, c in enumerate(x[3:]) if abs(c) > OTHER_GRAVITY * gravity
    }
    return Masses(values, misses / np.linalg.norm(x[3:] - [0, 0, gravity]).clip(1e-100))


def _euler(motion: Kinematics) -> np.ndarray:
    """(states, 3, 6): I ω̇ + ω × I ω, for each entry of I."""
    momenta, rates = (np.einsum("kij,sj->sik", UNITS, x) for x in (motion.omega, motion.omega_rate))
    return np.asarray(rates + skew(motion.omega) @ momenta)


def _with_unit_trace(columns: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Where the equations leave the scale open."""
    usual = np.r_[TRACE / 3, np.zeros(columns.shape[2] - 6)]
    across = np.eye(len(usual)) - 3 * np.outer(usual, usual)
    change, misses = _solved(columns @ across, -columns @ usual, 0 * usual)
    return usual + across @ change, misses


def _free(motion: Kinematics) -> Masses:
    x, misses = _with_unit_trace(_euler(motion))
    moments, axes = np.linalg.eigh(inertia := _positive(np.tensordot(x, UNITS, 1)))
    turn, own = _toward(axes[:, 2] * np.copysign(1, axes[2, 2]))
    entries = _entries(own.T @ inertia @ own / moments[2])
    usual = np.median((motion.omega**2).sum(1)) / 3
    return Masses({k: x for k, x in entries.items() if k[2] < 2} | turn, misses / usual)


def _pivoted(motion: Kinematics, gravity: float) -> Masses:
    euler = _euler(motion)
    x, misses = _with_unit_trace(np.concatenate([euler, -gravity * skew(motion.up)], 2))
    distance = np.linalg.norm(x[6:]).clip(1e-12)
    inertia = _positive(np.tensordot(x[:6], UNITS, 1)) / distance
    usual = np.median((motion.omega**2).sum(1)) / 3 + gravity * distance
    turn = _toward(x[6:] / np.copysign(distance, x[8]))[0]
    return Masses(_entries(inertia) | turn, misses / usual, bool(np.signbit(x[8])))


def _rolling(
    recipe: Recipe, body: Body, motion: Kinematics, states: States, gravity: float
) -> Masses:
    """The torque about the tracked point is that of the floor's force."""
    written = Written(body, recipe.names, dict(recipe.values))
    contact = Evaluator.of([variables("q", recipe.n)], column(map(symbolic, written.contact())))(
        states.q
    )
    lever, centre = skew(contact), np.array([x.value for x in written.point("shape_centre")])
    usual = 0.4 * body.size**2 * np.eye(3) + skew(centre).T @ skew(centre)
    usual = np.r_[[usual[pair] for pair in PAIRS], centre]
    felt = motion.acceleration + gravity * motion.up
    columns = np.concatenate([_euler(motion), -skew(felt) - lever @ motion.sweeping()], 2)
    x, misses = _solved(columns, np.cross(contact, felt), usual)
    inertia = np.tensordot(x[:6], UNITS, 1) - skew(x[6:]).T @ skew(x[6:])
    values = _entries(_positive(inertia, LEAST_MOMENT * body.size**2))
    values |= {("centre_of_mass", k): x[6 + k] for k in range(3)}
    return Masses(values, misses / (body.size * (gravity + body.size * body.rate**2)))


def _solved(
    columns: np.ndarray, right: np.ndarray, usual: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """By robust least squares, with each state's miss. What stays open is `usual`."""
    weights, sizes = np.ones((len(right), 1)), np.linalg.norm(columns, axis=(0, 1)).clip(1e-100)
    for _ in range(8):
        flat = (weights[..., None] * columns / sizes).reshape(-1, len(usual))
        left = (weights * (right - columns @ usual)).ravel()
        x = usual + np.linalg.lstsq(flat, left, 1e-5)[0] / sizes
        misses = np.linalg.norm(columns @ x - right, axis=1)
        weights = 1 / (1 + (misses[:, None] / (3 * np.median(misses) + 1e-100)) ** 2)
    return x, misses


def _positive(inertia: np.ndarray, least: float = 0.0) -> np.ndarray:
    moments, axes = np.linalg.eigh(inertia)
    return np.asarray(axes * moments.clip(max(least, LEAST_MOMENT * moments[-1])) @ axes.T)


def _entries(inertia: np.ndarray) -> dict[Any, float]:
    return {("inertia", i, j): float(inertia[i, j]) for i, j in PAIRS}


def _toward(direction: np.ndarray) -> tuple[dict[Any, float], np.ndarray]:
    """The turn that takes the z axis to a `direction` on its side, and its matrix."""
    turn = np.cross([0, 0, 1], direction) / (1 + direction[2])
    matrix = np.eye(3) + 2 * (skew(turn) + skew(turn) @ skew(turn)) / (1 + turn @ turn)
    return {("mass turn", k): float(turn[k]) for k in range(2)}, matrix
