"""Reading one answer out of what a model wrote. A hedge or a refusal is no answer, never a guess."""

import re
import unicodedata
from collections.abc import Sequence
from decimal import Decimal

from vsrl.records.task import LETTERS

_NUMBER_WORDS = {
    word: str(value)
    for value, word in enumerate(
        "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen "  # noqa: SIM905
        "seventeen eighteen nineteen twenty".split()
    )
}
_NUMBER = re.compile(r"(?<![\w.])-?(?:\d{1,3}(?:,\d{3})+|\d+)(?:\.\d+)?")
_UNIT = r" ?(?:s|secs?|seconds?)\b"
_WORD = re.compile(r"-?\d+(?:\.\d+)?|[^\W\d_]+[+#]*")
_FILLER = {"a", "an", "the", "to", "in", "at", "on", "it"}
_VERBS = {"is", "was", "are", "were", "goes", "went", "moves", "moved", "says", "reads"}

# What follows the last of these replaces whatever came before, which is how models correct themselves.
_CONCLUSION = re.compile(
    r"\banswer\b(?: (?:is|would be|should be|must be)\b:?| ?[:=])|\b(?:correct|best|right) (?:option|choice) is\b:?"
    r"|\b(?:actually|i mean|on second thought|correction)\b[,:]?|\bwait,"
    r"|\bI(?:'ll| will| would)? (?:choose|pick|go with)\b",
    re.IGNORECASE,
)
_REFUSAL = re.compile(
    r"\b(?:can ?not|can't|unable|impossible|not (?:sure|possible|enough|certain|clear)|unsure|unclear|unknown"
    r"|(?:do not|don't) know|no idea|none of|sorry)\b",
    re.IGNORECASE,
)
_HEDGE = re.compile(r"\b(?:or|either|both|maybe|perhaps|possibly|(?:could|might|may)(?: also)? be)\b", re.IGNORECASE)
_NEGATION = re.compile(r"\b(?:not|never|neither|wrong|incorrect)\b|n't\b", re.IGNORECASE)
_SENTENCE_END = re.compile(r"(?<=[.!?]) |\n|[,;]? (?=(?:because|since|as|not|rather than)\b)")
# A capital that stands alone, unless it is the article "A" or the pronoun "I".
_LETTER = re.compile(r"(?<![\w'-])(?!(?:A|I) (?!(?:or|and|is|because|since|as)\b)[a-z])([A-Z])(?![\w'-])|\(([a-z])\)")


def parse_choice(response: str, choices: Sequence[str]) -> str | None:
    """The letter of the one choice that the response picks."""
    letters = list(LETTERS[: len(choices)])
    texts = [" ".join(_words(choice)) for choice in choices]
    for text in (_plain(response), _conclusion(response)):
        bare = text.strip(" .:()[]\"'")
        if bare in letters:
            return bare
        whole = " ".join(_words(text))
        if whole and whole in texts:
            return letters[texts.index(whole)]
        if bare.upper() in letters:
            return bare.upper()
        for letter, choice in zip(letters, texts, strict=True):
            if whole == f"{letter.lower()} {choice}":
                return letter

    claim, rest = _claim(response)
    if claim is None or _HEDGE.search(claim):
        return None
    named = _letters_in(claim, letters) or _choices_in(claim, letters, texts)
    others = _letters_in(rest, letters) - named
    # Later sentences may discuss the other choices, but may not offer or merely list them.
    if others and (_HEDGE.search(rest) or not _NEGATION.search(rest)):
        return None
    return named.pop() if len(named) == 1 else None


def parse_open(response: str, question: str, like: str) -> str | None:
    """The response in a normal form, read as the same kind of thing as `like`: a number, yes or no, or words."""
    expected = _words(like)
    if _plain(response).casefold().rstrip(".") == _plain(like).casefold().rstrip(".") and not is_number(like):
        return " ".join(word for word in expected if word not in _FILLER) or like.casefold()
    claim, rest = _claim(response)
    if claim is None or _HEDGE.search(claim) or _HEDGE.match(rest):
        return None
    if is_number(like):
        return _one_number(claim, rest, question)
    words = _words(claim)
    if expected in (["yes"], ["no"]):
        verdicts = {"yes", "no"} & {*words[:1], *words[-1:], *_words(rest)[:1]}
        return verdicts.pop() if len(verdicts) == 1 else None
    content = [word for word in words if word not in _FILLER]
    target = [word for word in expected if word not in _FILLER]
    if len(_words(rest)) in (1, 2) and not _NEGATION.search(rest):  # a list with full stops, not an explanation
        return None
    # "The ball is red" and "the red ball" both say "red" to a question about a ball.
    asked = set(_words(question)) - set(_alternatives(question))
    said = [word for word in content if word in target or word not in asked | _VERBS]
    return " ".join(said) or None


