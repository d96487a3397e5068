"""The splits of a run, and the demonstrations that it is given."""

import logging
from pathlib import Path

from vsrl.agent import seen_by
from vsrl.data_gen import GenerateOptions, generate
from vsrl.data_gen.generate import DEMONSTRATIONS
from vsrl.data_gen.options import SPLITS
from vsrl.envs import EnvSetup
from vsrl.memory import build_indexes
from vsrl.pipelines.learn.options import LearnOptions
from vsrl.records import Episode, Task, read_episodes, read_tasks, write_tasks
from vsrl.support import InputError, VideoError
from vsrl.video import Clip
from vsrl.video.copies import originals
from vsrl.video.sharing import sharing_footage

SHARES = {"train": 68, "validation": 12, "test": 20}  # of the videos. They are fixed, so that new rows move none
MOST_HELD_OUT = {"validation": 100, "test": 400}  # tasks, since every one is played several times
ENOUGH_TRAINING_TASKS, ENOUGH_TEST_TASKS, ENOUGH_TEST_VIDEOS = 100, 40, 3

log = logging.getLogger(__name__)


def read_given(options: LearnOptions) -> dict[str, list[Task]]:
    """The user's tables, by split."""
    files = {"train": options.tasks, "validation": options.validation, "test": options.test}
    return {
        split: read_tasks(path, options.videos, need_answers=True, columns=options.columns)
        for split, path in files.items()
        if path
    }


def split_tasks(
    options: LearnOptions, given: dict[str, list[Task]], setup: EnvSetup, folder: Path
) -> dict[str, list[Task]]:
    """Write each split, and a demonstration of each training task that has evidence."""
    shares = SHARES | dict.fromkeys(given.keys() - {"train"}, 0)
    plan = GenerateOptions(
        **options.model_dump(include={"tasks", "videos", "columns", "seed"}),
        **shares,
        output=folder,
        env=setup.settings.model_dump(mode="json"),
        overwrite=True,
    )
    generator_log = logging.getLogger("vsrl.data_gen")
    generator_log.setLevel(logging.WARNING)  # its report would say that no task has a demonstration
    try:
        generate(plan)
    finally:
        generator_log.setLevel(logging.NOTSET)
    splits = _without_leaks(options.model, _read_splits(folder), given)
    for split, tasks in splits.items():
        build_indexes(setup.indexes, setup.videos_to_index(tasks))
        write_tasks(folder / f"{split}.jsonl", tasks)
    return splits


def _read_splits(folder: Path) -> dict[str, list[Task]]:
    """A split that got no video is empty."""
    files = {split: folder / f"{split}.jsonl" for split in SPLITS}
    return {split: read_tasks(path) if path.stat().st_size else [] for split, path in files.items()}


def _without_leaks(model: str, made: dict[str, list[Task]], given: dict[str, list[Task]]) -> dict[str, list[Task]]:
    """With an answer each. Nothing is held out that the model has been trained on, or will be."""
    splits = {"train": made["train"]}
    for split, most in MOST_HELD_OUT.items():
        tasks = given.get(split, made[split])
        if seen := seen_by(model, tasks):
            log.warning(f"{model} was trained on the footage of {len(seen)} {split} tasks, so they are not held out")
            splits["train"] += [] if split in given else seen
        splits[split] = _without(tasks, seen)[: None if split in given else most]
    if shared := sharing_footage(splits["train"], splits["validation"] + splits["test"]):
        log.warning(f"Left out {len(shared)} training tasks, which share footage with the held-out ones")
    splits["train"] = _without(splits["train"], shared)
    return {split: [task for task in tasks if task.answer is not None] for split, tasks in splits.items()}


def _without(tasks: list[Task], others: list[Task]) -> list[Task]:
    left_out = set(map(id, others))
    return [task for task in tasks if id(task) not in left_out]


def check_enough(splits: dict[str, list[Task]]) -> None:
    """Say before any training what the run will be unable to tell."""
    train, test = splits["train"], splits["test"]
    if not (train and any(map(_can_be_read, test))):
        raise InputError(
            "there are too few videos that can be read, with answered questions, to train on some and test on others; "
            "add questions about another video, or give --test"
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


def given_demonstrations(options: LearnOptions, splits: dict[str, list[Task]], folder: Path) -> list[Episode]:
    """The user's own, and those that a script made from evidence."""
    episodes = [episode for path in options.demonstrations for episode in read_episodes(path, options.videos)]
    episodes += episodes_in(folder / DEMONSTRATIONS)
    held_out = set(map(id, sharing_footage([x.task for x in episodes], splits["validation"] + splits["test"])))
    if held_out:
        log.warning(f"Left out {len(held_out)} demonstrations, which show footage that is held out")
    return [episode for episode in episodes if id(episode.task) not in held_out]


def episodes_in(path: Path, videos: str | None = None) -> list[Episode]:
    return read_episodes(path, videos) if path.stat().st_size else []


def _can_be_read(task: Task) -> bool:
    try:
        return bool(Clip(task.video, task.start, task.end))
    except VideoError:
        return False
