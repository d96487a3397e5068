"""Finds what a response finally states. A hedge or a refusal states nothing, and is never taken for a guess."""

import contextlib
import json
import re
import unicodedata
from typing import Any, NamedTuple

REFUSAL = re.compile(
    r"\b(?:can ?not (?:tell|say|be|see|determine|answer)|can't (?:tell|say|be|see|determine|answer)|i can ?not|i can't"
    r"|unable to|impossible to|not (?:sure|possible|enough|certain|clear)|unsure|unclear|unknown"
    r"|(?:do not|don't) know|no (?:idea|clue|way to)|none of the (?:above|options|choices)|sorry)\b",
    re.IGNORECASE,
)
HEDGE = re.compile(r"\b(?:or|either|maybe|perhaps|possibly|(?:could|might|may)(?: also)? be)\b", re.IGNORECASE)

# What follows the last of these replaces whatever came before, which is how models correct themselves.
_CONCLUSION = re.compile(
    r"\banswer\b(?: (?:is|would be|should be|must be)\b:?| ?[:=])|\b(?:correct|best|right) (?:option|choice) is\b:?"
    r"|\b(?:actually|i mean|on second thought|correction)\b[,:]?|\bwait,"
    r"|\bI(?:'ll| will| would)? (?:choose|pick|go with)\b",
    re.IGNORECASE,
)
_TAKING_BACK = re.compile(r"(?<=[.!?,;]\s)no[,:] ", re.IGNORECASE)
_OPENS_WITH_YES_OR_NO = re.compile(r"\W*(?:yes|no)\b", re.IGNORECASE)
_ABBREVIATION = r"(?<!\b[A-Z]\.)(?<!\b[MDSJ][rst]\.)(?<!\bMrs\.)(?<!\bv\.)(?<!\bvs\.)"
_SENTENCE_END = re.compile(
    rf"(?<=[.!?]){_ABBREVIATION} |(?<=[.!?]) (?=(?:The|It|This|That|He|She|They|There|I|We) )|(?<![:\n])\n+"
    r"| (?=because |rather than |instead of |(?:and|but) not )|(?<=[,;]) (?=since |as |not )"
)
_MARKUP = re.compile(r"\\(?:boxed|text(?:bf)?)\{|\\[()\[\]]|</?answer>|[*`{}]|\$(?=\\)|(?<=\})\$")
_MATHS = re.compile(r"\$([^$\s]{1,40})\$(?!\d)")
_NOT_THE_ANSWER = re.compile("confidence|score|reason|expla|thought|label|descri", re.IGNORECASE)


class Statement(NamedTuple):
    sentences: tuple[str, ...]  # the first is the claim, and the others may explain it

    @property
    def claim(self) -> str:
        return self.sentences[0]

    @property
    def rest(self) -> str:
        return "\n".join(self.sentences[1:])

    @property
    def text(self) -> str:
        return "\n".join(self.sentences)


def read_statement(response: str) -> Statement | None:
    text = conclusion(response)
    if not _OPENS_WITH_YES_OR_NO.match(text):
        text = _TAKING_BACK.split(text)[-1]
    statement = Statement(tuple(each.strip() for each in _SENTENCE_END.split(text) if each.strip()))
    if not statement.sentences or REFUSAL.search(statement.claim):
        return None
    return None if _is_hedged(statement) else statement


def _is_hedged(statement: Statement) -> bool:
    """After a yes or a no, the rest of the sentence only explains."""
    claim = statement.claim
    if _OPENS_WITH_YES_OR_NO.match(claim) and not HEDGE.match(claim.partition(", ")[2]):
        claim = claim.partition(", ")[0]
    return bool(HEDGE.search(claim) or any(map(HEDGE.match, statement.sentences[1:])))


def conclusion(response: str) -> str:
    parts = [part.strip() for part in _CONCLUSION.split(plain(_without_json(response)))]
    return next((part for part in reversed(parts) if part.strip(" .,:;!?\n")), "")


def plain(text: str) -> str:
    """Without Markdown, LaTeX, tags and typographic variants."""
    text = unicodedata.normalize("NFKC", text).replace("\u2019", "'").replace("\u2212", "-")
    text = _MARKUP.sub("", _MATHS.sub(r"\1", text)).replace("_", " ")
    return "\n".join(" ".join(line.split()) for line in text.splitlines()).strip()


def _without_json(response: str) -> str:
    """The values of a JSON object, if the response is one or holds one in a fence."""
    parts = response.split("```")
    text = (parts[-2].removeprefix("json") if len(parts) > 2 else response).strip()
    if text.startswith(("{", "[")):
        with contextlib.suppress(ValueError, RecursionError):
            return ", ".join(_values(json.loads(text, parse_float=str, parse_int=str)))
    return response


def _values(value: Any) -> list[str]:
    if isinstance(value, dict):
        keys = [key for key in value if key.lower().endswith("answer")]
        keys = keys or [key for key in value if not _NOT_THE_ANSWER.search(key)] or list(value)
        value = [value[key] for key in keys]
    if isinstance(value, list):
        return [text for each in value for text in _values(each)]
    return [] if value is None else [str(value)]
