"""LongVT's training data. Every row becomes a task, and a trace is also replayed as a demonstration."""

import re
from collections.abc import Iterator
from pathlib import PurePosixPath
from typing import Any

from pydantic import AliasPath, Field, Json, ValidationError

from vsrl.envs import EnvSetup, RunningEpisode, load_settings
from vsrl.envs.actions import Answer, Call, parse_action, write_action
from vsrl.importers.published import PublishedFiles, Row
from vsrl.records import Episode, Task
from vsrl.support import InputError, ToolError, first_problem, read_table

ENVIRONMENT = {
    "dialect": "json",
    "tools": {"scan": {"size": 256, "frames": 8}},
    "overview": {"frames": 16, "size": 256},
    "max_frames": 48,
    "max_turn_tokens": 1024,
}
_VIDEO = re.compile(r"The video path for this video is:? *(.+?)\.?\s*$", re.IGNORECASE)
_INSTRUCTIONS = re.compile(r"Think first, call|You FIRST think|The [Vv]ideo path for this video is")
_TURN = re.compile(r"<think>(.*?)</think>\s*<(tool_call|answer)>(.*?)</\2>", re.DOTALL)


class Unusable(Exception):
    """Why a row is left out."""


class Practice(Row):
    video: str = Field(validation_alias=AliasPath("videos", 0, "video"))
    answer: str | list[float] = Field(validation_alias=AliasPath("reward_model", "ground_truth"))
    question: str = Field(validation_alias=AliasPath("extra_info", "question"))
    span: tuple[float, float] | None = Field(None, validation_alias=AliasPath("extra_info", "video_segment"))


class Message(Row):
    role: str
    content: str | list[dict[str, Any]]

    @property
    def text(self) -> str:
        return self.content if isinstance(self.content, str) else "".join(x.get("text") or "" for x in self.content)


class TraceRow(Row):
    messages: list[Message] | Json[list[Message]]


class Crop(Row):
    name: str = Field(pattern="^crop_video$")
    start: float = Field(validation_alias=AliasPath("arguments", "start_time"))
    end: float = Field(validation_alias=AliasPath("arguments", "end_time"))


def read(files: PublishedFiles) -> Iterator[Task | None]:
    setup = EnvSetup(load_settings(files.options.env or ENVIRONMENT))
    if "scan" not in setup.tools:
        raise InputError("env: has no `scan` tool, which the traces' calls become")
    for file in files.with_suffix(".parquet"):
        for number, (files.where, row) in enumerate(read_table(file)):
            id = f"{file.stem}_{number}"
            try:
                if not row.get("messages"):
                    yield _practice(files, id, Practice.model_validate(row))
                    continue
                task, turns = _read_trace(files, id, TraceRow.model_validate(row))
                yield task
                files.demonstrations.append(_replay(files, setup, task, turns))
            except ValidationError as error:
                files.note("Unusable rows, which are malformed", f"{id} ({first_problem(error)})")
            except Unusable as why:
                files.note(f"Unusable rows, {why}", id)


def _practice(files: PublishedFiles, id: str, row: Practice) -> Task:
    evidence = [{"start": min(row.span), "end": max(row.span)}] if row.span else []
    return _task(files, id, row.video, row.question, row.answer, evidence=evidence)


def _read_trace(files: PublishedFiles, id: str, trace: TraceRow) -> tuple[Task, list[tuple[str, Crop | Answer]]]:
    asked = next((message.text for message in trace.messages if message.role == "user"), "")
    if not (video := _VIDEO.search(asked)):
        raise Unusable("which name no video")
    turns: list[tuple[str, Crop | Answer]] = []
    for text in (message.text for message in trace.messages if message.role == "assistant"):
        if not (turn := _TURN.fullmatch(text.strip())):
            raise Unusable("with a turn that is not one thought and then one call or answer")
        action = Answer(turn[3].strip()) if turn[2] == "answer" else Crop.model_validate_json(turn[3])
        turns.append((turn[1].strip(), action))
    answers = [action for _, action in turns if isinstance(action, Answer)]
    if len(answers) != 1 or answers[0] is not turns[-1][1]:
        raise Unusable("which do not end in their one answer")
    return _task(files, id, video[1], asked, answers[0].text, answer_source="model-labelled"), turns


def _task(files: PublishedFiles, id: str, video: str, asked: str, answer: str | list[float], **more: Any) -> Task:
    question = _INSTRUCTIONS.split(asked)[0].replace("<video>", "").strip()
    if not (question and answer):
        raise Unusable("which have no question or no answer")
    name = PurePosixPath(video.removeprefix("file://"))  # its folders are those of the publisher's machine
    found = files.video(name.name if name.is_absolute() else str(name))
    if not (task := files.task(id, video=found, question=question, answer=answer, **more)):
        raise Unusable("which are malformed")
    return task


def _replay(files: PublishedFiles, setup: EnvSetup, task: Task, turns: list[tuple[str, Crop | Answer]]) -> Episode:
    running = RunningEpisode(setup, task)
    if not (duration := running.duration):
        raise Unusable("kept as tasks only, since their video cannot be read")
    for thought, step in turns:
        action: Call | Answer
        if isinstance(step, Answer):
            action = step
        else:
            if step.start < duration < step.end:
                files.note("Traces with a call past the end of the video, which is cut to it", task.id)
            action = Call("scan", named={"start": step.start, "end": min(step.end, duration)})
        text = write_action(setup.settings.dialect, thought, action)
        if not _reads_as(text, action) or running.step(text).error:
            raise Unusable("kept as tasks only, since a turn fails in this environment")
    return running.episode()


def _reads_as(text: str, action: Call | Answer) -> bool:
    """In the compact dialect, a line of a thought may pass for the action."""
    try:
        read = parse_action(text)
    except ToolError:
        return False
    return read == action if isinstance(action, Answer) else isinstance(read, Call) and read.tool == action.tool
