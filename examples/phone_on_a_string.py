"""A phone swings on a string. Its gyroscope alone gives the string's length and the damping.

python examples/phone_on_a_string.py            # simulates the phone's file first
python examples/phone_on_a_string.py FILE       # or takes your own export from phyphox
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.integrate import solve_ivp

import nonholo

GYROSCOPE = "Gyroscope x"


def simulated_file(length: float = 0.82, damping: float = 0.06) -> Path:
    """Forty seconds after a release from 50°, with a bias and noise."""
    t, random = np.arange(4000) / 100, np.random.default_rng(0)

    def rates(_: float, state: np.ndarray) -> list[float]:
        return [state[1], -9.81 / length * np.sin(state[0]) - damping * state[1]]

    swing = solve_ivp(rates, (0, 40), [np.radians(50), 0], t_eval=t, rtol=1e-10, atol=1e-10).y
    table = {"Time (s)": t, f"{GYROSCOPE} (rad/s)": random.normal(swing[1] + 0.012, 0.004)}
    table |= {f"Gyroscope {axis} (rad/s)": random.normal(0, 0.004, len(t)) for axis in "yz"}
    (file := Path("outputs/phone.csv")).parent.mkdir(exist_ok=True)
    pd.DataFrame(table).to_csv(file, index=False)
    return file


recording = nonholo.read(
    sys.argv[1] if sys.argv[1:] else simulated_file(), coordinates=[], sensors=[GYROSCOPE]
)
physics = nonholo.Physics(
    lagrangian="swing_dot**2/2 + g/length*cos(swing)",
    forces={"swing": "-damping*swing_dot"},
    hidden={"swing": "angle"},
    sensors={GYROSCOPE: "swing_dot + bias"},
    known={"g": 9.81},
)
model = nonholo.fit(recording, physics=physics, folder="outputs/phone", verbose=False)
print(model.coefficients, *model.findings or [], sep="\n")

run = recording.runs[0]
assert run.t is not None and run.readings is not None
path = model.forecast(run.t[:400], sensors=run.readings[:200])
print(f"The swing began at {np.degrees(path.q[0, 0]):.1f}°, which no sensor measured.")
