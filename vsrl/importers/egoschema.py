"""EgoSchema. Only a subset of its answers is published."""

from collections.abc import Iterator

from pydantic import Field, RootModel

from vsrl.importers.published import PublishedFiles, Row
from vsrl.records import Task
from vsrl.support import read_json_value, validate


class QuestionRow(Row):
    q_uid: str
    question: str
    a: str = Field(alias="option 0")
    b: str = Field(alias="option 1")
    c: str = Field(alias="option 2")
    d: str = Field(alias="option 3")
    e: str = Field(alias="option 4")


def read(files: PublishedFiles) -> Iterator[Task | None]:
    file = files.path.with_name("subset_answers.json")
    if not file.exists():
        files.note("Missing answers, without which nothing is scored", file)
    answers = validate(RootModel[dict[str, int]], read_json_value(file, dict) if file.exists() else {}, file).root
    for row in files.rows(QuestionRow):
        choice = files.choice(row.q_uid, [row.a, row.b, row.c, row.d, row.e], answers.get(row.q_uid))
        yield files.task(row.q_uid, video=files.video(row.q_uid), question=row.question, **choice)
