"""The experiment's figures, as a file, a table and a plot."""

from pathlib import Path

from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from vsrl.files import replacing, write_json_by_name
from vsrl.pipelines.learn.summary import Reports, table, verdict


def report(folder: Path, by_seed: dict[int, Reports]) -> None:
    """After each seed: its table and plot, and the file of all the seeds so far."""
    write_json_by_name(folder / "summary.json", {f"seed-{seed}": reports for seed, reports in by_seed.items()})
    seed, reports = list(by_seed.items())[-1]
    plot = folder / f"seed-{seed}" / "summary.png"
    _plot(reports, plot)
    print(f"\nSeed {seed}: {table(reports)}\n\n{verdict(reports)}\n\nSee {plot}, and each stage's curves.png.")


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
