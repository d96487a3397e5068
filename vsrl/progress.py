"""Progress bars that do not flood a log file."""

import sys
from collections.abc import Iterable
from typing import Any

from tqdm import tqdm


def progress(title: str, total: int, unit: str, items: Iterable[Any] | None = None, initial: int = 0) -> Any:
    seconds = 0.2 if sys.stderr.isatty() else 30
    return tqdm(items, title, total, unit=unit, initial=initial, mininterval=seconds, maxinterval=2 * seconds)
