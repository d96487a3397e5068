"""NExT-QA, and NExT-GQA, which adds the spans that show each answer."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from pydantic import AliasChoices, Field

from vsrl.importers.published import PublishedFiles, Row
from vsrl.records import Task
from vsrl.support import InputError, read_json_value, validate

GROUPS = {"C": "causal", "T": "temporal", "D": "descriptive"}


class QuestionRow(Row):
    video: str = Field(validation_alias=AliasChoices("video", "video_id"))
    question: str
    qid: str  # unique only within its video
    type: str
    a0: str
    a1: str
    a2: str
    a3: str
    a4: str


class AnsweredByIndex(QuestionRow):
    answer: int


class AnsweredByText(QuestionRow):
    answer: str


class Grounding(Row):
    duration: float
    location: dict[str, list[tuple[float, float]]]


def read_nextqa(files: PublishedFiles) -> Iterator[Task | None]:
    folders = _folders(files)
    return (_task(files, row, folders) for row in files.rows(AnsweredByIndex))


def read_nextgqa(files: PublishedFiles) -> Iterator[Task | None]:
    folders = _folders(files)
    file = _spans_file(files.path)
    videos = {id: validate(Grounding, each, f"{file}, {id}") for id, each in read_json_value(file, dict).items()}
    for row in files.rows(AnsweredByText):
        id = f"{row.video}_{row.qid}"
        grounding = videos.get(row.video)
        spans = grounding.location.get(row.qid, []) if grounding else []
        if not (grounding and spans):
            files.note("Tasks with no span, on which no grounding is right", id)
        elif any(start < 0 or end > grounding.duration for start, end in spans):
            files.note("Tasks with a span that reaches outside the video, kept as published", id)
        if any(end < start for start, end in spans):
            files.note("Tasks with a span that ends before it starts, which is turned round", id)
        yield _task(files, row, folders, evidence=[{"start": min(span), "end": max(span)} for span in spans])


def _task(
    files: PublishedFiles, row: AnsweredByIndex | AnsweredByText, folders: dict[str, str], **more: Any
) -> Task | None:
    id = f"{row.video}_{row.qid}"
    return files.task(
        id,
        video=files.video(str(folders.get(row.video, row.video))),
        question=row.question,
        **files.choice(id, [row.a0, row.a1, row.a2, row.a3, row.a4], row.answer),
        family=GROUPS.get(row.type[:1], row.type),
        type="TN" if row.type == "TP" else row.type,  # the publisher counts "before" and "after" as one
        **more,
    )


def _folders(files: PublishedFiles) -> dict[str, str]:
    file = files.path.with_name("map_vid_vidorID.json")
    return read_json_value(file, dict) if file.exists() else {}


def _spans_file(questions: Path) -> Path:
    named = questions.with_name(f"gsub_{questions.stem}.json")
    found = [named] if named.exists() else list(questions.parent.glob("gsub_*.json"))
    if len(found) != 1 or (questions.stem in ("train", "val", "test") and found != [named]):
        raise InputError(f"{named}: no such file; it holds the spans of {questions.name}")
    return found[0]
