"""MLVU. Each kind of question has its own file and its own folder, and videos' names repeat."""

from collections.abc import Iterator

from vsrl.importers.published import PublishedFiles, Row
from vsrl.records import Task

FOLDERS = [
    *("1_plotQA", "2_needle", "3_ego", "4_count", "5_order", "6_anomaly_reco", "7_topic_reasoning"),
    *("8_sub_scene", "9_summary"),
]


class QuestionRow(Row):
    video: str
    question: str
    candidates: list[str] | None = None
    answer: str | None = None
    question_type: str


def read(files: PublishedFiles) -> Iterator[Task | None]:
    for file in files.with_suffix(".json"):
        others = [folder for folder in FOLDERS if file.stem in FOLDERS and folder != file.stem]
        for row in files.rows(QuestionRow, file):
            id = f"{file.stem}_{files.number}"
            if row.candidates or not row.answer:
                is_given = row.answer or row.answer in (row.candidates or ())
                answer = files.choice(id, row.candidates or [], row.answer if is_given else None)
            else:
                files.note("Open-ended tasks, which are no part of M-Avg and need --judge", id)
                answer = {"answer": row.answer}
            video = files.video(f"{file.stem}/{row.video}", others)
            yield files.task(id, video=video, question=row.question, **answer, family=row.question_type)
