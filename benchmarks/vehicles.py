"""Forecasts of driven vehicles, 2 s ahead from 1 s of past, beside the textbook's model.

python -m benchmarks.vehicles
python -m benchmarks.vehicles --car FOLDER

The textbook's bicycle or unicycle is fitted to the same windows, with its own delays, lags, marker
and noise. Both forecast through `model.forecast`, on drives that neither has seen, from a start
every 0.4 s at which something is commanded. benchmarks/real_car.py says where to get the car.

indy-car/ has one file with the columns t, x, y, heading, vx, vy, omega, throttle, brake and steer:
Putnam_park2023_run4_2.csv of Chrosniak, Ning and Behl, github.com/linklab-uva/deep-dynamics.
"""

import argparse
import tempfile
import time
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

import nonholo
from benchmarks.common import print_markdown, write_results
from benchmarks.lab_data import read_runs
from benchmarks.real_car import COMMANDS, POSE
from benchmarks.vehicle_plants import PLANTS, Plant
from nonholo.storage.checkpoint import Checkpoint

RATE, PAST, AHEAD, EVERY = 100, 101, 200, 40  # samples


class Windows(NamedTuple):
    """Arrays (time, windows, ·), of which the first rows are the `past`."""

    t: np.ndarray
    q: np.ndarray
    u: np.ndarray
    past: int
    readings: np.ndarray | None = None


def textbook_of(model: nonholo.Model) -> nonholo.Model:
    with tempfile.TemporaryDirectory() as scratch:
        model.save(file := Path(scratch) / "model.ckpt")
        own = Checkpoint.read(file)
    assert own.estimate is not None and own.estimate.vehicle is not None
    layout = replace(own.layout, recipe=own.estimate.vehicle.textbook)
    return nonholo.Model(replace(own, layout=layout, estimate=own.estimate.of_textbook()), file)


def windows_of(test: nonholo.Recording) -> Windows:
    t, windows = np.arange(PAST + AHEAD) / RATE, []
    for run in test.runs:
        assert run.t is not None and run.u is not None
        for start in np.arange(0, run.t[-1] - t[-1], EVERY / RATE):
            u = run.u[np.searchsorted(run.t, start + t + 1e-9, "right") - 1]
            q = np.stack([np.interp(start + t, run.t, x) for x in run.q.T], 1)
            windows += [(q, u)] * bool(u[PAST:].any())
    q, u = (np.stack(x, 1) for x in zip(*windows, strict=True))
    return Windows(t, q, u, PAST)


def errors(misses: np.ndarray) -> list[float]:
    """RMS, of the position and of the heading in degrees."""
    squares = (misses**2).mean(0)
    return [float(np.sqrt(squares[:2].sum())), float(np.degrees(np.sqrt(squares[2])))]


def score(model: nonholo.Model, windows: Windows) -> list[float]:
    """The errors at the end, and the share of all the future that is within the band."""
    t, q, u, past, readings = windows
    path = model.forecast(t, q[:past], u, sensors=readings)
    inside = ((path.lower <= q) & (q <= path.upper))[past:].mean()
    return [*errors(path.q[-1] - q[-1]), float(100 * inside)]


def run_case(
    name: str, train: nonholo.Recording, test: Windows, model: str, plant: Plant | None = None
) -> dict[str, Any]:
    began = time.monotonic()
    fitted = nonholo.fit(train, model=model, verbose=False)
    seconds = time.monotonic() - began
    print(f"\n{name}", fitted.coefficients, *fitted.findings or [], sep="\n", flush=True)
    ours, textbook, true = score(fitted, test), score(textbook_of(fitted), test), [np.nan] * 2
    if plant:
        true = errors(plant.forecast(test.q[: test.past], test.u)[-1] - test.q[-1])
    return {
        "Case": name,
        "Position, m": ours[0],
        "Textbook's": textbook[0],
        "True": true[0],
        "Heading, °": ours[1],
        "Textbook's, °": textbook[1],
        "True, °": true[1],
        "In the 90 % band, %": ours[2],
        "Response, s": ", ".join(f"{x:.3f}" for x in fitted.response_times.values()),
        "Fit, s": seconds,
    }


def simulated(seeds: list[int], model: str) -> Iterator[dict[str, Any]]:
    """Ten minutes in five runs."""
    for name, plant in PLANTS.items():
        for seed in seeds:
            drives = plant.drives(seed, 5, 120), plant.drives(1000 + seed, 2, 60)
            train, test = (read_runs(x, plant.coordinates[2:], [*plant.ranges]) for x in drives)
            row = run_case(f"{name}, seed {seed}", train, windows_of(test), model, plant)
            truth = ", ".join(map(str, plant.responses))
            yield row | {"Response, s": f"{row['Response, s']} (true: {truth})"}


def real(files: list[Path], model: str) -> Iterator[dict[str, Any]]:
    def read(own: list[Path]) -> nonholo.Recording:
        return nonholo.read(own, POSE, POSE[2:], time="vicon time", inputs=COMMANDS)

    for name, file in zip(("slow", "middle", "fast"), files, strict=True):
        yield run_case(
            f"real car, the {name} drive",
            read([x for x in files if x != file]),
            windows_of(read([file])),
            model,
        )


def racing(file: Path, model: str) -> Iterator[dict[str, Any]]:
    """Fitted before 395 s, and forecast from each second after that."""
    table, pose = pd.read_csv(file), ["x", "y", "heading"]
    table["heading"], commands = np.unwrap(table.heading), ["throttle", "brake", "steer"]
    rows = np.arange(-25, 51)[:, None] + np.arange(9900, len(table) - 51, 25)
    logged = {"vx": "speed", "vy": "side", "omega": "turn"}
    for name, sensors in (("from poses", {}), ("with its velocities", logged)):
        train = nonholo.read(table[table.t < 395], pose, pose[2:], inputs=commands, sensors=sensors)
        q, u, readings = (table[x].to_numpy()[rows] for x in (pose, commands, [*sensors]))
        test = Windows(0.04 * np.arange(len(rows)), q, u, 26, readings[:26] if sensors else None)
        yield run_case(f"racing car, {name}", train, test, model)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--car", type=Path, help="the folder that holds dart-car and indy-car")
    parser.add_argument("--seeds", type=int, nargs="+", default=[0])
    parser.add_argument("--model", choices=["auto", "vehicle"], default="auto")
    arguments = parser.parse_args()
    files = sorted(arguments.car.glob("dart-car/*.csv")) if arguments.car else []
    if arguments.car and len(files) != 3:
        parser.error(f"{arguments.car} has {len(files)} of dart-car/*.csv: expected three.")
    rows = [
        *(real(files, arguments.model) if files else simulated(arguments.seeds, arguments.model))
    ]
    for file in arguments.car.glob("indy-car/*.csv") if files else ():
        rows += racing(file, arguments.model)
    cells = [[x if isinstance(x, str) else f"{x:.3g}" for x in row.values()] for row in rows]
    print_markdown(list(rows[0]), cells)
    write_results("real_vehicle" if files else "vehicles", {"runs": rows})


if __name__ == "__main__":
    main()
