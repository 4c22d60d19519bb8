"""nonholo-train"""

from hydra.core.hydra_config import HydraConfig
from omegaconf import DictConfig

from nonholo.cli.hydra_setup import exit_on_error, run_command
from nonholo.cli.job import run_job


def task(config: DictConfig) -> None:
    run_job(config, HydraConfig.get())


def main() -> None:
    exit_on_error(lambda: run_command("config", task))
