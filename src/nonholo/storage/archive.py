"""The container of all that is stored: a torch zip file of plain data, with a format version.

One that holds no tensor is written and read without torch, which a formula is thus spared.
"""

import io
import pickle
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NoReturn

import numpy as np

from nonholo.errors import CheckpointError
from nonholo.storage.files import write_atomically
from nonholo.storage.migrations import MIGRATIONS

FORMAT_VERSION = 3
PICKLE = "archive/data.pkl"


class _NotPlainError(Exception):
    """Something is no number, text, list or dictionary."""


class _PlainPickler(pickle.Pickler):
    def reducer_override(self, value: Any) -> NoReturn:
        raise _NotPlainError


class _PlainUnpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> NoReturn:
        raise _NotPlainError


def _without_numpy(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _without_numpy(x) for key, x in value.items()}
    if isinstance(value, list | tuple):
        return (list if isinstance(value, list) else tuple)(map(_without_numpy, value))
    return value.tolist() if isinstance(value, np.ndarray | np.generic) else value


def write_archive(path: Path, kind: str, contents: dict[str, Any]) -> None:
    """NumPy's arrays are stored as lists."""
    contents = {"format": f"nonholo.{kind}", "format_version": FORMAT_VERSION} | _without_numpy(
        contents
    )
    try:
        _PlainPickler(data := io.BytesIO(), protocol=2).dump(contents)
        with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
            archive.writestr(zipfile.ZipInfo(PICKLE), data.getvalue())
            archive.writestr(zipfile.ZipInfo("archive/version"), "3\n")  # of torch's container
    except _NotPlainError:
        import torch

        torch.save(contents, buffer := io.BytesIO())
    write_atomically(path, buffer.getvalue())


def is_archive(path: Path, kind: str) -> bool:
    """Whether nonholo wrote it, in any format version."""
    try:
        contents = _unpack(path, kind) if zipfile.is_zipfile(path) else None
    except CheckpointError:
        return False
    return isinstance(contents, dict) and contents.get("format") == f"nonholo.{kind}"


def read_archive(path: Path, kind: str) -> dict[str, Any]:
    contents = _unpack(path, kind)
    if not isinstance(contents, dict) or contents.get("format") != f"nonholo.{kind}":
        raise _foreign(path, kind, "it was written by another program")
    version = contents.get("format_version")
    if not isinstance(version, int) or version < 1:
        raise _damaged(path, f"its format version is {version!r}")
    if version > FORMAT_VERSION:
        raise CheckpointError(
            f"{path} is too new: it has format version {version}, and this nonholo reads up to "
            f"{FORMAT_VERSION}. Upgrade nonholo."
        )
    with expecting_whole(path):
        for older in range(version, FORMAT_VERSION):
            contents = MIGRATIONS[older](contents)
    return contents


@contextmanager
def expecting_whole(path: Path) -> Iterator[None]:
    """Around code that picks an archive's contents apart."""
    try:
        yield
    except (LookupError, TypeError, AttributeError, RuntimeError, ValueError) as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else " ".join(str(error).split())
        raise _damaged(path, cause[:300]) from error


def _unpack(path: Path, kind: str) -> Any:
    try:
        data = path.read_bytes()
    except OSError as error:
        raise CheckpointError(f"Cannot read {path}: {error.strerror}.") from error
    if not b"PK\x03\x04".startswith(data[:4]):
        raise _foreign(path, kind, "it is not a zip archive")
    try:
        corrupt = (
            archive := zipfile.ZipFile(io.BytesIO(data))
        ).testzip()  # torch itself ignores checksums
    except (zipfile.BadZipFile, ValueError, EOFError, NotImplementedError, RuntimeError) as error:
        raise _damaged(path, f"it is cut off or corrupt, at {len(data)} bytes") from error
    if corrupt is not None:
        raise _damaged(path, "a checksum is wrong")
    with suppress(KeyError, _NotPlainError, pickle.UnpicklingError, EOFError):  # torch will say
        return _PlainUnpickler(archive.open(PICKLE)).load()
    import torch

    try:
        return torch.load(io.BytesIO(data), map_location="cpu", weights_only=True)
    except pickle.UnpicklingError as error:
        raise _foreign(path, kind, "it holds Python objects, which could run code") from error
    except RuntimeError as error:
        raise _foreign(path, kind, "it is a zip archive of something else") from error


def _foreign(path: Path, kind: str, cause: str) -> CheckpointError:
    return CheckpointError(
        f"{path} is not a nonholo {kind}: {cause}. Expected a file from a run folder or from "
        "model.save()."
    )


def _damaged(path: Path, cause: str) -> CheckpointError:
    return CheckpointError(
        f"{path} is damaged: {cause}. Copy it again, or use the run's other checkpoint."
    )
