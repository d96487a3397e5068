"""`vsrl generate`: plan the videos, plant and film each, and write the tasks and demonstrations."""

import logging
import random
from collections import defaultdict
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from vsrl.data_gen.backgrounds import Source, drawn_scene, split_footage
from vsrl.data_gen.families import FAMILIES
from vsrl.data_gen.film import write_video
from vsrl.data_gen.options import GenerateOptions
from vsrl.data_gen.planner_teacher import ask_the_observer
from vsrl.data_gen.question import Question
from vsrl.data_gen.scene import Scene
from vsrl.data_gen.teacher import demonstrate, guess
from vsrl.envs import Environment, load_settings
from vsrl.errors import InputError
from vsrl.machine import usable_cores
from vsrl.memory import build_indexes
from vsrl.progress import progress
from vsrl.records import Episode, Task, write_episodes, write_tasks
from vsrl.shards import Unfinished
from vsrl.stopping import stop_if_asked

QUESTIONS_PER_VIDEO = 3
DEMONSTRATIONS = "demonstrations.jsonl"

Asked = list[tuple[Task, Question]]

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Plan:
    """One video to make."""

    name: str
    split: str
    family: str
    numbers: range  # of its questions, among those of its split and family
    duration: int
    source: Source | None
    start: int


def generate(options: GenerateOptions) -> None:
    environment = Environment(load_settings(options.env))
    counts = {"train": options.train, "validation": options.validation, "test": options.test}
    files = [options.output / name for name in (DEMONSTRATIONS, *(f"{split}.jsonl" for split in counts))]
    is_resumed = any(options.output.glob(".unfinished-*"))
    if not (options.overwrite or is_resumed) and (found := next((path for path in files if path.exists()), None)):
        raise InputError(f"{found} exists; choose another --output, or pass --overwrite")
    if not any(counts.values()):
        raise InputError("train, validation and test are all 0, so there is nothing to generate")
    plans = list(_plan({split: count for split, count in counts.items() if count}, options))
    recipe = options.model_dump(mode="json", exclude={"output", "overwrite", "shard", "shards", "env"})
    sources = sorted({(plan.source.name, plan.source.clip.duration) for plan in plans if plan.source})
    recipe |= {"env": environment.settings.model_dump(mode="json"), "sources": sources}
    work = Unfinished(options.output, recipe, options.overwrite)
    for path in files:  # they would describe videos that are about to change
        path.unlink(missing_ok=True)

    # In this order, neighbours reuse each other's decoded footage.
    plans.sort(key=lambda plan: (plan.source.name, plan.start) if plan.source else ("", 0))
    made = _make_all("Generating", options.own(plans), environment, options, work)
    own_tasks = (task for pairs in made for task, _ in pairs)
    build_indexes(environment.indexes, environment.videos_to_index(own_tasks))
    work.mark(f"shard-{options.shard}-of-{options.shards}")
    with work.alone(options.shards):
        if not all(work.has(f"shard-{shard}-of-{options.shards}") for shard in range(options.shards)):
            log.info(f"Shard {options.shard} is done. The last one to finish writes the tasks.")
            return
        if options.shards > 1:  # planting again is quick, and no video is filmed twice
            made = _make_all("Gathering", plans, environment, options, work)
        asked: dict[str, Asked] = {split: [] for split in counts}
        for plan, pairs in zip(plans, made, strict=True):
            asked[plan.split] += pairs
        _write(asked, environment, options)
        work.remove()


def _make_all(
    title: str, plans: Sequence[Plan], environment: Environment, options: GenerateOptions, work: Unfinished
) -> list[Asked]:
    with ThreadPoolExecutor(usable_cores()) as pool:
        made = pool.map(lambda plan: _make(plan, environment, options, work), plans)
        return list(progress(title, len(plans), "video", made))


