"""How long each stage will take, from a few passes of the model that are timed on this machine."""

import functools
import math
import time
from collections.abc import Callable
from statistics import fmean
from typing import NamedTuple

import torch

from vsrl.agent import Policy, roll_out
from vsrl.data_gen.own.splits import Splits
from vsrl.data_gen.teachers.script import answer_at_once
from vsrl.envs import EnvSetup
from vsrl.envs.controls import with_even_frames
from vsrl.models import VLM, Trace, score
from vsrl.models.tokens import Image, images_in
from vsrl.pipelines.learn.check.looks import Sample
from vsrl.pipelines.learn.choices import batch_of
from vsrl.pipelines.learn.inputs import Inputs
from vsrl.pipelines.learn.reinforce import PATIENCE
from vsrl.pipelines.learn.rounds import BATCH, epochs_for, round_sizes
from vsrl.records import Episode, Task

COUNTED = 48  # questions of a split, in whole videos, whose frames are counted
TIMED = 8  # episodes
GROUP = 1.5  # times the tokens of one episode, since those of a group have most in common
LOADS = 11  # of the model, in a run


class Cost(NamedTuple):
    """Seconds for an episode. The tower's are spent once on a question, and the others each time."""

    tower: dict[str, float]  # by split
    play: float
    train: float
    frames: float


