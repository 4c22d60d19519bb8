"""nonholo-train"""

import signal
from contextlib import suppress

from hydra.core.hydra_config import HydraConfig
from hydra.types import RunMode
from omegaconf import DictConfig

from nonholo.cli.exits import as_process, exit_on_error
from nonholo.cli.hydra_setup import run_command
from nonholo.cli.job import run_job
from nonholo.cli.sweep import Sweep, run_sweep_job
from nonholo.errors import NonholoError


def task(config: DictConfig) -> float:
    """Returns what an optimising sweeper minimises."""
    hydra = HydraConfig.get()
    run = run_sweep_job if hydra.mode == RunMode.MULTIRUN else run_job
    return exit_on_error(lambda: run(config, hydra))  # here, or Hydra adds a message of its own


def train() -> None:
    Sweep.started.clear()
    on_sigterm = signal.getsignal(signal.SIGTERM)
    try:
        run_command("config", task)
    except (Exception, SystemExit, KeyboardInterrupt) as error:
        if not Sweep.started:
            raise
        with suppress(NonholoError):  # what stopped the launcher is the error to end with
            Sweep.started[0].summarise()
        if isinstance(error, NonholoError | SystemExit | KeyboardInterrupt):
            raise
        cause = " ".join(str(error).split())[:500]
        raise NonholoError(f"The launcher stopped: {type(error).__name__}: {cause}") from None
    finally:
        signal.signal(signal.SIGTERM, on_sigterm)
    for sweep in Sweep.started:
        sweep.summarise()


def main() -> None:
    as_process(train)
