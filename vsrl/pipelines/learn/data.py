"""The splits of a run, and the demonstrations that it is given."""

import logging
from pathlib import Path

from vsrl.data_gen import GenerateOptions, generate
from vsrl.data_gen.generate import DEMONSTRATIONS
from vsrl.data_gen.options import SPLITS
from vsrl.envs import EnvSetup
from vsrl.memory import build_indexes
from vsrl.pipelines.learn.options import LearnOptions
from vsrl.records import Episode, Task, read_episodes, read_tasks, write_tasks
from vsrl.support import InputError, VideoError
from vsrl.video import Clip
from vsrl.video.sharing import originals, sharing_footage

# The share of a table that is held out, and the most tasks, since every one is played several times.
HELD_OUT = {"validation": (0.12, 100), "test": (0.2, 400)}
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


def split_tasks(options: LearnOptions, given: dict[str, list[Task]], setup: EnvSetup, folder: Path) -> None:
    """Write each split, and a demonstration of each training task that has evidence."""
    total = len(given["train"])
    sizes = {
        split: 0 if split in given else max(min(round(share * total), most), 1)
        for split, (share, most) in HELD_OUT.items()
    }
    plan = GenerateOptions(
        **options.model_dump(include={"tasks", "videos", "columns", "seed"}),
        **sizes,
        train=max(total - sum(sizes.values()), 1),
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
    for split in given.keys() & HELD_OUT.keys():
        build_indexes(setup.indexes, setup.videos_to_index(given[split]))
        write_tasks(folder / f"{split}.jsonl", given[split])


def read_splits(folder: Path) -> dict[str, list[Task]]:
    """With an answer each. A split that got no video is empty."""
    files = {split: folder / f"{split}.jsonl" for split in SPLITS}
    return {
        split: [task for task in read_tasks(path) if task.answer is not None] if path.stat().st_size else []
        for split, path in files.items()
    }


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
    given = [episode for path in options.demonstrations for episode in read_episodes(path, options.videos)]
    held_out = {id(task) for task in sharing_footage([x.task for x in given], splits["validation"] + splits["test"])}
    if held_out:
        log.warning(f"Left out {len(held_out)} of your demonstrations, which show footage that is held out")
    return [x for x in given if id(x.task) not in held_out] + episodes_in(folder / DEMONSTRATIONS)


def episodes_in(path: Path, videos: str | None = None) -> list[Episode]:
    return read_episodes(path, videos) if path.stat().st_size else []


def _can_be_read(task: Task) -> bool:
    try:
        return bool(Clip(task.video, task.start, task.end))
    except VideoError:
        return False
