"""The default settings from `conf/`, for callers that do not run under Hydra."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from omegaconf import OmegaConf

from nonholo.errors import InputError, offer
from nonholo.settings import Settings, parse

_PACKAGE = Path(__file__).resolve().parent
# A wheel carries conf/ inside the package; a checkout has it at the top.
CONFIG_DIR = _PACKAGE / "conf" if (_PACKAGE / "conf").is_dir() else _PACKAGE.parents[1] / "conf"


def settings_with(changes: Mapping[str, Any]) -> Settings:
    """`changes` has train.py's keys: a group with one of its options, or a dotted setting."""
    main: Any = OmegaConf.to_container(OmegaConf.load(CONFIG_DIR / "config.yaml"))
    chosen = {
        group: name for entry in main["defaults"][1:] for group, name in entry.items() if name
    }
    groups = {group: _option(group, changes.get(group, name)) for group, name in chosen.items()}
    values: Any = OmegaConf.to_container(
        OmegaConf.create({"seed": main["seed"], "conclusions": main["conclusions"], **groups})
    )
    for key, value in changes.items():
        if key not in groups:
            *parents, leaf = key.split(".")
            section = values
            for parent in parents:
                section = section.setdefault(parent, {})
                if not isinstance(section, dict):
                    raise InputError(f"{key} is not a setting: {parent} has no keys.")
            section[leaf] = value
    return parse(Settings, values)


def _option(group: str, name: str) -> Any:
    options = [file.stem for file in (CONFIG_DIR / group).glob("*.yaml")]
    if name not in options:
        raise InputError(f"{group}={name} is unknown. {offer(str(name), options)}")
    own: Any = OmegaConf.load(CONFIG_DIR / group / f"{name}.yaml")
    bases = [_option(group, base) for base in own.pop("defaults", []) if base != "_self_"]
    return OmegaConf.merge(*bases, own)
