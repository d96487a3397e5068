"""Video-MME. Some of its videos have subtitles."""

from collections.abc import Iterator

from pydantic import AliasChoices, Field

from vsrl.importers.published import PublishedFiles, Row
from vsrl.records import Task
from vsrl.records.choices import LETTERS


class QuestionRow(Row):
    file: str = Field(validation_alias=AliasChoices("videoID", "videoid"))
    question_id: str
    duration: str  # short, medium or long
    domain: str
    sub_category: str | None = None
    task_type: str
    question: str
    options: list[str]
    answer: str = Field(pattern="^[A-Z]$")


def read(files: PublishedFiles) -> Iterator[Task | None]:
    for row in files.rows(QuestionRow):
        choices = [text.removeprefix(f"{letter}.").strip() for letter, text in zip(LETTERS, row.options, strict=False)]
        subtitles = files.extra(row.file, {".srt"}, "subtitles, which not every video has")
        yield files.task(
            row.question_id,
            video=files.video(row.file),
            question=row.question,
            **files.choice(row.question_id, choices, LETTERS.index(row.answer)),
            family=row.task_type,
            subtitles=subtitles and str(subtitles),
            **row.model_dump(include={"duration", "domain", "sub_category"}),
        )
