"""Reads which of the lettered choices a response picks."""

import functools
import re
from collections.abc import Sequence

import regex

from vsrl.records.choices import ALL_OF, LETTERS, listing_in
from vsrl.rewards.grading.grade import Grade
from vsrl.rewards.grading.question import Question, is_in_english, read_question
from vsrl.rewards.grading.statement import HEDGE, plain, sentences_of, statements_of
from vsrl.rewards.grading.vocabulary import OF_CHOICES, SILENT, stem
from vsrl.rewards.grading.words import all_words_of, without_pauses, words_of

_SPAN_AT_THE_END = re.compile(r"\s\[[\d.]{1,16}s?, ?[\d.]{1,16}s?\]\.?$")  # as grounded benchmarks ask for
_ASIDE = re.compile(r"[,;]? (?=(?:because|since|as|not|rather than|weil)\b)|,(?=因为)")
# A capital that stands alone, unless it is the article "A" or the pronoun "I".
_LETTER = regex.compile(
    r"(?<![\p{Latin}\d'-])(?![AI] (?!(?:or|and|is|ist|because|since|as)\b)[a-z])[A-Z](?![\p{Latin}\d'-])"
    r"|(?<=\()[a-z](?=\))"
)
_KNOWN = OF_CHOICES.union(map(stem, SILENT))


def grade_choice(response: str, choices: Sequence[str], truths: Sequence[str], asked: str) -> Grade:
    for text in (_SPAN_AT_THE_END.sub("", response), response):
        letters, is_plain = _read(text, tuple(choices), asked)
        if len(letters) == 1 or (letters and any(ALL_OF in truth for truth in truths)):
            answer = ALL_OF.join(sorted(letters))
            # By text, because some benchmarks repeat a choice.
            given, *true = ({choices[LETTERS.index(x)] for x in each.split(ALL_OF)} for each in (answer, *truths))
            return Grade(answer, given in true and is_plain, given in true)
    return Grade(None)


def read_choice(response: str, choices: Sequence[str], asked: str = "") -> str | None:
    return grade_choice(response, choices, (), asked).answer


@functools.lru_cache(4096)  # several rewards ask about each episode
def _read(response: str, choices: tuple[str, ...], asked: str) -> tuple[set[str], bool]:
    """The letters that it picks, and whether every word of its final answer is accounted for."""
    listing = listing_in(asked)
    question = read_question(listing.stem if listing.texts == choices else asked)
    texts = dict(zip(LETTERS, map(_normal, choices), strict=False))
    for statement in statements_of(response):
        text = listing.with_letters(statement, by_number_alone=True)
        sentences = sentences_of(text) or [""]
        alone = [_plainly_named(sentence, texts, question) for sentence in sentences]
        if letters := _plainly_named(text, texts, question):
            return letters, True
        if len({frozenset(each) for each in alone if each}) > 1:
            break  # a list of candidates
        lead = "".join(each for each in sentences[-2:-1] if each[-1] not in ".!?\u3002")  # which runs on into the last
        if alone[-1] and question.is_asserted(lead, _KNOWN):
            return alone[-1], is_in_english(lead) or not question.telling(words_of(lead), _KNOWN)
        if letters := _named_in_prose(sentences[:-2] if alone[-1] else sentences, texts, question):
            return letters, False
    return _plainly_named(plain(response), texts, question), True  # a choice's own text may look like a conclusion


def _plainly_named(text: str, texts: dict[str, str], question: Question) -> set[str]:
    bare = text.strip(" .:()[]\"'")
    forms = {form: {x} for x, choice in texts.items() for form in (x.lower(), f"{x.lower()} {choice}")}
    forms |= {choice: {letter} for letter, choice in reversed(texts.items()) if choice}
    if bare in texts or _normal(text) in forms:
        return {bare} if bare in texts else forms[_normal(text)]
    letters, rest = (set(bare), "") if set(bare) <= texts.keys() else _named(text, texts)
    return set() if text.endswith("?") or question.telling(without_pauses(words_of(rest)), _KNOWN) else letters


def _named_in_prose(sentences: list[str], texts: dict[str, str], question: Question) -> set[str]:
    """By the first sentence that names any. Later ones may discuss the other choices, but may not offer them."""
    for index, sentence in enumerate(sentences):
        claim = _ASIDE.split(sentence, maxsplit=1)[0]
        letters, rest = _named(claim, texts)
        if letters and not claim.endswith("?"):
            later = {x for each in sentences[index + 1 :] if HEDGE.search(each) for x in _LETTER.findall(each)}
            known = _KNOWN | {"no"} if is_in_english(claim) else _KNOWN  # it is Spanish for "not"
            if later & texts.keys() <= letters and question.is_asserted(rest, known, is_in_english(claim)):
                return {claim[0]} & letters if re.match(r"[A-Z][.):] ", claim) else letters
            break
    return set()


def _named(text: str, texts: dict[str, str]) -> tuple[set[str], str]:
    """The choices that it gives the letter of, or quotes other than as part of a longer one. Then its other words."""
    letters = {letter.upper() for letter in _LETTER.findall(text)} & texts.keys()
    rest = f" {_normal(_LETTER.sub(lambda match: '' if match[0].upper() in letters else match[0], text))} "
    for letter, choice in sorted(texts.items(), key=lambda pair: (-len(pair[1]), pair[0] not in letters)):
        if choice and f" {choice} " in rest:
            letters.add(letter)
            rest = rest.replace(f" {choice} ", " , ")
    return letters, rest


def _normal(text: str) -> str:
    """Not stemmed, since two choices may differ in an ending alone."""
    return " ".join(x.key if x.amount else x.text.casefold() for x in without_pauses(all_words_of(plain(text))))
