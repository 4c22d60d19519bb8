"""How long `fit` takes under a `max_time` that is too short for its job.

python -m benchmarks.time_limits
"""

import time
from collections.abc import Callable
from typing import Any

import nonholo
from benchmarks import bodies, robots, sensors, vehicles
from benchmarks.common import print_markdown, write_results
from benchmarks.lab_data import read_runs, record
from benchmarks.lab_systems import DENTED_PENDULUM, SYSTEMS
from benchmarks.whole_process import chain

Job = tuple[nonholo.Recording, dict[str, Any]]  # with further arguments of `fit`


def _car() -> Job:
    plant = vehicles.PLANTS["slipping_car"]
    return read_runs(plant.drives(0, 5, 120), plant.coordinates[2:], [*plant.ranges]), {}


def _rattleback() -> Job:
    return nonholo.read(bodies.table_of(bodies.noisy(bodies.PLANTS["rattleback"].poses(0), 0))), {}


def _hidden_heading() -> Job:
    case = sensors.CASES["no_heading"]
    return nonholo.read(case.table(0), **case.reading), {"physics": case.physics}


CASES: dict[str, tuple[float, Callable[[], Job]]] = {
    "the disk, at noise 2e-2": (3, lambda: (record(SYSTEMS["disk"], 1, 2e-2), {})),
    "500 runs": (5, lambda: (record(SYSTEMS["double_pendulum"], 0, 2e-3, runs=500), {})),
    "a chain of 20": (10, lambda: (record(chain(20), 0, 2e-3), {})),
    "networks": (10, lambda: (record(DENTED_PENDULUM, 0, 2e-3), {"model": "lagrangian"})),
    "a car": (5, _car),
    "a rattleback": (3, _rattleback),
    "a sleigh without its heading": (3, _hidden_heading),
    "a robot of 20 joints": (15, lambda: robots.tree_job(20, False, 0)),
}


def main() -> None:
    results = []
    for name, (limit, job) in CASES.items():
        (recording, options), began = job(), time.monotonic()
        nonholo.fit(recording, max_time=limit, verbose=False, **options)
        results.append({"case": name, "max_time": limit, "seconds": time.monotonic() - began})
        print(*results[-1].values(), flush=True)
    rows = [[str(x["case"]), f"{x['max_time']:g}", f"{x['seconds']:.1f}"] for x in results]
    print_markdown(["Case", "max_time", "s"], rows)
    write_results("time_limits", {"runs": results})


if __name__ == "__main__":
    main()
