"""`learn` on planted questions with several seeds, beside the policies that it is compared with."""

import contextlib
from pathlib import Path

from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from vsrl.data_gen.generate import DEMONSTRATIONS
from vsrl.pipelines.learn.run import RECIPE, Pipeline
from vsrl.pipelines.learn.summary import ROWS, Reports, summarise, table, verdict
from vsrl.pipelines.planted import plant_questions
from vsrl.pipelines.reproduce.plan import Plan
from vsrl.pipelines.stages import stage_minutes
from vsrl.support import replacing, write_json_by_name
from vsrl.train.options import RFTOptions
from vsrl.train.rft import NothingKept, rft

CONTROLS = ["more_sft", "rft"]
ENDLESS = 10_000  # epochs, for a run that the clock ends


def reproduce(plan: Plan) -> None:
    results = {}
    for seed in plan.seeds:
        folder = plan.output / f"seed-{seed}"
        learning = {**plan.learn, "model": plan.model, "seed": seed}
        run = Pipeline(plant_questions(folder, {**plan.generate, "seed": seed}, learning))
        with run.output:
            if reports := _run_seed(run, plan):
                results[seed] = reports
                report(plan.output, results)


def _run_seed(run: Pipeline, plan: Plan) -> Reports | None:
    run.prepare()
    start = run.start_cold()
    models = {"sft": start, "grpo": run.reinforce("grpo", start)}
    has_controls = plan.controls and run.options.seed == plan.seeds[0]
    if has_controls:
        models |= train_controls(run, start, plan)
    if not plan.test:
        return None
    for row, model in models.items():
        run.test(row, model)
    run.test("no_tools", models["grpo"], no_tools=True)
    run.test("blank_frames", models["grpo"], blank_frames=True)
    if has_controls:
        run.test_uniform({"minutes": _minutes_of(run, "sft", "grpo"), "num_train_epochs": ENDLESS})
    return summarise(run.folder, [*ROWS, *CONTROLS, *plan.ablations])


def train_controls(run: Pipeline, start: str, plan: Plan) -> dict[str, str]:
    """From the same cold start. Each control gets the minutes that GRPO took, and each ablation its steps."""
    minutes = _minutes_of(run, "grpo")
    validation = str(run.data / "validation.jsonl")
    section = {**RECIPE["sft"], "minutes": minutes, "num_train_epochs": ENDLESS, "validation": validation}
    models = {"more_sft": run.imitate("more_sft", start, run.data / DEMONSTRATIONS, section | {"keep_best": True})}
    models["rft"] = _sample_and_tune(run, start, plan, minutes)
    return models | {name: run.reinforce(name, start, changes) for name, changes in plan.ablations.items()}


def _sample_and_tune(run: Pipeline, start: str, plan: Plan, minutes: float) -> str:
    """Rounds of rejection sampling, each on other tasks, until the time is spent. The last one may run over."""
    model, spent, number = start, 0.0, 0
    while spent < minutes:
        number += 1
        values = {"model": model, "tasks": str(run.data / "train.jsonl"), **plan.rft}
        with contextlib.suppress(NothingKept):  # each of these tasks is solved always or never, but others may not be
            model = run.train(f"rft-{number}", rft, RFTOptions, values | {"seed": 1000 * run.options.seed + number})
        spent += _minutes_of(run, f"rft-{number}")
    return model


def _minutes_of(run: Pipeline, *names: str) -> float:
    return sum(stage_minutes(run.folder, f"Train: {name}") for name in names)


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
    for index, (row, report) in enumerate(reports.items()):
        cells = [report, *(report["breakdowns"]["family"][family] for family in families)]
        errors = [[abs(cell["ci95"][side] - cell["accuracy"]) for cell in cells] for side in (0, 1)]
        lefts = [group + 0.8 * ((index + 0.5) / len(reports) - 0.5) for group in range(len(cells))]
        heights = [cell["accuracy"] for cell in cells]
        axes.bar(lefts, heights, 0.8 / len(reports), yerr=errors, label=row, error_kw={"linewidth": 0.8})
    axes.set_xticks(range(len(families) + 1), ["all", *families])
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    figure.legend(loc="outside right upper")
    with replacing(path) as draft:
        figure.savefig(draft, dpi=90)
