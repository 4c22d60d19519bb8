"""The time and memory of reading a long recording and searching it for formulas.

python -m benchmarks.long_recording
"""

import argparse
import multiprocessing
import resource
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

import nonholo
from benchmarks.common import print_markdown, short, write_results
from nonholo.cli.composing import settings_with
from nonholo.pipeline import discover, prepare
from nonholo.report.style import panels, paper_style

ROWS = [100_000, 300_000, 1_000_000]


def write_drive(file: Path, rows: int) -> None:
    t = np.arange(rows) / 100
    heading = 2 * np.sin(0.7 * t) + 3 * np.sin(0.113 * t)
    x, y = (np.cumsum((1 + np.sin(0.31 * t)) * f(heading)) / 100 for f in (np.cos, np.sin))
    jitter = np.random.default_rng(0).normal(0, 2e-4, (rows, 3))
    table = pd.DataFrame(
        np.c_[t, np.c_[x, y, heading] + jitter], columns=["t", "x", "y", "heading"]
    )
    table.to_csv(file, index=False, float_format="%.5f")


def read_and_prepare(file: Path) -> tuple[float, float, float]:
    """All that comes before training: the seconds to prepare, those to search, and the memory."""
    began = time.monotonic()
    problem = prepare(
        settings_with({"system": "recording"}), nonholo.read(file, angles=["heading"])
    )
    prepared = time.monotonic()
    discover(problem, (), lambda text: None)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    return prepared - began, time.monotonic() - prepared, peak


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, nargs="+", default=ROWS)
    sizes, results = parser.parse_args().rows, []
    for rows in sizes:
        with (
            tempfile.TemporaryDirectory() as scratch,
            multiprocessing.get_context("spawn").Pool(1) as pool,
        ):
            write_drive(Path(scratch) / "drive.csv", rows)
            results.append(pool.apply(read_and_prepare, [Path(scratch) / "drive.csv"]))
    table = [
        [f"{rows:,}", *map(short, result)] for rows, result in zip(sizes, results, strict=True)
    ]
    print_markdown(
        ["Rows", "Reading and preparing, s", "Constraints and formula, s", "Peak memory, GB"], table
    )
    with paper_style():
        figure, (axes,) = panels(1, height=2.2)
        axes.plot(sizes, [sum(result[:2]) for result in results], "o-")
        axes.set(xlabel="rows", ylabel="seconds")
        write_results("long_recording", {"rows": sizes, "seconds_and_gb": results}, figure)


if __name__ == "__main__":
    main()
