"""Models' results on disk, shared by every process of a machine."""

import functools
import hashlib
import json
import logging
import pickle
import shutil
import socket
import sqlite3
import threading
import zlib
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, TypeVar

import diskcache
from filelock import FileLock

from vsrl.support.errors import InputError
from vsrl.support.machine import cache_folder
from vsrl.support.shared_disks import is_on_a_network

T = TypeVar("T")

STORE_BYTES = {"results": 2**30, "features": 2**32}  # past these, the oldest entries go
REVISION = 2  # of what is stored; raising it sets all older entries aside

# Threads that want the same result wait for the first, rather than each paying for it.
_locks = [threading.RLock() for _ in range(256)]

log = logging.getLogger(__name__)


class Store:
    """A `diskcache.Cache` in which damage is a miss: an entry has a checksum, and a broken database is made again."""

    def __init__(self, folder: Path, size: int) -> None:
        self._folder, self._size = folder, size
        try:
            self._open_and(len)
        except (OSError, sqlite3.OperationalError) as error:
            raise InputError(f"{folder}: the cache cannot be written; set VSRL_CACHE to a folder that can") from error

    def get(self, name: str, default: Any = None, retry: bool = True) -> Any:
        data, checksum = self._use(lambda cache: cache.get(name, tag=True, retry=retry))
        if isinstance(data, bytes) and zlib.crc32(data) == checksum:
            return pickle.loads(data)
        if data is not None:
            self._use(lambda cache: cache.delete(name, retry=retry))
        return default

    def set(self, name: str, value: Any, retry: bool = True) -> None:
        data = pickle.dumps(value)
        self._use(lambda cache: cache.set(name, data, tag=zlib.crc32(data), retry=retry))

    def add(self, name: str, value: Any, retry: bool = True) -> bool:
        """Only if there is no such entry yet. Says whether that was so."""
        data = pickle.dumps(value)
        return self._use(lambda cache: cache.add(name, data, tag=zlib.crc32(data), retry=retry))

    def _use(self, action: Callable[[diskcache.Cache], T]) -> T:
        try:
            return action(self._cache)
        except sqlite3.DatabaseError:
            return self._open_and(action)  # another process may have mended it already

    def _open_and(self, action: Callable[[diskcache.Cache], T]) -> T:
        def attempt() -> T:
            self._cache = diskcache.Cache(self._folder, size_limit=self._size)
            return action(self._cache)

        self._folder.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(self._folder.with_suffix(".lock")):
            try:
                return attempt()
            except sqlite3.DatabaseError as error:
                if not is_damage(error):
                    raise
                log.warning(f"{self._folder}: the cache is damaged ({error}), and is made again.")
            shutil.rmtree(self._folder, ignore_errors=True)
            return attempt()


def is_damage(error: sqlite3.DatabaseError) -> bool:
    """As opposed to a full disk or a lock, for which SQLite has subclasses."""
    return type(error) is sqlite3.DatabaseError


def remember(key: object, compute: Callable[[], Any]) -> Any:
    return remember_each([key], [None], lambda _: [compute()])[0]


def remember_each(keys: Sequence[object], items: Sequence[T], compute: Callable[[list[T]], list[Any]]) -> list[Any]:
    """Each item's result, in JSON types. Those that are not stored are computed in one batch."""
    store = open_store("results")
    names = list(map(name_of, keys))
    with _locks[hash(tuple(names)) % len(_locks)]:
        found = {name: store.get(name) for name in names}
        if missing := {name: item for name, item in zip(names, items, strict=True) if found[name] is None}:
            for name, result in zip(missing, compute(list(missing.values())), strict=True):
                found[name] = json.dumps(result)
                if not store.add(name, found[name]):  # another rank was first, and all should agree
                    found[name] = store.get(name, found[name])
    return [json.loads(found[name]) for name in names]


def name_of(key: object) -> str:
    return hashlib.sha256(repr((REVISION, key)).encode()).hexdigest()


def open_store(kind: str) -> Store:
    return _open(cache_folder(), kind)


@functools.cache
def _open(folder: Path, kind: str) -> Store:
    """SQLite's writers meet in shared memory, so those of two machines would damage one file."""
    own = folder / "machines" / socket.gethostname() if is_on_a_network(folder) else folder
    return Store(own / kind, STORE_BYTES[kind])
