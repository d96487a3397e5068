"""`vsrl eval`: play every task once, and write the episodes and the report."""

import logging
import os
import time
import uuid
from importlib.metadata import version
from pathlib import Path
from typing import Any

from vsrl.agent import CARD, checkpoints_in, load_actor, settings_for
from vsrl.agent.actor import describe_actor
from vsrl.envs import EnvSetup
from vsrl.eval.controls import controlled_setup, controlled_tasks
from vsrl.eval.options import EvalOptions
from vsrl.eval.results import REPORT, costs_table, describe_tasks, rubric_for, write_results
from vsrl.records import Episode, Task, read_episodes, read_tasks, write_episodes
from vsrl.support import InputError, read_json, write_json, write_json_by_name
from vsrl.support.progress import progress
from vsrl.support.shards import Unfinished
from vsrl.support.stopping import stop_if_asked

Report = dict[str, Any]

# These change no episode, so a resumed evaluation may have others.
_NOT_PROTOCOL = {"output", "overwrite", "shard", "shards", "batch_size", "concurrency", "trust_remote_code"}

log = logging.getLogger(__name__)


def evaluate(options: EvalOptions) -> Report | None:
    """With `checkpoints`, the reports by name. None if the report is left to another shard."""
    ranks, rank = int(os.environ.get("WORLD_SIZE", 1)), int(os.environ.get("RANK", 0))
    options = options.model_copy(update={"shards": options.shards * ranks, "shard": options.shard * ranks + rank})
    if not options.checkpoints:
        return _evaluate_model(options)
    run = Path(options.model)
    models = {path.name: path for path in checkpoints_in(run)} | ({"final": run} if (run / CARD).exists() else {})
    if not models:
        raise InputError(f"{run}: holds no checkpoint")
    reports = {}
    for name, path in models.items():
        log.info(f"== {name}")
        changes = {"model": str(path), "output": options.output / name, "checkpoints": False}
        reports[name] = _evaluate_model(options.model_copy(update=changes))
    if all((options.output / name / REPORT).exists() for name in models) and any(reports.values()):
        finished = {name: read_json(options.output / name / REPORT) for name in models}
        write_json_by_name(options.output / "summary.json", finished)
        print(costs_table(finished))
        return finished
    return None


def _evaluate_model(options: EvalOptions) -> Report | None:
    tasks = read_tasks(options.tasks, options.videos, need_answers=True, columns=options.columns)
    tasks = controlled_tasks(tasks[: options.limit], options)
    rubric = rubric_for(options)
    setup = controlled_setup(settings_for(options.model, options.env, options.trust_remote_code), options)
    protocol = _protocol(options, setup)
    path = options.output / REPORT
    if path.exists() and not options.overwrite:
        if (report := read_json(path)).get("protocol") != protocol:
            raise InputError(f"{path} is of another protocol; choose another --output, or pass --overwrite")
        log.info(f"Already finished: see {path}, or pass --overwrite")
        return report
    setup.check_ready(tasks)
    options.output.mkdir(parents=True, exist_ok=True)
    work = Unfinished(options.output, protocol, options.overwrite)

    # Questions about one video go together, since they share its overview.
    own = options.own(sorted(tasks, key=lambda task: (task.video, task.start)))
    with work.alone(options.shards):
        done = {id for id, episode in _played(work)[0].items() if not episode.failure}
    _play([task for task in own if task.id not in done], len(own), setup, options, work)
    with work.alone(options.shards):
        played, seconds = _played(work)
        if len(played) < len(tasks):
            log.info(f"Shard {options.shard} is done. The last one to finish writes the report.")
            return None
        report = write_results(options.output, [played[task.id] for task in tasks], protocol, rubric, seconds)
        work.remove()
    return report


def _play(tasks: list[Task], total: int, setup: EnvSetup, options: EvalOptions, work: Unfinished) -> None:
    if not tasks:
        return
    actor = load_actor(options.model, setup, options.dtype, options.concurrency)
    with progress("Evaluating", total, "task", initial=total - len(tasks)) as bar:
        for start in range(0, len(tasks), options.batch_size):
            stop_if_asked()
            batch = tasks[start : start + options.batch_size]
            began = time.perf_counter()
            seeds = [f"{options.seed} {task.id}" for task in batch]
            episodes = actor.rollout(batch, options.temperature, seeds, 0 if options.no_tools else None)
            seconds = (time.perf_counter() - began) / max(sum(not episode.failure for episode in episodes), 1)
            part = work.folder / f"batch-{uuid.uuid4().hex}.json"
            write_episodes(part.with_suffix(".jsonl"), episodes)
            write_json(part, {"seconds": seconds})
            bar.update(len(batch))


def _played(work: Unfinished) -> tuple[dict[str, Episode], dict[str, float]]:
    """By task: its episode, and its share of its batch's time. A failure gives way to a later success."""
    episodes: dict[str, Episode] = {}
    seconds = {}
    for part in work.folder.glob("batch-*.json"):
        each = read_json(part)["seconds"]
        for episode in read_episodes(part.with_suffix(".jsonl")):
            if (id := episode.task.id) not in episodes or episodes[id].failure:
                episodes[id], seconds[id] = episode, each
    return episodes, seconds


def _protocol(options: EvalOptions, setup: EnvSetup) -> dict[str, Any]:
    return {
        **options.model_dump(mode="json", exclude={*_NOT_PROTOCOL, "env", "checkpoints"}),
        **describe_tasks(options.tasks),
        **describe_actor(options.model, options.dtype),
        "environment": setup.settings.model_dump(mode="json"),
        "system_prompt": setup.system_prompt,
        "versions": {package: version(package) for package in ("vsrl", "torch", "transformers", "peft", "av")},
    }
