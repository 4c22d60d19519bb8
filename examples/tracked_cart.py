"""From a CSV file of a tracked cart to its constraint and its Lagrangian.

python examples/tracked_cart.py

It first simulates the file: a coasting cart whose marker is 0.12 m ahead of its axle.
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.integrate import solve_ivp

import nonholo

MARKER, CENTRE_OF_MASS, GYRATION = 0.12, 0.3, 0.25  # metres; the first two ahead of the axle


def coasting(time: float, state: np.ndarray) -> list[float]:
    _, _, heading, speed, turn = state
    braking = CENTRE_OF_MASS * speed * turn / (GYRATION**2 + CENTRE_OF_MASS**2)
    return [
        speed * np.cos(heading),
        speed * np.sin(heading),
        turn,
        CENTRE_OF_MASS * turn**2,
        -braking,
    ]


def write_recording(file: Path) -> None:
    random, t, runs = np.random.default_rng(0), np.arange(200) / 100, []
    for run in range(30):
        start = random.uniform([-2, -2, -np.pi, -1, -2], [2, 2, np.pi, 1, 2])
        x, y, heading = solve_ivp(coasting, (0, 2), start, t_eval=t, rtol=1e-9, atol=1e-9).y[:3]
        marker = np.c_[x + MARKER * np.cos(heading), y + MARKER * np.sin(heading), heading]
        seen = pd.DataFrame(
            marker + random.normal(0, 1e-4, marker.shape), columns=["x", "y", "heading"]
        )
        runs.append(seen.assign(t=t, run=run, heading=seen.heading % (2 * np.pi)))
    file.parent.mkdir(parents=True, exist_ok=True)
    pd.concat(runs).to_csv(file, index=False)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--file", type=Path, default=Path("outputs/cart.csv"), help="to write")
    parser.add_argument("--steps", type=int, help="fewer than the default, for a quick look")
    arguments = parser.parse_args()
    write_recording(arguments.file)

    recording = nonholo.read(arguments.file, angles=["heading"])
    model = nonholo.fit(recording, max_steps=arguments.steps)

    print("\nAs SymPy:", *model.equations(), sep="\n")
    (normal,), _ = model.constraints([0, 0, 0])
    print(f"The marker is {-normal[2] / normal[1]:.4f} m ahead of the axle.")


if __name__ == "__main__":
    main()
