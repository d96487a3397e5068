"""Reading and writing a policy's turn, in both dialects. Text is parsed, never evaluated."""

import json
import re
from dataclasses import dataclass, field
from typing import Any

from vsrl.envs.settings import Dialect
from vsrl.support import ToolError

MAX_ACTION_CHARACTERS = 100_000
MAX_CALL_CHARACTERS = 4_000

FORMATS: dict[Dialect, str] = {
    "compact": "Write Thought: ... and then Action: tool(...) or Answer: ...",
    "json": "Think briefly, and then call one tool or answer in <answer></answer>.",
}

_TAG = re.compile(r"<(tool_call|answer)>")
_LABEL = r"(?:final )?(action|answer)\*{0,2} ?:(?:\*\*(?=\s))?"
_LABEL_STARTING_LINE = re.compile(rf"^[ \t*#>]{{0,8}}{_LABEL}", re.IGNORECASE | re.MULTILINE)
_LABEL_ANYWHERE = re.compile(rf"\b{_LABEL}", re.IGNORECASE)
_FENCED_CALL = re.compile(r"```(?:json|tool_call|tool_code)?\s{0,16}(?=\{\s{0,16}\"name\")")
_FUNCTION = re.compile(r"<function=([^<>\n]{1,100})>")
_PARAMETER = re.compile(r"<parameter=([^<>\n]{1,100})>(.*?)(?=</parameter>|<parameter=|</function>|\Z)", re.DOTALL)
_ACTION_INPUT = re.compile(r"action input\*{0,2} ?:\*{0,2}", re.IGNORECASE)
_NAME = re.compile(r"[\s`]*([A-Za-z_]\w*)[ `]*", re.ASCII)
_KEYWORD = re.compile(r"([A-Za-z_]\w*) ?=(.*)", re.ASCII | re.DOTALL)
_DEPTH_CHANGES = {"(": 1, "[": 1, "{": 1, ")": -1, "]": -1, "}": -1}
_PIECE = re.compile(r"""(?<!\w)"(?:[^"\\]|\\.)*"|(?<!\w)'[^']*'|.""", re.DOTALL)


@dataclass(frozen=True)
class Call:
    tool: str
    positional: tuple[Any, ...] = ()
    named: dict[str, Any] = field(default_factory=dict)
    written: str = field(default="", compare=False)  # all the arguments, as text


@dataclass(frozen=True)
class Answer:
    text: str


def parse_action(text: str) -> Call | Answer | None:
    """The turn's call or answer, or None if it marks neither. A malformed call raises ToolError."""
    if len(text) > MAX_ACTION_CHARACTERS:
        raise ToolError(f"a turn can have at most {MAX_ACTION_CHARACTERS} characters.")
    text = without_thinking(text)
    if text.startswith("{"):
        return _json_call(text)
    if not (marks := _marks(text)):
        fenced = _FENCED_CALL.search(text)
        return _json_call(text[fenced.end() :]) if fenced else _xml_call(text)
    kind = marks[0][1].lower()
    rest = text[marks[0].end() :]
    if kind == "answer":
        return Answer(rest.replace("<answer>", "Answer: ").replace("</answer>", "\n").strip())
    if sum(mark[1].lower() != "answer" for mark in marks) > 1:
        raise ToolError("call one tool at a time.")
    if fenced := _FENCED_CALL.match(rest.lstrip()):
        return _json_call(rest.lstrip()[fenced.end() :])
    if rest.lstrip().startswith("{"):
        return _json_call(rest)
    return (_xml_call(rest) or _json_call(rest)) if kind == "tool_call" else _compact_call(rest)


def split_thought(turn: str) -> tuple[str, str]:
    """What comes before the call or the answer, without its tags or its label, and the rest."""
    thought, closing, rest = turn.rpartition("</think>")
    if not closing:
        marks = _marks(turn)
        start = marks[0].start() if marks else 0
        thought, rest = turn[:start], turn[start:]
    return thought.strip().removeprefix("<think>").removeprefix("Thought:").strip(), rest.strip()


def with_thought(thought: str, action: str) -> str:
    """As plain text, unless that could be taken for an action."""
    is_safe = not (_marks(thought) or thought.startswith("{") or "think>" in thought)
    return f"{thought}\n{action}".lstrip() if is_safe else f"<think>{thought}</think>\n{action}"


