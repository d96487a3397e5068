"""Tables of tasks, as people save them."""

import ast
import itertools
import json
import logging
import os
import re
from collections import Counter
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Annotated, Any

from pydantic import AfterValidator

from vsrl.records.paths import Convert, absolute_from, finding_in, relative_to
from vsrl.records.row_forms import (
    CONVERSATIONS,
    OTHER_NAMES,
    plain_rows,
    video_path,
    without_placeholders,
    without_tags,
)
from vsrl.records.task import Task, is_empty
from vsrl.support import InputError, Rows, Settings, folder_of, read_table, unknown, validate, write_jsonl
from vsrl.support.files import checked_depth

_NESTED = ("choices", "evidence", "mark", "also_accepted", "also_marked")
# NumPy prints an array without commas, and Python would read its strings as one.
_TOUCHING_STRINGS = re.compile(r"""['"]\s+['"]""")
_LIST_OF_TEXTS = re.compile(r"""\[ ?['"].*['"] ?\]""", re.DOTALL)

log = logging.getLogger(__name__)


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
    mapped = [name.strip() for names in (columns or {}).values() for name in names.split(",")]
    rows = read_table(path, [*Task.model_fields, *itertools.chain(*OTHER_NAMES.values()), *mapped])
    if not (tasks := tasks_from(rows, Path(videos or folder_of(path)), need_answers, columns)):
        raise InputError(f"{path}: holds no tasks")
    return moved_to(videos, tasks)


def moved_to(videos: str | os.PathLike[str] | None, tasks: list[Task]) -> list[Task]:
    """If none of their videos is where they say, and some are in this folder, they are all taken from there."""
    move = videos and tasks and finding_in(Path(videos), (task.video for task in tasks))
    return [task.with_paths(move) for task in tasks] if move else tasks


def tasks_from(rows: Rows, videos: Path, need_answers: bool, columns: Mapping[str, str] | None) -> list[Task]:
    """A row with no id is named by its number."""
    tasks: dict[str, Task] = {}
    absolute = absolute_from(videos)
    copies, images = Counter[str](), 0
    for where, given in rows:
        given = _with_fields(given, columns or {}, where)
        if given.get("data_type") == "image" and "video" not in given:  # Video-R1 mixes them in
            images += 1
            continue
        for name in CONVERSATIONS:
            if isinstance(given.get(name), str) and given[name].startswith("[") and "question" not in given:
                given[name] = _from_cell(given[name], f"{where}: {name}")
        for row in plain_rows(given, where):
            if is_empty(row.get("id")):
                row["id"] = f"row{len(tasks) + 1}"
            elif "question" not in given and "question" in row:  # LLaVA's ids are those of its videos
                copies[id := str(row["id"])] += 1
                row["id"] = id if copies[id] == 1 else f"{id}#{copies[id]}"
            task = validate(Task, _tidied(row, absolute, where), where)
            if task.id in tasks:
                raise InputError(f"{where}: id: {task.id!r} is used twice")
            if need_answers and task.answer is None and not task.unlabelled:
                raise InputError(f"{where}: answer: is required to train or score")
            tasks[task.id] = task.with_paths(absolute)
    if images:
        log.warning(f"Left out {images} rows that are about an image, and not a video")
    return list(tasks.values())


def _tidied(row: dict[str, Any], absolute: Convert, where: str) -> dict[str, Any]:
    for field in (*_NESTED, "video"):
        if isinstance(cell := row.get(field), str) and cell.strip() and (field in _NESTED or cell.endswith("]")):
            row[field] = _from_cell(cell.strip(), f"{where}: {field}")
    if isinstance(cell := row.get("answer"), str) and _LIST_OF_TEXTS.fullmatch(cell.strip()):
        row["answer"] = _from_cell(cell.strip(), f"{where}: answer")
    question = without_placeholders(row.get("question"))
    return row | {
        "video": video_path(row, absolute, where),
        "question": question,
        "answer": without_tags(row.get("answer")),
    }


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
        return checked_depth(json.loads(text), where)
    except (ValueError, RecursionError):
        try:
            if not _TOUCHING_STRINGS.search(text):
                return ast.literal_eval(text)
        except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            pass
    raise InputError(f'{where}: expected JSON in the cell, such as ["red", "blue"], or several --columns')
