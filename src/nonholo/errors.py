"""The failures that a user can act on. Commands print them as one message, without a traceback."""

import difflib
from collections.abc import Iterable


class NonholoError(Exception):
    """Base of every failure that comes with its own explanation."""

    exit_status = 1


class InputError(NonholoError, ValueError):
    """A setting, array or file is not what was expected."""

    exit_status = 2


class CheckpointError(InputError):
    """A stored run or model is missing, damaged, foreign or too new."""


class DivergedError(NonholoError):
    """The loss stopped being finite."""


class StoppedError(NonholoError):
    """A signal ended the run, which can be resumed."""

    def __init__(self, message: str, signal_number: int = 0) -> None:
        super().__init__(message)
        self.signal_number, self.exit_status = signal_number, 128 + signal_number


class SingularMassWarning(RuntimeWarning):
    """A Lagrangian does not determine every acceleration."""


def offer(wrong: str, choices: Iterable[str]) -> str:
    """The remedy for a misspelt name: the nearest choice, and all of them."""
    names = sorted(choices)
    nearest = difflib.get_close_matches(wrong, names, n=1)
    guess = f"Did you mean '{nearest[0]}'? " if nearest else ""
    return f"{guess}Choose from: {', '.join(names)}."
