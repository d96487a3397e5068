"""From the user's videos, and perhaps their tracks, to batches of tasks."""

import functools
import logging
import math
import random
from collections.abc import Iterator, Sequence
from pathlib import Path

from vsrl.data_gen.batches import Batch, Exercise, FilterCounts, in_batches, ready_batches
from vsrl.data_gen.filters.balance import lopsided
from vsrl.data_gen.footage.asking import FILTERS, LOPSIDED, Candidate, ask_about, choose, windows_of
from vsrl.data_gen.footage.mot import labelled_things, video_of
from vsrl.data_gen.footage.mot_columns import Layout
from vsrl.data_gen.footage.remembered import detection_cost, remembered_things, things_in_stretch
from vsrl.data_gen.footage.things import Thing
from vsrl.data_gen.footage.writer import OPENINGS, Moment, Writer
from vsrl.data_gen.index import index_together
from vsrl.data_gen.options import GenerateOptions
from vsrl.data_gen.sources import SourceVideo, apportion, find_sources, leave_out, some_stretches, split_sources
from vsrl.envs import EnvSetup
from vsrl.memory import Indexes, build_indexes
from vsrl.memory.settings import Part
from vsrl.records import Mark, Task
from vsrl.support import InputError, VideoError, table_digest
from vsrl.support.progress import in_words, progress
from vsrl.video import Clip

CANDIDATES_PER_TASK = 30  # rare answers need many to choose from
PROPOSALS_AT_ONCE = 8
PROPOSED = "proposed"
SECONDS_A_TASK = 4  # of footage that is looked through

log = logging.getLogger(__name__)


