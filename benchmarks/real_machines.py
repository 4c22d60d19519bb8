"""Two real machines, with the defaults and with their physics stated.

python -m benchmarks.real_machines FOLDER

dfki-double-pendulum/runNN.csv in that folder, with the columns t, q1, q2, tau1 and tau2.
    DFKI's Underactuated Robotics Lab. BSD-3-Clause licence.
    github.com/dfki-ric-underactuated-lab/double_pendulum, in design_C.0/20220914/sys_id/.
emps/train.csv and test.csv, with the columns t, x and F: a slide under feedback.
    Janot, Gautier and Brunot's EMPS benchmark (2019), nonlinearbenchmark.org.
"""

import argparse
import time
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy.signal import butter, filtfilt

import nonholo
from benchmarks.common import print_markdown, short, write_results

JOINTS, TORQUES = ["q1", "q2"], ["tau1", "tau2"]
FITTED, TESTED = (0, 1, 3, 4, 5, 12), (2, 6, 13)
PENDULUM = {
    "lagrangian": "(a + 2*b*cos(q2))/2*q1_dot**2 + (c + b*cos(q2))*q1_dot*q2_dot + d/2*q2_dot**2"
    " + g1*cos(q1) + g2*cos(q1 + q2)",
    "constraints": [],
    "forces": {f"q{k}": f"tau{k} - v{k}*q{k}_dot - c{k}*dry(q{k}_dot)" for k in (1, 2)},
}


def misses(
    model: nonholo.Model, file: Path, step: float, hertz: float, rows: list[slice] | None = None
) -> list[float]:
    """The RMS miss of a free run over each of the `rows`, from a start that is filtered.

    By default they last a second, and begin every half second.
    """
    table = pd.read_csv(file)
    t = np.arange(table.t.iloc[0], table.t.iloc[-1], step)
    q, u = (
        np.transpose([np.interp(t, table.t, table[name]) for name in names])
        for names in (model.coordinates, model.inputs)
    )
    smooth = filtfilt(*butter(4, 2 * hertz * step), q, axis=0)
    qdot, half, found = np.gradient(smooth, step, axis=0), round(0.5 / step), []
    for x in rows or [slice(k, k + 2 * half + 1) for k in range(half, len(t) - 2 * half - 1, half)]:
        path = model.simulate(t[x], smooth[x.start], qdot=qdot[x.start], u=u[x], tolerance=1e-7)
        found.append(float(np.sqrt(np.mean((path.q - q[x]) ** 2))))
    return found


def fitted(recording: nonholo.Recording, **options: Any) -> tuple[nonholo.Model, float]:
    began = time.monotonic()
    model = nonholo.fit(recording, verbose=False, **options)
    seconds = time.monotonic() - began
    print(model.coefficients, *model.findings or [], "", sep="\n", flush=True)
    return model, seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    folder, results = parser.parse_args().folder, list[dict[str, Any]]()
    runs = {k: folder / f"dfki-double-pendulum/run{k:02}.csv" for k in (*FITTED, *TESTED)}
    if not all(x.exists() for x in (*runs.values(), folder / "emps/train.csv")):
        parser.error(f"{folder} lacks some of the files.\n\n{__doc__}")
    recording = nonholo.read([runs[k] for k in FITTED], JOINTS, JOINTS, inputs=TORQUES)
    for name, physics in (("pendulum, stated", PENDULUM), ("pendulum", None)):
        model, seconds = fitted(recording, physics=physics)
        errors = [np.degrees(np.mean(misses(model, runs[k], 0.002, 25))) for k in TESTED]
        results.append({"case": f"{name}, degrees", "errors": errors, "seconds": seconds})
    model, seconds = fitted(nonholo.read(folder / "emps/train.csv", ["x"], inputs=["F"]))
    (miss,) = misses(model, folder / "emps/test.csv", 0.001, 100, [slice(20, None)])
    results.append({"case": "slide, mm", "errors": [1e3 * miss], "seconds": seconds})
    rows = [
        [x["case"], ", ".join(f"{error:.3g}" for error in x["errors"]), short(x["seconds"])]
        for x in results
    ]
    print_markdown(["Case", "Misses", "Fit, s"], rows)
    write_results("real_machines", {"runs": results})


if __name__ == "__main__":
    main()
