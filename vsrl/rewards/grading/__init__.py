"""Grades a response against a task's answer. Each kind of answer has a file with its reader.

The strict grade is what trains: a response is read as one answer, and all that it says must fit the truth. The fair
grade is what is reported: it also takes a sentence that says more, unless that offers a rival answer.
"""

import functools

from vsrl.records import Task
from vsrl.rewards.grading.choice import grade_choice
from vsrl.rewards.grading.extent import as_extent, grade_extent
from vsrl.rewards.grading.grade import Grade
from vsrl.rewards.grading.number import as_amount, grade_number
from vsrl.rewards.grading.question import read_question
from vsrl.rewards.grading.statement import plain, read_statement
from vsrl.rewards.grading.text import grade_text
from vsrl.rewards.grading.yes_no import as_yes_or_no, grade_yes_or_no


def grade(task: Task, response: str | None) -> Grade:
    """By the accepted answer that it fits best. For a task with no answer, the response is only read."""
    if response is None:
        return Grade(None)
    if task.choices:
        return grade_choice(response, task.choices, task.answers)
    grades = [_grade(response, truth, task.question, task.tolerance, task.answers) for truth in task.answers or [""]]
    return max(grades, key=lambda each: (each.strict, each.fair, each.overlap or 0, each.answer is not None))


def is_free_text(task: Task) -> bool:
    """Whether an answer may be put in other words, so that a judge is of use."""
    question = read_question(task.question)
    is_exact = (as_extent(truth) or as_yes_or_no(truth) or as_amount(truth, question) for truth in task.answers)
    return not task.choices and not all(is_exact)


@functools.lru_cache(4096)  # several rewards ask about each episode
def _grade(response: str, truth: str, asked: str, tolerance: float, accepted: tuple[str, ...]) -> Grade:
    question = read_question(asked)
    statement = read_statement(response)
    if extent := as_extent(truth):
        return grade_extent(statement, extent, question)
    if verdict := as_yes_or_no(truth):
        return grade_yes_or_no(statement, verdict, question)
    if amount := as_amount(truth, question):
        found = grade_number(statement, amount, question, tolerance)
    else:
        found = grade_text(statement, truth, question, accepted)
    # The truth itself may look like a hedge or a refusal: "unknown", "trick or treat".
    if truth and not found.strict and plain(response).casefold().rstrip(".") == plain(truth).casefold().rstrip("."):
        return Grade(truth.casefold(), strict=True, fair=True)
    return found