class Footage:
    def __init__(self, options: GenerateOptions, setup: EnvSetup) -> None:
        assert options.videos
        self._options = options
        self._setup = setup
        self.filtered = FilterCounts()
        self.filtered.questions.update(dict.fromkeys(FILTERS, 0))
        self._sources = find_sources(options.videos, self.filtered.videos, options.fps)
        self._labelled: dict[str, tuple[list[Thing], Path]] = {}
        if options.tracks:
            self._sources = self._read_tracks()
        self._writer = Writer(options.writer or "", setup)
        self.videos = [source.clip.path for source in self._sources]
        self.given_tasks: list[Task] = []
        self.recipe = [[(x.name, x.clip.duration) for x in self._sources], list(map(table_digest, options.tracks))]

    def batches(self) -> list[Batch]:
        options = self._options
        if self._takes_stretches:
            stretches = self._stretches()
            usable = self._indexed([each for some in stretches.values() for each in some])
            splits = {split: [each for each in some if each in usable] for split, some in stretches.items()}
        else:
            splits = split_sources(self._indexed(self._sources), options.wanted)
        batches = ready_batches(self.exercises(splits))
        if options.reword_share:
            batches = [Batch(batch.content, functools.partial(self._reworded, batch)) for batch in batches]
        return [*batches, *self._proposals(splits)]

    def dry_run(self) -> None:
        sources = [x for some in self._stretches().values() for x in some] if self._takes_stretches else self._sources
        used, whole = (sum(source.clip.duration for source in each) for each in (sources, self._sources))
        log.info(f"Would ask about {in_words(used)} of the {in_words(whole)} of footage.")
        build_indexes(*self._to_index(sources), dry_run=True)
        if self._takes_stretches:
            seconds = used * detection_cost(self._setup, sources[0].clip)
            log.info(f"Expect about {in_words(seconds)} to find the objects in it.")

    def exercises(self, splits: dict[str, list[SourceVideo]]) -> list[Exercise]:
        exercises = [
            Exercise(split, self._task(f"{split}-{number:05}", each), each.asked.question.solve)
            for split, sources in splits.items()
            for number, each in enumerate(self._choose(split, sources))
        ]
        dropped = lopsided([(exercise.split, exercise.task) for exercise in exercises])
        self.filtered.questions[LOPSIDED] += len(dropped)
        kept = (exercise for exercise in exercises if exercise.task.id not in dropped)
        return sorted(kept, key=lambda exercise: (exercise.split, exercise.task.video, exercise.task.start))

    def _read_tracks(self) -> list[SourceVideo]:
        stretches = []
        layout = Layout(self._options.track_columns, self._options.first_class)
        for file in self._options.tracks:
            source = video_of(file, self._sources)
            if source.name in self._labelled:
                raise InputError(f"{file}: {source.name} has its tracks in {self._labelled[source.name][1]} already")
            things, stretch = labelled_things(file, source, self._options.kinds or ["person"], layout)
            self._labelled[source.name] = things, file
            stretches.append(stretch)
        self.filtered.videos += [
            f"{x.name}: no tracks are given" for x in self._sources if x.name not in self._labelled
        ]
        return stretches

    @functools.cached_property
    def _takes_stretches(self) -> bool:
        """Whether there is more footage than the tasks need, and no index of its objects is called for."""
        is_indexed = self._options.tracks or "objects" in self._parts_read
        needed = sum(map(self._stretch_count, self._options.wanted)) * self._stretch_seconds
        return not is_indexed and sum(source.clip.duration for source in self._sources) > needed

    @property
    def _stretch_seconds(self) -> int:
        return 2 * max(self._options.durations)

    def _stretch_count(self, split: str) -> int:
        return math.ceil(self._options.wanted[split] * SECONDS_A_TASK / self._stretch_seconds)

    def _stretches(self) -> dict[str, list[SourceVideo]]:
        options = self._options
        return {
            split: some_stretches(sources, self._stretch_count(split), self._stretch_seconds, f"{options.seed} {split}")
            for split, sources in split_sources(self._sources, options.wanted).items()
        }

    @property
    def _parts_read(self) -> tuple[Part, ...]:
        is_read = self._setup.videos_to_index([Task(id="any", video="any", question="any")])
        return self._setup.settings.memory.parts if is_read else ()

    def _to_index(self, sources: list[SourceVideo]) -> tuple[Indexes, list[Path]]:
        """With the parts that the tools read and, if whole videos are asked about, the objects."""
        settings, parts = self._setup.settings, self._parts_read
        if not (self._options.tracks or self._takes_stretches or "objects" in parts):
            parts += ("objects",)
        indexes = Indexes(settings.memory.model_copy(update={"parts": parts}), settings.perception)
        return indexes, list(dict.fromkeys(Path(source.clip.path) for source in sources if parts))

    def _indexed(self, sources: list[SourceVideo]) -> list[SourceVideo]:
        failed = index_together(*self._to_index(sources), self._options, self.filtered.videos)
        if not (sources := [source for source in sources if source.clip.path not in failed]):
            raise InputError(f"{self._options.videos}: none of its videos could be indexed")
        return sources

    def _things(self, source: SourceVideo) -> list[Thing]:
        if self._options.tracks:
            return self._labelled[source.name][0]
        if self._takes_stretches:
            return things_in_stretch(self._setup, source.clip)
        return remembered_things(self._setup, source.clip.path)

    def _choose(self, split: str, sources: list[SourceVideo]) -> list[Candidate]:
        options, filtered = self._options, self.filtered
        rng = random.Random(f"{options.seed} {split}")
        candidates = []
        per_second = CANDIDATES_PER_TASK * options.wanted[split] / (sum(x.clip.duration for x in sources) or 1)
        for source in progress(f"Asking ({split})", len(sources), "video", sources):
            if not (windows := windows_of(source, options.durations, rng)):
                leave_out(f"{source.name}: its {source.clip.duration:g} s for {split} are too short", filtered.videos)
                continue
            try:
                things = self._things(source)
                what = list(options.weights), options.kinds, per_second * source.clip.duration
                candidates += ask_about(source, things, windows, self._setup, *what, rng, filtered.questions)
            except VideoError as error:
                leave_out(str(error), filtered.videos)
        return choose(candidates, apportion(options.wanted[split], options.weights), rng, filtered.questions)

    def _task(self, id: str, candidate: Candidate) -> Task:
        source, start, duration, family, asked = candidate
        if self._options.tracks:
            answer_source = f"tracks: {self._labelled[source.name][1].name}"
        else:
            answer_source = f"model-labelled: {self._setup.settings.perception.detector}"
        return asked.question.as_task(
            **{"id": id, "video": source.clip.path, "start": start, "end": start + duration, "family": family},
            answer_source=answer_source,
            tolerance=asked.tolerance,
            mark=Mark(time=asked.about["time"], box=asked.about["box"]) if asked.is_marked else None,
            about=asked.about,
        )

    def _reworded(self, batch: Batch) -> list[Exercise]:
        exercises = batch.make()
        options = self._options
        some = [
            x.task
            for x in exercises
            if random.Random(f"{options.seed} reword {x.task.id}").random() < options.reword_share
        ]
        reworded = {task.id: task for task in self._writer.reword(some)}
        return [exercise._replace(task=reworded.get(exercise.task.id, exercise.task)) for exercise in exercises]

    def _proposals(self, splits: dict[str, list[SourceVideo]]) -> Iterator[Batch]:
        options = self._options
        for split, count in apportion(options.proposals, options.wanted).items():
            rng = random.Random(f"{options.seed} {split} proposals")
            windows = [(x, *window) for x in splits[split] for window in windows_of(x, options.durations, rng)]
            moments = []
            for number, (source, start, length) in enumerate(rng.choices(windows, k=count) if windows else ()):
                moment = Moment(
                    Clip(source.clip.path, start, start + length), rng.randrange(1, length), rng.choice(OPENINGS)
                )
                moments.append((f"{split}-{PROPOSED}-{number:05}", moment))
            for some in in_batches(moments, PROPOSALS_AT_ONCE):
                yield Batch([id for id, _ in some], functools.partial(self._propose, split, some))

    def _propose(self, split: str, moments: Sequence[tuple[str, Moment]]) -> list[Exercise]:
        exercises = []
        shared = {"family": PROPOSED, "answer_source": f"model-labelled: {self._writer.name}"}
        for (id, (clip, *_)), question in zip(moments, self._writer.propose([x for _, x in moments]), strict=True):
            if question:
                task = question.as_task(
                    id=id, video=clip.path, start=clip.start, end=clip.start + clip.duration, **shared
                )
                exercises.append(Exercise(split, task, question.solve))
        return exercises
