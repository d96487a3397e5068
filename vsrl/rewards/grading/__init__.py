"""Grades a response against a task's answer. Each kind of answer has a file with its reader.

The strict grade is what trains: every word of the final answer must be the truth's, frame it, or repeat the question.
The fair grade is what is reported: it also takes English that says more, but no denial of the truth and no rival.
"""

import functools

from vsrl.records import Task
from vsrl.rewards.grading.choice import grade_choice
from vsrl.rewards.grading.extent import as_extents, grade_extent
from vsrl.rewards.grading.grade import Grade
from vsrl.rewards.grading.number import as_amount, grade_number
from vsrl.rewards.grading.question import read_question
from vsrl.rewards.grading.statement import plain, statements_of
from vsrl.rewards.grading.text import grade_text
from vsrl.rewards.grading.words import words_of
from vsrl.rewards.grading.yes_no import as_yes_or_no, grade_yes_or_no


def grade(task: Task, response: str | None) -> Grade:
    """By the accepted answer that it fits best. For a task with no answer, the response is only read."""
    if response is None:
        return Grade(None)
    if task.choices:
        return grade_choice(response, task.choices, task.answers, task.question)
    grades = [_grade(response, truth, task.question, task.tolerance, task.answers) for truth in task.answers or [""]]
    return max(grades, key=lambda each: (each.strict, each.fair, each.overlap or 0, each.answer is not None))


def free_texts(task: Task) -> list[str]:
    """The answers that may be put in other words, so that a judge is of use. A date or a code may not."""
    question = read_question(task.question)
    return [
        truth
        for truth in map(plain, () if task.choices else task.answers)
        if not (as_extents(truth) or as_yes_or_no(truth) or as_amount(truth, question))
        and 2 * sum(word.text.isalpha() for word in words_of(truth)) >= len(words_of(truth))
    ]


@functools.lru_cache(4096)  # several rewards ask about each episode
def _grade(response: str, truth: str, asked: str, tolerance: float, accepted: tuple[str, ...]) -> Grade:
    is_copy = response.strip() == truth or "" != plain(response).casefold().rstrip(".") == plain(truth).casefold()
    truth = plain(truth)
    question = read_question(asked, truth)
    extents = as_extents(truth)
    found = Grade(None, overlap=0.0 if extents else None)
    for text in filter(None, statements_of(response)):
        if extents:
            found = grade_extent(text, extents, [x for each in accepted for x in as_extents(each)], question)
        elif as_yes_or_no(truth):
            found = grade_yes_or_no(text, truth, question)
        elif amount := as_amount(truth, question):
            found = grade_number(text, amount, question, tolerance)
        else:
            found = grade_text(text, truth, question, accepted)
        if found.answer is not None:
            break
    # The truth itself may look like a hedge or a correction: "one of two", "wait, then go".
    if is_copy and accepted and not found.strict:
        return Grade(truth.casefold(), True, True, 1.0 if extents else None)
    return found
