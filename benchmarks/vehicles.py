"""Forecasts of driven vehicles, 2 s ahead from 1 s of past, beside the textbook's model.

python -m benchmarks.vehicles
python -m benchmarks.vehicles --car FOLDER

The textbook's bicycle or unicycle is fitted to the same windows, with its own delays, lags, marker
and observer. Both forecast through `model.forecast`, on drives that neither has seen, from a start
every 0.4 s at which something is commanded. benchmarks/real_car.py says where to get the car.
"""

import argparse
import tempfile
import time
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

import nonholo
from benchmarks.common import print_markdown, write_results
from benchmarks.lab_data import read_runs
from benchmarks.real_car import COMMANDS, POSE
from benchmarks.vehicle_plants import PLANTS
from nonholo.storage.checkpoint import Checkpoint

RATE, PAST, AHEAD, EVERY = 100, 101, 200, 40  # samples


def textbook_of(model: nonholo.Model) -> nonholo.Model:
    with tempfile.TemporaryDirectory() as scratch:
        model.save(file := Path(scratch) / "model.ckpt")
        own = Checkpoint.read(file)
    assert own.estimate is not None and own.estimate.vehicle is not None
    layout = replace(own.layout, recipe=own.estimate.vehicle.textbook)
    return nonholo.Model(replace(own, layout=layout, estimate=replace(own.estimate, root=[])), file)


def score(model: nonholo.Model, test: nonholo.Recording) -> list[float]:
    """RMS errors of the position and of the heading in degrees, and the share within the band."""
    t, windows = np.arange(PAST + AHEAD) / RATE, []
    for run in test.runs:
        assert run.t is not None and run.u is not None
        for start in np.arange(0, run.t[-1] - t[-1], EVERY / RATE):
            u = run.u[np.searchsorted(run.t, start + t + 1e-9, "right") - 1]
            q = np.stack([np.interp(start + t, run.t, x) for x in run.q.T], 1)
            windows += [(q, u)] * bool(u[PAST:].any())
    q, u = (np.stack(x, 1) for x in zip(*windows, strict=True))
    path = model.forecast(t, q[:PAST], u)
    squares = ((path.q - q)[-1] ** 2).mean(0)
    inside = ((path.lower <= q) & (q <= path.upper))[PAST:].mean()
    return [
        float(np.sqrt(squares[:2].sum())),
        float(np.degrees(np.sqrt(squares[2]))),
        float(100 * inside),
    ]


def run_case(
    name: str, train: nonholo.Recording, test: nonholo.Recording, model: str
) -> dict[str, Any]:
    began = time.monotonic()
    fitted = nonholo.fit(train, model=model, verbose=False)
    seconds = time.monotonic() - began
    print(f"\n{name}", fitted.coefficients, *fitted.findings or [], sep="\n", flush=True)
    ours, textbook = score(fitted, test), score(textbook_of(fitted), test)
    return {
        "Case": name,
        "Position, m": ours[0],
        "Textbook's": textbook[0],
        "Heading, °": ours[1],
        "Textbook's, °": textbook[1],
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
            row = run_case(f"{name}, seed {seed}", train, test, model)
            truth = ", ".join(map(str, plant.responses))
            yield row | {"Response, s": f"{row['Response, s']} (true: {truth})"}


def real(files: list[Path], model: str) -> Iterator[dict[str, Any]]:
    def read(own: list[Path]) -> nonholo.Recording:
        return nonholo.read(own, POSE, POSE[2:], time="vicon time", inputs=COMMANDS)

    for name, file in zip(("slow", "middle", "fast"), files, strict=True):
        yield run_case(
            f"real car, the {name} drive",
            read([x for x in files if x != file]),
            read([file]),
            model,
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--car", type=Path, help="the folder that holds dart-car")
    parser.add_argument("--seeds", type=int, nargs="+", default=[0])
    parser.add_argument("--model", choices=["auto", "vehicle"], default="auto")
    arguments = parser.parse_args()
    files = sorted(arguments.car.glob("dart-car/*.csv")) if arguments.car else []
    if arguments.car and len(files) != 3:
        parser.error(f"{arguments.car} has {len(files)} of dart-car/*.csv: expected three.")
    rows = list(
        real(files, arguments.model) if files else simulated(arguments.seeds, arguments.model)
    )
    cells = [[x if isinstance(x, str) else f"{x:.3g}" for x in row.values()] for row in rows]
    print_markdown(list(rows[0]), cells)
    write_results("real_vehicle" if files else "vehicles", {"runs": rows})


if __name__ == "__main__":
    main()
