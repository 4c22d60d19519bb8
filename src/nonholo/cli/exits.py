"""How a command ends, also when it fails."""

import atexit
import gc
import sys
from collections.abc import Callable
from typing import TypeVar

from nonholo.cores import seldom_collecting
from nonholo.errors import NonholoError
from nonholo.report.encoding import spelling_out_signs

T = TypeVar("T")


def print_error(error: object) -> None:
    print(f"error: {error}", file=sys.stderr, flush=True)


@spelling_out_signs()
def exit_on_error(command: Callable[[], T]) -> T:
    try:
        return command()
    except NonholoError as error:
        print_error(error)
        sys.exit(error.exit_status)
    except KeyboardInterrupt:
        print_error("Stopped by SIGINT.")
        sys.exit(130)


def as_process(command: Callable[[], None]) -> None:
    atexit.register(gc.freeze)  # or the exit would take a second to collect the modules
    with seldom_collecting():
        exit_on_error(command)
