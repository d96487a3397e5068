"""A run's evaluations side by side, as a file, as a table and in plain words."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from vsrl.eval.compare import outcomes, paired_gain
from vsrl.eval.results import EPISODES, REPORT
from vsrl.records import read_episodes
from vsrl.support import read_json, write_json_by_name
from vsrl.support.progress import as_table

Reports = dict[str, dict[str, Any]]

ROWS = {
    "base": "the base model, with tools",
    "uniform": "a model trained on even frames",
    "sft": "the cold start",
    "grpo": "after GRPO",
    "no_tools": "the same policy with no tools",
    "blank_frames": "the same policy with blank tool frames",
}
MOST_FAMILIES = 8  # in the table; the file has all
RARE_CALLS = 0.05  # in an episode


def summarise(folder: Path, rows: Iterable[str]) -> Reports:
    """Write summary.json: the report of each row that was evaluated, with its paired gain over each of the others."""
    folders = {row: each for row in rows if ((each := folder / "eval" / row) / REPORT).exists()}
    right = {row: outcomes(read_episodes(each / EPISODES)) for row, each in folders.items()}
    reports = {
        row: read_json(each / REPORT) | {"gains": {x: paired_gain(right[x], right[row]) for x in folders if x != row}}
        for row, each in folders.items()
    }
    write_json_by_name(folder / "summary.json", reports)
    return reports


def table(reports: Reports, meanings: dict[str, str] = ROWS) -> str:
    families = list(reports["grpo"]["breakdowns"].get("family", {}))[:MOST_FAMILIES]
    rows = [["policy", "right", "95% interval", *families, "calls"]]
    for row, report in reports.items():
        by_family = [f"{report['breakdowns']['family'][family]['accuracy']:.0%}" for family in families]
        interval = "{:.0%} to {:.0%}".format(*report["ci95"])
        calls = f"{report['mean_tool_calls']:.1f}"
        name = f"{row}: {meanings[row]}" if row in meanings else row
        rows.append([name, f"{report['accuracy']:.0%}", interval, *by_family, calls])
    parts = {family: reports["grpo"]["breakdowns"]["family"][family] for family in families} or {"all": reports["grpo"]}
    calls_made = [f"  {name}: {_calls(figures)}" for name, figures in parts.items()]
    title = f"{reports['grpo']['total']} test questions."
    return "\n".join([title, "", as_table(rows), "", "Calls in an episode, after GRPO:", *calls_made])


def verdict(reports: Reports) -> str:
    """Tools helped only if the policy surely beats each way of doing without them."""
    policy = reports["grpo"]
    gains = {row: policy["gains"][row] for row in ("uniform", "no_tools") if row in reports}
    if not policy["calls"]:
        finding = "Tools did not help: the trained policy calls none."
    elif all(gain["ci95"][0] > 0 for gain in gains.values()):
        finding = "Tools helped."
    elif any(gain["ci95"][1] < 0 for gain in gains.values()):
        finding = "Tools did not help: the policy does worse with them than a model does without."
    else:
        finding = "This run cannot tell whether tools helped. More questions, videos or minutes may settle it."
    lines = [f"{finding} The policy is right on {policy['accuracy']:.0%} of the test questions, which is"]
    for row, gain in (gains | {"sft": policy["gains"]["sft"]}).items():
        points, low, high = (100 * each for each in (gain["gain"], *gain["ci95"]))
        side = "above" if points >= 0 else "below"
        unit = "point" if round(abs(points)) == 1 else "points"
        lines.append(f"  {abs(points):.0f} {unit} {side} {ROWS[row]} (95% interval {low:+.0f} to {high:+.0f})")
    return "\n".join(lines)


def _calls(figures: dict[str, Any]) -> str:
    return ", ".join(f"{tool} {mean:.1f}" for tool, mean in figures["calls"].items() if mean >= RARE_CALLS) or "none"
