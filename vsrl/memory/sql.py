"""A policy's SQL. It runs on a throwaway copy of what the task's window holds, and can only read."""

import math
import sqlite3
import time
from contextlib import closing
from pathlib import Path
from typing import Any, get_args

from vsrl.memory.settings import MemorySettings, Part
from vsrl.memory.store import read_only_address
from vsrl.support import ToolError

Span = tuple[float, float]

MAX_SECONDS = 1.0
MAX_ROWS = 20
MAX_CELL_CHARACTERS = 200
LIMITS = {
    sqlite3.SQLITE_LIMIT_LENGTH: 10_000,
    sqlite3.SQLITE_LIMIT_COLUMN: 24,
    sqlite3.SQLITE_LIMIT_LIKE_PATTERN_LENGTH: 100,
}
READS = {sqlite3.SQLITE_SELECT, sqlite3.SQLITE_READ, sqlite3.SQLITE_RECURSIVE, sqlite3.SQLITE_FUNCTION}
# One call of printf can run for seconds, and the clock is looked at only between calls.
REFUSED_FUNCTIONS = {"printf", "format", "load_extension", "fts3_tokenizer"}

TABLES = (
    "objects(id, category, appearance, first_seen, last_seen), "
    "sightings(object, segment, time, place, x0, y0, x1, y1), "
    "segments(id, start, end, motion, caption), speech(start, end, text), cuts(time)"
)
_SPAN = "round(max(start - :start, 0), 2) AS start, round(min(end, :end) - :start, 2) AS end"
_COPIES = {
    "sightings": """SELECT object, CAST(time / :segment AS INTEGER) AS segment, round(time - :start, 2) AS time, place,
        x0, y0, x1, y1 FROM {things}.sightings WHERE :objects AND time BETWEEN :first AND :last""",
    "objects": """SELECT id, category, appearance, min(time) AS first_seen, max(time) AS last_seen
        FROM main.sightings JOIN {things}.objects ON id = object GROUP BY id""",
    "segments": f"""SELECT CAST(round(start / :segment) AS INTEGER) AS id, {_SPAN}, max(share) AS motion,
        max(text) AS caption FROM (
            SELECT start, end, share, NULL AS text FROM source.motion WHERE :changes
            UNION ALL SELECT start, end, NULL, text FROM source.captions WHERE :captions
            UNION ALL SELECT start, end, NULL, NULL FROM source.embeddings WHERE :embeddings
        ) WHERE end > :start AND start < :end GROUP BY 1""",
    "speech": f"SELECT {_SPAN}, text FROM source.speech WHERE :speech AND end > :start AND start < :end",
    "cuts": """SELECT round(time - :start, 2) AS time FROM source.cuts
        WHERE :changes AND time > :start AND time < :end""",
}


def copy_window(
    index: Path, window: Span, settings: MemorySettings, sighted: Span, made: dict[str, list[Any]] | None = None
) -> closing[sqlite3.Connection]:
    """Parts that the environment leaves out stay empty, since nothing has checked that they are not stale.

    The objects are those `sighted` in that stretch: the index's, or those that were `made` on demand.
    """
    copy = sqlite3.connect("file::memory:", uri=True, isolation_level=None)
    copy.execute("ATTACH ? AS source", [read_only_address(index)])
    copy.execute("ATTACH ':memory:' AS made")
    for table, rows in (made or {}).items():
        copy.execute(f"CREATE TABLE made.{table} AS SELECT * FROM source.{table} WHERE 0")
        if rows:
            copy.executemany(f"INSERT INTO made.{table} VALUES ({', '.join('?' * len(rows[0]))})", rows)
    values = dict(zip(("start", "end", "first", "last"), (*window, *sighted), strict=True))
    values |= {part: part in settings.parts for part in get_args(Part)} | {"segment": settings.segment_seconds}
    values["objects"] = bool(values["objects"] or made)
    for table, select in _COPIES.items():
        copy.execute(f"CREATE TABLE {table} AS {select.format(things='made' if made else 'source')}", values)
    copy.execute("DETACH made")
    copy.execute("DETACH source")
    return closing(copy)


def run_query(copy: sqlite3.Connection, sql: str) -> dict[str, Any]:
    for limit, value in LIMITS.items():
        copy.setlimit(limit, value)
    copy.set_authorizer(_authorise)
    deadline = time.monotonic() + MAX_SECONDS
    copy.set_progress_handler(lambda: time.monotonic() > deadline, 100)
    try:
        cursor = copy.execute(sql)
        rows = cursor.fetchmany(MAX_ROWS + 1)
    except (sqlite3.Error, ValueError, OverflowError, MemoryError) as error:
        if time.monotonic() > deadline:
            raise ToolError(f"the query was stopped after {MAX_SECONDS:g}s. Ask for less.") from error
        cause = "only one SELECT is allowed" if "authoriz" in str(error) else str(error)[:MAX_CELL_CHARACTERS]
        raise ToolError(f"{cause.rstrip('.')}. The tables: {TABLES}.") from error
    if cursor.description is None:
        raise ToolError(f"write a SELECT. The tables: {TABLES}.")
    return {
        "columns": [_cell(column[0]) for column in cursor.description],
        "rows": [list(map(_cell, row)) for row in rows[:MAX_ROWS]],
        "truncated": len(rows) > MAX_ROWS,
    }


def _authorise(action: int, _: str | None, name: str | None, *__: str | None) -> int:
    is_refused = action not in READS or (action == sqlite3.SQLITE_FUNCTION and name in REFUSED_FUNCTIONS)
    return sqlite3.SQLITE_DENY if is_refused else sqlite3.SQLITE_OK


def _cell(value: Any) -> Any:
    if isinstance(value, bytes) or (isinstance(value, float) and math.isinf(value)):
        value = repr(value)
    return value[:MAX_CELL_CHARACTERS] + "..." if isinstance(value, str) and value[MAX_CELL_CHARACTERS:] else value
