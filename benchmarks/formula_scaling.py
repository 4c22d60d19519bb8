"""The time and peak memory of `model=formula` with ten times the samples of the lab case.

python -m benchmarks.formula_scaling

Each fit has a fresh process. Its time, and the memory that it adds, leave out the imports.
"""

import argparse
import multiprocessing
import resource
import sys
import time
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import nonholo
from benchmarks.common import print_markdown, short, write_results
from benchmarks.lab_data import record
from benchmarks.lab_systems import SYSTEMS
from nonholo.data.recording import Recording

# A spawned process would start from the peak memory of this one.
FRESH = multiprocessing.get_context("forkserver")
SIZES: dict[str, dict[str, int]] = {
    "lab case": {},
    "50 runs": {"runs": 50},
    "600 Hz": {"rate": 600},
}


def peak_gb() -> float:
    unit = 1e9 if sys.platform == "darwin" else 1e6
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / unit


def timed_fit(recording: Recording, seed: int, file: Path) -> dict[str, Any]:
    for module in ("nonholo.pipeline", "nonholo.cli.composing"):  # fit imports these late
        import_module(module)
    before, began = peak_gb(), time.monotonic()
    model = nonholo.fit(recording, model="formula", seed=seed, verbose=False)
    result = {"seconds": time.monotonic() - began, "peak_gb": peak_gb()}
    model.save(file)
    return result | {"added_gb": result["peak_gb"] - before, "count": model.n_constraints}


def run_case(name: str, size: str, seed: int, noise: float) -> dict[str, Any]:
    recording = record(SYSTEMS[name], seed, noise, **SIZES[size])
    with TemporaryDirectory() as scratch, FRESH.Pool(1) as pool:
        file = Path(scratch) / "model.ckpt"
        result = pool.apply(timed_fit, [recording, seed, file])
        result["error"] = SYSTEMS[name].error(nonholo.load(file).acceleration)
    print(name, size, "->", *(f"{key} {x:.3g}" for key, x in result.items()), flush=True)
    samples = sum(len(run.q) for run in recording.runs)
    return {"system": name, "size": size, "samples": samples} | result


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    usual = ["double_pendulum", "cart_pole", "rubbing_sleigh"]
    parser.add_argument("--systems", nargs="+", choices=SYSTEMS, default=usual)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--noise", type=float, default=2e-3)
    arguments = parser.parse_args()
    everything, rows = [], []
    for name in arguments.systems:
        runs = [run_case(name, size, arguments.seed, arguments.noise) for size in SIZES]
        everything += runs
        for run in runs:
            costs = [
                f"{short(run[key])} ({run[key] / max(runs[0][key], 1e-3):.1f}×)"
                for key in ("seconds", "peak_gb", "added_gb")
            ]
            found = [str(run["count"]), short(run["error"])]
            rows.append([name, run["size"], f"{run['samples']:,}", *found, *costs])
    costs = ["Seconds", "Peak memory, GB", "Added by the fit, GB"]
    print_markdown(["System", "Size", "Samples", "Constraints", "Error", *costs], rows)
    write_results("formula_scaling", {"runs": everything})


if __name__ == "__main__":
    main()