def without_thinking(text: str) -> str:
    return text.rpartition("</think>")[2].partition("<think>")[0].strip()


def write_action(dialect: Dialect, thought: str, action: Call | Answer) -> str:
    """A turn as a demonstration writes it. A call's arguments are named, in the tool's order."""
    if isinstance(action, Answer):
        text = f"<answer>{action.text}</answer>" if dialect == "json" else f"Answer: {action.text}"
    elif dialect == "json":
        text = f"<tool_call>\n{json.dumps({'name': action.tool, 'arguments': action.named})}\n</tool_call>"
    else:
        text = f"Action: {action.tool}({', '.join(map(json.dumps, action.named.values()))})"
    return write_thought(dialect, thought, text)


def write_thought(dialect: Dialect, thought: str, action: str) -> str:
    if dialect == "json":
        return with_thought(thought, action)
    return f"Thought: {thought}\n{action}" if thought else action


def _marks(text: str) -> list[re.Match[str]]:
    """Where an action or an answer is announced."""
    marks = sorted([*_TAG.finditer(text), *_LABEL_STARTING_LINE.finditer(text)], key=re.Match.start)
    return marks or list(_LABEL_ANYWHERE.finditer(text))


def _xml_call(text: str) -> Call | None:
    """As Qwen3.5 writes one."""
    if not (function := _FUNCTION.search(text)):
        return None
    body = text[function.end() :][:MAX_CALL_CHARACTERS].partition("</function>")[0]
    return Call(function[1].strip(), named={name: _value(value.strip()) for name, value in _PARAMETER.findall(body)})


def _json_call(text: str) -> Call:
    call = _leading_json(text)
    if isinstance(call, dict) and isinstance(call.get("name"), str):
        arguments = call.get("arguments", call.get("parameters")) or {}
        if isinstance(arguments, str):  # as OpenAI-style servers send them
            arguments = _leading_json(arguments)
        if isinstance(arguments, dict):
            return Call(call["name"], named=arguments)
    raise ToolError('a tool call is JSON such as {"name": "seek", "arguments": {"time": 12}}.')


def _compact_call(text: str) -> Call:
    name = _NAME.match(text)
    if not name:
        raise ToolError("name a tool, as in Action: seek(12).")
    rest = text[name.end() :]
    if rest.startswith("("):
        pieces = _split_arguments(rest[1:MAX_CALL_CHARACTERS])
    elif given := _ACTION_INPUT.search(rest):
        body = rest[given.end() :].strip().removeprefix("```json").strip("`\n ")[:MAX_CALL_CHARACTERS]
        if isinstance(arguments := _leading_json(body), dict):
            return Call(name[1], named=arguments)
        pieces = _split_arguments(body.partition("\n")[0] + ")")
    else:
        pieces = []
    keywords = [_KEYWORD.fullmatch(piece) for piece in pieces]
    positional = tuple(_value(piece) for piece, keyword in zip(pieces, keywords, strict=True) if not keyword)
    named = {keyword[1]: _value(keyword[2].strip()) for keyword in keywords if keyword}
    if len(positional) == 1 and isinstance(positional[0], dict) and not named:
        return Call(name[1], named=positional[0])
    return Call(name[1], positional, named, ", ".join(pieces))


def _split_arguments(text: str) -> list[str]:
    """Split at the outer commas, up to the closing bracket."""
    arguments = [""]
    depth = 0
    for piece in _PIECE.findall(text):
        if depth == 0 and piece == ")":
            return [argument.strip() for argument in arguments if argument.strip()]
        depth += _DEPTH_CHANGES.get(piece, 0)
        if depth == 0 and piece == ",":
            arguments.append("")
        else:
            arguments[-1] += piece
    raise ToolError("close the call's brackets, as in Action: seek(12).")


def _value(text: str) -> Any:
    """A JSON value if it is one. Otherwise text, so that `top left` and `B2:D5` need no quotes."""
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        is_quoted = len(text) > 1 and text[0] == text[-1] and text[0] in "'\""
        return None if text == "None" else text[1:-1] if is_quoted else text


def _leading_json(text: str) -> Any:
    try:
        return json.JSONDecoder().raw_decode(text.lstrip()[:MAX_CALL_CHARACTERS])[0]
    except (ValueError, RecursionError):
        return None
