"""Cuts text into words that can be compared. Signs, symbols, prepositions and other scripts are all kept."""

import functools
import re
from decimal import Decimal
from typing import NamedTuple

import regex
import snowballstemmer
from text_to_num import alpha2digit

from vsrl.rewards.grading.units import SECOND, Amount, unit_named

PAUSE = ","  # the key of what separates the items of a list
NEGATIONS = {"not", "never", "neither", "nor", "except", "without", "wrong", "incorrect"}
_SILENT = {"an", "the", "is", "was", "are", "were", "be", "been", "being", "it", "there", "'s", "'re", "'m"}
_MULTIPLIERS = {"hundred": 10**2, "thousand": 10**3, "million": 10**6, "billion": 10**9}

_REWRITES = [
    (regex.compile(pattern, regex.IGNORECASE), replacement)
    for pattern, replacement in (
        (r"\b(?:can't|cannot)\b", "can not"),
        (r"n't\b", " not"),
        (r"\b(?:other than|anything but|apart from)\b", "except"),
        (r"\b(?:rather than|instead of)\b", "not"),
        (r"\b(?:no[ -]one|nobody|none)\b", "0"),
        (r"(?<=\b(?:the|this|that)(?: (?!is|was|shows|says|reads|number|digit)\w{1,20}){0,2}) ones?\b(?![ -]\w)", ""),
        (r"\b(?:minus|negative) (?=\d)", "-"),
        (r"(?<=\d ?h ?\d{1,2}) ?m(?![a-z])|(?<=\d) ?m(?:in)?(?= ?\d{1,2}(?:\.\d{1,9})? ?s\b)", " minutes "),
        (r"(?<=\d)h(?=\d)", " hours "),
        (r"(?<=[\[(][^\[\]()]{0,80}),(?=[^\[\]()]{0,80}\]|\d{1,9}\.|\d{1,2}\))", ", "),  # a list, and no decimal comma
    )
]
_TOKEN = regex.compile(
    r"(?P<clock>\d{1,4}(?::[0-5]\d){1,2}(?:\.\d+)?)(?:s\b)?(?![\d:])"
    r"|(?P<sign>(?<![\w)\]%])-)?(?P<currency>\p{Sc})?"
    r"(?P<number>[1-9]\d{0,2}(?:,\d{3}){1,9}(?!\d)(?:\.\d+)?|(?<!\d,)\d++,\d{1,2}(?![\d.,]?\d)|\d++(?:\.\d+)?|(?<![\w.])\.\d+)"
    r"(?P<exponent>e[-+]?\d{1,2}\b)?(?P<suffix>\p{Latin}[\p{Latin}\d]*)?"
    r"|(?P<word>[km]{1,2}/[hs]\b|\b[A-Z]-(?!\w)|°?\p{Latin}[\p{Latin}\p{M}]*(?:-?\d[\p{Latin}\d]*)?[+#]*|'(?:s|re|m)\b"
    r"|[\p{L}\p{M}]+|[\p{S}%]|(?<=\d)/(?=\d))"
    r"|(?P<pause>[,;/&\n\u3001])"
)


class Word(NamedTuple):
    text: str  # as it was written, or in digits
    key: str  # what is compared: a stem, or an amount in its normal form
    amount: Amount | None = None


@functools.lru_cache(4096)
def words_of(text: str) -> tuple[Word, ...]:
    """With the pauses, but with no article and no form of "to be"."""
    words = all_words_of(text)
    return tuple(word for index, word in enumerate(words) if not _is_silent(words, index)) or words


@functools.lru_cache(4096)
def all_words_of(text: str) -> tuple[Word, ...]:
    for pattern, replacement in _REWRITES:
        text = pattern.sub(replacement, text)
    words: list[Word] = []
    for match in _TOKEN.finditer(_with_digits(text)):
        _add(words, _word(match))
    return tuple(words)


def without_pauses(words: tuple[Word, ...]) -> list[Word]:
    return [word for word in words if word.key != PAUSE]


def keys_of(text: str) -> frozenset[str]:
    return frozenset(_stem(word) for word in text.split())


def _with_digits(text: str) -> str:
    """The library would read a "second" as an ordinal, and join "3 million" or the lines of a list."""
    parts = re.split(r"(\bseconds?\b|\n|(?<=\d) (?:hundred|thousand|[mb]illion)\b)", text, flags=re.IGNORECASE)
    return "".join(part if index % 2 else alpha2digit(part, "en", 0) for index, part in enumerate(parts))


def _word(match: regex.Match[str]) -> Word:
    text = match[0]
    if match["clock"]:
        parts = reversed(match["clock"].split(":"))
        return _of_amount(text, Amount(sum((Decimal(x) * 60**n for n, x in enumerate(parts)), Decimal()), SECOND))
    if digits := match["number"]:
        digits = digits.replace(",", "." if re.search(r",\d\d?$", digits) else "")
        unit = unit_named(match["suffix"]) if match["suffix"] else match["currency"] or ""
        if unit is not None and len(digits) < 100:
            return _of_amount(text, Amount(Decimal(f"{match['sign'] or ''}{digits}{match['exponent'] or ''}"), unit))
    if match["pause"] or text.casefold() == "and":
        return Word(text, PAUSE)
    return Word(text, _stem(re.sub(r"-(?=\d)", "", text.casefold())))


def _add(words: list[Word], word: Word) -> None:
    """A multiplier, a unit, or the seconds after some minutes, join the number before them."""
    before = words[-1].amount if words else None
    if before and not word.amount and (factor := _MULTIPLIERS.get(word.text.casefold())):
        words[-1] = _of_amount(f"{words[-1].text} {word.text}", Amount(before.value * factor, before.unit))
    elif before and not before.unit and word.key != PAUSE and not word.amount and (unit := unit_named(word.text)):
        _add(words, _of_amount(f"{words.pop().text} {word.text}", Amount(before.value, unit)))
    elif word.amount and word.amount.is_time and (start := _start_of_longer_time(words, word.amount)):
        longer = words[start].amount
        assert longer
        total = (longer.value_in(word.amount.unit) or 0) + word.amount.value
        words[start:] = [_of_amount(f"{words[start].text} {word.text}", Amount(total, word.amount.unit))]
    else:
        words.append(word)


def _start_of_longer_time(words: list[Word], time: Amount) -> int | None:
    """Counted from the end, for the "1 minute" of "1 minute and 30 seconds"."""
    start = -2 if len(words) > 1 and words[-1].text in ("and", ",") else -1
    if not (words and (before := words[start].amount)):
        return None
    is_longer = (before.unit, time.unit) in {("hour", "minute"), ("hour", SECOND), ("minute", SECOND)}
    return start if is_longer else None


def _of_amount(text: str, amount: Amount) -> Word:
    return Word(text, str(amount.normal()), amount)


def _is_silent(words: tuple[Word, ...], index: int) -> bool:
    """An "A" is a letter, unless it opens a sentence and a noun follows."""
    text = words[index].text
    if text.casefold() != "a":
        return text.casefold() in _SILENT
    following = words[index + 1] if index + 1 < len(words) else None
    opens = index == 0 or words[index - 1].text == "\n"
    has_noun = following is not None and following.key != PAUSE and following.text not in _SILENT
    return has_noun and (text == "a" or opens)


@functools.lru_cache(65536)
def _stem(word: str) -> str:
    """A stemmer keeps state, so threads cannot share one."""
    word = {"color": "colour", "gray": "grey", "center": "centre"}.get(word, word)
    return str(snowballstemmer.stemmer("english").stemWord(word)) if word.isalpha() and len(word) < 40 else word
