"""Reads a question, for the words that a response may repeat and for the answers that it offers."""

import functools
import itertools
import re
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from vsrl.rewards.grading.statement import plain
from vsrl.rewards.grading.units import unit_named
from vsrl.rewards.grading.words import NEGATIONS, PAUSE, Word, all_words_of, keys_of, without_pauses, words_of

WEAK_PREPOSITIONS = keys_of("in on at to of by")
PRONOUNS = keys_of("i he she they we you his her their its this that these those")
# With these a response frames its answer, whatever the question.
FRAMING = PRONOUNS | keys_of(
    "do does did has have had can will would think believe see seen look appear seem show shown say read display goes "
    "go went move so sure about around approximately roughly exactly only just clearly total answer video clip image "
    "frame colour number letter digit time visible"
)
# The words of each exclude one another.
RIVALS = [
    [keys_of(word) for word in words.split()]
    for words in (
        "red green blue yellow black white purple pink brown grey",
        "left right top bottom centre",
        "up down",
        "on off",
        "open closed",
        "before after",
        "inside outside",
        "forward backward",
        "clockwise anticlockwise counterclockwise",
        "north south east west",
    )
]
_OPTION_WORDS = 2
_BETWEEN_PHRASES = PRONOUNS | WEAK_PREPOSITIONS | keys_of("do does did has have had can will would") | {PAUSE}
_ASKS = re.compile(r"\b(?:who|whose|what|which|where|when|why|how)\b", re.IGNORECASE)
_ARTICLE = re.compile(r" ?(?:an?|the) ")
_BARE_ITEM = re.compile(r" ?(?:(?:an?|the) )?\S+(?: \S+)? ?")
_ENDS_IN_THE_AND_TWO_WORDS = re.compile(r"\b(?:an?|the) \S+ \S+ $")


class Question(NamedTuple):
    words: tuple[str, ...]
    subject: frozenset[str]  # the "door" of "Which door?", which an answer may give or leave out
    options: tuple[frozenset[str], ...]  # the answers that it offers, as in "a cup or a plate?"
    repeatable: frozenset[str]
    pairs: frozenset[tuple[str, str]]  # of neighbouring words
    unit: str  # that it asks for

    def says_nothing(self, words: Sequence[Word], index: int) -> bool:
        """Whether this word of a response only frames the answer or repeats the question."""
        key = words[index].key
        following = words[index + 1].key if index + 1 < len(words) else PAUSE
        if any(key in option for option in self.options):
            return False
        if key in NEGATIONS:
            return (key, following) in self.pairs
        return key in self.repeatable or key in FRAMING or (key in WEAK_PREPOSITIONS and following != PAUSE)

    def telling(self, words: Sequence[Word]) -> list[Word]:
        return [x for index, x in enumerate(words) if x.key != PAUSE and not self.says_nothing(words, index)]

    def without_subject(self, words: tuple[Word, ...]) -> list[Word]:
        return [word for word in without_pauses(words) if word.key not in self.subject] or without_pauses(words)


@functools.lru_cache(4096)
def read_question(text: str) -> Question:
    text = plain(text)
    keys = tuple(word.key for word in without_pauses(words_of(text)))
    options = _options(text, set(keys))
    shared = {key for key, count in Counter(itertools.chain(*options)).items() if count > 1}
    options = [option - shared for option in options if option - shared]
    nouns = re.findall(r"\b(?:which|what|whose|how many) (?!(?:is|was|are|were|of)\b)(\w+)", text, re.IGNORECASE)
    subject = (keys_of(" ".join(nouns).casefold()) | shared).difference(*options)
    named = re.findall(r"\b(?:in|many|what) (\w{3,}s|feet|percent|cm|mm|km|kg|ms|m)\b", text, re.IGNORECASE)
    unit = next(filter(None, map(unit_named, named)), "")
    return Question(keys, subject, tuple(options), frozenset(keys), frozenset(itertools.pairwise(keys)), unit)


def _options(text: str, keys: set[str]) -> list[frozenset[str]]:
    for rivals in RIVALS:
        if len(named := [each for each in rivals if each <= keys]) > 1 and re.search(r"\bor\b|[/:]|between", text):
            return _with_their_noun(named, text)
    for sentence in reversed(re.split(r"[.?!](?:\s|$)|\n", text)):
        # Elsewhere, "between" says when or where.
        is_choice = re.search(r"\b(?:who|which|choose|pick|select|decide)\b", sentence, re.IGNORECASE)
        listing = re.split(r":\s|\bbetween\b(?! \d)" if is_choice else r":\s", sentence)
        if len(listing) > 1 and len(items := re.split(r",|/|\bor\b|\band\b", listing[-1])) > 1:
            return [frozenset(_content(item)) for item in items]
        if joints := list(re.finditer(r"\bor\b|(?<=[a-z])/(?=[a-z])", sentence)):
            return _around_or(sentence[: joints[-1].start()], sentence[joints[-1].end() :].partition(",")[0])
    return []


def _with_their_noun(rivals: list[frozenset[str]], text: str) -> list[frozenset[str]]:
    """The "ball" of "the red ball or the blue ball", so that it is known to tell nothing apart."""
    pairs = list(itertools.pairwise(word.key for word in words_of(text)))
    following = Counter(b for a, b in set(pairs) if any(a in each for each in rivals) and b not in (PAUSE, "or"))
    return [each | {b for a, b in pairs if a in each and following[b] > 1} for each in rivals]


def _around_or(before: str, after: str) -> list[frozenset[str]]:
    """Nothing marks where the first option begins or the last one ends, so all are taken to be as short as any."""
    items = [item for item in re.split(r",|/|\bor\b", before) if _phrases(item)]
    if not (items and _phrases(after)):
        return []
    start = len(items) - 1
    while start and _BARE_ITEM.fullmatch(items[start]) and not _ASKS.search(items[start - 1]):
        start -= 1
    earlier, last = [_phrases(item)[-1] for item in items[start:]], _phrases(after)[0]
    size = min(_OPTION_WORDS, *map(len, [*earlier, last]))
    if _ENDS_IN_THE_AND_TWO_WORDS.search(before) and not _ARTICLE.match(after) and earlier[-1][-1] not in last:
        size = 1  # as in "Does the man walk or run fast?"
    return [*(frozenset(phrase[-size:]) for phrase in earlier), frozenset(last[:size])]


def _phrases(text: str) -> list[list[str]]:
    """The runs of words between articles, pronouns and the like."""
    inside = {word for word in words_of(text) if word.key not in _BETWEEN_PHRASES}
    runs = itertools.groupby(all_words_of(text), inside.__contains__)
    return [[word.key for word in run] for is_inside, run in runs if is_inside]


def _content(text: str) -> list[str]:
    return [word.key for word in without_pauses(words_of(text)) if word.key not in FRAMING | WEAK_PREPOSITIONS]
