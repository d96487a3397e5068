"""`vsrl eval`: play every task once, and write the episodes and the report."""

import logging
import os
from importlib.metadata import version
from pathlib import Path
from typing import Any

from vsrl.agent import CARD, Actor, checkpoints_in, load_actor, seen_by, settings_for
from vsrl.agent.actor import ServedActor, describe_actor
from vsrl.agent.card import policy_in
from vsrl.agent.frame_size import own_frame_size
from vsrl.agent.room import with_room_to_answer
from vsrl.engines.vllm_launch import serving
from vsrl.envs import EnvSetup
from vsrl.eval.batches import play_batches, saved_batches
from vsrl.eval.controls import controlled_setup, controlled_tasks
from vsrl.eval.options import EvalOptions
from vsrl.eval.results import REPORT, costs_table, describe_tasks, output_of, rubric_for, write_results
from vsrl.jobs.dependencies import dependencies, video_entries
from vsrl.jobs.output import Dependencies, Output, output_file
from vsrl.memory.build import try_indexing
from vsrl.records import Task, read_tasks
from vsrl.support import InputError, read_json, write_json_by_name
from vsrl.support.progress import progress

Report = dict[str, Any]

# These change no episode, so a resumed evaluation may have others.
_NOT_PROTOCOL = frozenset({"output", "overwrite", "shard", "shards", "batch_size", "concurrency", "trust_remote_code"})
_NOT_PROTOCOL |= {"base_model", "vllm", "vllm_url"}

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
    summary = output_file(options.output / "summary.json", Dependencies(), any(options.output.glob(f"*/{REPORT}")))
    reports = {}
    for name, path in models.items():
        log.info(f"== {name}")
        changes = {"model": str(path), "output": options.output / name, "checkpoints": False}
        reports[name] = _evaluate_model(options.model_copy(update=changes))
    if all((options.output / name / REPORT).exists() for name in models) and any(reports.values()):
        finished = {name: read_json(options.output / name / REPORT) for name in models}
        with summary.alone, summary:
            write_json_by_name(options.output / "summary.json", finished)
        print(costs_table(finished))
        return finished
    return None


def _evaluate_model(options: EvalOptions) -> Report | None:
    given, options = options.model, options.model_copy(update={"model": policy_in(options.model)})
    tasks = read_tasks(options.tasks, options.videos, need_answers=True, columns=options.columns)
    tasks = controlled_tasks(tasks[: options.limit], options)
    if options.uniform and not options.uniform_size and options.env is None:
        options = options.model_copy(update={"uniform_size": own_frame_size(options.model, tasks)})
    settings = settings_for(options.model, options.env, options.trust_remote_code)
    setup = controlled_setup(with_room_to_answer(settings, options.model, tasks), options)
    protocol = _protocol(options, setup)
    depends = dependencies(options, setup.settings, {"tasks": tasks}, free=_NOT_PROTOCOL)
    depends.settings.update({key: protocol[key] for key in ("weights", "dtype", "device", "system_prompt", "versions")})
    output = output_of(options, depends, protocol, (options.shard, options.shards))
    if output.is_finished and not options.overwrite and not (report := read_json(options.output / REPORT))["failed"]:
        log.info(f"Already finished: see {options.output / REPORT}, or pass --overwrite")
        return report
    if given != options.model:  # `learn` chose the environment, so its user has no file to give to `vsrl index`
        try_indexing(setup.indexes, setup.videos_to_index(tasks))
    setup.check_ready(tasks)
    seen = {task.id for task in seen_by(options.model, tasks)}
    rubric = rubric_for(options, tasks)

    with output:
        # Questions about one video go together, since they share its overview.
        own = options.own(sorted(tasks, key=lambda task: (task.video, task.start)))
        with output.alone:
            done = {id for id, episode in saved_batches(output.scratch)[0].items() if not episode.failure}
        _play([task for task in own if task.id not in done], len(own), setup, options, output)
        with output.alone:
            played, seconds = saved_batches(output.scratch)
            if len(played) < len(tasks):
                log.info(f"Shard {options.shard} is done. The last one to finish writes the report.")
                return None
            episodes = [played[task.id].with_task(task) for task in tasks]  # whose files may have moved
            episodes = [x.model_copy(update={"is_seen": x.task.id in seen}) for x in episodes]
            report = write_results(options.output, episodes, protocol, rubric, seconds)
            used = {episode.task.video for episode in episodes if not episode.failure}
            output.record(without=video_entries(tasks, {task.video for task in tasks} - used))
            if not (report["failures"] or report["not_judged"]):
                output.finish()
    if not used:
        raise InputError("every task failed, as the warnings above say. The same command tries them again")
    return report


def _play(tasks: list[Task], total: int, setup: EnvSetup, options: EvalOptions, output: Output) -> None:
    if not tasks:
        return
    if options.vllm:
        model, size = options.model, setup.largest_frame
        with serving(model, options.vllm, 1, options.dtype, False, output=options.output, frame_size=size) as url:
            _play(tasks, total, setup, options.model_copy(update={"vllm": None, "vllm_url": url}), output)
        return
    actor: Actor | ServedActor
    if options.vllm_url:
        actor = ServedActor(options.model, setup, options.vllm_url, options.dtype)
    else:
        actor = load_actor(options.model, setup, options.dtype, options.concurrency)
    how = options.temperature, options.seed, 0 if options.no_tools else None
    with progress("Evaluating", total, "task", initial=total - len(tasks)) as bar:
        for count in play_batches(actor, tasks, output.scratch, options.batch_size, *how):
            bar.update(count)


def _protocol(options: EvalOptions, setup: EnvSetup) -> dict[str, Any]:
    is_reworded = options.instruction or options.prompt or options.lettering
    unused = () if is_reworded else ("prompt", "lettering")  # so that work from before these options is the same work
    return {
        **options.model_dump(mode="json", exclude={*_NOT_PROTOCOL, *unused, "env", "checkpoints"}),
        **describe_tasks(options.tasks),
        **describe_actor(options.model, options.dtype),
        **({"dtype": None, "device": "vllm"} if options.vllm or options.vllm_url else {}),
        "environment": setup.settings.model_dump(mode="json"),
        "system_prompt": setup.system_prompt,
        "versions": {package: version(package) for package in ("vsrl", "torch", "transformers", "peft", "av")},
    }
