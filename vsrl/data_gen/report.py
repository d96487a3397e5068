"""The data report: what was made, and what each filter took."""

import logging
from collections import Counter, defaultdict
from typing import Any

from vsrl.data_gen.batches import FilterCounts
from vsrl.data_gen.contact_sheet import draw_contact_sheet
from vsrl.data_gen.filters.balance import guessing
from vsrl.data_gen.filters.shortcuts import NO_VIDEO, OVERVIEW
from vsrl.data_gen.finished import FinishedTask
from vsrl.data_gen.options import SPLITS, GenerateOptions
from vsrl.records import Episode
from vsrl.support import write_json
from vsrl.support.files import write_text
from vsrl.support.progress import as_table

REPORT, CONTACT_SHEET = "data-report", "contact-sheet.png"

log = logging.getLogger(__name__)


def write_report(options: GenerateOptions, rows: list[FinishedTask], filtered: FilterCounts) -> None:
    families = defaultdict(list)
    for row in rows:
        families[row.task.family or "none"].append(row)
    untried = {} if options.checker else dict.fromkeys([NO_VIDEO, OVERVIEW])
    report: dict[str, Any] = {
        "families": {name: _family(families[name], options.is_tracked) for name in sorted(families)},
        "answer_sources": Counter(row.task.answer_source for row in rows),
        "filtered": {**filtered.questions, **untried},
        "not_demonstrated": Counter(row.demonstration for row in rows if isinstance(row.demonstration, str)),
        "videos_left_out": filtered.videos,
    }
    write_json(options.output / f"{REPORT}.json", report)
    text = _as_text(report)
    write_text(options.output / f"{REPORT}.txt", text + "\n")
    draw_contact_sheet([row.task for row in rows], options.output / CONTACT_SHEET, options.seed)
    log.info(f"{text}\n\nLook at {options.output / CONTACT_SHEET} before you train.")


def _family(rows: list[FinishedTask], has_numeric_tolerance: bool) -> dict[str, Any]:
    answers = Counter(str(row.task.answer).casefold() for row in rows)
    guess = guessing(answers, rows[0].task.tolerance if has_numeric_tolerance else 0)
    counts = {split: sum(row.split == split for row in rows) for split in SPLITS}
    counts["demonstrations"] = sum(isinstance(row.demonstration, Episode) for row in rows)
    return {**counts, "commonest": guess.commonest, "chance": guess.chance}


def _as_text(report: dict[str, Any]) -> str:
    counts = [*SPLITS, "demonstrations"]
    shares = ["commonest", "chance"]
    families = report["families"]
    table = [[name, *(str(x[n]) for n in counts), *(f"{x[n]:.0%}" for n in shares)] for name, x in families.items()]
    sizes = [(family, sum(family[split] for split in SPLITS)) for family in families.values()]
    total = ["all", *(str(sum(family[name] for family in families.values())) for name in counts)]
    total += [f"{sum(x[name] * size for x, size in sizes) / max(sum(n for _, n in sizes), 1):.0%}" for name in shares]
    sections = [as_table([["family", *counts, *shares], *table, total])]
    titles = {"answer_sources": "Answers", "filtered": "Filtered out", "not_demonstrated": "No demonstration"}
    for key, title in titles.items():
        if lines := [[f"  {name}", "no --checker" if n is None else str(n)] for name, n in report[key].items()]:
            sections.append(f"{title}\n{as_table(lines)}")
    if report["videos_left_out"]:
        sections.append("\n  ".join(["Videos left out", *report["videos_left_out"]]))
    return "\n\n".join(sections)
