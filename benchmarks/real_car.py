"""The constraint of a real car and its slip, from each drive alone.

python -m benchmarks.real_car FOLDER

dart-car/*.csv in that folder: a 1:10 car driven slowly, briskly and at the limit of grip.
    Lorenzo Lyons, Delft's Autonomous-driving Robotic Testbed. MIT licence.
    github.com/Lorenzo-Lyons/DART at 4b52523, in free_driving_16_sept_2024/.
"""

import argparse
import re
import time
from pathlib import Path
from typing import Any

import nonholo
from benchmarks.common import print_markdown, short, write_results

POSE, COMMANDS = ["vicon x", "vicon y", "vicon yaw"], ["throttle", "steering"]


def run_case(file: Path, inputs: list[str]) -> dict[str, Any]:
    recording = nonholo.read(file, POSE, POSE[2:], time="vicon time", inputs=inputs)
    began = time.monotonic()
    model = nonholo.fit(recording, model="formula", verbose=False)
    seconds, findings = time.monotonic() - began, model.findings or []
    constraints = [str(x) for x in model.equations() if x.kind == "constraint"]
    print(f"\n{file.name}", *findings, *constraints, sep="\n", flush=True)
    # The slip that the user is told, on motion left out of the constraint's fit.
    slips = re.findall(r"Constraint \d+ slips by (\S+) %", " ".join(findings))
    return {
        "file": file.name,
        "count": model.n_constraints,
        "slip_percent": [*map(float, slips)],
        "seconds": seconds,
        "constraints": constraints,
        "findings": findings,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--without-inputs", action="store_true", help="read the pose alone")
    arguments = parser.parse_args()
    if not (files := sorted(arguments.folder.glob("dart-car/*.csv"))):
        parser.error(f"{arguments.folder} has no dart-car/*.csv.\n\n{__doc__}")
    runs = [run_case(file, [] if arguments.without_inputs else COMMANDS) for file in files]
    rows = [
        [x["file"], str(x["count"]), ", ".join(map(short, x["slip_percent"])), short(x["seconds"])]
        for x in runs
    ]
    print_markdown(["File", "Constraints", "Slip, % of the usual speed", "Time, s"], rows)
    write_results("real_car", {"runs": runs})


if __name__ == "__main__":
    main()
