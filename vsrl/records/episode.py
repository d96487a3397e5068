"""What a policy saw and did, and files of such episodes."""

import dataclasses
import os
from collections.abc import Callable, Iterable
from enum import StrEnum
from pathlib import Path
from pkgutil import resolve_name
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, Field

from vsrl.records.frame import Frame
from vsrl.records.old_clock import has_old_clock, migrated_episode
from vsrl.records.paths import absolute_from, finding_in, relative_to
from vsrl.records.task import Task
from vsrl.records.units import format_seconds
from vsrl.support import InputError, read_jsonl, validate, write_jsonl
from vsrl.support.files import copy_file


class Stop(StrEnum):
    ANSWERED = "answered"
    BUDGET = "budget"  # it was asked for its answer, and called a tool instead
    CONTEXT = "context"  # the first observation alone fills the model's context
    FAILED = "failed"  # the video cannot be read or a server failed, which says nothing about the policy


class Record(BaseModel):
    model_config = ConfigDict(frozen=True)


class Observation(Record):
    text: str = ""
    frames: tuple[Frame, ...] = ()
    reminder: str = ""  # the question again, which is no part of a tool's result

    @property
    def words(self) -> str:
        return "\n".join(filter(None, (self.text, self.reminder)))

    def parts(self) -> list[str | Frame]:
        """Each frame after its time, and then the text: the order in which every policy is shown them."""
        parts: list[str | Frame] = []
        for frame in self.frames:
            parts += ["Picture:" if frame.time is None else f"{format_seconds(frame.time)}:", frame, "\n"]
        return [*parts, self.words] if self.words else parts[:-1]

    def as_text(self) -> str:
        return "".join(part if isinstance(part, str) else " [image]" for part in self.parts())


class Step(Record):
    """One turn of the policy, and the environment's reply. The last turn has no reply."""

    action: str
    tool: str | None = None
    arguments: dict[str, Any] = {}
    result: dict[str, Any] | None = None
    error: str | None = None
    observation: Observation | None = None
    flaw: str | None = None  # how it breaks the protocol's format, though it was understood
    is_repeat: bool = False  # whether earlier calls had shown all of its frames
    parallel: tuple["Step", ...] = ()  # one for each call, if it makes several. `tool` is then the first one's

    @property
    def calls(self) -> tuple["Step", ...]:
        """Each call that the environment replied to, as a step of its own."""
        return self.parallel or ((self,) if self.tool and self.observation else ())


class Episode(Record):
    task: Task
    environment: dict[str, Any]
    max_steps: int
    duration: float | None = None  # of the video, unless it cannot be read
    opening: Observation
    steps: tuple[Step, ...]
    stop: Stop
    answer: str | None = None
    confidence: float | None = None
    failure: str | None = None
    tokens: int | None = None  # that the policy read and wrote
    is_cut_off: bool = False  # whether its last turn met the limit on tokens
    is_seen: bool = False  # whether the policy was trained on the task's footage. Only an evaluation says so
    # Its last digits depend on the batch, which a saved episode does not. So it is stored with the scores.
    answer_logprob: float | None = Field(None, exclude=True)

    @property
    def observations(self) -> list[Observation]:
        return [self.opening, *(step.observation for step in self.steps if step.observation)]

    @property
    def frames(self) -> list[Frame]:
        return [frame for observation in self.observations for frame in observation.frames]

    @property
    def calls(self) -> list[Step]:
        return [call for step in self.steps for call in step.calls]

    @property
    def tool_calls(self) -> int:
        return len(self.calls)

    def transcript(self) -> list[tuple[str, str, tuple[Frame, ...]]]:
        """Who spoke, what they said and the frames that they showed, in order."""
        entries = [("task", self.opening.text or self.task.text, self.opening.frames)]
        for step in self.steps:
            entries.append(("policy", step.action, ()))
            if step.observation:
                entries.append(("tool", step.observation.text, step.observation.frames))
        ending = self.failure or ("No answer." if self.answer is None else f"It answered {self.answer!r}.")
        truth = "" if self.task.answer is None else f" The true answer is {self.task.answer!r}."
        return [*entries, ("end", ending + truth, ())]

    def __str__(self) -> str:
        lines = []
        for speaker, text, frames in self.transcript():
            times = ["picture" if frame.time is None else format_seconds(frame.time) for frame in frames]
            shown = [f"[frames: {', '.join(times)}]"] if frames else []
            for number, line in enumerate([*shown, *text.splitlines()]):
                lines.append(f"{'' if number else speaker:>6} | {line}")
        return "\n".join(lines)

    def _repr_html_(self) -> str:
        return resolve_name("vsrl.video.notebook:episode_html")(self)  # which imports this module

    def with_frames(self, convert: Callable[[Frame], Frame]) -> Self:
        def converted(observation: Observation | None) -> Observation | None:
            return observation and observation.model_copy(update={"frames": tuple(map(convert, observation.frames))})

        def in_steps(steps: tuple[Step, ...]) -> tuple[Step, ...]:
            changes = ({"observation": converted(x.observation), "parallel": in_steps(x.parallel)} for x in steps)
            return tuple(step.model_copy(update=each) for step, each in zip(steps, changes, strict=True))

        return self.model_copy(update={"opening": converted(self.opening), "steps": in_steps(self.steps)})

    def with_task(self, task: Task) -> Self:
        """With the same task as it is now, whose labels may have been corrected and whose files moved."""
        files = {self.task.video: task.video, self.task.image: task.image}
        return self.with_paths(lambda path: files.get(path) or path).model_copy(update={"task": task})

    def with_paths(self, convert: Callable[[str], str]) -> Self:
        moved = self.with_frames(lambda frame: dataclasses.replace(frame, path=convert(frame.path)))
        return moved.model_copy(update={"task": self.task.with_paths(convert)})


def read_episodes(path: str | os.PathLike[str], videos: str | os.PathLike[str] | None = None) -> list[Episode]:
    """`videos` is the folder that their videos have been moved to."""
    path = Path(path)
    absolute = absolute_from(path.parent)
    episodes, are_old = [], []
    for line, row in read_jsonl(path, with_version=True):
        are_old.append(has_old_clock(row))
        if "steps" not in row and "question" in row:
            raise InputError(f"{path}: holds tasks, not episodes; `vsrl generate` writes demonstrations.jsonl")
        episodes.append(validate(Episode, row, f"{path}, line {line}").with_paths(absolute))
    if not episodes:
        raise InputError(f"{path}: holds no episodes")
    if videos and (move := finding_in(Path(videos), [episode.task.video for episode in episodes])):
        episodes = [episode.with_paths(move) for episode in episodes]
    return [migrated_episode(each) if is_old else each for each, is_old in zip(episodes, are_old, strict=True)]


def write_episodes(path: Path, episodes: Iterable[Episode]) -> None:
    """Write episodes, and copy the pictures that their tools made to `pictures/` beside them."""
    relative = relative_to(path.parent)

    def row(episode: Episode) -> dict[str, Any]:
        def keep_picture(frame: Frame) -> Frame:
            if frame.path in (episode.task.video, episode.task.image):
                return frame
            kept = path.parent.resolve() / "pictures" / Path(frame.path).name
            if not kept.exists():
                copy_file(Path(frame.path), kept)
            return dataclasses.replace(frame, path=str(kept))

        return episode.with_frames(keep_picture).with_paths(relative).model_dump(mode="json", exclude_defaults=True)

    write_jsonl(path, map(row, episodes))
