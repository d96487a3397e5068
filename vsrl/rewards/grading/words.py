"""Cuts text into words that can be compared. Signs, symbols, prepositions and other scripts are all kept."""

import functools
import re
from collections.abc import Iterable
from decimal import Decimal
from typing import NamedTuple

import regex
from text_to_num import alpha2digit

from vsrl.rewards.grading.units import SECOND, Amount, unit_named
from vsrl.rewards.grading.vocabulary import KNOWN, MULTIPLIERS, NUMBERS, SILENT, stem

PAUSE = ","  # the key of what separates the items of a list
_REWRITES = [
    (regex.compile(pattern, regex.IGNORECASE), replacement)
    for pattern, replacement in (
        (r"\b(?:can't|cannot)\b|n't\b|\b(?:other than|anything but|rather than|instead of)\b", " not"),
        (r"\bup to\b(?= \d)", "upto"),
        (r"\bno[ -]one\b", "none"),
        (r"(?<=\b(?:the \w{1,20}|this|that)) ones?\b(?![ -]\w)(?<!\b(?:is|was|shows|says|number) one)", ""),
        (r"(?<=\d ?)([ap])\.?m\b\.?", r" \1m"),
        (r"\b(?:square|sq\.?) (\p{L}+)|(?<=\p{L})\^2", r"\g<1>2"),
        (r"\b(?:cubic|cu\.?) (\p{L}+)|(?<=\p{L})\^3", r"\g<1>3"),
        (r"\b(?:minus|negative) (?=\d)", "-"),
        (r"(?<=\d ?h ?\d{1,2}) ?m(?![a-z])|(?<=\d) ?m(?:in)?(?= ?\d{1,2}(?:\.\d{1,9})? ?s\b)", " minutes "),
        (r"(?<=\d)h(?=\d)", " hours "),
        (r"(?<=[\[(][^\[\]()]{0,80}),(?=[^\[\]()]{0,80}\]|\d{1,9}\.|\d{1,2}\))", ", "),  # a list, and no decimal comma
    )
]
_TOKEN = regex.compile(
    r"(?<!\d[-/.])(?P<date>\d{1,4}(?P<part>[-/.])\d\d?(?P=part)\d{2,4})(?![-/.]?\d)"
    r"|(?P<clock>\d{1,4}(?::[0-5]\d){1,2}(?:\.\d+)?)(?:s\b)?(?![\d:])"
    r"|(?P<sign>(?<![\p{Latin}\d)\]%秒])-)?(?:(?P<currency>\p{Sc}|USD|EUR|GBP|CHF|RM) ?)?"
    r"(?P<number>[1-9]\d{0,2}(?:,\d{3}){1,9}(?!\d)(?:\.\d+)?|(?<!\d,)\d++,\d{1,2}(?![\d.,]?\d)|\d++(?:\.\d+)?|(?<![\w.])\.\d+)"
    r"(?P<exponent>e[-+]?\d{1,2}\b)?(?P<suffix>\p{Latin}[\p{Latin}\d]*)?"
    r"|[km]{1,2}/[hs]\b|\b[A-Z]-(?!\w)|°?\p{Latin}[\p{Latin}\p{M}]*(?:-?\d[\p{Latin}\d]*)?[+#]*|'(?:s|re|m)\b"
    r"|\L<unspaced>|[\p{Han}\p{Hiragana}\p{Katakana}]|[\p{L}\p{M}--\p{Latin}]+|[\p{S}\p{N}%‰]|(?<=\d)/(?=\d)"
    r"|(?P<pause>[,;/&\n\u3001])",
    regex.V1,
    # Where no space parts words, each character is taken for one, apart from those of words that are known.
    unspaced=[*regex.findall(r"\p{Han}{2,}", " ".join(KNOWN)), "是不是", "多少", "分钟", "小时", "秒钟"],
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
    # The library would read a "second" as an ordinal, and join "3 million" or the lines of a list.
    parts = re.split(r"(\bseconds?\b|\n|(?<=\d) (?:hundred|thousand|[mb]illion)\b)", text, flags=re.IGNORECASE)
    text = "".join(part if index % 2 else alpha2digit(part, "en", 0) for index, part in enumerate(parts))
    words: list[Word] = []
    for match in _TOKEN.finditer(text):
        _add(words, _word(match))
    return tuple(words)


def without_pauses(words: Iterable[Word]) -> list[Word]:
    return [word for word in words if word.key != PAUSE]


def _word(match: regex.Match[str]) -> Word:
    text = match[0]
    if match["date"]:
        return Word(text, "/".join(str(int(part)) for part in text.split(match["part"])))
    if match["clock"]:
        parts = reversed(match["clock"].split(":"))
        return _of_amount(text, Amount(sum((Decimal(x) * 60**n for n, x in enumerate(parts)), Decimal()), SECOND))
    if digits := match["number"]:
        digits = digits.replace(",", "." if re.search(r",\d\d?$", digits) else "")
        unit = unit_named(match["suffix"]) if match["suffix"] else unit_named(match["currency"] or "") or ""
        if unit is not None and len(digits) < 100:
            return _of_amount(text, Amount(Decimal(f"{match['sign'] or ''}{digits}{match['exponent'] or ''}"), unit))
    if text.casefold() in NUMBERS:
        return _of_amount(text, Amount(Decimal(NUMBERS[text.casefold()])))
    if match["pause"] or text.casefold() == "and":
        return Word(text, PAUSE)
    return Word(text, stem(re.sub(r"-(?=\d)", "", text.casefold())))


def _add(words: list[Word], word: Word) -> None:
    """A multiplier, a unit, or the seconds after some minutes, join the number before them."""
    last = words[-1].amount if words else None
    start = -2 if len(words) > 1 and words[-1].text in ("and", ",") else -1
    longer = words[start].amount if words else None
    if last and (factor := MULTIPLIERS.get(word.text.casefold())):
        words[-1] = _of_amount(f"{words[-1].text} {word.text}", Amount(last.value * factor, last.unit))
    elif last and not last.unit and not word.amount and (unit := unit_named(word.text)):
        _add(words, _of_amount(f"{words.pop().text} {word.text}", Amount(last.value, unit)))
    elif longer and word.amount and (total := longer.joined(word.amount)):
        words[start:] = [_of_amount(f"{words[start].text} {word.text}", total)]
    else:
        words.append(word)


def _of_amount(text: str, amount: Amount) -> Word:
    return Word(text, str(amount.normal()), amount)


def _is_silent(words: tuple[Word, ...], index: int) -> bool:
    """An "A" is a letter, unless it opens a sentence and a noun follows."""
    text = words[index].text
    if text.casefold() != "a":
        return text.casefold() in SILENT
    following = words[index + 1] if index + 1 < len(words) else None
    opens = index == 0 or words[index - 1].text == "\n"
    has_noun = following is not None and following.key != PAUSE and following.text not in SILENT
    return has_noun and (text == "a" or opens)
