"""Tables of tasks, as people save them."""

import itertools
import logging
import os
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Annotated

from pydantic import AfterValidator

from vsrl.records import chats
from vsrl.records.cells import Placed, Row, filled_choices, with_values
from vsrl.records.columns import OTHER_NAMES, Answers, gather_choices, mapping_of, with_fields
from vsrl.records.labels import read_labels
from vsrl.records.paths import Convert, absolute_from, finding_in, relative_to
from vsrl.records.row_forms import is_about_an_image, video_path, with_window, without_placeholders
from vsrl.records.summary import summary_of
from vsrl.records.task import Task, is_empty
from vsrl.support import InputError, Rows, Settings, folder_of, read_table, unknown, validate, write_jsonl
from vsrl.support.files import FORMAT_KEY

ALREADY_MAPPED = "vsrl_mapped"  # marks the saved copy of a row, to which `columns` has been applied

log = logging.getLogger(__name__)


def _check_fields(columns: dict[str, str]) -> dict[str, str]:
    for field in columns.keys() - Task.model_fields.keys():
        raise ValueError(unknown("field", field, Task.model_fields))
    return columns


class TakesTasks(Settings):
    columns: Annotated[dict[str, str], AfterValidator(_check_fields)] = {}
    """The columns that hold the tasks' fields, as in video=clip choices=a,b,c answer=label:index0 evidence=from,to."""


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
    rows = read_table(path, expected_columns(columns or {}))
    if not (tasks := tasks_from(rows, Path(videos or folder_of(path)), need_answers, columns, path)):
        raise InputError(f"{path}: holds no tasks")
    return moved_to(videos, tasks)


def expected_columns(columns: Mapping[str, str]) -> list[str]:
    """The names by which the header of a table of tasks is known."""
    mapped = [name.strip() for names in mapping_of(columns).values() for name in names.split(",")]
    return [*Task.model_fields, *itertools.chain(*OTHER_NAMES.values()), *chats.NAMES, *mapped]


def moved_to(videos: str | os.PathLike[str] | None, tasks: list[Task]) -> list[Task]:
    """If none of their videos is where they say, and some are in this folder, they are all taken from there."""
    move = videos and tasks and finding_in(Path(videos), (task.video for task in tasks))
    return [task.with_paths(move) for task in tasks] if move else tasks


def tasks_from(
    rows: Rows, videos: Path, need_answers: bool, columns: Mapping[str, str] | None, source: object = "tasks"
) -> list[Task]:
    """A row with no id is named by its number. The labels of rows that vsrl wrote are taken as they stand."""
    absolute = absolute_from(videos)
    placed: Placed = []
    foreign: Placed = []
    for where, row, is_settled in _plain_rows(rows, columns or {}, absolute):
        placed.append((where, row))
        if not is_settled:
            foreign.append((where, row))
    gather_choices([row for _, row in foreign])
    for where, row in foreign:
        row["choices"] = filled_choices(row.get("choices"), where)
    decided = read_labels(foreign, Answers.of(columns or {}))

    tasks: dict[str, Task] = {}
    for number, (where, row) in enumerate(placed, start=1):
        task = validate(Task, row | {"id": f"row{number}"} if is_empty(row.get("id")) else row, where)
        if task.id in tasks:
            raise InputError(f"{where}: id: {task.id!r} is used twice")
        if need_answers and task.answer is None and not task.unlabelled:
            hint = "" if "answer" in row else "; if a column of another name holds it, give --columns answer=NAME"
            raise InputError(f"{where}: answer: is required to train or score{hint}")
        tasks[task.id] = task.with_paths(absolute)
    if foreign and source:
        log.info(f"{source}: {summary_of(list(tasks.values()), decided)}")
    return list(tasks.values())


def write_tasks(path: Path, tasks: Iterable[Task]) -> None:
    relative = relative_to(path.parent)
    write_jsonl(path, (task.with_paths(relative).model_dump(mode="json", exclude_defaults=True) for task in tasks))


def _plain_rows(rows: Rows, columns: Mapping[str, str], absolute: Convert) -> Iterator[tuple[str, Row, bool]]:
    """Each with one video and one question, and with whether its label is settled."""
    mapping = mapping_of(columns)
    named = f"{mapping.get('answer', '')},{mapping.get('choices', '')}".lower().split(",")
    label_columns = {name.strip() for name in named} - {"", "answer", "choices"}
    copies, images = Counter[str](), 0
    for where, given in rows:
        is_mapped = bool(given.pop(ALREADY_MAPPED, None))
        is_relabelled = not is_mapped and any(name.strip().lower() in label_columns for name in given)
        is_settled = bool(given.pop(FORMAT_KEY, None)) and not is_relabelled
        given = with_fields(given, {} if is_mapped else mapping, where, with_other_names=not is_settled)
        is_chat = chats.is_chat(given)
        for row in chats.rows_of_chat(given, where) if is_chat else [given]:
            row = with_window(with_values(row, where, is_settled))
            if is_about_an_image(row):
                images += 1
                continue
            if is_chat and not is_empty(row.get("id")):  # LLaVA's ids are those of its videos
                copies[id := str(row["id"])] += 1
                row["id"] = id if copies[id] == 1 else f"{id}#{copies[id]}"
            row |= {"video": video_path(row, absolute, where), "question": without_placeholders(row.get("question"))}
            yield where, row, is_settled
    if images:
        log.warning(f"Left out {images} rows that are about an image, and not a video")
