"""What the terminal shows: progress bars that do not flood a log file, and tables."""

import sys
from collections.abc import Iterable
from typing import Any

from tqdm import tqdm


def progress(title: str, total: int, unit: str | None, items: Iterable[Any] | None = None, initial: int = 0) -> Any:
    """With no unit, it shows only the share that is done. Work that is over at once shows nothing."""
    seconds = 0.2 if sys.stderr.isatty() else 30
    style: dict[str, Any] = {"unit": unit} if unit else {"bar_format": "{l_bar}{bar}| [{elapsed}<{remaining}{postfix}]"}
    return tqdm(items, title, total, initial=initial, mininterval=seconds, maxinterval=2 * seconds, delay=2, **style)


def in_words(seconds: float) -> str:
    hours, minutes = divmod(round(seconds / 60), 60)
    if hours:
        return f"{hours} h {minutes} min"
    return f"{minutes} min" if seconds >= 120 else f"{seconds:.0f} s"


def as_table(rows: list[list[str]]) -> str:
    first, *widths = (max(map(len, column)) for column in zip(*rows, strict=True))
    return "\n".join("  ".join([name.ljust(first), *map(str.rjust, cells, widths)]) for name, *cells in rows)
