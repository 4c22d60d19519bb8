"""nonholo-inspect"""

import re
import sys
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import yaml
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.errors import HydraException
from omegaconf import OmegaConf
from omegaconf.errors import OmegaConfBaseException

from nonholo.cli.arguments import mended
from nonholo.cli.composing import plain
from nonholo.cli.exits import as_process
from nonholo.cli.quoting import train_command
from nonholo.errors import InputError, offer
from nonholo.settings import CONFIG_DIR, Names, ReadSettings, RecordingSettings, parse

DEFAULTS = CONFIG_DIR / "system" / "recording.yaml"
USAGE = """\
usage: nonholo-inspect FILE... [KEY=VALUE...]

Says what is understood of a recording, draws it, and prints the command that trains on it.
A FILE may be a folder or a pattern. Keys are written as for train.py, with or without "system.":

    nonholo-inspect run.csv 'angles=[heading]' body=3 'units={t: ms}'
    nonholo-inspect run.csv --angles heading

Keys:"""


class Request(ReadSettings):
    path: Names | None
    output: str | None = None


def inspect(arguments: Sequence[str]) -> None:
    if {"-h", "--help"} & set(arguments):
        print(_help())
        return
    places, given = _split(arguments)
    defaults = yaml.safe_load(DEFAULTS.read_text("utf-8"))
    defaults = {key: x for key, x in defaults.items() if key in Request.model_fields}
    request = parse(Request, defaults | given)
    if not (places := places + (request.path or [])):
        raise InputError("No file was given: expected nonholo-inspect FILE. See --help.")
    if request.output is not None and not request.output.lower().endswith(".png"):
        raise InputError(f"output={request.output} is not valid: expected a name ending in .png.")

    from nonholo.reading.files import find_files
    from nonholo.reading.reader import read_files
    from nonholo.report.inspection import describe
    from nonholo.report.inspection_figure import write_figure

    settings = parse(ReadSettings, request.model_dump(include=set(ReadSettings.model_fields)))
    files = find_files(places)
    recording = read_files(files, settings)
    print(describe(recording), flush=True)
    picture = Path(request.output or f"outputs/inspect/{files[0].stem}.png").expanduser()
    write_figure(recording, picture)
    system = {"path": places if len(places) > 1 else places[0]}
    system |= settings.model_dump(include=set(given), exclude_none=True)
    if len(recording.angles) > len(settings.angles):
        system["angles"] = recording.angles
    print(f"\nFigure: {picture}\n\nIf this is right, go on with:\n  {train_command(system)}")


def _split(arguments: Sequence[str]) -> tuple[list[str], dict[str, Any]]:
    """The files, which are taken as they stand, and the settings."""
    places, given, rest = [], {}, iter(arguments)
    for argument in rest:
        setting = re.fullmatch(r"(--|\+*)(?:system\.)?([\w.-]+)(?:=(.*))?", argument, re.DOTALL)
        is_flag = argument.startswith("--")
        # A file's name may hold an equals sign, as in speed=2.csv.
        if not setting or not (is_flag or "=" in argument) or _is_file(argument, setting[2]):
            places.append(argument)
        elif argument != "system=recording":
            key = _known(setting[2].replace("-", "_"))
            if not (text := next(rest, "") if setting[3] is None else setting[3]):
                raise InputError(f"{key} has no value: expected {key}=VALUE.")
            given[key] = _value(key, text)
    return places, given


def _is_file(argument: str, key: str) -> bool:
    with suppress(OSError):  # such as a value too long to be a name
        return key not in Request.model_fields and Path(argument).exists()
    return False


def _known(key: str) -> str:
    if key in Request.model_fields:
        return key
    if key in RecordingSettings.model_fields:
        raise InputError(f"{key} does not change how a file is read. Give it to train.py.")
    raise InputError(f"{key} is not a setting. {offer(key, Request.model_fields)}")


def _value(key: str, text: str) -> Any:
    """What train.py would make of it."""
    (argument,) = mended([f"{'' if key == 'output' else 'system.'}{key}={text}"])
    with suppress(HydraException, OmegaConfBaseException):
        override = OverridesParser.create().parse_override(argument)
        if not override.is_sweep_override():
            return plain(OmegaConf.create({key: override.value()}))[key]
    raise InputError(
        f"Cannot read {key}={text}: expected one value, a list as in [x,y], or pairs as in "
        "{t: ms}. Quote a value with spaces or signs twice, as in \"key='a (b)'\"."
    )


def _help() -> str:
    """The keys are explained where their defaults are."""
    remarks = dict(re.findall(r"^(\w+):.*?  # (.*)", DEFAULTS.read_text("utf-8"), re.MULTILINE))
    remarks = {"angles": "the coordinates that are angles"} | remarks
    remarks["output"] = "the figure's file, if not outputs/inspect/<name of the file>.png"
    keys = [*ReadSettings.model_fields, "output"]
    return "\n".join([USAGE, *(f"  {key:12} {remarks.get(key, '')}" for key in keys)])


def main() -> None:
    as_process(lambda: inspect(sys.argv[1:]))


if __name__ == "__main__":
    main()
