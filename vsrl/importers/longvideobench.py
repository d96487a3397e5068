"""LongVideoBench. Its subtitles are JSON, on the clock of a longer recording, so they are written again as SRT."""

import functools
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pysubs2
from pydantic import AliasChoices, AliasPath, Field, model_validator

from vsrl.importers.published import PublishedFiles, Row
from vsrl.records import Seconds, Task
from vsrl.support import read_table, validate

OPEN_LINE_SECONDS = 5  # for a last line that has no end


class QuestionRow(Row):
    id: str
    video_path: str
    subtitle_path: str | None = None
    question: str
    candidates: list[str]
    correct_choice: int | None = None
    question_category: str
    duration_group: str
    level: str | None = None
    starting_timestamp_for_subtitles: float = 0

    @model_validator(mode="before")
    @classmethod
    def _from_option_columns(cls, row: Any) -> Any:
        """The Parquet copy has five, of which the unused say N/A."""
        options = [row[name] for number in range(5) if (name := f"option{number}") in row]
        while options and options[-1] in ("N/A", None):
            options.pop()
        return {"candidates": options} | row if options else row


class Line(Row):
    start: Seconds = Field(validation_alias=AliasChoices("start", AliasPath("timestamp", 0)))
    end: Seconds | None = Field(validation_alias=AliasChoices("end", AliasPath("timestamp", 1)))
    text: str = Field(validation_alias=AliasChoices("line", "text"))


def read(files: PublishedFiles) -> Iterator[Task | None]:
    converted = functools.cache(functools.partial(_as_srt, files))
    for row in files.rows(QuestionRow):
        file = files.extra(row.subtitle_path, {".json"}, "subtitles") if row.subtitle_path else None
        answer = None if row.correct_choice == -1 else row.correct_choice  # as some copies of the test split have it
        yield files.task(
            row.id,
            video=files.video(row.video_path),
            question=row.question,
            **files.choice(row.id, row.candidates, answer),
            family=row.question_category,
            subtitles=file and converted(file, row.starting_timestamp_for_subtitles),
            **row.model_dump(include={"duration_group", "level"}),
        )


def _as_srt(files: PublishedFiles, file: Path, offset: float) -> str | None:
    events = pysubs2.SSAFile()
    for line in (validate(Line, row, where) for where, row in read_table(file)):
        start, end = line.start - offset, (line.end or line.start + OPEN_LINE_SECONDS) - offset
        if end > 0 and line.text:
            events.append(pysubs2.SSAEvent(round(max(start, 0) * 1000), round(end * 1000), " ".join(line.text.split())))
    if not events:
        return None
    path = files.options.output.resolve().with_suffix(".subtitles") / f"{file.stem}-{offset:g}.srt"
    files.subtitles[path] = events.to_string("srt")
    return str(path)
