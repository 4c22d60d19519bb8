"""The libraries that read binary formats: their absence and their failures, as messages."""

import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path

from nonholo.errors import InputError
from nonholo.reading.table import require_within_limits


def require_extra(path: Path, module: str, extra: str) -> None:
    if find_spec(module) is None:
        raise InputError(
            f"Reading {path} needs {module}, which is not installed. Run: pip install {module} "
            f"(or, in nonholo's folder, pip install '.[{extra}]')."
        )


@contextmanager
def opening(path: Path) -> Iterator[None]:
    try:
        if zipfile.is_zipfile(path):
            with zipfile.ZipFile(path) as archive:
                require_within_limits(str(path), size=sum(x.file_size for x in archive.infolist()))
        yield
    except (InputError, PermissionError):
        raise
    except Exception as error:  # each library raises many kinds
        raise InputError(
            f"{path} is damaged, or no {path.suffix} file of numbers ({error}). Save it again."
        ) from None
