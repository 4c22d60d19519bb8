"""The clock of a run. It shows what is being done, and says whether there is time to go on.

Every loop of a search asks it. So it is set for a whole run, as NumPy's handling of errors is.
"""

import math
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

Say = Callable[[str], None]
LINE_SECONDS = 2.0  # between two lines, or a tenth of the time so far
# The shares of a time limit, at which the search ends, its last steps end, and networks do.
FOR_SEARCH, FOR_A_STEP, FOR_TRAINING = 0.6, 0.75, 0.85
FEWER = 5


class Watch(threading.Thread):
    """A thread of its own writes the lines, so that they also come during one long step."""

    def __init__(self, say: Say, limit: float) -> None:
        super().__init__(daemon=True)
        self.say, self.limit, self.began = say, limit, time.monotonic()
        self.stage = self.detail = ""
        self.ended, self.has_cut_short = threading.Event(), False
        self.detailed_at = 0.0

    @property
    def seconds(self) -> float:
        return time.monotonic() - self.began

    def run(self) -> None:
        while not self.ended.wait(max(LINE_SECONDS, self.seconds / 10)):
            if self.stage:
                self.say(f"{self.seconds:4.0f} s  {self.stage}{self.detail}")


_watch = ContextVar[Watch | None]("watch", default=None)


@contextmanager
def watching(say: Say | None = None, limit: float | None = None) -> Iterator[None]:
    watch = Watch(say or print, limit or math.inf)
    token = _watch.set(watch)
    if say:
        watch.start()
    try:
        yield
    finally:
        watch.ended.set()
        _watch.reset(token)
        if say:
            watch.join()


def doing(stage: str) -> None:
    """An empty `stage` shows its own progress."""
    if watch := _watch.get():
        watch.stage, watch.detail = stage, ""


def so_far(detail: Callable[[], str]) -> None:
    """How far the stage has come. That is asked for only as often as it can be shown."""
    watch = _watch.get()
    if watch and watch.is_alive() and watch.seconds > watch.detailed_at + LINE_SECONDS / 2:
        watch.detail, watch.detailed_at = f": {detail()}", watch.seconds


def has_time(share: float = FOR_SEARCH) -> bool:
    """Whoever asks must leave some work undone if not."""
    if (watch := _watch.get()) is None or watch.seconds < share * watch.limit:
        return True
    watch.has_cut_short = True
    return False


def affordable(count: int) -> int:
    """So many samples or rounds, or a few of them in a run that is short of time."""
    is_late = (watch := _watch.get()) is not None and watch.seconds > FOR_A_STEP * watch.limit
    return -(-count // FEWER) if is_late or was_cut_short() else count


@contextmanager
def unhurried() -> Iterator[None]:
    """For a short search that is of no use unless it ends."""
    token = _watch.set(None)
    try:
        yield
    finally:
        _watch.reset(token)


def was_cut_short() -> bool:
    return (watch := _watch.get()) is not None and watch.has_cut_short


def time_to_train() -> float:
    return FOR_TRAINING * watch.limit - watch.seconds if (watch := _watch.get()) else math.inf


def elapsed() -> float:
    return watch.seconds if (watch := _watch.get()) else 0.0
