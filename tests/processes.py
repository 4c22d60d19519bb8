"""Commands in processes of their own, for tests of signals, ranks and launchers."""

import subprocess
import sys
import time

from tests.support import ROOT, SMALL, last_checkpoint


def start(*arguments, prefix=(), **options):
    return subprocess.Popen(
        [sys.executable, *prefix, ROOT / "train.py", *map(str, arguments)],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        **options,
    )


def finish(process, status=0):
    try:
        out, err = process.communicate(timeout=240)
    finally:
        process.kill()
    assert process.returncode == status, out + err
    assert "Traceback" not in err, err
    return out, err


def run(folder, *arguments, **options):
    return finish(start(*SMALL, *arguments, f"hydra.run.dir={folder}", **options))


def wait_for_step(folder, step, process):
    """Until last.ckpt has reached `step`. Every read on the way must find a whole file."""
    deadline = time.monotonic() + 240
    while time.monotonic() < deadline and process.poll() is None:
        if (folder / "checkpoints" / "last.ckpt").exists() and last_checkpoint(folder).step >= step:
            return
        time.sleep(0.02)
    process.kill()
    raise AssertionError(f"no checkpoint at step {step}: {process.communicate()}")
