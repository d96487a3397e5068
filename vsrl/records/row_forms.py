"""Turns the rows that this field shares its data in into plain rows of video, question and answer."""

import hashlib
import json
import os
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from vsrl.records.paths import with_rate
from vsrl.records.task import is_empty
from vsrl.support import InputError
from vsrl.support.files import write_text
from vsrl.support.machine import data_folder

Row = dict[str, Any]

CONVERSATIONS = ("messages", "conversations")
# Where Video-R1, ms-swift and others keep a field. They are looked at only if the row lacks the field itself.
OTHER_NAMES = {
    "video": ("videos", "video_path", "path"),
    "question": ("problem", "query"),
    "choices": ("options", "candidates"),
    "answer": ("answers", "solution", "response"),
}
IMAGE_SUFFIXES = {".bmp", ".jpeg", ".jpg", ".png", ".tif", ".tiff", ".webp"}

_PLACEHOLDER = re.compile(r"<(?:video|image)>")
_USERS, _MODELS = ("user", "human"), ("assistant", "gpt")


def plain_rows(row: Row, where: str) -> Iterator[Row]:
    """A conversation gives a row for each of the user's turns."""
    name = next((name for name in CONVERSATIONS if isinstance(row.get(name), list)), None)
    if name is None or not is_empty(row.get("question")):
        yield _with_usual_names(row)
        return
    rest = _with_usual_names({key: value for key, value in row.items() if key != name})
    turns = [_turn(each, f"{where}: {name}") for each in row[name]]
    if videos := [video for _, _, shown in turns for video in shown]:
        rest["video"] = videos
    asked = [index for index, (role, _, _) in enumerate(turns) if role in _USERS]
    if not asked:
        raise InputError(f"{where}: {name}: has no turn of the user")
    for index in asked:
        replies = [text for role, text, _ in turns[index + 1 : index + 2] if role in _MODELS]
        answer = replies[0] if replies else rest.get("answer") if index == asked[-1] else None
        yield rest | {"question": _PLACEHOLDER.sub("", turns[index][1]), "answer": answer}


def without_placeholders(question: Any) -> Any:
    """At its ends only, since elsewhere the text may be what is asked about."""
    if isinstance(question, str):
        for placeholder in ("<video>", "<image>"):
            question = question.strip().removeprefix(placeholder).removesuffix(placeholder)
    return question


def without_tags(answer: Any) -> Any:
    if isinstance(answer, str) and "<answer>" in answer:
        return answer.rpartition("<answer>")[2].partition("</answer>")[0]
    return answer


def video_path(row: Row, absolute: Callable[[str], str], where: str) -> Any:
    """One path, whether the row has a path, a list of one, a folder or list of images, or the Video of `datasets`."""
    video = row.get("video")
    if isinstance(video, list) and len(video) == 1 and not _is_image(video[0]):
        [video] = video
    if isinstance(video, dict):
        if video.get("bytes"):
            raise InputError(f"{where}: video: is stored inside the data set; save it as a file, and give its path")
        video = video.get("path")
    if isinstance(video, list) and video:
        if not all(map(_is_image, video)):
            raise InputError(f"{where}: video: has {len(video)} videos, and a task is about one")
        return with_rate(_saved_list(list(map(absolute, video))), _rate(row, where))
    if isinstance(video, str) and (video := video.strip().removeprefix("file://")):
        is_folder = os.path.isdir(absolute(video))  # noqa: PTH112 - Path.is_dir raises for a name that is too long
        return with_rate(video, _rate(row, where)) if is_folder else video
    return video or None


def _with_usual_names(row: Row) -> Row:
    row = dict(row)
    for field, names in OTHER_NAMES.items():
        name = next((name for name in names if not is_empty(row.get(name))), None)
        is_list = isinstance(row.get(name or ""), list | dict) or str(row.get(name or "")).startswith("[")
        if name and field not in row and (field != "choices" or is_list):
            row[field] = row.pop(name)
    return row


def _turn(turn: Any, where: str) -> tuple[str, str, list[Any]]:
    """Its role, its text and its videos."""
    content = turn.get("content", turn.get("value")) if isinstance(turn, dict) else None
    parts = [{"text": str(content)}] if isinstance(content, str | int | float) else content
    if not (isinstance(parts, list) and all(isinstance(part, dict) for part in parts)):
        raise InputError(f"{where}: expected turns with `role` and `content`, or with `from` and `value`")
    videos = [
        video for part in parts if part.get("type") == "video" and (video := part.get("video") or part.get("path"))
    ]
    return (
        str(turn.get("role", turn.get("from"))).lower(),
        "\n".join(str(x["text"]) for x in parts if x.get("text")),
        videos,
    )


def _is_image(path: Any) -> bool:
    return isinstance(path, str) and Path(path).suffix.lower() in IMAGE_SUFFIXES


def _rate(row: Row, where: str) -> float:
    cell = next((value for name, value in row.items() if name.strip().lower() == "fps"), None)
    try:
        if 0.001 <= (rate := float(str(cell).replace(",", "."))) <= 10_000:
            return rate
    except ValueError:
        pass
    raise InputError(f"{where}: video: is a folder or list of images, so the row needs their frame rate as `fps`")


def _saved_list(images: list[str]) -> str:
    """Episodes name their video by one path, and must still find it later, so this is not kept in the cache."""
    text = json.dumps(images)
    path = data_folder() / "image-lists" / f"{hashlib.sha256(text.encode()).hexdigest()[:24]}.json"
    if not path.exists():
        write_text(path, text)
    return str(path.resolve())
