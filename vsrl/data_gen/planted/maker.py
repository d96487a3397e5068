"""Questions about planted instances: choose the videos, and plant and film each."""

import functools
import logging
import random
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace

from vsrl.data_gen.batches import Batch, Exercise, FilterCounts, in_batches
from vsrl.data_gen.options import GenerateOptions
from vsrl.data_gen.planted.backgrounds import drawn_scene, excerpt, split_backgrounds
from vsrl.data_gen.planted.families import ALL_FAMILIES, NEEDLE, ONE_A_VIDEO, needle
from vsrl.data_gen.planted.render import write_video
from vsrl.data_gen.planted.scene import Scene
from vsrl.data_gen.planted.wordings import WORDINGS, reworded
from vsrl.data_gen.sources import SourceVideo, apportion, find_sources
from vsrl.envs import EnvSetup
from vsrl.memory import build_indexes
from vsrl.records import Task
from vsrl.support import InputError
from vsrl.support.machine import usable_cores
from vsrl.support.progress import in_words
from vsrl.support.stopping import stop_if_asked

QUESTIONS_PER_VIDEO = 3
VIDEOS_PER_BATCH = 32
PLANTED = "planted"

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class VideoSpec:
    """One video to make."""

    name: str
    split: str
    family: str
    numbers: range  # of its questions, among those of its split and family
    duration: int
    source: SourceVideo | None
    start: int


class Planted:
    def __init__(self, options: GenerateOptions, setup: EnvSetup) -> None:
        self._options = options
        self._setup = setup
        self.filtered = FilterCounts()
        if NEEDLE in options.weights and not setup.tools.keys() >= {"search", "seek"}:
            raise InputError(f"families: `{NEEDLE}` needs the tools `search` and `seek`, as in envs/long.yaml")
        # In this order, neighbours reuse each other's decoded footage.
        self._specs = sorted(
            self._choose_videos(), key=lambda spec: (spec.source.name, spec.start) if spec.source else ("", 0)
        )
        self.recipe = sorted({(spec.source.name, spec.source.clip.duration) for spec in self._specs if spec.source})
        self.videos = list(dict.fromkeys(spec.source.clip.path for spec in self._specs if spec.source))
        self.given_tasks: list[Task] = []

    def batches(self) -> list[Batch]:
        size = min(VIDEOS_PER_BATCH, max(len(self._specs) // self._options.shards, 1))
        return [
            Batch([spec.name for spec in specs], functools.partial(self._make_all, specs))
            for specs in in_batches(self._specs, size)
        ]

    def dry_run(self) -> None:
        length, tasks = in_words(sum(spec.duration for spec in self._specs)), sum(self._options.wanted.values())
        log.info(f"Would make {len(self._specs)} videos, of {length} in all, for {tasks} tasks.")

    def _choose_videos(self) -> Iterator[VideoSpec]:
        options, footage = self._options, None
        if options.videos:
            sources = find_sources(options.videos, self.filtered.videos, options.fps, made=options.output / "videos")
            footage = split_backgrounds(sources, list(options.wanted), random.Random(options.seed))
        for split, total in options.wanted.items():
            rng = random.Random(f"{options.seed} {split}")
            made = 0
            for family, count in apportion(total, options.weights).items():
                first = 0
                while first < count:
                    duration = rng.choice(options.durations)
                    source = footage[split][made % len(footage[split])] if footage else None
                    start = rng.randint(0, max(int(source.clip.duration) - duration, 0)) if source else 0
                    together = 1 if family in ONE_A_VIDEO else _stretches_in(family, duration)
                    numbers = range(first, min(first + together, count))
                    yield VideoSpec(f"{split}-{made:05}", split, family, numbers, duration, source, start)
                    first, made = numbers.stop, made + 1

    def _make_all(self, specs: Sequence[VideoSpec]) -> list[Exercise]:
        with ThreadPoolExecutor(usable_cores()) as pool:
            exercises = [exercise for made in pool.map(self._make, specs) for exercise in made]
        build_indexes(self._setup.indexes, self._setup.videos_to_index(exercise.task for exercise in exercises))
        return exercises

    def _make(self, spec: VideoSpec) -> list[Exercise]:
        options = self._options
        rng = random.Random(f"{options.seed} {spec.name}")
        size = options.size
        if spec.source:  # with only a few backgrounds to train on, a policy takes any new one's colours for a ball's
            varying = random.Random(f"{options.seed} {spec.name} colours") if spec.split == "train" else None
            background = excerpt(spec.source, spec.start, size, varying)
        else:
            background = drawn_scene(rng, size, spec.duration)
        width, height = background(0).size
        scene = Scene(rng, spec.duration, width / height, self._setup.overview_times(spec.duration))
        parts = _stretches_in(spec.family, spec.duration)
        edges = [1 + (spec.duration - 1) * part // parts for part in range(parts + 1)]
        questions = []
        for number, part in zip(spec.numbers, rng.sample(range(parts), len(spec.numbers)), strict=True):
            scene.stretch = range(edges[part], edges[part + 1])
            scene.question_key = f"{options.seed} {spec.split} {spec.family}", number
            question = ALL_FAMILIES[spec.family](scene)
            if options.vary_wording and spec.family in WORDINGS:
                wording_rng = random.Random(f"{scene.question_key} wording")  # so that the videos stay the same
                question = replace(question, text=reworded(spec.family, spec.split, question.slots, wording_rng))
            questions.append(question)

        path = options.output.resolve() / "videos" / f"{spec.name}.mp4"
        if not path.exists():
            stop_if_asked()
            write_video(path, scene, background)
        shared = {"video": str(path), "family": spec.family, "answer_source": PLANTED}
        shared["background"] = spec.source.name if spec.source else "drawn"
        return [
            Exercise(spec.split, question.as_task(id=f"{spec.name}-{index}", **shared), question.solve)
            for index, question in enumerate(questions)
        ]


def _stretches_in(family: str, duration: int) -> int:
    """Each has room for a question."""
    return needle.questions_in(duration) if family == NEEDLE else QUESTIONS_PER_VIDEO
