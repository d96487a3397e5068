"""Reads an answer in free text."""

import itertools
import re
from collections.abc import Sequence

from vsrl.rewards.grading.grade import Grade
from vsrl.rewards.grading.question import FRAMING, PRONOUNS, RIVALS, WEAK_PREPOSITIONS, Question
from vsrl.rewards.grading.statement import HEDGE, Statement, plain
from vsrl.rewards.grading.words import NEGATIONS, PAUSE, Word, all_words_of, keys_of, without_pauses, words_of

ITEM_WORDS = 3  # at most, in an item of a list
_PREPOSITIONS = WEAK_PREPOSITIONS | keys_of("under over above below behind beside near off from into onto with for")
# Each opens a clause that compares or explains, in which a rival answer is not on offer.
_ASIDES = NEGATIONS | keys_of("because since as than before after while whereas followed which who where when")
_MONTH = re.compile(
    r"\b(?:january|february|march|april|may|june|july|august|september|october|november|december)\b", re.IGNORECASE
)


def grade_text(statement: Statement | None, truth: str, question: Question, accepted: Sequence[str]) -> Grade:
    if statement is None:
        return Grade(None)
    said = question.without_subject(words_of(statement.claim))
    wanted = question.without_subject(words_of(plain(truth)))
    allowed = {word.key for each in accepted for word in words_of(plain(each))}
    if _has_rivals(statement, question, allowed):
        return Grade(None)
    is_listing = any(_is_item(words_of(each), question, allowed) for each in statement.sentences[1:])
    strict = not is_listing and _says_just(said, wanted, question)
    fair = strict or any(
        _holds(statement, form, question, allowed) for form in _forms(plain(truth), statement, question)
    )
    fair = fair or (not is_listing and _is_surname(said, plain(truth), question))
    answer = " ".join(word.text.casefold() for word in question.telling(said) or said)
    return Grade(None if is_listing else answer or None, strict, fair)


def lists_candidates(statement: Statement, question: Question, accepted: Sequence[str]) -> bool:
    """Whether it offers several answers, where the truth is one. A judge is not asked then, for it might say yes."""
    allowed = {word.key for each in accepted for word in words_of(plain(each))}
    most = max(_count_items(words_of(plain(each)), question) for each in accepted)
    return _has_rivals(statement, question, allowed) or _count_items(words_of(statement.text), question) > max(most, 1)


def shortens(response: str, truth: str, question: Question) -> bool:
    """Whether it is the truth with words left out, none of which is a number, a denial, or one of a set of rivals."""
    said = {word.key for word in question.telling(words_of(response))}
    wanted = question.telling(words_of(plain(truth)))
    decisive = NEGATIONS.union(_PREPOSITIONS, *itertools.chain(question.options, *RIVALS))
    left_out = [word for word in wanted if word.key not in said]
    is_part = bool(said) and said <= {word.key for word in wanted} and len(left_out) <= len(said)
    return is_part and not any(word.amount or word.key in decisive for word in left_out)


def _says_just(said: list[Word], wanted: list[Word], question: Question) -> bool:
    """Whether the truth is a stretch of the response that leaves out no telling word."""
    keys = [word.key for word in said]
    target = [word.key for word in wanted]
    telling = [index for index in range(len(said)) if not question.says_nothing(said, index)]
    if not telling:
        return bool(target) and [key for key in keys if key not in PRONOUNS or key in target] == target
    starts = range(max(telling[-1] + 1 - len(target), 0), telling[0] + 1)
    return any(keys[start : start + len(target)] == target for start in starts)


def _forms(truth: str, statement: Statement, question: Question) -> list[list[Word]]:
    """The truth with no middle initial, each side of "sport utility vehicle (SUV)", and the year of a date."""
    texts = [re.sub(r"(?<=[a-z] )[A-Z]\. (?=[A-Z])", "", truth)]
    if match := re.fullmatch(r"([^()]+) \(([^()]+)\)", truth):
        texts += [match[1], match[2]] if match[2].isupper() else [match[1]]
    if "when" in question.words and _MONTH.search(truth) and not _MONTH.search(statement.text):
        texts += re.findall(r"\b\d{4}$", truth)
    return [question.without_subject(words_of(text)) for text in texts]


def _is_surname(said: list[Word], truth: str, question: Question) -> bool:
    """Whether the response is the last name of the person asked for, alone or after a short form of the first."""
    if "who" not in question.words or not re.fullmatch(r"(?:[A-Z][\w.]* ){1,3}[A-Z]\w+", truth):
        return False
    *firsts, last = [word.text.casefold() for word in question.telling(said) or said] or [""]
    return last == truth.split()[-1].casefold() and [name[:3] for name in firsts] in ([], [truth[:3].casefold()])


def _holds(statement: Statement, wanted: list[Word], question: Question, allowed: set[str]) -> bool:
    """Whether some sentence asserts the truth, and not as one item of a list."""
    words = words_of(statement.text)
    start = 0
    for sentence in statement.sentences:
        end = next((index for index in range(start, len(words)) if words[index].text == "\n"), len(words))
        found = _find(words[start:end], wanted, question)
        if found and not HEDGE.search(sentence) and not _is_denied(words[start:end], found, wanted, question):
            first, last = start + found[0], start + found[-1]
            is_broken = any(word.text == "and" for word in words[first:last]) and PAUSE not in allowed
            return (
                not is_broken
                and not _is_listed(words, first, last, question, allowed)
                and _is_the_point(sentence, wanted, question)
            )
        start = end + 1
    return False


