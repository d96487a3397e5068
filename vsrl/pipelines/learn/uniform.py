"""The control that sees even frames, and has no tools."""

import itertools
import random
from collections import defaultdict

from vsrl.data_gen.teachers.script import answer_at_once
from vsrl.envs import EnvSetup
from vsrl.envs.controls import with_even_frames
from vsrl.pipelines.learn.choices import batch_of
from vsrl.pipelines.learn.options import Section
from vsrl.pipelines.learn.training import Training
from vsrl.records import Episode, Task, write_episodes
from vsrl.train import sft
from vsrl.train.options import SFTOptions

RUN = 4  # questions about one video that stand together, since a batch reads the frames that they share once


def train_control(training: Training, frames: int, policy_steps: int) -> str:
    """With no tools, but as many steps as the policy took, and as many frames, each as large as its largest."""
    earlier = training.state.earlier_uniform and str(training.folder / training.state.earlier_uniform)
    if (steps := policy_steps - training.state.earlier_steps["uniform"]) <= 0 and earlier:
        return earlier
    control = with_even_frames(training.inputs.setup, frames).settings
    demonstrations = training.data / "uniform.jsonl"
    values = {"model": earlier or training.options.model, "demonstrations": str(demonstrations)}
    section: Section = {"train_sampling_strategy": "sequential", "env": control.model_dump(mode="json")}
    section |= (
        {} if "num_train_epochs" in training.options.uniform else {"max_steps": steps}
    ) | training.inputs.sections["uniform"]
    most = int(section.get("max_steps", len(training.tasks))) * batch_of(section, training.ranks.size)

    def write() -> None:
        if not demonstrations.exists():
            write_episodes(demonstrations, answers_to_imitate(EnvSetup(control), training.tasks, most, training.seed))

    training.ranks.on_first(write)
    return training.train("uniform", sft.sft, SFTOptions, values | section)


def answers_to_imitate(setup: EnvSetup, tasks: list[Task], most: int, seed: int) -> list[Episode]:
    """In the order to train on."""
    by_video = defaultdict(list)
    for task in tasks:
        by_video[task.video, task.start, task.end].append(task)
    runs = [same[start : start + RUN] for same in by_video.values() for start in range(0, len(same), RUN)]
    random.Random(seed).shuffle(runs)
    runs.sort(key=lambda run: len(run) < RUN)  # so that the whole runs stay within their batches
    return [answer_at_once(setup, task, str(task.answer)) for task in itertools.islice(itertools.chain(*runs), most)]
