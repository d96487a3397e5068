"""Charades-STA, whose answers are spans."""

import re
from collections import Counter
from collections.abc import Iterator
from typing import Any

from vsrl.importers.published import PublishedFiles
from vsrl.records import Task
from vsrl.support import read_text

_LINE = re.compile(r"\s*(\S+)\s+(\d{1,9}(?:\.\d+)?)\s+(\d{1,9}(?:\.\d+)?)\s*##(.*\S)\s*")


def read(files: PublishedFiles) -> Iterator[Task | None]:
    """Spans that end past the video are kept as published, so that figures compare with others'."""
    asked: Counter[str] = Counter()
    for number, line in enumerate(read_text(files.path).split("\n"), start=1):
        if not line.strip():
            continue
        files.where = f"{files.path}, line {number}"
        if not (match := _LINE.fullmatch(line)):
            files.leave_out("expected VIDEO START END##sentence")
            continue
        video = match[1]
        start = float(match[2])
        end = float(match[3])
        sentence = match[4].strip()
        id = f"{video}_{asked[video]}"
        asked[video] += 1
        labels: dict[str, Any] = {"answer": [start, end], "evidence": [{"start": start, "end": end}]}
        if end <= start:
            files.note("Tasks whose span is empty, which are played but not scored", id)
            labels = {"unlabelled": f"its span, from {start:g} s to {end:g} s, is empty"}
        question = f'When does this happen: "{sentence}"? Answer in seconds, as [start, end].'
        yield files.task(id, video=files.video(video), question=question, **labels)
