"""Mends the arguments whose meaning is plain, but which Hydra would refuse or misread."""

import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import yaml
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Quote, QuotedString
from hydra.errors import HydraException

from nonholo.cli.quoting import written

# The keys that take a file's or a column's name, which may hold any character.
TEXT_KEYS = (
    r"\+{0,2}(system\.(path|input_path|file|coordinates|angles|inputs|time|run|columns"
    r"|sheet|body|topic)|run|resume|recording|output|system_file|hydra\.(run|sweep)\.dir)"
)
ESCAPE = r"\\([\\()\[\]{}:=, \t]|\$\{)"  # what a backslash escapes for Hydra and OmegaConf
COMMA = r",(?![^(]*\))"  # outside parentheses


def mended(arguments: Sequence[str]) -> list[str]:
    keys = {argument.partition("=")[0] for argument in arguments}
    # Only a recording has a path, so resuming with another need not say so.
    is_recording = {"resume", "system.path"} <= keys and "system" not in keys
    implied = ["system=recording"] if is_recording else []
    sweep = bool({"-m", "--multirun"} & keys)
    return implied + [_mended(argument, sweep) for argument in arguments]


def _mended(argument: str, sweep: bool) -> str:
    key, _, value = argument.partition("=")
    if re.fullmatch(r"hydra\.(run|sweep)\.dir", key) and value.startswith("~/"):
        argument = f"{key}={(value := str(Path(value).expanduser()))}"  # no shell does that here
    if re.fullmatch(r"\+{0,2}system\.(units|markers|roles)", key) and not _parses(argument):
        with suppress(yaml.YAMLError):  # Hydra's grammar has no way to write {θ: deg}
            return f"{key}={written(yaml.load(value, yaml.BaseLoader))}"
    quoted_already = re.search(r"(^\[?|,)\s*['\"]", value)
    if not re.fullmatch(TEXT_KEYS, key) or quoted_already:
        return argument
    # One backslash that escapes nothing shows that none is meant to, as in \\server\share.
    rest, escapes = re.subn(ESCAPE, "", value)
    if _parses(argument) and not (escapes and "\\" in rest):
        return argument
    if listed := re.fullmatch(r"\[(.*)\]", value):
        return f"{key}=[{_each_quoted(listed[1])}]"
    return f"{key}={_each_quoted(value) if sweep else _quoted(value)}"


def _each_quoted(values: str) -> str:
    return ",".join(_quoted(value.strip()) for value in re.split(COMMA, values))


def _quoted(value: str) -> str:
    return QuotedString(value.replace("\\${", "\\\\${"), Quote.single).with_quotes()


def _parses(argument: str) -> bool:
    try:
        OverridesParser.create().parse_overrides([argument])
    except HydraException:
        return False
    return True
