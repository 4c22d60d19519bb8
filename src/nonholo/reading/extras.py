"""The libraries that only some formats need."""

from importlib.util import find_spec
from pathlib import Path

from nonholo.errors import InputError


def require_extra(path: Path, module: str, extra: str) -> None:
    if find_spec(module) is None:
        raise InputError(
            f"Reading {path} needs {module}, which is not installed. Run: pip install {module} "
            f"(or, in nonholo's folder, pip install '.[{extra}]')."
        )
