"""Jobs that run side by side. Unlike a pool's threads, these do not keep the process alive while a request hangs."""

from __future__ import annotations

import contextlib
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import FIRST_EXCEPTION, Future, wait
from functools import partial
from typing import TypeVar

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")


def in_background(job: Callable[[], _Result]) -> Future[_Result]:
    future: Future[_Result] = Future()

    def run() -> None:
        try:
            future.set_result(job())
        except Exception as error:
            future.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return future


@contextlib.contextmanager
def repeating(job: Callable[[], None], seconds: float) -> Iterator[None]:
    """Run a job again and again while the block lasts. The last run has ended when the block is left."""
    is_over = threading.Event()

    def repeat() -> None:
        job()
        while not is_over.wait(seconds):
            job()

    repeater = in_background(repeat)
    try:
        yield
    finally:
        is_over.set()
        wait([repeater])
    repeater.result()


def side_by_side(job: Callable[[_Item], _Result], items: Iterable[_Item]) -> list[_Result]:
    """One thread for each item. The first error is raised at once."""
    futures = [in_background(partial(job, item)) for item in items]
    for future in wait(futures, return_when=FIRST_EXCEPTION).done:
        future.result()
    return [future.result() for future in futures]
