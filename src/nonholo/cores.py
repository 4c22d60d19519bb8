"""Independent pieces of work on two cores. The pieces, and so the results, are the same on one."""

import contextvars
import sys
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from multiprocessing import current_process, get_context
from typing import Any, TypeVar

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
    """For work in plain Python. A fork takes every second piece, where forking is safe."""
    threads = [x for x in threading.enumerate() if not isinstance(x, Watch)]
    if sys.platform != "linux" or len(threads) > 1 or current_process().daemon:
        return [*map(work, pieces)]
    context, results = get_context("fork"), list[Any](pieces)
    receiving, sending = context.Pipe(duplex=False)

    def in_the_fork() -> None:
        receiving.close()  # so that it cannot wait for a parent that has been killed
        with suppress(BaseException):  # the parent then meets the same error, and reports it
            sending.send([*map(work, pieces[1::2])])

    (fork := context.Process(target=in_the_fork)).start()
    sending.close()
    try:
        results[::2] = map(work, pieces[::2])
        try:
            results[1::2] = receiving.recv()
        except EOFError:
            results[1::2] = map(work, pieces[1::2])
    finally:
        fork.kill()
        fork.join()
        receiving.close()
    return results
