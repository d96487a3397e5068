"""LVBench. The publisher has a row for each video, and lmms-lab's copy has one for each question."""

import re
from collections.abc import Iterator
from typing import Any

from pydantic import AliasChoices, Field, ValidationError, model_validator

from vsrl.importers.published import PublishedFiles, Row
from vsrl.records import Task
from vsrl.records.choices import LETTERS, choices_in
from vsrl.records.units import read_seconds
from vsrl.support import first_problem

_SPAN = re.compile(r"((?:\d{1,4}:){1,2}[0-5]\d) ?- ?((?:\d{1,4}:){1,2}[0-5]\d)")


class QuestionRow(Row):
    uid: str
    question: str
    answer: str = Field(pattern="^[A-Z]$")
    question_type: list[str] = []
    time_reference: str | None = None


class VideoRow(Row):
    key: str = Field(validation_alias=AliasChoices("key", "video_path"))
    type: str | None = None
    qa: list[dict[str, Any]]

    @model_validator(mode="before")
    @classmethod
    def _of_one_question(cls, row: Any) -> Any:
        return {"qa": [row]} | row if "question" in row else row


def read(files: PublishedFiles) -> Iterator[Task | None]:
    for video in files.rows(VideoRow):
        for given in video.qa:
            try:
                yield _task(files, video, QuestionRow.model_validate(given))
            except ValidationError as error:
                files.leave_out(first_problem(error))


def _task(files: PublishedFiles, video: VideoRow, row: QuestionRow) -> Task | None:
    question, mark, lines = row.question.rpartition("(A)")
    if not (choices := choices_in(mark + lines)):
        files.leave_out(f"question {row.uid}: expected choices that begin `(A)` and `(B)`")
        return None
    match = _SPAN.fullmatch(row.time_reference or "")
    times = list(map(read_seconds, match.groups())) if match else []
    if not times or times != sorted(times):
        files.note("Tasks whose time_reference is no span, which get no evidence", row.uid)
        times = []
    return files.task(
        row.uid,
        video=files.video(video.key),
        question=question,
        **files.choice(row.uid, choices, LETTERS.index(row.answer)),
        evidence=[{"start": times[0], "end": times[1]}] if times else [],
        family=next(iter(row.question_type), None),
        question_types=row.question_type,
        video_type=video.type,
    )
