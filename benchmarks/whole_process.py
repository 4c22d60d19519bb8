"""The time and memory of a whole process, beside those of another version.

git worktree add ../release 38d4bd6
python -m benchmarks.whole_process --against ../release

Both versions run in this environment, one after the other, on the same file.
"""

import argparse
import compileall
import json
import os
import subprocess
import sys
import time
from itertools import pairwise
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Timer
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from benchmarks.common import ROOT, print_markdown, short, write_results
from benchmarks.lab_systems import SYSTEMS, LabSystem

NOISE = 2e-3
FIT = """
import json, sys
import numpy as np
import nonholo
reading, fitting = map(json.loads, sys.argv[1:])
try:
    model = nonholo.fit(nonholo.read("runs.csv", **reading), verbose=False, **fitting)
except nonholo.InputError as refusal:
    print(refusal)
else:
    np.save("accelerations.npy", model.acceleration(*np.load("states.npz").values()))
"""


def chain(count: int) -> LabSystem:
    """Unlike masses and springs in a row, between two walls."""
    names, random = [f"x{k}" for k in range(count)], np.random.default_rng(count)
    kinetic = (f"{random.uniform(0.7, 1.4):.2f}*{x}_dot**2" for x in names)
    springs = (f"{random.uniform(6, 14):.1f}*({b} - {a})**2" for a, b in pairwise([0, *names, 0]))
    lagrangian = f"({' + '.join(kinetic)} - {' - '.join(springs)})/2"
    return LabSystem(" ".join(names), lagrangian, [0.5] * count + [1.0] * count)


class Case(NamedTuple):
    """`command` has the settings of train.py. Without it, Python calls `read` and `fit`."""

    system: LabSystem | None = None
    runs: int = 5
    seconds: float = 6
    hides: str = ""  # "inputs", or the "motion"
    max_time: float | None = None
    command: tuple[str, ...] = ()


CASES = {
    "cart_pole": Case(SYSTEMS["cart_pole"]),
    "sleigh": Case(SYSTEMS["rubbing_sleigh"]),
    "train_cart_pole": Case(SYSTEMS["cart_pole"], command=("system=recording",)),
    "chain_10": Case(chain(10)),
    "chain_20": Case(chain(20)),
    "chain_20_for_10_s": Case(chain(20), max_time=10),
    "500_runs": Case(SYSTEMS["double_pendulum"], runs=500),
    "50_runs": Case(SYSTEMS["double_pendulum"], runs=50),
    "runs_of_60_s": Case(SYSTEMS["double_pendulum"], seconds=60),
    "pure_noise": Case(SYSTEMS["cart_pole"], hides="motion"),
    "without_inputs": Case(SYSTEMS["cart_pole"], hides="inputs"),
    "paper": Case(command=("system=ball_hollow", "noise=on")),
}


def written(case: Case, folder: Path) -> dict[str, Any]:
    """Writes the recording and the states to score on, and gives the options of `read`."""
    if (system := case.system) is None:
        return {}
    motion, angles = system.motion(0, case.runs, case.seconds), system.angles.split()
    inputs = [] if case.hides else system.inputs.split()
    measured = system.measured(motion, NOISE, 0) - motion.q * (case.hides == "motion")
    tables = (
        pd.DataFrame(np.c_[motion.t, q, u[:, : len(inputs)]], columns=["t", *system.names, *inputs])
        for q, u in zip(measured, motion.u, strict=True)
    )
    runs = pd.concat(x.assign(run=run) for run, x in enumerate(tables))
    runs.to_csv(folder / "runs.csv", index=False)

    def keep(*states: np.ndarray) -> np.ndarray:
        np.savez(folder / "states.npz", *states[: 2 + bool(inputs)])
        return states[0]

    system.error(keep)
    return {"coordinates": system.names, "angles": angles, "inputs": inputs}


def command_of(case: Case, reading: dict[str, Any], checkout: Path) -> list[str]:
    if not case.command:
        fitting = {"max_time": case.max_time} if case.max_time else {}
        return [sys.executable, "-c", FIT, json.dumps(reading), json.dumps(fitting)]
    options = [f"system.{key}=[{','.join(names)}]" for key, names in reading.items()]
    options += ["system.path=runs.csv"] * bool(reading)
    return [
        sys.executable,
        str(checkout / "train.py"),
        *case.command,
        *options,
        "hydra.run.dir=run",
    ]


def measured(case: Case, checkout: Path, patience: float) -> dict[str, Any]:
    with TemporaryDirectory() as scratch:
        folder = Path(scratch)
        command = command_of(case, written(case, folder), checkout)
        environment = os.environ | {"PYTHONPATH": str(checkout / "src")}
        with (folder / "log").open("w") as log:
            began = time.monotonic()
            process = subprocess.Popen(command, cwd=folder, env=environment, stdout=log, stderr=log)
        (timer := Timer(patience, process.kill)).start()
        _, status, usage = os.wait4(process.pid, 0)
        result: dict[str, Any] = {"seconds": time.monotonic() - began, "ended": not status}
        timer.cancel()
        result["peak_gb"] = usage.ru_maxrss / (1e9 if sys.platform == "darwin" else 1e6)
        return result | {"error": error_of(case, folder), "said": (folder / "log").read_text()}


def error_of(case: Case, folder: Path) -> float | None:
    """Of the acceleration on new runs, or for the paper's job that of the force."""
    if case.system is None and (metrics := folder / "run" / "metrics.json").exists():
        return float(json.loads(metrics.read_text())["force_error"])
    if case.system is None or not (file := folder / "accelerations.npy").exists():
        return None
    return case.system.error(lambda *_: np.load(file))


def cells(result: dict[str, Any]) -> list[str]:
    seconds = f"{result['seconds']:.1f}" + ", stopped" * (not result["ended"])
    return [seconds, short(result["peak_gb"]), short(result["error"])]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--against", type=Path, help="a checkout of another version")
    parser.add_argument("--cases", nargs="+", choices=CASES, default=list(CASES))
    parser.add_argument(
        "--patience", type=float, default=300, help="seconds until a run is stopped"
    )
    parser.add_argument("--repeats", type=int, default=1, help="of which the median is shown")
    arguments = parser.parse_args()
    checkouts = [ROOT, *([arguments.against.resolve()] if arguments.against else [])]
    for checkout in checkouts:  # as an installation does
        compileall.compile_dir(checkout / "src", quiet=1)
    results, rows = {}, []
    for name in arguments.cases:
        rounds = [
            [measured(CASES[name], x, arguments.patience) for x in checkouts]
            for _ in range(arguments.repeats)
        ]
        results[name] = [
            sorted(each, key=lambda x: x["seconds"])[len(each) // 2]
            for each in zip(*rounds, strict=True)
        ]
        rows.append([name, *(cell for result in results[name] for cell in cells(result))])
        print(*rows[-1], flush=True)
    header = ["s", "GB", "Error", "The other's s", "GB", "Error"]
    print_markdown(["Case", *header[: 3 * len(checkouts)]], rows)
    write_results("whole_process", results)


if __name__ == "__main__":
    main()
