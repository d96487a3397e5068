"""The cold start: rounds of search and imitation."""

import logging
import math
import random
from pathlib import Path
from statistics import fmean

from vsrl.data_gen.teachers.script import answer_at_once
from vsrl.pipelines.learn import data
from vsrl.pipelines.learn.choices import batch_of
from vsrl.pipelines.learn.journal import Journal
from vsrl.pipelines.learn.rounds import Round, epochs_for
from vsrl.pipelines.learn.state import row_key
from vsrl.pipelines.learn.training import Training
from vsrl.records import Episode, write_episodes
from vsrl.records.run import read_history
from vsrl.search.options import ENOUGH_QUESTIONS, LEAST_QUESTIONS
from vsrl.train import sft
from vsrl.train.options import SFTOptions

FIRST_ROUND = 128  # questions at most, under a clock, until it is known how fast they are imitated
SPARE = 1.25  # times as many demonstrations as there seems to be time to imitate

log = logging.getLogger(__name__)


def start_cold(training: Training, model: str) -> str:
    """Expert iteration: rounds of search and imitation. Returns the model that GRPO starts from."""
    for name, (number, size) in training.rounds.items():
        found = training.data / ("cold_start.jsonl" if name == "sft" else f"round-{number}.jsonl")
        _search(training, name, number, size, model, found)
        if found.stat().st_size:
            values = {"model": model, "demonstrations": str(found), "num_train_epochs": _epochs(training, name)}
            model = training.train(name, sft.sft, SFTOptions, values | training.inputs.sections["sft"])
    return model


def _search(training: Training, name: str, number: int, size: int, model: str, path: Path) -> None:
    title, is_last = f"Search: round {number}", name == "sft"
    setup, options = training.inputs.setup, training.inputs.search

    def work() -> float:
        given = data.episodes_in(training.data / "given.jsonl", training.videos)
        known = _found_earlier(training)
        demonstrated = known.keys() | {row_key(episode.task) for episode in given}
        wanted = [task for task in training.tasks[:size] if row_key(task) not in demonstrated]
        tasks = wanted[: _time_to_imitate(training, name, model)]
        # A few new questions could confirm no plan by themselves.
        old = [episode.task for episode in known.values()][: max(LEAST_QUESTIONS - len(tasks), 0) if tasks else 0]
        search = Round(model, setup, training.tasks, options, training.ranks, training.vllm_url)
        search.journal = Journal(training.output.scratch / f"search-{number}")
        found, done = search.search(tasks + old, training.stages.minutes_for(title))
        found += given[: math.ceil(len(given) * size / len(training.tasks))]
        found += _to_rehearse(training, known, found)
        if is_last and not found:
            log.warning("No look was seen to help, so the policy is only taught to answer at once.")
            found = [answer_at_once(setup, x, str(x.answer)) for x in training.tasks[: min(done, ENOUGH_QUESTIONS)]]
        training.ranks.on_first(lambda: write_episodes(path, found))
        training.ranks.on_first(training.output.finish)  # deletes the journal
        return min(done / max(len(wanted if is_last else tasks), 1), 1.0) if wanted else 1.0

    training.stages.run(title, path, work)


def _found_earlier(training: Training) -> dict[str, Episode]:
    """By row, the demonstrations of the passes before this one that still hold."""
    tasks = {row_key(task): task for task in training.tasks}
    numbers = range(training.inputs.search.rounds, training.state.first_round)
    paths = [training.data / f"round-{number}.jsonl" for number in numbers]
    found = {row_key(x.task): x for path in paths for x in data.episodes_in(path, training.videos) if x.max_steps}
    return {key: found[key].with_task(task) for key, task in tasks.items() if key in found}


def _to_rehearse(training: Training, known: dict[str, Episode], found: list[Episode]) -> list[Episode]:
    """New demonstrations alone would erode what the old ones taught."""
    new = {row_key(episode.task) for episode in found}
    old = [episode for key, episode in known.items() if key not in new]
    count = min(max(len(found), ENOUGH_QUESTIONS - len(found)), len(old))
    return random.Random(training.seed).sample(old, count)


def _time_to_imitate(training: Training, name: str, model: str) -> int | None:
    """For how many demonstrations, going by the steps that trained this model."""
    if (minutes := training.stages.minutes_for(f"Train: {name}")) is None:
        return None
    if model == training.options.model or not Path(model).name.startswith("sft"):
        return None if name == "sft" else FIRST_ROUND
    history = read_history(Path(model))
    seconds = fmean(sum(value for key, value in entry.items() if key.startswith("seconds/")) for entry in history)
    batch = batch_of(training.inputs.sections["sft"], training.ranks.size)
    count = 60 * minutes / seconds * batch / _epochs(training, name)
    return max(round(SPARE * count), LEAST_QUESTIONS)


def _epochs(training: Training, name: str) -> float:
    return epochs_for(len(training.tasks), is_last=name == "sft")
