"""Turning a conversation into tokens one turn at a time, laid out as the model's own template would."""

import functools
import itertools
import json
import re
from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
from trl import chat_template_utils

from vsrl.models.architectures.base import Architecture
from vsrl.models.templates import HOW_TO_CALL
from vsrl.models.tokens import Token
from vsrl.protocols import Call, Turn
from vsrl.support import InputError
from vsrl.video import Pixels
from vsrl.video.pairs import Pair

# The template sees only these marks, never users' text, which therefore cannot spell a special token.
_TEXT, _REPLY, _LESS_THAN = "\ue000", "\ue001", "\ue002"
_ANY_TOOL = {"type": "function", "function": {"name": "seek", "description": "", "parameters": {}}}

Part = str | Pixels | Pair


class Chat:
    def __init__(
        self,
        architecture: Architecture,
        system_prompt: str,
        tool_schemas: list[dict[str, Any]],
        thinking: bool | None = False,
        has_tools: bool = False,
    ) -> None:
        """With `thinking` as None, the template decides. `has_tools` is for a system prompt that lists them itself."""
        self._architecture = architecture
        self._render = functools.partial(architecture.render, thinking=thinking)
        self._tokenizer = architecture.tokenizer
        self._schemas = tool_schemas
        added = self._tokenizer.added_tokens_decoder
        # A mark such as </tool_response> is one token, though the tokenizer does not call it special.
        self._marks = {x.content: id for id, x in added.items() if x.special or re.fullmatch(r"[<\[].+", x.content)}
        self._any_mark = re.compile(f"({'|'.join(map(re.escape, sorted(self._marks, key=len, reverse=True)))})")
        plain_marks = {text for text, id in self._marks.items() if not added[id].special}

        self._asked = [architecture.message("user", _TEXT)]
        schemas = _protected(tool_schemas) or None
        offered = schemas or ([_ANY_TOOL] if has_tools else None)
        self.knows_tools = self._render(self._asked, offered) != self._render(self._asked, None)
        if schemas and not self.knows_tools:
            system_prompt = "\n".join([system_prompt, HOW_TO_CALL, *map(json.dumps, tool_schemas)]).strip()
        system = [architecture.message("system", _TEXT)] if system_prompt else []
        *before, after = self._render([*system, *self._asked], schemas).split(_TEXT)
        if len(before) != len(system) + 1:
            raise InputError("the model's chat template leaves out a system prompt; set `system_prompt: ''`")
        self._before_opening = self._layout(before[0])
        if system_prompt:
            self._before_opening += [*self._layout(system_prompt, plain_marks), *self._layout(before[1])]
        self._after_opening = self._layout(after)

        result = architecture.message("tool" if self.knows_tools else "user", _TEXT)
        talk = self._render([*self._asked, architecture.message("assistant", _REPLY), result], None)
        _, to_reply, to_result, after_result = re.split(f"[{_TEXT}{_REPLY}]", talk)
        end_of_turn, *self._before_result = self._layout(to_result.lstrip(" "))
        if not isinstance(end_of_turn, int):
            raise InputError("the model's chat template does not end a turn with a token of its own")
        self.end_of_turn = end_of_turn
        self._after_result = self._layout(after_result)

        self.opens_thought = after.rstrip().endswith("<think>")
        self.thinks = architecture.thinks(thinking)
        self._reply_lead = to_reply[len(after) :] if to_reply.startswith(after) and not self.thinks else ""
        example = self._template_calls([Call("seek", named={"time": 1})]) or ""
        self.has_own_calls = bool(example) and '{"name"' not in example
        self._own_marks = {x for x in plain_marks if "think" in x or "tool_call" in x}
        self._own_marks |= set(self._any_mark.findall(example))

    @property
    def policy_marks(self) -> set[int]:
        """The marks that a policy may write."""
        return {self.end_of_turn, *(self._marks[text] for text in self._own_marks)}

    def opening(self, parts: Sequence[Part]) -> list[Token]:
        return self._tokenise([*self._before_opening, *parts, *self._after_opening])

    def result(self, parts: Sequence[Part], after: Token) -> list[Token]:
        """What follows a turn whose last token is `after`. A turn that was cut short is closed first."""
        closing = [] if after == self.end_of_turn else [self.end_of_turn]
        return self._tokenise([*closing, *self._before_result, *parts, *self._after_result])

    def reply(self, text: str, thought: str = "") -> list[int]:
        """A `thought` is for a model that thinks, and goes where its template has one."""
        if self.opens_thought:
            text = f"{thought}\n</think>\n\n{text}"
        elif thought:
            text = f"<think>\n{thought}\n</think>\n\n{text}"
        tokens = self._tokenise([*self._layout(self._reply_lead + text, self._own_marks), self.end_of_turn])
        return self._architecture.ids(tokens)

    def read(self, ids: list[int]) -> str:
        text = self._tokenizer.decode(ids, skip_special_tokens=True, clean_up_tokenization_spaces=False).strip()
        return f"<think>{text}" if self.opens_thought else text  # so that a thought which is cut off stays a thought

    def write_calls(self, calls: Sequence[Call]) -> str | None:
        """In the model's own way, if that is not JSON."""
        return self._template_calls(calls) if self.has_own_calls else None

    def read_calls(self, ids: list[int]) -> Turn | None:
        """A turn that calls tools in the model's own way."""
        if not (self._schemas and self.has_own_calls and self._can_parse):
            return None
        prefix = self._architecture.ids(self.opening(["?"]))
        message = chat_template_utils.parse_response(self._tokenizer, ids, prefix=prefix, tools=self._schemas)
        if not (calls := [call["function"] for call in message.get("tool_calls") or []]):
            return None
        thought = message.get("reasoning_content") or message.get("thinking") or message["content"]
        return Turn(thought.strip(), [Call(call["name"], named=call["arguments"]) for call in calls])

    @functools.cached_property
    def _can_parse(self) -> bool:
        if not getattr(self._tokenizer, "response_template", None):
            try:
                chat_template_utils.add_response_schema(self._architecture.processor)
            except ValueError:  # TRL does not know the template, and the environment reads what it can
                return False
        return True

    def _template_calls(self, calls: Sequence[Call]) -> str | None:
        sent = [{"type": "function", "function": {"name": call.tool, "arguments": call.named}} for call in calls]
        turn = self._architecture.message("assistant", _REPLY) | {"tool_calls": _protected(sent)}
        written = self._render([*self._asked, turn], None).partition(_REPLY)[2]
        return written.partition(self._tokenizer.decode([self.end_of_turn]))[0].strip() or None

    def _layout(self, text: str, marks: Collection[str] | None = None) -> list[str | int]:
        """With these marks as tokens. By default all are, which is for the template's own text."""
        pieces = filter(None, self._any_mark.split(text))
        allowed = self._marks if marks is None else marks
        return [self._marks[piece] if piece in allowed else piece.replace(_LESS_THAN, "<") for piece in pieces]

    def _tokenise(self, parts: Sequence[Part | int]) -> list[Token]:
        pieces = map(self._pieces, parts)
        tokens: list[Any] = []
        # Neighbouring text is joined first, because tokens merge across the seam.
        for is_text, run in itertools.groupby(itertools.chain(*pieces), lambda piece: isinstance(piece, str)):
            neighbours = list(run)
            tokens += self._text("".join(map(str, neighbours))) if is_text else neighbours
        return tokens

    def _pieces(self, part: Part | int) -> list[str | Token]:
        if isinstance(part, Pair):
            return self._architecture.pair_parts(part)
        return self._architecture.image_parts(part) if isinstance(part, np.ndarray) else [part]

    def _text(self, text: str) -> list[int]:
        """Whatever spells a mark is cut after its first character, so that it stays text."""
        cuts = [0, *(match.start() + 1 for match in self._any_mark.finditer(text)), len(text)]
        encode = functools.partial(self._architecture.text_tokenizer.encode, add_special_tokens=False, verbose=False)
        return [id for a, b in itertools.pairwise(cuts) for id in encode(text[a:b])]


def special_tokens(tokenizer: Any) -> set[int]:
    return {id for id, token in tokenizer.added_tokens_decoder.items() if token.special}


def _protected(value: Any) -> Any:
    return json.loads(json.dumps(value).replace("<", _LESS_THAN))
