"""Video-MME. Some of its videos have subtitles."""

from collections.abc import Iterator

from pydantic import AliasChoices, Field

from vsrl.eval.importers.source import Row, Source
from vsrl.records import Task
from vsrl.records.task import LETTERS


class Question(Row):
    file: str = Field(validation_alias=AliasChoices("videoID", "videoid"))
    question_id: str
    duration: str  # short, medium or long
    domain: str
    sub_category: str | None = None
    task_type: str
    question: str
    options: list[str]
    answer: str = Field(pattern="^[A-Z]$")


def read(source: Source) -> Iterator[Task]:
    for row in source.rows(Question):
        choices = [text.removeprefix(f"{letter}.").strip() for letter, text in zip(LETTERS, row.options, strict=False)]
        subtitles = source.extra(row.file, {".srt"}, "subtitles, which not every video has")
        yield source.task(
            row.question_id,
            video=source.video(row.file),
            question=row.question,
            **source.choice(row.question_id, choices, LETTERS.index(row.answer)),
            family=row.task_type,
            subtitles=subtitles and str(subtitles),
            **row.model_dump(include={"duration", "domain", "sub_category"}),
        )
