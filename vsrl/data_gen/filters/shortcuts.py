"""The filters for questions that a model answers with no video, or from the overview alone."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from vsrl.envs import EnvSetup, RunningEpisode
from vsrl.perception.backends import backends
from vsrl.records import Task
from vsrl.rewards.outcome import accuracy, final_answer
from vsrl.support import VideoError
from vsrl.video import render_all

NO_VIDEO, OVERVIEW = "answered with no video", "answered from the overview"
ANSWER_TOKENS = 12
HABIT_SHARE = 0.25


class Reply(NamedTuple):
    answer: str | None  # in normal form
    is_right: bool


def try_shortcuts(model: str, setup: EnvSetup, tasks: Sequence[Task]) -> list[dict[str, Reply]]:
    """A task that is meant to need no tool is not tried on its overview."""
    replies: list[dict[str, Reply]] = [{} for _ in tasks]
    for name, control in ((NO_VIDEO, EnvSetup(setup.settings, no_video=True)), (OVERVIEW, setup)):
        wanted = (row for row, task in enumerate(tasks) if name == NO_VIDEO or task.needs_tools is not False)
        opened = {row: RunningEpisode(control, tasks[row], max_steps=1) for row in wanted}
        pixels = render_all(frame for each in opened.values() for frame in each.observation.frames)
        prompts = {
            row: [*(part if isinstance(part, str) else pixels[part] for part in parts), "\nAnswer briefly."]
            for row, each in opened.items()
            if each.stop is None and (parts := each.observation.parts())
        }
        prompts = {row: parts for row, parts in prompts.items() if not any(isinstance(x, VideoError) for x in parts)}
        with backends.use("observer", model, setup.settings.perception.concurrency) as checker:
            said = checker.reply(list(prompts.values()), ANSWER_TOKENS) if prompts else []
        for row, text in zip(prompts, said, strict=True):
            opened[row].ask_for_answer()
            opened[row].step(f"Answer: {text}")
            task = tasks[row]
            episode = opened[row].episode()
            replies[row][name] = Reply(final_answer(task, episode), accuracy(task, episode) == 1)
    return replies


def known_answers(tried: Sequence[tuple[Task, Reply]]) -> set[str]:
    """The ids of the tasks that the model got right, other than by habit.

    A model that always says yes is right on every yes. To drop those would leave only the noes, so an answer that it
    also gives to many of the family's other questions counts as luck.
    """
    right = Counter[object]()
    wrong = Counter[object]()
    sizes = Counter(task.family for task, _ in tried)
    for task, reply in tried:
        (right if reply.is_right else wrong)[task.family, reply.answer] += 1

    def is_habit(family: str | None, answer: str | None) -> bool:
        return wrong[family, answer] > HABIT_SHARE * (sizes[family] - right[family, answer])

    return {task.id for task, reply in tried if reply.is_right and not is_habit(task.family, reply.answer)}
