"""Signals that ask a run to stop. They are noted, and answered between two blocks of steps."""

import multiprocessing
import os
import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from types import FrameType

from nonholo.errors import StoppedError

received: list[int] = []  # since the last `take`


def _stop_signals() -> list[signal.Signals]:
    """submitit announces a timeout with USR2, and has then put its own handler there."""
    if threading.current_thread() is not threading.main_thread():
        return []
    warning = getattr(signal, "SIGUSR2", None)
    announced = [warning] if warning and callable(signal.getsignal(warning)) else []
    return [signal.SIGTERM, signal.SIGINT, *announced]


def _note(number: int, frame: FrameType | None) -> None:
    received.append(number)


def take() -> int:
    """The first signal that is still unanswered, or zero."""
    number = received[0] if received else 0
    received.clear()
    return number


def listen() -> None:
    for number in _stop_signals():
        signal.signal(number, _note)


@contextmanager
def _handled_by(
    handler: Callable[[int, FrameType | None], None], numbers: list[signal.Signals]
) -> Iterator[None]:
    before = {number: signal.signal(number, handler) for number in numbers}
    try:
        yield
    finally:
        for number, earlier in before.items():
            signal.signal(number, earlier)


@contextmanager
def stopping_at_once() -> Iterator[None]:
    """For the time before and after training, when there is nothing to save."""

    def stop(number: int, frame: FrameType | None) -> None:
        received.append(number)  # some libraries swallow an exception while they import
        name = signal.Signals(number).name
        raise StoppedError(
            f"Stopped by {name}. Carry on with resume= and the run's folder.", number
        )

    try:
        with _handled_by(stop, [signal.SIGTERM, signal.SIGINT]):
            yield
    finally:
        take()


@contextmanager
def listening(forward: bool) -> Iterator[None]:
    """With `forward`, a signal goes on to the ranks that this process spawns, even later ones."""
    done = threading.Event()

    def pass_on() -> None:
        while not done.wait(0.1):
            for child in multiprocessing.active_children() if received else ():
                with suppress(ProcessLookupError):
                    os.kill(child.pid or os.getpid(), signal.SIGTERM)

    if forward:
        threading.Thread(target=pass_on, daemon=True).start()
    try:
        with _handled_by(_note, _stop_signals()):
            yield
    finally:
        done.set()
