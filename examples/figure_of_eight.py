"""Drive a car whose commands arrive late along a figure of eight, by model-predictive control.

python examples/figure_of_eight.py

It first simulates the recording: five runs of six seconds at 60 Hz, with noise of 2 mm and 2 mrad.
The loop runs at 20 Hz on the true car. It senses only x, y and the heading, with that noise, and
an extended Kalman filter built from the same model gives the velocities, the actuators' states, and
a slow bias of each command, which is the loop's integral action.
For comparison, the same controller is then given the true equations and delays.
"""

import argparse
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import casadi as ca
import numpy as np
import pandas as pd
from matplotlib.figure import Figure

import nonholo

NOISE, PERIOD, LAP = 2e-3, 0.05, 24  # m and rad, s between commands, s
MEMORY, HORIZON = 20, 16  # commands already sent, and commands planned
LOW, HIGH = np.array([0.0, -1]), np.array([1.0, 1])  # throttle and steering
SMOOTHNESS = 0.03  # a unit change of a command costs as much as a miss of this many metres
POSE_DOUBT, COMMAND_DOUBT, BIAS_DOUBT = 5e-4, 0.02, 0.003  # what the filter allows in each period


class Car(NamedTuple):
    rates: ca.Function  # (state, arriving commands) → d(state)/dt; pose first, actuators last
    delays: list[float]


def true_car() -> Car:
    """It rolls without slip, with a dead zone, a trim, and a marker 0.1 m ahead of the axle."""
    state, u = ca.SX.sym("state", 5), ca.SX.sym("u", 2)
    _, _, heading, speed, steering = ca.vertsplit(state)
    turn, cos, sin = speed * ca.tan(steering) / 0.3, ca.cos(heading), ca.sin(heading)
    pose = speed * cos - 0.1 * turn * sin, speed * sin + 0.1 * turn * cos, turn
    motor = (3 * ca.fmax(u[0] - 0.08, 0) - speed) / 0.4
    servo = (0.45 * ca.fmin(ca.fmax(u[1], -0.85), 0.85) + 0.01 - steering) / 0.1
    return Car(ca.Function("car", [state, u], [ca.vertcat(*pose, motor, servo)]), [0.1, 0.06])


def stepper(car: Car, substeps: int) -> ca.Function:
    """(state, the last MEMORY commands, nudges) → the state after each substep of one period.

    A nudge to a command acts as at half range: a dead zone has no slope to lead a plan out of it.
    """
    state, sent = ca.SX.sym("state", car.rates.size1_in(0)), ca.SX.sym("sent", 2, MEMORY)
    nudges = ca.SX.sym("nudges", 2, MEMORY)
    slope = ca.diag((car.rates(0, 0.5) - car.rates(0, 0.4))[-2:] / 0.1)
    # The midpoint rule, but exact for the actuators, whose lags may be far shorter than a step.
    decay = ca.diag(ca.jacobian(car.rates(state, sent[:, -1]), state))[-2:]
    h, z, states = PERIOD / substeps, state, []
    half, whole = (
        ca.vertcat(s * np.ones(state.numel() - 2), ca.expm1(s * decay) / decay) for s in (h / 2, h)
    )
    starts = PERIOD * np.arange(1 - MEMORY, 1) + np.array(car.delays)[:, None]
    for now in h * np.arange(substeps):
        shares = (np.minimum(starts + PERIOD, now + h) - np.maximum(starts, now)).clip(0) / h
        u = ca.sum2(sent * shares)  # each command, for as long as it arrives within this step
        first = car.rates(z, u)
        first[-2:] += slope @ ca.sum2(nudges * shares)
        z = z + whole * ca.vertcat(car.rates(z + half * first, u)[:-2], first[-2:])
        states.append(z)
    return ca.Function("step", [state, sent, nudges], [ca.horzcat(*states)], {"cse": True})


def record(seed: int, runs: int, seconds: float = 6) -> pd.DataFrame:
    """From rest. Each command jumps to a random value about twice a second."""
    random, step, rows = np.random.default_rng(seed), stepper(true_car(), 15), []
    for run in range(runs):
        state, sent = np.array([0, 0, random.uniform(-np.pi, np.pi), 0, 0]), np.zeros((2, MEMORY))
        for now in PERIOD * np.arange(round(seconds / PERIOD)):
            u = np.where(random.random(2) < 2 * PERIOD, random.uniform(LOW, HIGH), sent[:, -1])
            sent = np.c_[sent[:, 1:], u]
            *states, state = np.c_[state, step(state, sent, 0).full()].T[::5]
            for k, z in enumerate(states):
                rows.append([run, now + k / 60, *random.normal(z[:3], NOISE), *u])
    return pd.DataFrame(rows, columns=["run", "t", "x", "y", "heading", "throttle", "steering"])


def eight(t: np.ndarray) -> np.ndarray:
    phase = 2 * np.pi / LAP * (t - 1 + np.exp(-t))  # it sets off from rest
    return np.array([5 * np.sin(phase), 2.5 * np.sin(2 * phase)])


