"""Balance a cart-pole upright by LQR, from a recording of it swinging.

python examples/balance_cart_pole.py

It first simulates the recording: five runs of six seconds at 60 Hz, with noise of 2 mm and 2 mrad.
The loop runs at 60 Hz on the true plant. It senses only the cart's position and the pole's tilt,
with that noise, and a Kalman filter built from the same model gives the velocities. For
comparison, the same controller is then given the true equations.
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from scipy.integrate import solve_ivp
from scipy.linalg import expm, solve_continuous_are, solve_discrete_are

import nonholo

RATE, NOISE = 60, 2e-3
TOP = np.array([0, np.pi, 0, 0])  # x, tilt and their rates; the pole hangs at a tilt of zero
STATE_COST, INPUT_COST = np.diag([100.0, 10, 1, 1]), np.eye(1)
JOLTS = np.diag([0, 0, 0.01, 0.01]) ** 2  # what the filter allows the velocities in each period


def plant(state: np.ndarray, volts: float) -> np.ndarray:
    """The truth, which the learned controller never sees."""
    _, tilt, x_dot, tilt_dot = state
    mass = [[1.3, 0.15 * np.cos(tilt)], [0.15 * np.cos(tilt), 0.075]]
    on_cart = 3 * volts - 0.8 * x_dot + 0.15 * np.sin(tilt) * tilt_dot**2
    on_pole = -1.4715 * np.sin(tilt) - 0.01 * tilt_dot
    return np.array([x_dot, tilt_dot, *np.linalg.solve(mass, [on_cart, on_pole])])


def true_slopes(h: float = 1e-6) -> tuple[np.ndarray, np.ndarray]:
    """A and B at the top, where the plant is at rest."""
    return np.array([plant(TOP + d, 0) for d in h * np.eye(4)]).T / h, plant(TOP, h)[:, None] / h


def record(seed: int, runs: int = 5, seconds: float = 6) -> pd.DataFrame:
    """From random starts, under sums of four slow sines. Nothing keeps the pole up."""
    random, t = np.random.default_rng(seed), np.arange(round(seconds * RATE) + 1) / RATE
    starts = np.array([0.5, 2.5, 0.5, 2]) * random.uniform(-1, 1, (runs, 4))
    pitch, phase = random.uniform(0.7, 5, (2, 4, runs))
    noise = np.random.default_rng([seed, 1]).normal(0, NOISE, (runs, len(t), 2))

    def volts(now: float, run: int) -> float:
        return float(np.sin(pitch[:, run] * now + 3 * phase[:, run]).sum() / 2)

    def rates(now: float, state: np.ndarray, run: int) -> np.ndarray:
        return plant(state, volts(now, run))

    tables = []
    for run, start in enumerate(starts):
        path = solve_ivp(rates, t[[0, -1]], start, t_eval=t, args=(run,), rtol=1e-9, atol=1e-9)
        x, tilt = path.y[:2] + noise[run].T
        u = [volts(now, run) for now in t]
        tables.append(pd.DataFrame({"run": run, "t": t, "x": x, "tilt": tilt, "volts": u}))
    return pd.concat(tables, ignore_index=True)


def balance(A: np.ndarray, B: np.ndarray, seed: int, seconds: float = 20) -> pd.DataFrame:
    """Design a controller from A and B alone, and log what it does to the true plant."""
    gain = np.linalg.solve(INPUT_COST, B.T @ solve_continuous_are(A, B, STATE_COST, INPUT_COST))
    F, G = np.hsplit(expm(np.block([[A, B], [np.zeros((1, 5))]]) / RATE)[:4], [4])  # one period
    C, R = np.eye(2, 4), NOISE**2 * np.eye(2)
    P = solve_discrete_are(F.T, C.T, JOLTS, R)
    correction = P @ C.T @ np.linalg.inv(C @ P @ C.T + R)

    random, rows = np.random.default_rng([seed, 2]), []
    state, estimate = TOP + np.array([0, 0.2, 0, 0]), None
    for now in np.arange(round(seconds * RATE)) / RATE:
        seen = C @ (state - TOP) + random.normal(0, NOISE, 2)
        estimate = C.T @ seen if estimate is None else estimate + correction @ (seen - C @ estimate)
        goal = 0.3 * np.array([np.sin(0.6 * now), 0, 0.6 * np.cos(0.6 * now), 0])
        u = gain @ (goal - estimate)
        rows.append([now, goal[0], state[0], state[1] - np.pi, u[0]])
        estimate = F @ estimate + G @ u
        held = solve_ivp(lambda _, z, u: plant(z, u), (0, 1 / RATE), state, args=(*u,), rtol=1e-8)
        state = held.y[:, -1]
        if abs(state[1] - np.pi) > np.pi / 2:
            raise SystemExit(f"The pole fell after {now:.2f} s.")
    return pd.DataFrame(rows, columns=["t", "goal", "x", "lean", "volts"])


def tracking_error(log: pd.DataFrame) -> float:
    """RMS after the first 3 s: catching the pole costs any model alike, and would hide the rest."""
    return float(np.sqrt(((log.x - log.goal)[log.t >= 3] ** 2).mean()))


def draw(logs: dict[str, pd.DataFrame], file: Path) -> None:
    figure = Figure(figsize=(7, 5), layout="constrained")
    cart, pole, motor = figure.subplots(3, sharex=True)
    cart.plot(logs["true"].t, logs["true"].goal, "k:", label="set point")
    for (name, log), style in zip(logs.items(), ("-", "--"), strict=True):
        cart.plot(log.t, log.x, style, label=f"designed on the {name} model")
        pole.plot(log.t, np.degrees(log.lean), style)
        motor.plot(log.t, log.volts, style, linewidth=0.8)
    cart.set(ylabel="cart, m")
    pole.set(ylabel="pole from upright, °")
    motor.set(ylabel="input, V", xlabel="time, s")
    figure.legend(loc="outside upper center", ncols=3, frameon=False)
    file.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(file)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0, help="of the recording and the sensors")
    parser.add_argument("--figure", type=Path, default=Path("outputs/balance_cart_pole.png"))
    options = parser.parse_args()
    model = nonholo.fit(record(options.seed), angles=["tilt"], inputs=["volts"])
    A, B = model.linearize(TOP[:2], TOP[2:], [0.0])
    logs = {"learned": balance(A, B, options.seed), "true": balance(*true_slopes(), options.seed)}
    draw(logs, options.figure)
    learned, true = map(tracking_error, logs.values())
    # Much of the error is the regulator's own lag, so the gap is the sharper test of the model.
    gap = (logs["learned"].x - logs["true"].x).abs().max()
    print(
        f"\nRMS tracking error: {1000 * learned:.2f} mm with the learned model, "
        f"{1000 * true:.2f} mm with the true one. Ratio: {learned / true:.3f}\n"
        f"The two carts are never more than {1000 * gap:.2f} mm apart. See {options.figure}"
    )


if __name__ == "__main__":
    main()
