"""Independent pieces of work on two cores. The pieces, and so the results, are the same on one."""

import contextvars
import gc
import mmap
import sys
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from itertools import takewhile
from multiprocessing import current_process, get_context
from typing import TypeVar

from nonholo.watch import Watch

T = TypeVar("T")
R = TypeVar("R")
CORES = 2


def in_threads(work: Callable[[T], R], pieces: Sequence[T]) -> list[R]:
    """For work that spends its time in NumPy, which lets other threads run."""
    if len(pieces) < 2:
        return [*map(work, pieces)]
    with ThreadPoolExecutor(CORES) as pool:  # each with the caller's handling of NumPy's errors
        futures = [pool.submit(contextvars.copy_context().run, work, x) for x in pieces]
        return [x.result() for x in futures]


def in_processes(work: Callable[[T], R], pieces: Sequence[T]) -> list[R]:
    """For work in plain Python. Where forking is safe, a fork takes pieces from the far end."""
    threads = [x for x in threading.enumerate() if not isinstance(x, Watch)]
    if sys.platform != "linux" or len(threads) > 1 or current_process().daemon:
        return [*map(work, pieces)]
    context, taken = get_context("fork"), mmap.mmap(-1, len(pieces) + 1)  # a byte for each, shared
    receiving, sending = context.Pipe(duplex=False)

    def done(numbers: Iterable[int]) -> dict[int, R]:
        results = {}
        for number in takewhile(lambda x: not taken[x], numbers):
            taken[number] = 1
            results[number] = work(pieces[number])
        return results

    def in_the_fork() -> None:
        receiving.close()  # so that it cannot wait for a parent that has been killed
        with suppress(BaseException):  # the parent then meets the same error, and reports it
            sending.send(done(reversed(range(len(pieces)))))

    try:
        (fork := context.Process(target=in_the_fork)).start()
    except OSError:  # as where memory is short
        return [*map(work, pieces)]
    sending.close()
    try:
        results = done(range(len(pieces)))
        with suppress(EOFError, OSError):
            results |= receiving.recv()
    finally:
        fork.kill()
        fork.join()
        receiving.close()
    return [results[k] if k in results else work(x) for k, x in enumerate(pieces)]


@contextmanager
def seldom_collecting() -> Iterator[None]:
    """Python's collector would spend a tenth of a short run on modules, which are never garbage."""
    before = gc.get_threshold()
    gc.set_threshold(before[0] and max(before[0], 50_000))
    try:
        yield
    finally:
        gc.set_threshold(*before)
