"""Tables of tasks, as people save them."""

import ast
import json
import os
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Annotated, Any

from pydantic import AfterValidator

from vsrl.records.task import Task, absolute_from, is_empty, relative_to
from vsrl.support import InputError, Rows, Settings, folder_of, read_table, unknown, validate, write_jsonl

_NESTED = ("choices", "evidence", "mark")
# NumPy prints an array without commas, and Python would read its strings as one.
_TOUCHING_STRINGS = re.compile(r"""['"]\s+['"]""")


def _check_fields(columns: dict[str, str]) -> dict[str, str]:
    for field in columns.keys() - Task.model_fields.keys():
        raise ValueError(unknown("field", field, Task.model_fields))
    return columns


class TakesTasks(Settings):
    columns: Annotated[dict[str, str], AfterValidator(_check_fields)] = {}
    """The columns that hold the tasks' fields, as in video=clip choices=a,b,c evidence=from,to."""


class TaskSource(TakesTasks):
    videos: Path | None = None


def read_tasks(
    path: str | os.PathLike[str],
    videos: str | os.PathLike[str] | None = None,
    need_answers: bool = False,
    columns: Mapping[str, str] | None = None,
) -> list[Task]:
    """The tasks of a table, with absolute paths. By default, those in the table are relative to its folder."""
    path = Path(path)
    if not (tasks := tasks_from(read_table(path), Path(videos or folder_of(path)), need_answers, columns)):
        raise InputError(f"{path}: holds no tasks")
    return tasks


def tasks_from(rows: Rows, videos: Path, need_answers: bool, columns: Mapping[str, str] | None) -> list[Task]:
    """A row with no id is named by its place."""
    tasks: dict[str, Task] = {}
    absolute = absolute_from(videos)
    for where, row in rows:
        row = _with_fields(row, columns or {}, where)
        if is_empty(row.get("id")):
            row["id"] = f"row{len(tasks) + 1}"
        for field in _NESTED:
            if isinstance(row.get(field), str) and row[field].strip():
                row[field] = _from_cell(row[field].strip(), f"{where}: {field}")
        if isinstance(video := row.get("video"), dict):  # the Video feature of `datasets`
            if video.get("bytes"):
                raise InputError(f"{where}: video: is stored inside the data set; save it as a file, and give its path")
            row["video"] = video.get("path")
        task = validate(Task, row, where)
        if task.id in tasks:
            raise InputError(f"{where}: id: {task.id!r} is used twice")
        if need_answers and task.answer is None and not task.unlabelled:
            raise InputError(f"{where}: answer: is required to train or score")
        tasks[task.id] = task.with_paths(absolute)
    return list(tasks.values())


def write_tasks(path: Path, tasks: Iterable[Task]) -> None:
    relative = relative_to(path.parent)
    write_jsonl(path, (task.with_paths(relative).model_dump(mode="json", exclude_defaults=True) for task in tasks))


def _with_fields(row: dict[str, Any], columns: Mapping[str, str], where: str) -> dict[str, Any]:
    """Case does not matter in the name of a field, or of a column that is mapped to one."""
    names = {name.strip().lower(): name for name in row if name.strip()}
    sources = {field: [names[field]] for field in Task.model_fields if field in names}
    for field, given in columns.items():
        parts = [given] if given.lower() in names or field not in ("choices", "evidence") else given.split(",")
        if missing := [part for part in parts if part.strip().lower() not in names]:
            if field in sources:  # another of the files that are given needs the mapping
                continue
            raise InputError(f"{where}: {field}: {unknown('column', missing[0], row)}")
        mapped = [names[part.strip().lower()] for part in parts]
        sources = {other: each for other, each in sources.items() if other in columns or each[0] not in mapped}
        sources[field] = mapped
    used = {name for each in sources.values() for name in each}
    others = {name: value for name, value in row.items() if name.strip() and name not in used}
    return others | {field: _join(field, [row[name] for name in each], where) for field, each in sources.items()}


def _join(field: str, cells: list[Any], where: str) -> Any:
    if len(cells) == 1:
        return cells[0]
    while cells and is_empty(cells[-1]):  # a question may have fewer choices than there are columns
        cells.pop()
    if field == "choices":
        if any(map(is_empty, cells)):
            raise InputError(f"{where}: choices: one is empty, so the letters of the others are in doubt")
        return cells
    if len(cells) > 2:
        raise InputError(f"{where}: evidence: takes two columns, of start and end")
    return cells and [{"start": cells[0], "end": cells[-1]}]


def _from_cell(text: str, where: str) -> Any:
    """A list or a mapping in a cell is JSON or, from pandas, Python."""
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        try:
            if not _TOUCHING_STRINGS.search(text):
                return ast.literal_eval(text)
        except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            pass
    raise InputError(f'{where}: expected JSON in the cell, such as ["red", "blue"], or several --columns')