def _find(words: Sequence[Word], wanted: list[Word], question: Question) -> list[int] | None:
    """Where the truth's words are. Those that tell nothing may be missing, unless others stand in their place."""
    keys = [word.key for word in words]
    needed = {word.key for word in question.telling(wanted) or wanted}
    target = [word.key for word in wanted if word.key in needed or (word.key in keys and word.key not in FRAMING)]
    missing = {word.key for word in wanted} - set(keys)
    if not needed or needed & missing:
        return None
    is_date = any(word.amount and word.amount.value > 999 for word in wanted)
    found = sorted(map(keys.index, needed)) if is_date else _in_order(keys, target)
    if not found or _is_displaced(words, found, wanted, question):
        return None
    # Words of the question alone are no answer where the sentence goes on to give one.
    return found if question.telling(wanted) or not question.telling(words[found[-1] :]) else None


def _is_displaced(words: Sequence[Word], found: list[int], wanted: list[Word], question: Question) -> bool:
    """Whether another word stands where the truth's first belongs: "on the box" for "in the box"."""
    first = wanted[0].key
    before = words[found[0] - 1].key if found[0] else PAUSE
    if words[found[0]].key == first or first in FRAMING | {"of", "by", "at", "to"} or before in FRAMING | {PAUSE}:
        return False
    if first in _PREPOSITIONS:
        return before in _PREPOSITIONS - {first}
    return before not in _PREPOSITIONS | _ASIDES


def _in_order(keys: list[str], target: list[str]) -> list[int] | None:
    """The earliest end at which all have come, and then the latest start."""
    positions = iter(range(len(keys)))
    ends = [next((index for index in positions if keys[index] == key), None) for key in target]
    if ends[-1] is None:
        return None
    backwards = iter(range(ends[-1], -1, -1))
    return [next(index for index in backwards if keys[index] == key) for key in reversed(target)][::-1]


def _is_denied(words: Sequence[Word], found: list[int], wanted: list[Word], question: Question) -> bool:
    """By a negation in the same clause."""
    pauses = [index for index, word in enumerate(words) if word.key in (PAUSE, "but")]
    start = max((index for index in pauses if index < found[0]), default=0)
    end = min((index for index in pauses if index > found[-1]), default=len(words))
    negations = (NEGATIONS | {"no"}) - {word.key for word in wanted}
    return any(words[x].key in negations and not question.says_nothing(words, x) for x in range(start, end))


def _is_listed(words: Sequence[Word], first: int, last: int, question: Question, allowed: set[str]) -> bool:
    """Whether another short item comes right before or after. In "Paris, France" the second only places the first."""
    before = _items(words[:first])[-1:] if first and words[first - 1].key == PAUSE else []
    after = _items(words[last + 1 :])[:1] if words[last + 1 : last + 2] and words[last + 1].key == PAUSE else []
    if "where" in question.words and after and not before and words[last + 1].text == ",":
        is_last = len(_items(words[last + 1 :])) == 1
        if is_last and words[last].text[0].isupper() and after[0][0].text[0].isupper():
            return False
    return any(_is_item(item, question, allowed) for item in before + after)


def _is_the_point(sentence: str, wanted: list[Word], question: Question) -> bool:
    """Bare words may be a list with no commas, so there the truth must come last, or first if it is an adjective."""
    words = without_pauses(all_words_of(sentence))
    telling = question.telling(without_pauses(words_of(sentence)))
    own = {word.key for word in wanted}
    others = [word for word in telling if word.key not in own]
    is_bare = len(words) == len(telling) and not any(word.key in _PREPOSITIONS | _ASIDES for word in others)
    if not (is_bare and others) or len(own) > 1 or PAUSE in {word.key for word in words_of(sentence)}:
        return True
    is_adjective = any(own <= each for rivals in RIVALS for each in rivals)
    return len(others) == 1 and (is_adjective or telling[-1].key in own)


def _has_rivals(statement: Statement, question: Question, allowed: set[str]) -> bool:
    """Whether it names two answers that exclude each other, such as two colours or two of the question's options."""
    offered: set[str] = set()
    for item in _items(words_of(statement.text)):
        if not any(word.key in NEGATIONS for word in question.telling(item)):
            telling = question.telling(item)
            offered |= {x.key for x in telling[:1] + list(itertools.takewhile(lambda x: x.key not in _ASIDES, telling))}
    named = ([each for each in rivals if each & offered] for rivals in (*RIVALS, question.options))
    return any(len(rivals) > 1 and not all(each & allowed for each in rivals) for rivals in named)


def _items(words: Sequence[Word]) -> list[list[Word]]:
    return [list(item) for is_pause, item in itertools.groupby(words, lambda word: word.key == PAUSE) if not is_pause]


def _is_item(words: Sequence[Word], question: Question, allowed: set[str]) -> bool:
    """Whether these few words could be another answer."""
    telling = [word for word in question.telling(words) if word.key not in allowed and word.key not in ("yes", "no")]
    return bool(telling) and len(words) <= ITEM_WORDS and words[0].key not in _ASIDES | {"with", "for"}


def _count_items(words: Sequence[Word], question: Question) -> int:
    """The most short items in a row."""
    are_short = [0 < len(question.telling(x)) <= ITEM_WORDS and x[0].key not in _ASIDES for x in _items(words)]
    return max((len(list(run)) for is_short, run in itertools.groupby(are_short) if is_short), default=0)
