"""The demonstrations of the control that sees even frames, and has no tools."""

import itertools
import random
from collections import defaultdict

from vsrl.data_gen.teachers.script import answer_at_once
from vsrl.envs import EnvSetup
from vsrl.records import Episode, Task

RUN = 4  # questions about one video that stand together, since a batch reads the frames that they share once


def answers_to_imitate(setup: EnvSetup, tasks: list[Task], most: int, seed: int) -> list[Episode]:
    """In the order to train on."""
    by_video = defaultdict(list)
    for task in tasks:
        by_video[task.video, task.start, task.end].append(task)
    runs = [same[start : start + RUN] for same in by_video.values() for start in range(0, len(same), RUN)]
    random.Random(seed).shuffle(runs)
    runs.sort(key=lambda run: len(run) < RUN)  # so that the whole runs stay within their batches
    return [answer_at_once(setup, task, str(task.answer)) for task in itertools.islice(itertools.chain(*runs), most)]
