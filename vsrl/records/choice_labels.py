"""Decides how a table's answers name their choices: by letter, by text or by index, and one or several."""

import re
from collections.abc import Callable
from typing import Any, NamedTuple

from vsrl.records.cells import Placed, Row
from vsrl.records.choices import ALL_OF, LETTERS, letters_of, listing_in, without_letters
from vsrl.records.columns import Answers
from vsrl.records.task import Task, is_empty
from vsrl.support import InputError

_WHOLE_NUMBER = re.compile(r"(-?\d{1,9})(?:\.0+)?")
_WHOLE_NUMBERS = re.compile(r"\[? ?\d\d?(?:[,;] ?\d\d?)* ?\]?")
_ASKS_FOR_ALL = re.compile(r"(?i)\b(?:select|choose|pick|mark|list)\sall\b|all\sthat\sapply|one\sor\smore|多选")
_MEANING_OF = {
    "letter": "a letter",
    "text": "a choice's text",
    "index0": "an index from 0",
    "index1": "an index from 1",
}


class _Labelled(NamedTuple):
    where: str
    row: Row
    choices: tuple[str, ...]
    entries: list[str]  # several, if the answer is a list


Reader = Callable[[str, _Labelled], str | None]


def read_choice_labels(rows: Placed, answers: Answers) -> tuple[list[str], Placed]:
    """Write the answers as letters. Returns what was decided, in words, and the rows that have no choices."""
    labelled = [_labelled(where, row) for where, row in rows]
    decided = _read_choices([each for each in labelled if each.choices], answers)
    return decided, [(each.where, each.row) for each in labelled if not each.choices]


def choices_of(row: Row) -> tuple[str, ...]:
    if row.get("choices"):
        return without_letters([str(each).strip() for each in row["choices"]])[: len(LETTERS)]
    listing = listing_in(str(row.get("question")).strip())
    return listing.texts if listing.is_plainly_choices or _names_a_choice(row, listing.texts) else ()


def _names_a_choice(row: Row, choices: tuple[str, ...]) -> bool:
    return bool(letters_of(str(row["answer"]), choices, str(row.get("question")).strip()))


def _labelled(where: str, row: Row) -> _Labelled:
    """The choices that a question lists are believed only if the answer could be one of them."""
    answer, choices = row["answer"], choices_of(row)
    if isinstance(answer, str) and _WHOLE_NUMBERS.fullmatch(answer) and not _names_a_choice(row, choices):
        answer = re.findall(r"\d+", answer)
    given = answer if isinstance(answer, list | tuple) else [answer]
    entries = [_text(each) for each in given if not is_empty(each)]
    found = _Labelled(where, row, choices, entries)
    is_believed = row.get("choices") or any(_letters(found, reader) for reader in [*_READERS.values(), _however_named])
    return found if is_believed else found._replace(choices=())


def _read_choices(labelled: list[_Labelled], answers: Answers) -> list[str]:
    if not labelled:
        return []
    meaning = next((each for each in answers.meanings if each in _READERS), None) or _meaning(labelled, answers)
    letters = []
    for each in labelled:
        if not (found := _letters(each, _READERS.get(meaning, _however_named))):
            expected = f"not {_MEANING_OF[meaning]}" if meaning else "neither a letter nor the text of a choice"
            raise InputError(f"{each.where}: answer: {each.row['answer']!r} is {expected}, among {len(each.choices)}")
        letters.append(list(dict.fromkeys(found)))
    several = [each for each, found in zip(labelled, letters, strict=True) if len(found) > 1]
    needs_all = bool(several) and _needs_all(several, answers)
    for each, found in zip(labelled, letters, strict=True):
        each.row["answer"] = ALL_OF.join(sorted(found)) if needs_all else found
    decided = [f"A number is {_MEANING_OF[meaning]}."] if meaning.startswith("index") else []
    return decided + ([f"Of several right choices, {'all are' if needs_all else 'one is'} needed."] if several else [])


def _meaning(labelled: list[_Labelled], answers: Answers) -> str:
    """The one that fits every row. Empty if the rows name their choices in various ways, none of them an index."""
    read = {meaning: [_letters(each, reader) for each in labelled] for meaning, reader in _READERS.items()}
    fitting = {meaning: letters for meaning, letters in read.items() if all(letters)}
    if "index1" in fitting and all(listing_in(str(x.row.get("question")).strip()).first == "1" for x in labelled):
        fitting.pop("index0", None)  # the questions number their choices themselves
    if not fitting:
        are_numbers = all(_WHOLE_NUMBER.fullmatch(entry) for each in labelled for entry in each.entries)
        likeliest = max(("text", "index0", "index1"), key=lambda meaning: sum(map(bool, read[meaning])))
        return likeliest if are_numbers and any(read[likeliest]) else ""
    for each, *readings in zip(labelled, *fitting.values(), strict=True):
        if len({tuple(letters) for letters in readings if letters}) > 1:
            meanings = " or ".join(_MEANING_OF[meaning] for meaning in fitting)
            raise InputError(
                f"{each.where}: answer: {each.row['answer']!r} may be {meanings}, and so may every other answer; "
                f"say which with {' or '.join(map(answers.option, fitting))}"
            )
    return next(iter(fitting))


def _needs_all(several: list[_Labelled], answers: Answers) -> bool:
    if {"all", "any"} & set(answers.meanings):
        return "all" in answers.meanings
    if any(_ASKS_FOR_ALL.search(str(each.row.get("question"))) for each in several):
        return True
    raise InputError(
        f"{several[0].where}: answer: has several right choices; say that all are needed with "
        f"{answers.option('all')}, or that any one will do with {answers.option('any')}"
    )


def _letters(labelled: _Labelled, reader: Reader) -> list[str]:
    """Empty unless every entry can be read so."""
    letters = [reader(entry, labelled) for entry in labelled.entries]
    return [letter for letter in letters if letter] if all(letters) else []


def _by_letter(entry: str, labelled: _Labelled) -> str | None:
    return entry if entry in list(LETTERS[: len(labelled.choices)]) else None


def _by_text(entry: str, labelled: _Labelled) -> str | None:
    texts = [_text(choice) for choice in labelled.choices]
    if entry not in texts:
        entry, texts = entry.casefold(), [text.casefold() for text in texts]
    return LETTERS[texts.index(entry)] if entry in texts else None


def _by_index(first: int) -> Reader:
    def read(entry: str, labelled: _Labelled) -> str | None:
        index = int(entry) - first if _WHOLE_NUMBER.fullmatch(entry) else -1
        return LETTERS[index] if 0 <= index < len(labelled.choices) else None

    return read


def _however_named(entry: str, labelled: _Labelled) -> str | None:
    return letters_of(entry, labelled.choices, str(labelled.row.get("question")).strip()) or _by_text(entry, labelled)


def _text(value: Any) -> str:
    """With 2.0 as 2, since pandas writes a column of whole numbers so if one cell is empty."""
    text = str(Task.spell_out(value)).strip()
    return match[1] if (match := _WHOLE_NUMBER.fullmatch(text)) else text


_READERS: dict[str, Reader] = {"letter": _by_letter, "text": _by_text, "index0": _by_index(0), "index1": _by_index(1)}