def planner(step: ca.Function) -> ca.Function:
    """(state, bias, sent, goals, a plan) → a better plan, by one bounded Gauss–Newton step."""
    state, sent = ca.MX.sym("state", step.size1_in(0)), ca.MX.sym("sent", 2, MEMORY)
    goals, plan = ca.MX.sym("goals", 2, HORIZON), ca.MX.sym("plan", 2, HORIZON)
    change, bias, z = ca.MX.sym("change", 2, HORIZON), ca.MX.sym("bias", 2), state
    commands, nudges = ca.horzcat(sent, plan), bias + ca.horzcat(ca.DM(2, MEMORY), change)
    misses = [SMOOTHNESS * ca.vec(ca.diff(ca.horzcat(sent[:, -1], plan + change), 1, 1))]
    for k in range(HORIZON):  # the first steps are driven by commands that are still on their way
        z = step(z, *(x[:, k + 1 : k + 1 + MEMORY] for x in (commands, nudges)))[:, -1]
        misses.append(z[:2] - goals[:, k])
    given, miss = [state, bias, sent, goals, plan], ca.vertcat(*misses)
    miss, J = ca.Function("linear", [*given, change], [miss, ca.jacobian(miss, change)])(*given, 0)
    quiet = {"print_iter": False, "print_header": False, "print_info": False}
    solve = ca.conic("solve", "qrqp", {"h": (J.T @ J).sparsity()}, quiet)
    best = solve(h=J.T @ J, g=J.T @ miss, lbx=ca.vec(LOW - plan), ubx=ca.vec(HIGH - plan))["x"]
    return ca.Function("plan", given, [plan + ca.reshape(best, 2, -1)])


def drive(
    model: Car, plant: Car, seed: int, seconds: float = LAP + 2, path: Callable = eight
) -> pd.DataFrame:
    """Control the plant with nothing but the model, and log where it truly goes."""
    move, improve = stepper(plant, 15), planner(step := stepper(model, 5))
    (own, u, _), bias = step.sx_in(), ca.SX.sym("bias", 2)
    z, after = (
        ca.vertcat(own, bias),
        ca.vertcat(step(own, u, ca.repmat(bias, 1, MEMORY))[:, -1], bias),
    )
    predict = ca.Function("predict", [z, u], [after, ca.jacobian(after, z)])

    random, C, rows = np.random.default_rng([seed, 2]), np.eye(3, z.numel()), []
    state = np.pi / 4 * np.eye(move.size1_in(0))[2]  # at rest, facing along the path
    estimate, P = np.zeros(z.numel()), C.T @ C  # known to be at rest, but not where
    sent, plan = np.zeros((2, MEMORY)), np.tile((LOW + HIGH)[:, None] / 2, HORIZON)
    for now in PERIOD * np.arange(round(seconds / PERIOD)):
        gain = P @ C.T @ np.linalg.inv(C @ P @ C.T + NOISE**2 * np.eye(3))
        estimate = estimate + gain @ (random.normal(state[:3], NOISE) - C @ estimate)
        goals = path(now + PERIOD * np.arange(HORIZON + 1))
        plan = improve(estimate[:-2], estimate[-2:], sent, goals[:, 1:], plan).full()
        rows.append([now, *state[:2], np.hypot(*(state[:2] - goals[:, 0]))])
        sent, plan = np.c_[sent[:, 1:], plan[:, 0]], np.c_[plan[:, 1:], plan[:, -1]]
        ahead, F = (x.full() for x in predict(estimate, sent))
        G = np.r_[F[:-2, -2:], np.zeros((2, 2))]  # a command's passing error acts as its bias does
        doubt = COMMAND_DOUBT**2 * G @ G.T + POSE_DOUBT**2 * C.T @ C
        doubt[-2:, -2:] += BIAS_DOUBT**2 * np.eye(2)
        estimate, P = ahead[:, 0], F @ (P - gain @ C @ P) @ F.T + doubt
        state = move(state, sent, 0).full()[:, -1]
    return pd.DataFrame(rows, columns=["t", "x", "y", "miss"])


def tracking_error(log: pd.DataFrame) -> float:
    """RMS after the first 2 s: setting off late costs any model alike, and would hide the rest."""
    return float(np.sqrt((log.miss[log.t >= 2] ** 2).mean()))


def draw(logs: dict[str, pd.DataFrame], file: Path) -> None:
    figure = Figure(figsize=(7, 5.5), layout="constrained")
    floor, miss = figure.subplots(2, height_ratios=[2, 1])
    floor.plot(*eight(logs["true"].t.to_numpy()), color="0.85", linewidth=6, label="goal")
    for (name, log), style in zip(logs.items(), ("-", "--"), strict=True):
        floor.plot(log.x, log.y, style, label=f"designed on the {name} model")
        miss.plot(log.t, 1000 * log.miss, style, linewidth=1)
    floor.set(xlabel="x, m", ylabel="y, m", aspect="equal")
    miss.set(xlabel="time, s", ylabel="miss, mm", ylim=0)
    figure.legend(loc="outside upper center", ncols=3, frameon=False)
    file.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(file)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0, help="of the recording and the sensors")
    parser.add_argument("--runs", type=int, default=5, help="of six seconds, to record")
    parser.add_argument("--figure", type=Path, default=Path("outputs/figure_of_eight.png"))
    options = parser.parse_args()
    recording = record(options.seed, options.runs)
    model = nonholo.fit(recording, angles=["heading"], inputs=["throttle", "steering"])
    cars = {"learned": Car(model.to_casadi(), [*model.delays.values()]), "true": true_car()}
    logs = {name: drive(car, true_car(), options.seed) for name, car in cars.items()}
    draw(logs, options.figure)
    learned, true = map(tracking_error, logs.values())
    print(
        f"\nRMS tracking error: {1000 * learned:.2f} mm with the learned model, "
        f"{1000 * true:.2f} mm with the true one. Ratio: {learned / true:.3f}\nSee {options.figure}"
    )


if __name__ == "__main__":
    main()
