"""Train on short videos to find a thing by searching, and test on long ones, beside a model that sees even frames."""

import math
from pathlib import Path

from matplotlib.figure import Figure
from matplotlib.ticker import NullLocator, PercentFormatter

from vsrl.data_gen import GenerateOptions, generate
from vsrl.data_gen.generate import DEMONSTRATIONS
from vsrl.pipelines.learn.options import LearnOptions, Section
from vsrl.pipelines.learn.run import Pipeline
from vsrl.pipelines.learn.summary import Reports, summarise, table
from vsrl.pipelines.needles.plan import Plan
from vsrl.records import Task, read_tasks, write_tasks
from vsrl.support import replacing, write_json
from vsrl.support.progress import in_words
from vsrl.video import Clip

ROWS = {
    "uniform": "even frames",
    "sft": "tools, after SFT",
    "no_curriculum": "tools, GRPO with no curriculum",
    "grpo": "tools, GRPO",
}


def needles(plan: Plan) -> None:
    short = _plant(plan, "short", plan.short_videos)
    tables = {"tasks": short / "train.jsonl", "validation": short / "validation.jsonl"}
    sections = plan.model_dump(include={"model", "output", "env", "sft", "grpo", "uniform"})
    run = Pipeline(LearnOptions(**tables, **sections, minutes=None))
    with run.output:
        splits = {split: read_tasks(short / f"{split}.jsonl") for split in ("train", "validation")}
        for split, tasks in splits.items():
            write_tasks(run.data / f"{split}.jsonl", tasks)
        write_json(run.data / "splits.json", {split: len(tasks) for split, tasks in splits.items()})
        models = {"sft": run.imitate("sft", plan.model, short / DEMONSTRATIONS, plan.sft)}
        models["grpo"] = run.reinforce("grpo", models["sft"])
        models["no_curriculum"] = run.reinforce("no_curriculum", models["sft"], {"curriculum": None})
        if not plan.test:
            return
        whole = read_tasks(_plant(plan, "long", plan.long_videos) / "test.jsonl")
        lengths = [*plan.windows, math.ceil(Clip(whole[0].video).duration)]
        write_tasks(run.data / "test.jsonl", [_in_window(task, length) for length in lengths for task in whole])
        for row, model in models.items():
            run.test(row, model)
        run.test_uniform(frames=plan.even_frames)
        reports = summarise(run.folder, ROWS)
        _plot(reports, lengths, run.folder / "by_length.png")
    print(f"\n{table(reports, ROWS)}\n\nSee {run.folder / 'by_length.png'}.")


def _plant(plan: Plan, name: str, section: Section) -> Path:
    folder = plan.output / "planted" / name
    options = GenerateOptions(output=folder, env=plan.env, videos=plan.videos, families={"needle": 1}, **section)
    if not (folder / DEMONSTRATIONS).exists():
        generate(options)
    return folder


def _in_window(task: Task, length: int) -> Task:
    """Windows are laid end to end, so that questions share them. Its family is its length, for the report."""
    [item] = task.evidence
    start = (item.start + item.end) / 2 // length * length
    evidence = item.model_copy(update={"start": max(item.start - start, 0), "end": min(item.end - start, length)})
    window = {"start": start, "end": start + length, "evidence": (evidence,)}
    return task.model_copy(update={"id": f"{task.id} in {length}", "family": in_words(length), **window})


def _plot(reports: Reports, lengths: list[int], path: Path) -> None:
    figure = Figure(figsize=(7, 4), layout="constrained")
    axes = figure.add_subplot(title="Right, with 95% intervals", xlabel="length of the video", xscale="log")
    for index, (row, report) in enumerate(reports.items()):
        cells = [report["breakdowns"]["family"][in_words(length)] for length in lengths]
        errors = [[abs(cell["ci95"][side] - cell["accuracy"]) for cell in cells] for side in (0, 1)]
        places = [length * 1.03 ** (index - 1.5) for length in lengths]  # apart, so that equal points all show
        axes.errorbar(places, [cell["accuracy"] for cell in cells], errors, marker="o", capsize=2, label=ROWS[row])
    axes.set_xticks(lengths, list(map(in_words, lengths)))
    axes.xaxis.set_minor_locator(NullLocator())
    axes.set_ylim(0, 1.02)
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    figure.legend(loc="outside lower center", ncols=2)
    with replacing(path) as draft:
        figure.savefig(draft, dpi=90)
