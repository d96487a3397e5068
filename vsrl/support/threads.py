"""Waits for several requests at once."""

from collections.abc import Callable, Sequence
from multiprocessing.pool import ThreadPool
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")


def side_by_side(function: Callable[[Item], Result], items: Sequence[Item], threads: int) -> list[Result]:
    """After an error or Ctrl-C, nothing more is started, and nothing is waited for. An executor would wait."""
    if min(threads, len(items)) <= 1:
        return list(map(function, items))
    with ThreadPool(min(threads, len(items))) as pool:
        results = dict(pool.imap_unordered(lambda index: (index, function(items[index])), range(len(items))))
    return [results[index] for index in range(len(items))]
