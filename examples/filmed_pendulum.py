"""From the pixels of a filmed double pendulum's markers to its angles, a model and a forecast.

python examples/filmed_pendulum.py 0.csv 1.csv 2.csv

Each file is one run, with no header and no time: the pivot, the joint and the tip as six columns of
pixels, the first of each pair pointing down. IBM Research's Double Pendulum Chaotic Dataset
(CDLA-Sharing-1.0) is like that, at 400 frames a second; github.com/erwincoumans/
tiny-differentiable-simulator holds three runs of it. The last file is kept for the forecast.
"""

import argparse
from pathlib import Path

import numpy as np

import nonholo


def angles_of(file: Path) -> np.ndarray:
    """Of both rods, from the downward vertical."""
    rods = np.diff(np.loadtxt(file, delimiter=",").reshape(-1, 3, 2), axis=1)
    return np.unwrap(np.arctan2(rods[..., 1], rods[..., 0]), axis=0)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", type=Path, nargs="+")
    parser.add_argument("--rate", type=int, default=400, help="frames a second")
    parser.add_argument("--steps", type=int, help="train networks for this many steps instead")
    arguments = parser.parse_args()
    if len(arguments.files) < 2 or not all(file.is_file() for file in arguments.files):
        parser.error("expected two or more files that exist")
    *runs, unseen = map(angles_of, arguments.files)
    rate = arguments.rate

    model = nonholo.fit(
        t=np.concatenate([np.arange(len(run)) / rate for run in runs]),
        q=np.concatenate(runs),
        run=np.repeat(range(len(runs)), [len(run) for run in runs]),
        coordinates=["theta1", "theta2"],
        angles=["theta1", "theta2"],
        max_steps=arguments.steps,
    )

    # Each forecast sees a quarter of a second of raw angles, and goes on for as long again.
    ahead = rate // 4
    starts = np.arange(0, len(unseen) - 2 * ahead + 1, ahead)
    pieces = unseen[np.arange(2 * ahead)[:, None] + starts]  # time, start, angle
    past = pieces[:ahead]
    path = model.forecast(np.arange(2 * ahead) / rate, past)
    for name, forecast in (
        ("The model", path.q[-1]),
        ("Constant velocity", path.q[ahead - 1] + path.qdot[ahead - 1] * ahead / rate),
    ):
        error = np.median(np.abs(forecast - pieces[-1]))
        print(f"{name} misses by {error:.4f} rad after {ahead / rate:g} s.")


if __name__ == "__main__":
    main()
