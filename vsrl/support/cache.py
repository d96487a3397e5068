"""Models' results on disk, shared by every process of a machine."""

import functools
import hashlib
import json
import sqlite3
import threading
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, TypeVar

import diskcache

from vsrl.support.errors import InputError
from vsrl.support.machine import cache_folder

T = TypeVar("T")

STORE_BYTES = {"results": 2**30, "features": 2**32}  # past these, the oldest entries go
REVISION = 1  # of what is stored; raising it sets all older entries aside

# Threads that want the same result wait for the first, rather than each paying for it.
_locks = [threading.RLock() for _ in range(256)]


def remember(key: object, compute: Callable[[], Any]) -> Any:
    return remember_each([key], [None], lambda _: [compute()])[0]


def remember_each(keys: Sequence[object], items: Sequence[T], compute: Callable[[list[T]], list[Any]]) -> list[Any]:
    """Each item's result, in JSON types. Those that are not stored are computed in one batch."""
    store = open_store("results")
    names = list(map(name_of, keys))
    with _locks[hash(tuple(names)) % len(_locks)]:
        found = {name: store.get(name, retry=True) for name in names}
        if missing := {name: item for name, item in zip(names, items, strict=True) if found[name] is None}:
            for name, result in zip(missing, compute(list(missing.values())), strict=True):
                found[name] = json.dumps(result)
                if not store.add(name, found[name], retry=True):  # another rank was first, and all should agree
                    found[name] = store.get(name, found[name], retry=True)
    return [json.loads(found[name]) for name in names]


def name_of(key: object) -> str:
    return hashlib.sha256(repr((REVISION, key)).encode()).hexdigest()


def open_store(kind: str) -> diskcache.Cache:
    return _open(cache_folder() / kind, STORE_BYTES[kind])


@functools.cache
def _open(folder: Path, size: int) -> diskcache.Cache:
    try:
        return diskcache.Cache(folder, size_limit=size)
    except (OSError, sqlite3.OperationalError) as error:
        raise InputError(f"{folder}: the cache cannot be written; set VSRL_CACHE to a folder that can") from error