def _write(asked: dict[str, Asked], environment: Environment, options: GenerateOptions) -> None:
    demonstrations = _demonstrate_all(asked["train"], environment, options)
    random.Random(options.seed).shuffle(demonstrations)  # so that any first rows are a fair sample
    for split, pairs in asked.items():
        random.Random(options.seed).shuffle(pairs)
        write_tasks(options.output / f"{split}.jsonl", (task for task, _ in pairs))
    write_episodes(options.output / DEMONSTRATIONS, demonstrations)
    log.info(f"Wrote {', '.join(f'{len(pairs)} {split}' for split, pairs in asked.items())} tasks to {options.output}")


def _demonstrate_all(asked: Asked, environment: Environment, options: GenerateOptions) -> list[Episode]:
    answers, episodes = defaultdict(list), []
    for task, question in asked:
        answers[task.family].append(question.answer)
    for task, question in progress("Demonstrating", len(asked), "task", asked):
        rng = random.Random(f"{options.seed} {task.id}")
        if rng.random() < options.guess_share and question.needs_tools:
            # Drawn from all the answers of its family, so that it tells nothing of this task's.
            episodes.append(guess(environment, task, rng.choice(answers[task.family])))
        elif not environment.settings.text_only:
            episodes.append(
                demonstrate(environment, task, question, rng, options.recovery_share, options.budget_end_share)
            )
        elif episode := ask_the_observer(environment, task):
            episodes.append(episode)
    if len(episodes) < len(asked):
        log.warning(f"{len(asked) - len(episodes)} of {len(asked)} tasks have no demonstration: the observer was wrong")
    return episodes


def _plan(counts: dict[str, int], options: GenerateOptions) -> Iterator[Plan]:
    footage = None
    if options.videos:
        footage = split_footage(options.videos, list(counts), random.Random(options.seed), options.output)
    for split, total in counts.items():
        rng, made = random.Random(f"{options.seed} {split}"), 0
        for family, count in _apportion(total, options.families).items():
            for first in range(0, count, QUESTIONS_PER_VIDEO):
                duration = rng.choice(options.durations)
                source = footage[split][made % len(footage[split])] if footage else None
                start = rng.randint(0, max(int(source.clip.duration) - duration, 0)) if source else 0
                numbers = range(first, min(first + QUESTIONS_PER_VIDEO, count))
                yield Plan(f"{split}-{made:05}", split, family, numbers, duration, source, start)
                made += 1


def _apportion(total: int, weights: dict[str, float]) -> dict[str, int]:
    counts: dict[str, int] = {}
    weight_left = sum(weights.values())
    for name, weight in weights.items():
        counts[name] = round((total - sum(counts.values())) * weight / weight_left)
        weight_left -= weight
    return counts


def _make(plan: Plan, environment: Environment, options: GenerateOptions, work: Unfinished) -> Asked:
    rng, size = random.Random(f"{options.seed} {plan.name}"), options.size
    background = plan.source.excerpt(plan.start, size) if plan.source else drawn_scene(rng, size, plan.duration)
    width, height = background(0).size
    scene = Scene(rng, plan.duration, width / height, environment.overview_times(plan.duration))
    edges = [1 + (plan.duration - 1) * part // QUESTIONS_PER_VIDEO for part in range(QUESTIONS_PER_VIDEO + 1)]
    questions = []
    for number, part in zip(plan.numbers, rng.sample(range(QUESTIONS_PER_VIDEO), len(plan.numbers)), strict=True):
        scene.stretch = range(edges[part], edges[part + 1])
        scene.deal = f"{options.seed} {plan.split} {plan.family}", number
        questions.append(FAMILIES[plan.family](scene))

    path = options.output.resolve() / "videos" / f"{plan.name}.mp4"
    if not (work.has(plan.name) and path.exists()):
        stop_if_asked()
        write_video(path, scene, background)
        work.mark(plan.name)
    pairs = []
    for index, question in enumerate(questions):
        row = {
            "id": f"{plan.name}-{index}",
            "video": str(path),
            "question": question.text,
            "answer": question.answer,
            "family": plan.family,
            "evidence": question.evidence,
            "needs_tools": question.needs_tools,
            "background": plan.source.name if plan.source else "drawn",
        }
        pairs.append((Task.model_validate(row), question))
    return pairs
