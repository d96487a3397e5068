"""A run's evaluations side by side, as a file, as a table and in plain words."""

from collections import Counter
from collections.abc import Collection
from pathlib import Path
from typing import Any

from vsrl.eval.compare import Outcomes, outcomes_in, paired_gain
from vsrl.eval.results import EPISODES, REPORT, accuracy_of
from vsrl.records import Episode, read_episodes
from vsrl.rewards.grading import grade
from vsrl.search.proposals import without_request
from vsrl.support import read_json, write_json_by_name
from vsrl.support.progress import as_table

Reports = dict[str, dict[str, Any]]

ROWS = {
    "base": "the base model, with tools",
    "uniform": "a model trained on even frames",
    "earlier": "the policy before the run went on",
    "sft": "after imitation",
    "grpo": "after GRPO",
    "no_tools": "the exported policy with no tools",
    "blank_frames": "the exported policy with blank tool frames",
}
COMMONEST = "commonest"
MEANINGS = ROWS | {COMMONEST: "always giving the test's commonest answer"}
LEAST_ANSWERED = 0.5  # of its questions, or a control measures its format and not what it knows
MOST_FAMILIES = 8  # in the table; the file has all
RARE_CALLS = 0.05  # in an episode


def summarise(folder: Path, rows: Collection[str], exported: str, steps: dict[str, int]) -> Reports:
    """Write summary.json: the report of each of these rows, with its paired gain over each of the others."""
    folders = {row: folder / "eval" / row for row in ROWS if row in rows}
    right = {row: outcomes_in(each) for row, each in folders.items()}
    right[COMMONEST] = _of_commonest_answer(right[exported])
    reports = {
        row: read_json(each / REPORT) | {"gains": {x: paired_gain(right[x], right[row]) for x in right if x != row}}
        for row, each in folders.items()
    }
    reads_text = _reads_text(read_episodes(folders[exported] / EPISODES))
    reports[exported] |= {"exported": True, "steps": steps["policy"], "reads_text": reads_text}
    if "uniform" in reports:
        reports["uniform"]["steps"] = steps["uniform"]
    write_json_by_name(folder / "summary.json", reports)
    return reports


def exported_row(reports: Reports) -> str:
    return next(row for row, report in reports.items() if report.get("exported"))


def table(reports: Reports) -> str:
    policy = reports[exported_row(reports)]
    families = list(policy["breakdowns"].get("family", {}))[:MOST_FAMILIES]
    rows = [["policy", "right", "95% interval", *families, "calls"]]
    for row, report in reports.items():
        by_family = [report["breakdowns"]["family"].get(family, {}).get("accuracy") for family in families]
        by_family = ["-" if share is None else f"{share:.0%}" for share in by_family]
        interval = "{:.0%} to {:.0%}".format(*report["ci95"])
        calls = f"{report['mean_tool_calls']:.1f}"
        rows.append([f"{row}: {ROWS[row]}", f"{report['accuracy']:.0%}", interval, *by_family, calls])
    parts = {family: policy["breakdowns"]["family"][family] for family in families} or {"all": policy}
    calls_made = [f"  {name}: {_calls(figures)}" for name, figures in parts.items()]
    title = f"{policy['total']} test questions."
    if policy.get("judged_accuracy") is not None:
        title += " The table has the grades of the rules alone, and the verdict has the judge's too."
    return "\n".join([title, "", as_table(rows), "", "Calls in an episode of the exported policy:", *calls_made])


def verdict(reports: Reports) -> str:
    """Tools helped only if the policy surely beats each way of doing without them, and each had a fair chance."""
    row = exported_row(reports)
    policy = reports[row]
    controls = [COMMONEST, "uniform", "no_tools", *([] if policy["reads_text"] else ["blank_frames"])]
    gains = {name: policy["gains"][name] for name in controls if name in policy["gains"]}
    if not policy["calls"]:
        finding = "Tools did not help: the policy calls none."
    elif any(gain["ci95"][1] < 0 for gain in gains.values()):
        finding = "Tools did not help: the policy does worse with them than it would without."
    elif "no_tools" not in reports:
        finding = "This run cannot tell whether tools helped. The same command with --controls plays the controls."
    elif not all(gain["ci95"][0] > 0 for gain in gains.values()):
        finding = "This run cannot tell whether tools helped. More questions, videos or minutes may settle it."
    elif unfair := _unfair_control(reports):
        finding = f"This run cannot tell whether tools helped, since {unfair}."
    else:
        finding = "Tools helped."
    lines = [finding, f"The exported policy is `{row}`. It is right on {accuracy_of(policy):.0%} of the test, which is"]
    lines += [f"  {_points(gain)} than {MEANINGS[name]}" for name, gain in gains.items()]
    before = "earlier" if "earlier" in reports else "base"
    lines.append(f"After imitation, the model is {_points(reports['sft']['gains'][before])} than before.")
    lines.append(f"After GRPO, it is {_points(reports['grpo']['gains']['sft'])} than after imitation.")
    return "\n".join(lines)


def _unfair_control(reports: Reports) -> str | None:
    steps = reports[exported_row(reports)]["steps"]
    if "uniform" in reports and reports["uniform"]["steps"] < steps:
        return f"`uniform` took only {reports['uniform']['steps']} steps of training to the policy's {steps}"
    for row in reports.keys() & {"uniform", "no_tools"}:
        if reports[row]["stops"].get("answered", 0) < LEAST_ANSWERED * reports[row]["total"]:
            return f"`{row}` seldom gave an answer"
    return None


def _of_commonest_answer(right: Outcomes) -> Outcomes:
    [(answer, _)] = Counter(task.answer for task, _ in right.values()).most_common(1)
    return {id: (task, float(grade(task, answer).fair)) for id, (task, _) in right.items()}


def _reads_text(episodes: list[Episode]) -> bool:
    """Whether its last results mostly have text, which blank frames would not hide."""
    lasts = [good[-1] for x in episodes if (good := [step.observation for step in x.steps if step.result is not None])]
    return 2 * sum(bool(each and without_request(each).text) for each in lasts) > len(lasts)


def _points(gain: dict[str, Any]) -> str:
    points, low, high = (round(100 * each) for each in (gain["gain"], *gain["ci95"]))
    unit = "point" if abs(points) == 1 else "points"
    return f"{abs(points)} {unit} {'better' if points >= 0 else 'worse'} (95% interval {low:+} to {high:+})"


def _calls(figures: dict[str, Any]) -> str:
    return ", ".join(f"{tool} {mean:.1f}" for tool, mean in figures["calls"].items() if mean >= RARE_CALLS) or "none"
