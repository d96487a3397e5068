"""Turns a conversation into plain rows, one for each question that the user asks in it."""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from vsrl.records.cells import Row, from_cell
from vsrl.records.replies import marked_answer, without_thoughts
from vsrl.records.row_forms import path_of
from vsrl.records.task import is_empty
from vsrl.support import InputError

NAMES = ("messages", "conversations", "prompt")

_USERS, _MODELS = ("user", "human"), ("assistant", "gpt")
_THOUGHTS = ("thinking", "reasoning")
_PLACEHOLDER = re.compile(r"<(?:video|image)>")
_CALL = re.compile(r"<tool_call>|<function=|^Action:|\A\{\s*\"name\":.*\"arguments\":", re.MULTILINE | re.DOTALL)
_CONCLUSION = re.compile(r"\b(?:final |correct )?answer(?: is:?|:) ", re.IGNORECASE)


class _Turn(NamedTuple):
    role: str
    text: str
    videos: list[Any]
    is_call: bool
    is_result: bool


def is_chat(row: Row) -> bool:
    return _name_of_turns(row) is not None


def rows_of_chat(row: Row, where: str) -> Iterator[Row]:
    """A question's label is the last reply to it, and never a call, its result or a thought."""
    name = _name_of_turns(row)
    where = f"{where}: {name}"
    rest = dict(row)
    given = rest.pop(str(name))
    turns = [_turn(each, where) for each in (from_cell(given, where) if isinstance(given, str) else given)]
    asked = [
        index
        for index, turn in enumerate(turns)
        if turn.role in _USERS and not turn.is_result and not (index and turns[index - 1].is_call)
    ]
    if not asked:
        raise InputError(f"{where}: has no turn of the user")
    if videos := [video for index in asked for video in turns[index].videos]:
        rest["video"] = videos
    for index, end in zip(asked, [*asked[1:], len(turns)], strict=True):
        last = turns[end - 1]
        reply = last.text if last.role in _MODELS and not last.is_call else ""
        answer = _CONCLUSION.split(marked_answer(reply)[0])[-1] or (rest.get("answer") if end == len(turns) else None)
        task = rest | {"question": _PLACEHOLDER.sub("", turns[index].text), "answer": answer}
        is_cut_short = is_empty(answer) and any(turn.is_call for turn in turns[index:end])
        yield task | {"unlabelled": "its conversation has tool calls, and no answer"} if is_cut_short else task


def _name_of_turns(row: Row) -> str | None:
    if not is_empty(row.get("question")):
        return None
    named = (name for name in row if name.strip().lower() in NAMES)
    return next((name for name in named if isinstance(row[name], list) or str(row[name]).startswith("[")), None)


def _turn(turn: Any, where: str) -> _Turn:
    content = turn.get("content", turn.get("value")) if isinstance(turn, dict) else None
    has_calls = isinstance(turn, dict) and bool(turn.get("tool_calls") or turn.get("function_call"))
    parts = [{"text": str(content)}] if isinstance(content, str | int | float) else content
    if has_calls and parts is None:
        parts = []
    if not (isinstance(parts, list) and all(isinstance(part, dict) for part in parts)):
        raise InputError(f"{where}: expected turns with `role` and `content`, or with `from` and `value`")
    role = str(turn.get("role", turn.get("from"))).lower()
    kinds = {part.get("type") for part in parts}
    text = "\n".join(str(part["text"]) for part in parts if part.get("text") and part.get("type") not in _THOUGHTS)
    text = without_thoughts(text) if role in _MODELS else text
    is_written_call = role in _MODELS and bool(_CALL.search(text)) and "<answer>" not in text
    return _Turn(
        role,
        text,
        [part for part in parts if part.get("type") in ("video", "video_url") and path_of(part)],
        is_call=has_calls or is_written_call or role in ("function_call", "tool_call") or "tool_use" in kinds,
        is_result="<tool_response>" in text or "tool_result" in kinds,
    )
