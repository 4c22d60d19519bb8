"""Mends the arguments whose meaning is plain, but which Hydra would refuse."""

import re
from collections.abc import Sequence

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.errors import HydraException

# The keys that take a file's or a column's name, which may hold any character.
TEXT_KEYS = (
    r"system\.(path|coordinates|angles|inputs|time|run|columns|sheet)"
    r"|run|resume|recording|output|hydra\.run\.dir"
)


def mended(arguments: Sequence[str]) -> list[str]:
    keys = {argument.partition("=")[0] for argument in arguments}
    # Only a recording has a path, so resuming with another need not say so.
    implied = ["system=recording"] * ({"resume", "system.path"} <= keys and "system" not in keys)
    return implied + [_quoted(argument) for argument in arguments]


def _quoted(argument: str) -> str:
    key, _, value = argument.partition("=")
    if not re.fullmatch(TEXT_KEYS, key) or re.search(r"[\'\"\\]", value) or _parses(argument):
        return argument
    if listed := re.fullmatch(r"\[(.*)\]", value):
        return f"{key}={[name.strip() for name in listed[1].split(',')]}"
    return f"{key}='{value}'"


def _parses(argument: str) -> bool:
    try:
        OverridesParser.create().parse_overrides([argument])
    except HydraException:
        return False
    return True
