"""Commands in processes of their own, for tests of signals and ranks.

They are forked from a server that has imported the package, which saves seconds each time.
"""

import gc
import multiprocessing
import os
import sys
import tempfile
import time
from functools import cache
from pathlib import Path

from nonholo.cli.train import main
from tests.support import draft_figures, last_checkpoint, without_figures

SERVER = multiprocessing.get_context("forkserver")
LATE_IMPORTS = "nonholo.stages.system_task", "nonholo.report.sweep_report", "torch._dynamo"
SERVER.set_forkserver_preload([__name__, *LATE_IMPORTS])


def _train(arguments, logs, cwd, env, before):
    gc.freeze()  # or a collection would copy every page of the server
    for number, name in enumerate(("out", "err"), 1):
        os.dup2(os.open(logs / name, os.O_WRONLY), number)
    os.chdir(cwd)
    os.environ.clear()
    os.environ.update(env)
    sys.argv = ["train.py", *map(str, arguments)]
    if before is not None:
        before()
    with without_figures(), draft_figures():
        main()


class Command:
    """train.py without its figures. `before` is called in the new process."""

    def __init__(self, *arguments, cwd=".", env=None, before=None):
        self._logs = tempfile.TemporaryDirectory()
        self._files = [Path(self._logs.name, name) for name in ("out", "err")]
        for file in self._files:
            file.touch()
        setting = Path(self._logs.name), Path(cwd).resolve(), dict(os.environ) | (env or {})
        self._process = SERVER.Process(target=_train, args=(arguments, *setting, before))
        self._process.start()

    def output(self):
        return [file.read_text(encoding="utf-8") for file in self._files]

    def send(self, signal_number):
        os.kill(self._process.pid, signal_number)

    def wait_until(self, condition):
        deadline = time.monotonic() + 240
        while time.monotonic() < deadline and self._process.is_alive():
            if condition():
                return
            time.sleep(0.02)
        self._process.kill()
        raise AssertionError(f"the command never got there: {self.output()}")

    def wait_for_step(self, folder, step):
        """Until last.ckpt has reached `step`. Every read on the way must find a whole file."""
        file = folder / "checkpoints" / "last.ckpt"

        @cache
        def step_of(version):  # reading it over and over would take a core from the command
            return last_checkpoint(folder).step

        self.wait_until(lambda: file.exists() and step_of(file.stat().st_mtime_ns) >= step)

    def finish(self, status=0):
        try:
            self._process.join(240)
        finally:
            self._process.kill()
        out, err = self.output()
        self._logs.cleanup()
        assert self._process.exitcode == status, out + err
        assert "Traceback" not in err, err
        return out, err
