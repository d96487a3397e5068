"""V2P-Bench. A picture marks the thing in question, and the choices are lines of the question."""

import re
from collections import Counter
from collections.abc import Iterator

from pydantic import Field

from vsrl.importers.published import PublishedFiles, Row
from vsrl.records import Task
from vsrl.records.choices import LETTERS

_CHOICE = re.compile(r"^ *([A-Z]) ?[:.\uff1a] *(.*)$", re.MULTILINE)
# The publisher's abbreviations, by number.
DIMENSIONS = {
    **{"1": "OA", "2": "HA", "3": "OD", "4": "FM", "5": "CR", "6": "PU", "7": "CI"},
    **{"9": "FT", "10": "RT", "12": "AS", "13": "SR", "14": "GC"},
}


class QuestionRow(Row):
    video_id: str
    video_path: str
    frame_path: str | list[str] = Field(min_length=1)
    duration: float
    question: str
    answer: str = Field(pattern="^[A-Z]$")
    source: str
    dimension: str
    category: str


def read(files: PublishedFiles) -> Iterator[Task | None]:
    asked: Counter[str] = Counter()
    for row in files.rows(QuestionRow):
        id = f"{row.video_id}_{asked[row.video_id]}"
        asked[row.video_id] += 1
        lines = list(_CHOICE.finditer(row.question))
        lines = lines[max((index for index, line in enumerate(lines) if line[1] == "A"), default=0) :]
        if len(lines) < 2:
            files.leave_out("question: expected choices on lines that begin `A:` and `B:`")
            continue
        if "".join(line[1] for line in lines) != LETTERS[: len(lines)]:
            files.note("Tasks whose choices are lettered out of order, which are lettered again by place", id)
        frame, *others = [row.frame_path] if isinstance(row.frame_path, str) else row.frame_path
        if others:
            files.note("Tasks with several marked frames, of which only the first is shown", id)
        image = files.extra(frame, {".jpg", ".jpeg", ".png"}, "marked frames, whose tasks are kept and will fail")
        yield files.task(
            id,
            video=files.video(row.video_path),
            question=row.question[: lines[0].start()],
            **files.choice(id, [line[2].strip() for line in lines], LETTERS.index(row.answer)),
            image=str(image or (files.options.extras or files.videos).resolve() / frame),
            family=DIMENSIONS.get(row.dimension, row.dimension),
            duration="short" if row.duration < 240 else "medium" if row.duration < 1800 else "long",
            source=row.source,
            category=row.category,
        )
