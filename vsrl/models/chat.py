"""Turning a conversation into tokens one turn at a time, laid out as the model's own template would."""

import itertools
import json
import re
from collections.abc import Sequence
from typing import Any

from vsrl.models.architectures.base import Architecture
from vsrl.models.tokens import Token
from vsrl.video import Pixels

# The template sees only these marks, never users' text, which therefore cannot spell a special token.
_TEXT, _REPLY, _LESS_THAN = "\ue000", "\ue001", "\ue002"

Part = str | Pixels


class Chat:
    def __init__(self, architecture: Architecture, system_prompt: str, tool_schemas: list[dict[str, Any]]) -> None:
        self._architecture, self._tokenizer = architecture, architecture.tokenizer
        self._special = {token.content: id for id, token in special_tokens(self._tokenizer).items()}
        schemas = json.loads(json.dumps(tool_schemas).replace("<", _LESS_THAN)) or None
        asked = [("user", _TEXT)]
        knows_tools = architecture.render(asked, schemas) != architecture.render(asked, None)
        if schemas and not knows_tools:
            call = 'Call a tool as <tool_call>{"name": ..., "arguments": {...}}</tool_call>. The tools:'
            system_prompt = "\n".join([system_prompt, call, *map(json.dumps, tool_schemas)]).strip()

        opening = [("system", _TEXT), *asked] if system_prompt else asked
        *before, after = architecture.render(opening, schemas).split(_TEXT)
        self._before_opening = self._layout(before[0])
        if system_prompt:
            self._before_opening += [system_prompt, *self._layout(before[1])]
        self._after_opening = self._layout(after)

        talk = architecture.render([*asked, ("assistant", _REPLY), ("tool" if knows_tools else "user", _TEXT)], None)
        _, to_reply, to_result, after_result = re.split(f"[{_TEXT}{_REPLY}]", talk)
        self._reply_lead = to_reply.removeprefix(after)
        end_of_turn, *self._before_result = self._layout(to_result)
        assert isinstance(end_of_turn, int), "the template ends a turn with a special token"
        self.end_of_turn = end_of_turn
        self._after_result = self._layout(after_result)

    def opening(self, parts: Sequence[Part]) -> list[Token]:
        return self._tokenise([*self._before_opening, *parts, *self._after_opening])

    def result(self, parts: Sequence[Part], after: Token) -> list[Token]:
        """What follows a turn whose last token is `after`. A turn that was cut short is closed first."""
        closing = [] if after == self.end_of_turn else [self.end_of_turn]
        return self._tokenise([*closing, *self._before_result, *parts, *self._after_result])

    def reply(self, text: str) -> list[int]:
        return [*self._text(self._reply_lead + text), self.end_of_turn]

    def read(self, ids: list[int]) -> str:
        return self._tokenizer.decode(ids, skip_special_tokens=True, clean_up_tokenization_spaces=False).strip()

    def _layout(self, template_text: str) -> list[str | int]:
        pieces = re.split(f"({'|'.join(map(re.escape, self._special))})", template_text)
        return [self._special.get(piece, piece.replace(_LESS_THAN, "<")) for piece in pieces if piece]

    def _tokenise(self, pieces: list[Part | int]) -> list[Token]:
        tokens: list[Token] = []
        # Neighbouring text is joined first, because tokens merge across the seam.
        for is_text, run in itertools.groupby(pieces, lambda piece: isinstance(piece, str)):
            for piece in ["".join(map(str, run))] if is_text else run:
                if isinstance(piece, str):
                    tokens += self._text(piece)
                else:
                    tokens += [piece] if isinstance(piece, int) else self._architecture.image_tokens(piece)
        return tokens

    def _text(self, text: str) -> list[int]:
        return self._tokenizer.encode(text, add_special_tokens=False, split_special_tokens=True, verbose=False)


def special_tokens(tokenizer: Any) -> dict[int, Any]:
    return {id: token for id, token in tokenizer.added_tokens_decoder.items() if token.special}
