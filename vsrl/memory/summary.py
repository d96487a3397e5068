"""A map of a video in a few lines, for the first observation."""

import sqlite3
from collections.abc import Collection

from vsrl.records import format_seconds, format_span

MAX_ITEMS = 6
MOVING_SHARE = 0.005


def summarise(window: sqlite3.Connection, parts: Collection[str]) -> str:
    lines = []
    if "changes" in parts:
        cuts = [format_seconds(time) for (time,) in window.execute("SELECT time FROM cuts ORDER BY time")]
        lines += [_line("Cuts", cuts), _line("Motion", _moving_spans(window))]
    if "objects" in parts:
        kinds = window.execute(
            "SELECT category, count(*), min(first_seen), max(last_seen) FROM objects GROUP BY 1 ORDER BY 2 DESC, 1"
        )
        lines.append(_line("Objects", [f"{count} {kind} ({format_span(*span)})" for kind, count, *span in kinds]))
    return "\n".join(lines)


def _moving_spans(window: sqlite3.Connection) -> list[str]:
    spans: list[list[float]] = []
    for start, end in window.execute("SELECT start, end FROM segments WHERE motion > ? ORDER BY id", [MOVING_SHARE]):
        if spans and spans[-1][1] == start:
            spans[-1][1] = end
        else:
            spans.append([start, end])
    return [format_span(*span) for span in spans]


def _line(title: str, items: list[str]) -> str:
    more = f" and {len(items) - MAX_ITEMS} more" if len(items) > MAX_ITEMS else ""
    return f"{title}: {', '.join(items[:MAX_ITEMS]) or 'none'}{more}."
