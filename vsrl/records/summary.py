"""Says in a line or two what was understood of a table."""

import re
from collections import Counter
from collections.abc import Sequence

from vsrl.records.task import Task
from vsrl.records.units import WRITTEN_SPAN

MOST_COLUMNS_NAMED = 12

_KINDS = {
    "with a span": rf"{WRITTEN_SPAN}|\[\[.*\]\]",
    "with a box": r"\[[\d.]+(?:, ?[\d.]+){3}\]",
    "with a yes or no": r"(?:yes|no|true|false)(?:[.,!].*)?",
    "with a number": r"[-$€£¥]{0,2}(?:\d[\d,]*(?:\.\d+)?|\d+(?::\d\d)+)(?: ?[^\d\s]+)?",
}


def summary_of(tasks: Sequence[Task], decided: Sequence[str]) -> str:
    kinds = ", ".join(f"{count} {kind}" for kind, count in Counter(map(_kind, tasks)).most_common())
    unused = list(dict.fromkeys(name for task in tasks for name in task.model_extra or ()))
    more = ", and more" if unused[MOST_COLUMNS_NAMED:] else ""
    columns = [f"Columns that are kept but not used: {', '.join(unused[:MOST_COLUMNS_NAMED])}{more}."] if unused else []
    return " ".join([f"{len(tasks)} task{'s' * (len(tasks) != 1)}: {kinds}.", *decided, *columns])


def _kind(task: Task) -> str:
    if task.answer is None:
        return "with no answer"
    if task.choices:
        return "with choices"
    found = (kind for kind, form in _KINDS.items() if re.fullmatch(form, task.answer, re.IGNORECASE))
    return next(found, "with a text")
