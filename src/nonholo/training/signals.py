"""Signals that ask a run to stop. They are noted, and answered between two blocks of steps."""

import multiprocessing
import os
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from types import FrameType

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
def listening(forward: bool) -> Iterator[None]:
    """With `forward`, a signal goes on to the ranks that this process spawns, even later ones."""
    before = {number: signal.getsignal(number) for number in _stop_signals()}
    done = threading.Event()

    def pass_on() -> None:
        while not done.wait(0.1):
            for child in multiprocessing.active_children() if received else ():
                with suppress(ProcessLookupError):
                    os.kill(child.pid or os.getpid(), signal.SIGTERM)

    listen()
    if forward:
        threading.Thread(target=pass_on, daemon=True).start()
    try:
        yield
    finally:
        done.set()
        for number, handler in before.items():
            signal.signal(number, handler)
