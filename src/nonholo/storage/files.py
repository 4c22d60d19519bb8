"""Writing that leaves the old file or the new one, never a part of either."""

import csv
import io
import json
import math
import os
import re
import shutil
import tempfile
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

from nonholo.errors import InputError, NonholoError

UNFINISHED = ".nonholo-partial"  # the suffix of a file that is still being written


def require_replaceable(path: Path, is_ours: Callable[[Path], bool], kind: str) -> None:
    """Refuses unless `path` is free, empty, or a file of this `kind` that nonholo wrote."""
    try:
        if not path.exists() or (path.is_file() and (not path.stat().st_size or is_ours(path))):
            return
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}. Choose another name.") from None
    raise InputError(
        f"{path} exists, and is not {kind} as nonholo wrote it, so it is left as it is. "
        "Choose another name, or move it away."
    )


def require_writable(folder: Path) -> None:
    """Tries the folder, or the place where it would be made, and leaves nothing behind."""
    try:
        nearest = next(x for x in (folder, *folder.parents) if x.exists() or x.is_symlink())
        tempfile.TemporaryFile(dir=nearest).close()
    except OSError as error:
        raise InputError(
            f"Cannot write in {folder}: {error.strerror}. Choose another folder."
        ) from None


def write_atomically(path: Path, content: bytes | str) -> None:
    """A link stays a link, and the file that it points to is replaced."""
    path = Path(os.path.realpath(path))
    # Beside the target, because a rename is atomic only within one file system.
    partial = path.with_name(f".{path.name}.{os.getpid()}{UNFINISHED}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            with partial.open("wb") as file:
                file.write(content.encode() if isinstance(content, str) else content)
                file.flush()
                os.fsync(file.fileno())
            if path.exists():
                shutil.copymode(path, partial)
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
