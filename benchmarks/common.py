"""Running whole commands as a user would, and keeping what they measured."""

import argparse
import json
import os
import platform
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from importlib.metadata import version
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure

ROOT = Path(__file__).resolve().parents[1]
RESULTS = ROOT / "outputs" / "benchmarks"
SHOWN = ["n_constraints", "force_error", "energy_error_percent", "acceleration_error"]
SHOWN += ["energy_percent", "median_percent", "command_seconds"]


def parser_with_jobs(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--jobs", type=int, default=1, help="runs side by side, which slows each")
    return parser


def train_command(settings: Sequence[str], folder: Path) -> list[str]:
    return [sys.executable, str(ROOT / "train.py"), *settings, f"hydra.run.dir='{folder}'"]


def measure(
    settings: Sequence[str], inspect: Callable[[Path], dict[str, Any]] | None = None
) -> dict[str, Any]:
    """The metrics of one train.py command, with its wall time and peak memory.

    `inspect` adds what it makes of the run folder.
    """
    with tempfile.TemporaryDirectory() as scratch, tempfile.TemporaryFile("w+") as log:
        began = time.monotonic()
        process = subprocess.Popen(train_command(settings, Path(scratch)), stdout=log, stderr=log)
        _, status, usage = os.wait4(process.pid, 0)
        result: dict[str, Any] = {
            "settings": list(settings),
            "command_seconds": time.monotonic() - began,
            "peak_gb": usage.ru_maxrss / (1e9 if sys.platform == "darwin" else 1e6),
        }
        if status:
            log.seek(0)
            sys.exit(f"train.py {' '.join(settings)} failed:\n{log.read()}")
        result |= json.loads((Path(scratch) / "metrics.json").read_text())
        result |= inspect(Path(scratch)) if inspect else {}
    shown = [key for key in SHOWN if result.get(key) is not None]
    print(*settings, "->", *(f"{key} {short(result[key])}" for key in shown), flush=True)
    return result


def measure_all(commands: Iterable[Sequence[str]], jobs: int) -> list[dict[str, Any]]:
    with ThreadPoolExecutor(jobs) as pool:
        return list(pool.map(measure, commands))


def short(value: float | None) -> str:
    if value is None:
        return "n/a"
    if 0.01 <= value < 1e4:
        return f"{value:.0f}" if value >= 10 else f"{value:.2g}"
    return f"{value:.1e}".replace("e-0", "e-")


def print_markdown(header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    print()
    for row in (header, ["---"] * len(header), *rows):
        print("|", " | ".join(row), "|")


def hardware() -> dict[str, Any]:
    info = Path("/proc/cpuinfo")
    name = re.search(r"model name\s*: (.*)", info.read_text()) if info.exists() else None
    processor = name[1] if name else platform.processor()
    return {"processor": processor, "cores": os.cpu_count(), "torch": version("torch")}


def write_results(name: str, results: dict[str, Any], figure: Figure | None = None) -> None:
    RESULTS.mkdir(parents=True, exist_ok=True)
    record = {"arguments": sys.argv[1:], "hardware": hardware()} | results
    (RESULTS / f"{name}.json").write_text(json.dumps(record, indent=1))
    if figure is not None:
        figure.savefig(RESULTS / f"{name}.png", dpi=150)
    print(f"\nWrote {RESULTS / name}.json" + ("" if figure is None else " and .png"))
