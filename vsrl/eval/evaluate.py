"""`vsrl eval`: play every task once, and write the episodes and the report."""

import hashlib
import logging
from importlib.metadata import version
from typing import Any

from vsrl.agent import Player, load_player, settings_for
from vsrl.envs import Environment
from vsrl.errors import InputError
from vsrl.eval.options import EvalOptions
from vsrl.eval.report import build_report
from vsrl.files import write_json
from vsrl.progress import progress
from vsrl.records import Episode, read_tasks, write_episodes

REPORT, EPISODES = "report.json", "episodes.jsonl"

log = logging.getLogger(__name__)


def evaluate(options: EvalOptions) -> dict[str, Any]:
    if (options.output / REPORT).exists() and not options.overwrite:
        raise InputError(f"{options.output / REPORT} exists; choose another --output, or pass --overwrite")
    tasks = read_tasks(options.tasks, options.videos, need_answers=True)[: options.limit]
    options.output.mkdir(parents=True, exist_ok=True)
    environment = Environment(settings_for(options.model, options.env), options.blank_frames)
    environment.check_ready(tasks)
    player = load_player(options.model, environment, options.dtype, options.concurrency)

    # Questions about one video go together, since they share its overview.
    ordered = sorted(tasks, key=lambda task: (task.video, task.start))
    played: dict[str, Episode] = {}
    with progress("Evaluating", len(tasks), "task") as bar:
        for start in range(0, len(ordered), options.batch_size):
            batch = ordered[start : start + options.batch_size]
            seeds = [f"{options.seed} {task.id}" for task in batch]
            for episode in player.play(batch, options.temperature, seeds, 0 if options.no_tools else None):
                played[episode.task.id] = episode
            bar.update(len(batch))

    episodes = [played[task.id] for task in tasks]
    report = build_report(episodes, _protocol(options, player))
    write_episodes(options.output / EPISODES, episodes)
    write_json(options.output / REPORT, report)
    for failure in dict.fromkeys(report["failures"].values()):
        log.warning(f"Failed: {failure}")
    low, high = report["ci95"]
    log.info(
        f"Right on {report['correct']} of {report['total']}: {report['accuracy']:.1%} ({low:.0%} to {high:.0%}), "
        f"with {report['failed']} failed. See {options.output / REPORT}"
    )
    return report


def _protocol(options: EvalOptions, player: Player) -> dict[str, Any]:
    return {
        **options.model_dump(mode="json", exclude={"env", "output", "overwrite"}),
        "tasks_sha256": hashlib.sha256(options.tasks.read_bytes()).hexdigest(),
        "environment": player.environment.settings.model_dump(mode="json"),
        "system_prompt": player.environment.system_prompt,
        **player.protocol,
        "versions": {package: version(package) for package in ("vsrl", "torch", "transformers", "peft", "av")},
    }
