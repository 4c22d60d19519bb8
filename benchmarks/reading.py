"""The time and memory of reading a long file, against pandas.read_csv.

python -m benchmarks.reading
"""

import argparse
import multiprocessing
import re
import resource
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import nonholo
from benchmarks.common import print_markdown, short, write_results

REPEATS = 3
EPOCH = 1_700_000_000 * 10**9  # nanoseconds
SIX = {"float_format": "%.6f"}
COMMAS = {"sep": ";", "decimal": ","}
PLANAR = {"angles": ["heading"]}
POSITION = [f"field.pose.position.{axis}" for axis in "xy"]


def drive(rows: int) -> pd.DataFrame:
    t = np.arange(rows) / 100
    heading = 2 * np.sin(0.7 * t) + 3 * np.sin(0.113 * t)
    x, y = (np.cumsum((1 + np.sin(0.31 * t)) * f(heading)) / 100 for f in (np.cos, np.sin))
    pose = np.c_[x, y, heading] + np.random.default_rng(0).normal(0, 2e-4, (rows, 3))
    return pd.DataFrame(np.c_[t, pose], columns=["t", "x", "y", "heading"])


def stamps(table: pd.DataFrame) -> np.ndarray:
    return EPOCH + np.rint(table["t"].to_numpy() * 1e9).astype(np.int64)


def dated(table: pd.DataFrame) -> pd.DataFrame:
    return table.assign(t=np.datetime_as_string(stamps(table).astype("datetime64[ns]"), "ms"))


def ros_export(table: pd.DataFrame) -> pd.DataFrame:
    """As `rostopic echo -p` writes poses."""
    half = table["heading"] / 2
    quaternion = {"x": 0.0, "y": 0.0, "z": np.sin(half), "w": np.cos(half)}
    return pd.DataFrame(
        {
            "%time": stamps(table) + 1_500_000,
            "field.header.seq": table.index,
            "field.header.stamp": stamps(table),
            "field.header.frame_id": "map",
            POSITION[0]: table["x"],
            POSITION[1]: table["y"],
            "field.pose.position.z": 0.0,
        }
        | {f"field.pose.orientation.{axis}": values for axis, values in quaternion.items()}
    )


# Each has its layout, and the arguments of to_csv, of nonholo.read and of read_csv.
# pandas is told the format, and parses the dates too, so both end with numbers.
CASES: dict[str, tuple[Callable[[pd.DataFrame], pd.DataFrame], dict, dict, dict]] = {
    "four numbers, six decimals": (pd.DataFrame, SIX, PLANAR, {}),
    "four numbers, full digits": (pd.DataFrame, {}, PLANAR, {}),
    "semicolons, decimal commas": (pd.DataFrame, SIX | COMMAS, PLANAR, COMMAS),
    "ISO dates": (dated, SIX, PLANAR, {"parse_dates": ["t"], "date_format": "ISO8601"}),
    "ROS export": (ros_export, SIX, {"coordinates": [*POSITION, "yaw"], "angles": ["yaw"]}, {}),
}


def write(case: str, file: Path, rows: int) -> None:
    layout, options, *_ = CASES[case]
    layout(drive(rows)).to_csv(file, index=False, **options)


def peak_megabytes() -> float:
    with suppress(OSError):  # on Linux, ru_maxrss starts at the level of the parent process
        return int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0]) / 1e3
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return peak / (1e6 if sys.platform == "darwin" else 1e3)


def measure(library: str, case: str, file: Path) -> dict[str, float]:
    *_, ours, theirs = CASES[case]
    read, options = (nonholo.read, ours) if library == "nonholo" else (pd.read_csv, theirs)
    with suppress(OSError):  # or a peak during the imports would hide the first megabytes
        Path("/proc/self/clear_refs").write_text("5")
    imported, seconds, peaks = peak_megabytes(), [], []
    for _ in range(REPEATS):
        began = time.perf_counter()
        read(file, **options)
        seconds.append(time.perf_counter() - began)
        peaks.append(peak_megabytes())
    # Later peaks include what the allocator kept from the readings before.
    return {"seconds": min(seconds), "megabytes": peaks[0] - imported}


def in_fresh_process(function: Callable[..., Any], *arguments: Any) -> Any:
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        return pool.apply(function, arguments)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    rows, results, table = parser.parse_args().rows, {}, []
    for case in CASES:
        with tempfile.TemporaryDirectory() as scratch:
            file = Path(scratch) / "drive.csv"
            in_fresh_process(write, case, file, rows)  # so that this process stays small
            ours, theirs = (in_fresh_process(measure, x, case, file) for x in ("nonholo", "pandas"))
            size = file.stat().st_size / 1e6
        results[case] = {"file_megabytes": size, "nonholo": ours, "pandas": theirs}
        cells = [size]
        for key in ("seconds", "megabytes"):
            cells += [ours[key], theirs[key], ours[key] / theirs[key] if theirs[key] else np.nan]
        table.append([case, *map(short, cells)])
    header = [
        "File",
        "Size, MB",
        "read, s",
        "pandas, s",
        "Ratio",
        "read, MB",
        "pandas, MB",
        "Ratio",
    ]
    print_markdown(header, table)
    write_results("reading", {"rows": rows, "cases": results})


if __name__ == "__main__":
    main()
