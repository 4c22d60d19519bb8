"""Writing that leaves the old file or the new one, never a part of either."""

import csv
import io
import json
import math
import os
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from nonholo.errors import NonholoError


def write_atomically(path: Path, content: bytes | str) -> None:
    # Beside the target, because a rename is atomic only within one file system.
    partial = path.with_name(f".{path.name}.{os.getpid()}.partial")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            with partial.open("wb") as file:
                file.write(content.encode() if isinstance(content, str) else content)
                file.flush()
                os.fsync(file.fileno())
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)
    except OSError as error:
        raise NonholoError(
            f"Cannot write {path}: {error.strerror}. Any earlier version of it is intact. "
            "Free some space or choose a writable folder, then try again."
        ) from error


def write_json(path: Path, values: dict[str, Any]) -> None:
    """Strict JSON: a number that is not finite becomes null."""
    finite = {
        key: None if isinstance(value, float) and not math.isfinite(value) else value
        for key, value in values.items()
    }
    write_atomically(path, json.dumps(finite, indent=2, allow_nan=False) + "\n")


def write_csv(path: Path, header: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    text = io.StringIO()
    csv.writer(text).writerows([_inert(cell) for cell in row] for row in (header, *rows))
    write_atomically(path, text.getvalue())


def _inert(cell: Any) -> Any:
    """An apostrophe keeps a spreadsheet from running text as a formula."""
    formula = isinstance(cell, str) and cell.lstrip(" ").startswith(
        ("=", "+", "-", "@", "\t", "\r")
    )
    return f"'{cell}" if formula and not re.fullmatch(r"[+-][\d.]+(e[+-]?\d+)?", cell) else cell
