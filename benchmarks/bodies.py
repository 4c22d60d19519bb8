"""Bodies in space, from their pose alone and with the defaults.

python -m benchmarks.bodies
python -m benchmarks.bodies --racquet FILE

Each has five runs of 6 s at 120 Hz, with noise of 0.2 mm and 2 mrad. The misses are medians of
eight new runs, after 2 s from 1 s of past.

The racquet's file has the columns run, t, gx, gy and gz: a phone's gyroscope in 57 tosses by Bubbar
and Zhu, doi 10.14288/1.0448943, from data/round3/ of github.com/fbubbar/sci1-t2.
"""

import argparse
import time
from pathlib import Path
from typing import Any

import numpy as np
from scipy.spatial.transform import Rotation

import nonholo
from benchmarks.body_plants import PLANTS, RATE, Plant, misses, noisy, spun, table_of
from benchmarks.common import print_markdown, write_results

GYROSCOPE = {f"g{axis}": f"omega_{axis}" for axis in "xyz"}


def fitted(plant: Plant, seed: int, **options: Any) -> nonholo.Model:
    recording = nonholo.read(table_of(noisy(plant.poses(seed), seed)))
    return nonholo.fit(recording, verbose=False, **options)


def true_moments(plant: Plant) -> np.ndarray:
    """As motion can show them."""
    inertia, lever = plant.inertia, plant.centre
    if plant.kind == "pivoted":
        inertia = (inertia + lever @ lever * np.eye(3) - np.outer(lever, lever)) / np.linalg.norm(
            lever
        )
    moments = np.linalg.eigvalsh(inertia)
    return np.asarray(moments / (moments[-1] if plant.kind == "free" else 1))


def reversal_times(plant: Plant, model: nonholo.Model) -> list[float]:
    """The true and the fitted time at which a spin against the rattleback's liking changes sign."""
    t = np.arange(10 * RATE) / RATE
    true, times = spun(plant, -3.0, t), []
    for poses in (true, model.forecast(t, true[: RATE // 4]).q):
        turns = Rotation.from_quat(poses[:, 3:])
        times.append(float(t[((turns[1:] * turns[:-1].inv()).as_rotvec()[:, 2] > 0).argmax()]))
    return times


def run_case(name: str, seed: int) -> dict[str, Any]:
    plant = PLANTS[name]
    recording, began = nonholo.read(table_of(noisy(plant.poses(seed), seed))), time.monotonic()
    model, seconds = nonholo.fit(recording, verbose=False), time.monotonic() - began
    print(f"\n{name}", model.coefficients, *model.findings or [], sep="\n", flush=True)
    true = plant.poses(1000 + seed, 8, 3)
    path = model.forecast(np.arange(len(true)) / RATE, noisy(true[: RATE + 1], 1000 + seed))
    distances, angles = misses(path.q[-1], true[-1])
    moments = np.array([model.coefficients[f"moment_{k}"].value for k in (1, 2, 3)])
    if name == "rattleback":
        print(
            "The spin reverses after {:.3f} s, and in the model after {:.3f} s.".format(
                *reversal_times(plant, model)
            )
        )
    return {
        "Body": f"{name}, seed {seed}",
        "Found": " ".join(filter(None, [model.body.kind, model.body.shape])),
        "Miss, mm": 1e3 * float(np.median(distances)),
        "Miss, rad": float(np.median(angles)),
        "Moments off, %": 100 * float(np.abs(moments / true_moments(plant) - 1).max()),
        "Fit, s": seconds,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--bodies", nargs="+", choices=PLANTS, default=list(PLANTS))
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    parser.add_argument("--racquet", type=Path)
    arguments = parser.parse_args()
    if arguments.racquet:
        recording = nonholo.read(arguments.racquet, coordinates=[], sensors=GYROSCOPE)
        nonholo.fit(recording, physics=nonholo.Physics(rigid_body="free"))
        return
    rows = [run_case(name, seed) for name in arguments.bodies for seed in arguments.seeds]
    print_markdown(
        list(rows[0]),
        [[x if isinstance(x, str) else f"{x:.2g}" for x in row.values()] for row in rows],
    )
    write_results("bodies", {"runs": rows})


if __name__ == "__main__":
    main()