def one_claim(response: str) -> str | None:
    """The sentence that gives a numeric answer, with any that only go on listing numbers. None if it hedges."""
    claim, rest = _claim(response)
    if claim is None or _HEDGE.search(claim) or _HEDGE.search(rest):
        return None
    return _digits(claim if re.search(r"[a-z]{3}", re.sub(_UNIT, "", _digits(rest))) else f"{claim} {rest}")


def is_hedged(response: str) -> bool:
    return bool(_HEDGE.search(_conclusion(response)))


def _plain(text: str) -> str:
    """Without Markdown, LaTeX boxes, tags and typographic variants."""
    text = unicodedata.normalize("NFKC", text).replace("\u2019", "'").replace("\u2212", "-")
    text = re.sub(r"\\(?:boxed|text(?:bf)?)\{|</?answer>|[*`${}]|(?<!\w)_+|_+(?!\w)", "", text)
    return re.sub(r"[^\S\n]+", " ", text).strip()


def _conclusion(response: str) -> str:
    parts = [part.strip() for part in _CONCLUSION.split(_plain(response))]
    return next((part for part in reversed(parts) if _WORD.search(part)), "")


def _claim(response: str) -> tuple[str | None, str]:
    """The conclusion's first sentence, unless it refuses or denies, and the rest."""
    claim, *rest = _SENTENCE_END.split(_conclusion(response), maxsplit=1)
    denies = _NEGATION.search(claim) and _words(claim)[:1] != ["no"]
    return None if denies or _REFUSAL.search(claim) else claim, "".join(rest).strip()


def _words(text: str) -> list[str]:
    return [_NUMBER_WORDS.get(word, word) for word in _WORD.findall(_plain(text).casefold())]


def _letters_in(text: str, letters: list[str]) -> set[str]:
    return {(match[1] or match[2]).upper() for match in _LETTER.finditer(text)} & set(letters)


def _choices_in(claim: str, letters: list[str], texts: list[str]) -> set[str]:
    """Choices quoted in the claim, other than as part of a longer one."""
    said = f" {' '.join(_words(claim))} "
    found = set()
    for text in sorted(set(texts), key=len, reverse=True):
        if text and f" {text} " in said:
            found.add(letters[texts.index(text)])
            said = said.replace(f" {text} ", " | ")
    return found


def _alternatives(question: str) -> list[str]:
    """Words that a question such as "Is it red, green or blue?" offers as answers."""
    offers = re.findall(r"\b(\w+),|\b(\w+(?: \w+)?),? or (\w+(?: \w+){0,2})", question)
    words = _words(" ".join(part for offer in offers for part in offer))
    return [word for word in words if words.count(word) == 1 and word not in _VERBS]


def is_number(text: str) -> bool:
    return bool(re.fullmatch(rf"{_NUMBER.pattern}(?:{_UNIT})?\.?", _digits(text)))


def _digits(text: str) -> str:
    return re.sub(r"[a-z]+", lambda word: _NUMBER_WORDS.get(word[0], word[0]), _plain(text).casefold())


def _one_number(claim: str, rest: str, question: str) -> str | None:
    claim = _digits(claim)
    if not is_number(claim):  # in "At 12 s it shows 7", the time only repeats the question
        for time in re.findall(rf"({_NUMBER.pattern}){_UNIT}", question):
            claim = re.sub(rf"(?<![\d.]){re.escape(time)}{_UNIT}", "", claim)
    if _HEDGE.search(rest) or not re.search(r"[a-z]{3}", _digits(rest)):
        claim += " " + _digits(rest)
    numbers = {Decimal(number.replace(",", "")) for number in _NUMBER.findall(claim.replace("-", " -"))}
    return f"{numbers.pop().normalize() + 0:f}" if len(numbers) == 1 else None
