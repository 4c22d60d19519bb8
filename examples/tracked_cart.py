"""From a CSV file of a tracked cart to its equations of motion, and a forecast.

python examples/tracked_cart.py

It first simulates the file: five runs of 6 s at 60 Hz, with noise of 2 mm and 2 mrad. The cart
rolls on a sloping floor, with friction, and its marker is 0.12 m ahead of its axle.
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.integrate import solve_ivp

import nonholo

MARKER, CENTRE_OF_MASS, GYRATION = 0.12, 0.3, 0.25  # metres; the first two ahead of the axle
SLOPE, FRICTION = 0.8, 0.3  # gravity along the floor in m/s², and the loss of speed in 1/s
TIMES, NOISE = np.arange(361) / 60, 2e-3


def rolling(time: float, state: np.ndarray) -> list[float]:
    """Of the axle's middle. The floor falls along x."""
    _, _, heading, speed, turn = state
    ahead, aside = SLOPE * np.cos(heading), -SLOPE * np.sin(heading)
    torque = CENTRE_OF_MASS * (aside - speed * turn)
    return [
        speed * np.cos(heading),
        speed * np.sin(heading),
        turn,
        CENTRE_OF_MASS * turn**2 + ahead - FRICTION * speed,
        torque / (GYRATION**2 + CENTRE_OF_MASS**2),
    ]


def tracked_run(random: np.random.Generator) -> np.ndarray:
    """The marker's x and y and the heading, with noise."""
    start = random.uniform([-2, -2, -np.pi, -1.5, -3], [2, 2, np.pi, 1.5, 3])
    x, y, heading = solve_ivp(rolling, TIMES[[0, -1]], start, t_eval=TIMES, rtol=1e-9, atol=1e-9).y[
        :3
    ]
    marker = np.c_[x + MARKER * np.cos(heading), y + MARKER * np.sin(heading), heading]
    return np.asarray(marker + random.normal(0, NOISE, marker.shape))


def write_recording(file: Path, random: np.random.Generator) -> None:
    runs = []
    for run in range(5):
        seen = pd.DataFrame(tracked_run(random), columns=["x", "y", "heading"])
        runs.append(seen.assign(t=TIMES, run=run, heading=seen.heading % (2 * np.pi)))
    file.parent.mkdir(parents=True, exist_ok=True)
    pd.concat(runs).to_csv(file, index=False)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--file", type=Path, default=Path("outputs/cart.csv"), help="to write")
    parser.add_argument("--steps", type=int, help="train networks for this many steps instead")
    arguments = parser.parse_args()
    random = np.random.default_rng(0)
    write_recording(arguments.file, random)

    recording = nonholo.read(arguments.file, angles=["heading"])
    model = nonholo.fit(recording, max_steps=arguments.steps)

    print("\nAs SymPy:", *model.equations(forces=True), sep="\n")
    print(f"\n{model.coefficients}\n")
    (normal,), _ = model.constraints([0, 0, 0])
    print(f"The marker is {-normal[2] / normal[1]:.4f} m ahead of the axle.")

    new = tracked_run(random)
    path = model.forecast(TIMES, new[:121])
    miss = np.linalg.norm(path.q[-1, :2] - new[-1, :2])
    print(f"From 2 s of a new run, the forecast of 4 s later misses by {1000 * miss:.1f} mm.")


if __name__ == "__main__":
    main()
