"""Runs a function under Hydra, with Hydra's own errors turned into plain messages."""

import os
import re
import sys
import traceback
from collections.abc import Callable, Iterator, Mapping
from typing import TYPE_CHECKING, Any

import hydra
import yaml
from hydra.errors import HydraException, MissingConfigException, OverrideParseException
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from nonholo.cli.arguments import mended
from nonholo.cli.composing import compose, composed_values
from nonholo.errors import InputError, offer
from nonholo.settings import CONFIG_DIR, Settings, SystemSettings, parse

if TYPE_CHECKING:
    from nonholo.systems import KnownSystem


def run_command(config_name: str, task: Callable[[DictConfig], Any]) -> None:
    os.environ["HYDRA_FULL_ERROR"] = "1"  # so that exceptions reach this function
    sys.argv[1:] = mended(sys.argv[1:])
    try:
        hydra.main(str(CONFIG_DIR), config_name, version_base="1.3")(task)()
    except (HydraException, OmegaConfBaseException, yaml.YAMLError) as error:
        raise InputError(_explain(error, config_name)) from None
    except (NotADirectoryError, FileExistsError, PermissionError) as error:
        raise InputError(
            f"Cannot use {error.filename}: {error.strerror}. Name a folder that you can write to."
        ) from None
    except ValueError as error:
        *_, (frame, _) = traceback.walk_tb(error.__traceback__)
        if not frame.f_globals["__name__"].startswith("hydra."):
            raise
        raise InputError(_explain(error, config_name)) from None


def compose_settings(*overrides: str) -> Settings:
    """The settings that train.py would run with, for scripts that drive the library themselves."""
    from nonholo.stages.family_choice import with_network_family
    from nonholo.systems.loading import build_system

    settings = parse(Settings, composed_values(*overrides))
    if not isinstance(settings.system, SystemSettings):
        return settings
    return with_network_family(settings, build_system(settings.system).form)


def known_system(*overrides: str) -> "KnownSystem":
    """The system that train.py would sample, for scripts that need the truth."""
    from nonholo.systems.loading import build_system

    own = compose_settings(*overrides).system
    if not isinstance(own, SystemSettings):
        raise InputError("A recording has no true system. Name a known one.")
    return build_system(own)


def flatten(values: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in values.items():
        if isinstance(value, Mapping):
            yield from flatten(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", value


def _explain(error: Exception, config_name: str) -> str:
    text = str(error).strip()
    if isinstance(error, MissingConfigException) and error.options and error.missing_cfg_file:
        group, _, name = error.missing_cfg_file.rpartition("/")
        return f"{group}={name} is unknown. {offer(name, error.options)}"
    if isinstance(error, OverrideParseException):
        return (
            f"Cannot read the argument {error.override!r}: expected key=value. Quote a value "
            "with spaces or signs twice, as in \"key='a (b)'\"."
        )
    if unknown := re.match(r"Could not override '([^']+)'", text):
        return _unknown_key(unknown[1], config_name)
    if "Config group override must be" in text:
        for group, _, name in (argument.partition("=") for argument in sys.argv[1:]):
            options = [file.stem for file in (CONFIG_DIR / group).glob("*.yaml")]
            if options and name not in options:
                return f"{group}={name} is unknown. {offer(name, options)}"
    if "Ambiguous value" in text:
        return f"{text.splitlines()[0]}: expected one value. Add -m to sweep over several."
    return " ".join(text.split("\n\n")[0].split())


def _unknown_key(key: str, config_name: str) -> str:
    """Offers the keys at the level where the spelling goes wrong."""
    groups = [
        arg for arg in sys.argv[1:] if (CONFIG_DIR / f"{arg.replace('=', '/')}.yaml").is_file()
    ]
    node: Any = OmegaConf.to_container(compose(config_name, *groups))
    leaf = key.removeprefix("system.")
    recording = OmegaConf.load(CONFIG_DIR / "system/recording.yaml")
    if config_name == "config" and leaf in recording:
        return f"{key} is a setting of recordings. Write: system=recording system.{leaf}=…"
    if config_name == "config":
        node["experiment"] = None
    for part in key.split("."):
        if not isinstance(node.get(part), dict):
            return f"{key} is not a setting. {offer(part, node)}"
        node = node[part]
    return f"{key} is not a setting."