class Forecast:
    def __init__(self, inputs: Inputs, splits: Splits, sample: Sample, vlm: VLM) -> None:
        self._inputs, self._splits, self._sample, self._vlm = inputs, splits, sample, vlm
        self._tower_seconds: dict[tuple[int, ...], float] = {}  # by a picture's shape

    def seconds(self, to_load: float) -> dict[str, float]:
        """By stage. The policy is taken to follow the plans that the sample has confirmed."""
        inputs, sections = self._inputs, self._inputs.sections
        train, validation, test = (len(self._splits[split]) for split in ("train", "validation", "test"))
        policy = self._cost(inputs.setup, self._likely_episodes())

        sizes = round_sizes(train, inputs.search.rounds)
        epochs = [float(sections["sft"].get("num_train_epochs", epochs_for(train, x))) for x in (False, True)]
        demonstrations = sum(sizes[:-1]) * epochs[0] + sizes[-1] * epochs[1]
        grpo = sections["grpo"]
        steps, between = int(grpo["max_steps"]), int(grpo["validation_steps"])
        steps = steps if "max_steps" in inputs.options.grpo else min(steps, PATIENCE * between)
        groups = steps * batch_of(grpo, inputs.processes) / int(grpo["num_generations"])
        new_frames = test * policy.tower["test"] + validation * policy.tower["validation"]
        plays = (2 * policy.play + self._untrained_play) * (test + validation)
        plays += policy.play * validation * (steps // between)
        shared = {
            "search": self._search(sizes, policy),
            "imitation": demonstrations * policy.train,
            "GRPO": groups * GROUP * ((1 + int(grpo.get("resample", 0))) * policy.play + policy.train),
            "evaluations": new_frames + plays,
            "controls": self._controls(policy, demonstrations) if inputs.options.controls else 0,
        }
        return {stage: each / inputs.processes for stage, each in shared.items()} | {"loading": LOADS * to_load}

    def _search(self, sizes: list[int], policy: Cost) -> float:
        """Readings grow about as the root of the questions, as upper bounds shrink. Those of the sample are kept."""
        searched = min(sizes[-1], self._inputs.search.questions or sizes[-1])
        reading = self._sample.seconds * max(math.sqrt(searched / len(self._sample.tasks)) - 1, 0)
        plays = BATCH * self._untrained_play + sum(sizes[1:]) * policy.play
        return reading + plays + sizes[-1] * policy.tower["train"]

    def _controls(self, policy: Cost, demonstrations: float) -> float:
        """`uniform` is trained and played. `blank_frames` and `no_tools` are only played."""
        setup = EnvSetup(with_even_frames(self._inputs.setup, max(math.ceil(policy.frames), 1)).settings)
        uniform = self._cost(setup, {split: _guesses(setup, tasks) for split, tasks in self._counted.items()})
        training = demonstrations * uniform.train + len(self._splits["train"]) * uniform.tower["train"]
        plays = uniform.play + uniform.tower["test"] + policy.play + self._untrained_play
        return training + len(self._splits["test"]) * plays

    @functools.cached_property
    def _counted(self) -> Splits:
        """Whole videos, since their questions share frames. Ids are made unique among the splits."""
        setup = self._inputs.setup
        counted = {}
        for split, tasks in self._splits.items():
            ready = [x for x in tasks if not any(map(setup.indexes.problem, setup.videos_to_index([x])))]
            some = sorted(ready or self._sample.tasks, key=lambda task: task.video)[:COUNTED]
            counted[split] = [task.model_copy(update={"id": f"{split} {task.id}"}) for task in some]
        return counted

    def _likely_episodes(self) -> dict[str, list[Episode]]:
        demonstration = functools.partial(self._sample.expert.demonstration, reads=False)
        return {
            split: list(filter(None, map(demonstration, tasks))) or _guesses(self._inputs.setup, tasks)
            for split, tasks in self._counted.items()
        }

    @functools.cached_property
    def _untrained_play(self) -> float:
        tasks, policy = self._sample.tasks[: 2 * TIMED], Policy(self._vlm, self._inputs.setup)
        self._vlm.vision.features([x for each in _guesses(policy.setup, tasks) for x in _images(policy.replay(each))])
        return _seconds(lambda: roll_out(policy, tasks)) / len(tasks)

    def _cost(self, setup: EnvSetup, episodes: dict[str, list[Episode]]) -> Cost:
        vlm, policy = self._vlm, Policy(self._vlm, setup)
        began = time.perf_counter()
        traces = {split: list(map(policy.replay, each)) for split, each in episodes.items()}
        rendering = (time.perf_counter() - began) / sum(map(len, traces.values()))
        tower = {
            split: sum(map(self._to_encode, {image for trace in each for image in _images(trace)})) / len(each)
            for split, each in traces.items()
        }
        # The control trains on a video's questions together, and the policy on any.
        timed = traces["train"][:: max(len(traces["train"]) // TIMED, 1) if setup.tools else 1][:TIMED]
        vlm.vision.features([image for trace in timed for image in _images(trace)])
        size = int(self._inputs.sections["sft"]["per_device_train_batch_size"])
        batches = [timed[start : start + size] for start in range(0, len(timed), size)]

        def learn(batch: list[Trace]) -> None:
            with torch.autocast(vlm.device.type, vlm.network.dtype, enabled=vlm.network.dtype != torch.float32):
                loss = score(vlm, vlm.network, batch).logprobs.sum()
            loss.backward()

        learn(batches[0])  # the first pass is slower
        train = _seconds(lambda: list(map(learn, batches))) / len(timed)
        vlm.network.zero_grad()
        # A pass with no gradient is a third of the work, and the turns are taken to be as long as the untrained ones.
        play = rendering + train / 3 + (self._untrained_play if setup.tools else 0)
        return Cost(tower, play, train, fmean(len(episode.frames) for episode in episodes["train"]))

    def _to_encode(self, image: Image) -> float:
        if self._vlm.vision.has(image):
            return 0
        if (shape := image.pixels.shape) not in self._tower_seconds:
            self._tower_seconds[shape] = _seconds(lambda: self._vlm.vision.features([image]))
        return self._tower_seconds[shape]


def _guesses(setup: EnvSetup, tasks: list[Task]) -> list[Episode]:
    return [answer_at_once(setup, task, str(task.answer)) for task in tasks]


def _images(trace: Trace) -> list[Image]:
    return images_in(trace.tokens)


def _seconds(work: Callable[[], object]) -> float:
    began = time.perf_counter()
    work()
    if torch.accelerator.is_available():
        torch.accelerator.synchronize()
    return time.perf_counter() - began
