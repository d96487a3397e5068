"""The experiment's figures, as a file, a table and a plot."""

from pathlib import Path
from typing import Any

from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from vsrl.cli.reproduce.plan import Plan
from vsrl.cli.stages import Stages
from vsrl.eval.compare import outcomes, paired_gain
from vsrl.eval.results import EPISODES, REPORT
from vsrl.files import read_json, replacing, write_json_by_name
from vsrl.progress import as_table
from vsrl.records import read_episodes

Reports = dict[str, dict[str, Any]]


def summarise(plan: Plan, stages: Stages) -> None:
    rows = ["uniform", "sft", "rft", "grpo", "fresh_demonstrations", *plan.ablations]
    folders = {row: folder for row in rows if ((folder := plan.output / "eval" / row) / REPORT).exists()}
    right = {row: outcomes(read_episodes(folder / EPISODES)) for row, folder in folders.items()}
    cycles = [f"sft-cycle-{number + 1}" for number in range(len(plan.sft))]
    reports = {
        row: {
            **read_json(folder / REPORT),
            "training_minutes": stages.minutes(*(cycles if row == "sft" else [row])),
            "gains": {other: paired_gain(right[other], right[row]) for other in folders if other != row},
        }
        for row, folder in folders.items()
    }
    write_json_by_name(plan.output / "summary.json", reports)
    _plot(reports, plan.output / "summary.png")
    print(f"\n{reports['sft']['total']} test questions about planted instances.\n\n{_table(reports)}")
    print(f"\nSee {plan.output / 'summary.png'}, and each stage's curves.png.")


def _table(reports: Reports) -> str:
    families = reports["sft"]["breakdowns"]["family"]
    rows = [["policy", "right", "points over SFT", *families, "frames", "minutes"]]
    for row, report in reports.items():
        paired, minutes = report["gains"].get("sft"), report["training_minutes"]
        gain = (
            "{:+.1f} ({:+.1f} to {:+.1f})".format(*(100 * x for x in (paired["gain"], *paired["ci95"])))
            if paired
            else ""
        )
        by_family = [f"{report['breakdowns']['family'][family]['accuracy']:.0%}" for family in families]
        costs = [f"{report['mean_frames']:.1f}", "resumed" if minutes is None else f"{minutes:.1f}"]
        rows.append([row, f"{report['accuracy']:.1%}", gain, *by_family, *costs])
    return as_table(rows)


def _plot(reports: Reports, path: Path) -> None:
    families = list(reports["sft"]["breakdowns"]["family"])
    figure = Figure(figsize=(10, 4), layout="constrained")
    axes = figure.add_subplot(title="Right on the test split, with 95% intervals", ylim=(0, 1.02))
    for place, (row, report) in enumerate(reports.items()):
        cells = [report, *(report["breakdowns"]["family"][family] for family in families)]
        errors = [[abs(cell["ci95"][side] - cell["accuracy"]) for cell in cells] for side in (0, 1)]
        lefts = [group + 0.8 * ((place + 0.5) / len(reports) - 0.5) for group in range(len(cells))]
        heights = [cell["accuracy"] for cell in cells]
        axes.bar(lefts, heights, 0.8 / len(reports), yerr=errors, label=row, error_kw={"linewidth": 0.8})
    axes.set_xticks(range(len(families) + 1), ["all", *families])
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    figure.legend(loc="outside right upper")
    with replacing(path) as draft:
        figure.savefig(draft, dpi=90)
