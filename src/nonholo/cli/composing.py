"""The settings that train.py would run with, for callers that have no command line."""

import copy
import secrets
from collections.abc import Mapping
from functools import cache
from typing import Any

import hydra
from hydra.core.global_hydra import GlobalHydra
from hydra.core.singleton import Singleton
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from nonholo.errors import InputError, offer
from nonholo.settings import CONFIG_DIR, Settings, parse

OmegaConf.register_new_resolver("if", lambda test, yes, no: yes if test else no, replace=True)
OmegaConf.register_new_resolver("token", lambda: secrets.token_hex(2), use_cache=True, replace=True)


def compose(config_name: str, *overrides: str) -> DictConfig:
    """It works inside a user's own Hydra application too, and leaves that as it was."""
    outer = Singleton.get_state()
    outer["instances"] = {kind: copy.copy(each) for kind, each in outer["instances"].items()}
    GlobalHydra.instance().clear()
    try:
        with hydra.initialize_config_dir(str(CONFIG_DIR), version_base="1.3"):
            return hydra.compose(config_name, list(overrides))
    finally:
        Singleton.set_state(outer)


def plain(config: DictConfig) -> dict[str, Any]:
    try:
        values: Any = OmegaConf.to_container(config, resolve=True, throw_on_missing=True)
    except OmegaConfBaseException as error:
        raise InputError(f"{error.full_key}: {str(error).splitlines()[0]}") from None
    return values


@cache
def composed_values(*overrides: str) -> dict[str, Any]:
    """Shared between callers, so not to be changed."""
    return {key: x for key, x in plain(compose("config", *overrides)).items() if key != "resume"}


def settings_with(changes: Mapping[str, Any]) -> Settings:
    """`changes` has train.py's keys: a group with one of its options, or a dotted setting.

    Values do not pass through Hydra's grammar, so a name may hold any character.
    """
    groups = {key: name for key, name in changes.items() if (CONFIG_DIR / key).is_dir()}
    for group, name in groups.items():
        if name not in (options := [file.stem for file in (CONFIG_DIR / group).glob("*.yaml")]):
            raise InputError(f"{group}={name} is unknown. {offer(str(name), options)}")
    values = copy.deepcopy(composed_values(*(f"{key}={name}" for key, name in groups.items())))
    for key in [key for key in changes if key not in groups]:
        *parents, leaf = key.split(".")
        section = values
        for parent in parents:
            section = section.setdefault(parent, {})
            if not isinstance(section, dict):
                raise InputError(f"{key} is not a setting: {parent} has no keys.")
        section[leaf] = changes[key]
    return parse(Settings, values)
