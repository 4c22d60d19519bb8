"""Kill one run at random moments, resume it each time, and compare it with an unbroken run.

python -m benchmarks.kill_and_resume
"""

import argparse
import random
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import torch

from benchmarks.common import train_command, write_results
from nonholo.storage.checkpoint import Checkpoint
from nonholo.storage.run_folder import RunFolder

# Checkpoints are written after every block of steps, so that kills land inside writes too.
SETTINGS = [
    "system=disk",
    "noise=on",
    "system.samples.train=6000",
    "system.samples.validation=500",
    "system.samples.test=500",
    "callbacks.checkpoint_seconds=0.001",
    "conclusions=false",
    "resume=auto",
]


def stored_step(folder: RunFolder) -> int:
    """Reading fails loudly on a corrupt file."""
    if folder.best.exists():
        Checkpoint.read(folder.best)
    return Checkpoint.read(folder.last).step if folder.last.exists() else -1


def kill_once(command: list[str], folder: RunFolder, draw: random.Random) -> signal.Signals:
    def written() -> int:
        return folder.last.stat().st_mtime_ns if folder.last.exists() else 0

    before = written()
    # A shell starts a background job with SIGINT ignored, which the run would inherit.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    if draw.random() < 0.2:
        time.sleep(draw.uniform(0, 5))  # while it starts up
    else:
        while written() == before and process.poll() is None:
            time.sleep(0.01)
        time.sleep(draw.uniform(0, 0.7))
    if process.poll() is not None:
        sys.exit(f"The run ended by itself, with status {process.returncode}. Raise --steps.")
    number = draw.choice([signal.SIGKILL, signal.SIGKILL, signal.SIGTERM, signal.SIGINT])
    process.send_signal(number)
    if process.wait() == 0:
        sys.exit(f"{number.name} ended the run with status 0.")
    return number


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=30)
    parser.add_argument("--steps", type=int, default=10_000)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    settings = [*SETTINGS, f"trainer.max_steps={arguments.steps}"]
    draw = random.Random(arguments.seed)
    with tempfile.TemporaryDirectory() as scratch:
        broken, whole = (RunFolder(Path(scratch) / name) for name in ("broken", "whole"))
        kills, step = [], -1
        for index in range(arguments.kills):
            number = kill_once(train_command(settings, broken.root), broken, draw)
            before, step = step, stored_step(broken)
            print(f"kill {index + 1}: {number.name}, stored step {step}", flush=True)
            kills.append({"signal": number.name, "stored_step": step})
            if step < before:
                sys.exit("The run lost steps that it had stored.")
        for folder in (broken, whole):
            subprocess.run(train_command(settings, folder.root), check=True, capture_output=True)
        pairs = [(broken.best, whole.best), (broken.last, whole.last)]
        weights = [[Checkpoint.read(path).weights for path in pair] for pair in pairs]
    identical = all(torch.equal(a[key], b[key]) for a, b in weights for key in b)
    write_results("kill_and_resume", {"kills": kills, "identical": identical})
    if not identical:
        sys.exit("The resumed run differs from the unbroken one.")
    print(
        f"After {len(kills)} kills, best.ckpt and last.ckpt equal the unbroken run's bit for bit."
    )


if __name__ == "__main__":
    main()
