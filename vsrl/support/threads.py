"""Waits for several requests at once."""

import contextlib
import multiprocessing
from collections.abc import Callable, Sequence
from multiprocessing.pool import ThreadPool
from typing import TypeVar

WAKE_SECONDS = 0.2  # a Ctrl-C that reaches another thread is noticed only when this one wakes

Item = TypeVar("Item")
Result = TypeVar("Result")


def side_by_side(function: Callable[[Item], Result], items: Sequence[Item], threads: int) -> list[Result]:
    """After an error or Ctrl-C, nothing more is started, and nothing is waited for. An executor would wait."""
    if min(threads, len(items)) <= 1:
        return list(map(function, items))
    results: dict[int, Result] = {}
    with ThreadPool(min(threads, len(items))) as pool:
        finished = pool.imap_unordered(lambda index: (index, function(items[index])), range(len(items)))
        while len(results) < len(items):
            with contextlib.suppress(multiprocessing.TimeoutError):
                results.update([finished.next(WAKE_SECONDS)])
    return [results[index] for index in range(len(items))]
