"""From the log of a robot whose commands arrive late to its model, and a forecast.

python examples/driven_robot.py

It first simulates the log: two minutes at 50 Hz, with noise of 1 mm and 1 mrad.
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd

import nonholo

RATE, SECONDS, SUBSTEPS = 50, 120, 10
DELAY, SETTLING, DEAD_ZONE, MARKER = 0.1, 0.2, 0.05, 0.08  # s, s, of a command, and m ahead


def write_log(file: Path, random: np.random.Generator) -> None:
    commands = random.uniform([-0.4, -1.5], [0.8, 1.5], (SECONDS, 2)).repeat(RATE, 0)
    pose, motion, poses, step = np.zeros(3), np.zeros(2), [], 1 / RATE / SUBSTEPS
    for row in range(len(commands)):
        poses.append(pose + MARKER * np.array([np.cos(pose[2]), np.sin(pose[2]), 0]))
        arrived = commands[max(0, row - round(DELAY * RATE))]
        for _ in range(SUBSTEPS):
            goal = 0.9 * (arrived - arrived.clip(-DEAD_ZONE, DEAD_ZONE))
            motion += step * (goal - motion) / SETTLING
            pose += step * np.array(
                [motion[0] * np.cos(pose[2]), motion[0] * np.sin(pose[2]), motion[1]]
            )
    seen = poses + random.normal(0, 1e-3, (len(poses), 3))
    columns = ["t", "x", "y", "heading [rad]", "throttle", "steering"]
    table = pd.DataFrame(np.c_[np.arange(len(seen)) / RATE, seen, commands], columns=columns)
    file.parent.mkdir(parents=True, exist_ok=True)
    table.to_csv(file, index=False)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--file", type=Path, default=Path("outputs/drive.csv"), help="to write")
    write_log(file := parser.parse_args().file, np.random.default_rng(0))
    recording = nonholo.read(file, inputs=["throttle", "steering"])
    model = nonholo.fit(recording, model="vehicle")
    end = recording.runs[0][-3 * RATE :]  # which the fit has held out
    assert end.t is not None
    path = model.forecast(end.t, end.q[:RATE], end.u)
    print(
        f"\nAfter 2 s, the forecast misses by {1000 * np.hypot(*(path.q - end.q)[-1, :2]):.1f} mm."
    )


if __name__ == "__main__":
    main()
