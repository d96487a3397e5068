"""Whether a result's text holds the answer. A small reader cannot use a tool's text, but a policy soon learns to."""

import itertools
import re

from vsrl.records import Task
from vsrl.records.choices import ALL_OF, LETTERS
from vsrl.rewards.grading import grade

MOST_WORDS = 400  # of a text that are read

_WORD = re.compile(r"\d+(?:[.:/-]\d+)*|[^\W\d]+")


def answers_in(task: Task, text: str) -> dict[str, str]:
    """By the word before it, each place where the text gives the answer, as it is written there.

    Only a word's first use counts, so that "what follows this word" is one thing.
    """
    words = [match[0] for match in itertools.islice(_WORD.finditer(text), MOST_WORDS)]
    folded = [word.casefold() for word in words]
    answers = list(task.answers)
    if task.choices:  # one word cannot give several choices
        answers = [task.choices[LETTERS.index(letter)] for letter in answers if ALL_OF not in letter]
    wanted = [_WORD.findall(answer.casefold()) for answer in answers]
    places: dict[str, int] = {}
    for place, cue in enumerate(["", *folded[:-1]] if words else []):
        places.setdefault("#" if cue[:1].isdigit() else cue, place)
    found = {}
    for cue, place in places.items():
        if any(answer and folded[place : place + len(answer)] == answer for answer in wanted):
            found[cue] = str(task.answer)
        elif words[place][0].isdigit() and not task.choices and grade(task, words[place]).strict:
            found[cue] = words[place]  # within the task's tolerance
    return found
