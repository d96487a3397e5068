"""The splits of a run, and the demonstrations that it is given."""

import logging
import math
import random
import time
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from vsrl.agent import seen_by
from vsrl.data_gen.own.maker import readable
from vsrl.data_gen.own.splits import Splits, split_tasks
from vsrl.envs import EnvSetup
from vsrl.memory.build import try_indexing
from vsrl.pipelines.learn.options import LearnOptions
from vsrl.records import Episode, Task, read_episodes, read_tasks
from vsrl.support import InputError
from vsrl.video.copies import originals
from vsrl.video.sharing import sharing_footage

SHARES = {"train": 68, "validation": 12, "test": 20}  # of the videos. They are fixed, so that new rows move none
MOST_HELD_OUT = {"validation": 100, "test": 400}  # tasks, since every one is played several times
ENOUGH_TRAINING_TASKS, ENOUGH_TEST_TASKS, ENOUGH_TEST_VIDEOS = 100, 40, 3

log = logging.getLogger(__name__)


class Tables(NamedTuple):
    """The user's, by the split that they were given for. That of training may also serve the others."""

    usable: Splits
    unanswered: list[Task]


def read_tables(options: LearnOptions) -> Tables:
    tables = Tables({}, [])
    held_out = {"validation": options.validation, "test": options.test}
    for split, paths in ({"train": options.tasks} | {name: [x] for name, x in held_out.items() if x}).items():
        for number, path in enumerate(dict.fromkeys(paths), start=1):
            tasks = read_tasks(path, options.videos, columns=options.columns)
            if number > 1:  # each table numbers its own rows
                tasks = [task.model_copy(update={"id": f"table {number}: {task.id}"}) for task in tasks]
            answered = [task for task in tasks if task.answer is not None]
            if not answered and number == 1:
                raise InputError(f"{path}: no row has an answer; if a column holds them, give --columns answer=NAME")
            if len(answered) < len(tasks):
                log.warning(f"{path}: set aside {len(tasks) - len(answered)} rows, which have no answer.")
            tables.usable.setdefault(split, []).extend(readable(answered, path, []) if answered else [])
            tables.unanswered.extend(task for task in tasks if task.answer is None)
    return tables


def divide(options: LearnOptions, tables: Splits, settled: Mapping[str, str]) -> Splits:
    """The training table alone, among the splits that have no table of their own."""
    shares = {split: share for split, share in SHARES.items() if split == "train" or split not in tables}
    return split_tasks(tables["train"], shares, options.split_by, settled)


def without_leaks(model: str, divided: Splits, tables: Splits) -> Splits:
    """Nothing is held out that the model has been trained on, or will be."""
    splits = {"train": list(divided["train"])}
    for split, most in MOST_HELD_OUT.items():
        tasks = tables.get(split) or divided.get(split, [])
        if seen := seen_by(model, tasks):
            log.warning(f"{model} was trained on the footage of {len(seen)} {split} tasks, so they are not held out")
            splits["train"] += [] if split in tables else seen
        tasks = _without(tasks, seen)
        splits[split] = tasks if split in tables or len(tasks) <= most else _shuffled(tasks, 0)[:most]
    if shared := sharing_footage(splits["train"], splits["validation"] + splits["test"]):
        log.warning(f"Left out {len(shared)} training tasks, which share footage with the held-out ones")
    splits["train"] = _without(splits["train"], shared)
    return splits


def in_training_order(splits: Splits, seed: int) -> Splits:
    """So that any first rows are a fair sample."""
    return splits | {"train": _shuffled(splits["train"], seed)}


def indexed(tasks: list[Task], setup: EnvSetup, minutes: float | None = None) -> list[Task]:
    """The tasks whose videos have an index, if they need one, after about so many minutes of making them."""
    deadline = time.monotonic() + 60 * (minutes or math.inf)
    videos = [video for video in setup.videos_to_index(tasks) if setup.indexes.problem(video)]
    done = 0
    while done < len(videos) and time.monotonic() < deadline:
        some = videos[done : done + 1 + done // 4] if minutes else videos
        for failure in try_indexing(setup.indexes, some, is_cached=True):
            log.warning(f"Left out {failure}")
        done += len(some)
    missing = {video for video in videos if setup.indexes.problem(video)}
    return [task for task in tasks if Path(task.video) not in missing]


def check_enough(splits: Splits) -> None:
    """Say before any training what the run will be unable to tell."""
    train, test = splits["train"], splits["test"]
    if not (train and test):
        raise InputError(
            "there are too few videos that can be read, with answered questions, to train on some and test on others; "
            "add questions about another video, state the time that each is about, or give --test"
        )
    log.info(", ".join(f"{len(tasks)} questions for {split}" for split, tasks in splits.items()) + ".")
    videos = len(set(originals(task.video for task in test).values()))
    if len(test) < ENOUGH_TEST_TASKS or videos < ENOUGH_TEST_VIDEOS:
        log.warning(
            f"Too few questions or videos to tell whether tools help. The test needs {ENOUGH_TEST_TASKS} questions "
            f"about {ENOUGH_TEST_VIDEOS} videos, and has {len(test)} and {videos}. The run goes on all the same."
        )
    if len(train) < ENOUGH_TRAINING_TASKS:
        log.warning(
            f"Too few questions to expect much: {len(train)} are left to train on, and with under "
            f"{ENOUGH_TRAINING_TASKS} a policy tends to learn the answers rather than how to find them."
        )
    if not splits["validation"]:
        log.warning("No video is left for validation, so the trained policy is exported unchecked.")


def not_held_out(episodes: list[Episode], splits: Splits) -> list[Episode]:
    held_out = set(map(id, sharing_footage([x.task for x in episodes], splits["validation"] + splits["test"])))
    if held_out:
        log.warning(f"Left out {len(held_out)} demonstrations, which show footage that is held out")
    return [episode for episode in episodes if id(episode.task) not in held_out]


def episodes_in(path: Path, videos: str | None = None) -> list[Episode]:
    return read_episodes(path, videos) if path.exists() and path.stat().st_size else []


def _shuffled(tasks: list[Task], seed: int) -> list[Task]:
    """Added rows change the order of no others."""
    return sorted(tasks, key=lambda x: random.Random(f"{seed} {Path(x.video).name} {x.start} {x.question}").random())


def _without(tasks: list[Task], others: list[Task]) -> list[Task]:
    left_out = set(map(id, others))
    return [task for task in tasks if id(task) not in left_out]
