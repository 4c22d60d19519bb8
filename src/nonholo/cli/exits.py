"""How a command ends when it fails."""

import sys
from collections.abc import Callable

from nonholo.errors import NonholoError


def print_error(error: object) -> None:
    print(f"error: {error}", file=sys.stderr, flush=True)


def exit_on_error(command: Callable[[], None]) -> None:
    try:
        command()
    except NonholoError as error:
        print_error(error)
        sys.exit(error.exit_status)
    except KeyboardInterrupt:
        print_error("Stopped by SIGINT.")
        sys.exit(130)
