"""One episode in progress. It deals in frame references, so frames are decoded here only to tell a repeat."""

import copy
import dataclasses
import json
import reprlib
from typing import Any, Self

import numpy as np
from pydantic_core import to_jsonable_python

from vsrl.envs.confidence import LOOK_AGAIN, split_confidence
from vsrl.envs.opening import first_observation, subtitle_lines
from vsrl.envs.setup import EnvSetup
from vsrl.protocols import Call, Turn
from vsrl.protocols.replies import without_thoughts
from vsrl.records import Episode, Frame, Observation, Step, Stop, Task, format_seconds
from vsrl.support import InputError, OutsideVideo, ToolError, VideoError
from vsrl.tools import Tool, ToolContext
from vsrl.tools.workspace import Workspace
from vsrl.video import Clip, render

ANSWER_NOW = "No more tools. Answer now."
NO_ROOM = "there is no room to show the result."
LONGEST_FRAME = 1.0  # in seconds. Times that are further apart count as different frames


class RunningEpisode:
    def __init__(self, setup: EnvSetup, task: Task, max_steps: int | None = None) -> None:
        settings = setup.settings
        self.setup, self.task = setup, task
        self.max_steps = settings.max_steps if max_steps is None else max_steps
        self.steps: list[Step] = []
        self.stop: Stop | None = None
        self.failure: str | None = None
        self.must_answer = False
        self.answer: str | None = None
        self._confidence: float | None = None
        self.cursor = round(task.mark.time, 2) if task.mark else 0.0
        self._frames_left = settings.max_frames
        self._shown: tuple[Frame, ...] = ()  # by calls
        self.opening = Observation()
        self.duration: float | None = None
        try:
            opening = self._open()
        except VideoError as error:
            self.fail(error)
            return
        self.opening = Observation(text=_encodable(opening.text), frames=opening.frames)
        self._check_budget()

    @property
    def observation(self) -> Observation:
        """What the policy is to be shown next."""
        return (self.steps[-1].observation or Observation()) if self.steps else self.opening

    def step(self, text: str) -> Step:
        assert self.stop is None, "the episode is over"
        text = _encodable(text)
        try:
            turn = self._read(text)
        except ToolError as error:
            return self._record(_mistake(Step(action=text), error))
        step = Step(action=text, flaw=turn.flaw)
        if turn.answer is not None and (self.must_answer or not turn.calls):
            return self._record(self._take_answer(step, turn.answer))
        step = step.model_copy(update={"tool": _encodable(turn.calls[0].tool)})
        if self.must_answer:
            return self._record(step)
        if len(turn.calls) == 1:
            return self._record(self._call(step, turn.calls[0]))
        calls = [self._call(Step(action="", tool=_encodable(call.tool)), call) for call in turn.calls]
        return self._record(_joined(step, calls))

    def fork(self) -> Self:
        """A copy to try a call in, which leaves this episode as it is."""
        fork = copy.copy(self)
        fork.steps = list(self.steps)
        if self.duration is not None:  # or no video was opened
            fork._workspace = copy.copy(self._workspace)
            fork._workspace.instances = copy.deepcopy(self._workspace.instances)
        return fork

    def ask_for_answer(self, withhold_result: bool = False) -> None:
        """Make the next turn the last. With `withhold_result`, the last call fails for want of room."""
        if withhold_result:
            self.steps[-1] = _mistake(self.steps[-1], ToolError(NO_ROOM))
        elif self.must_answer:
            return
        self.must_answer = True
        if self.setup.as_published:
            return
        asked = with_request_for_answer(self.observation)
        if self.steps:
            self.steps[-1] = self.steps[-1].model_copy(update={"observation": asked})
        else:
            self.opening = asked

    def fail(self, error: InputError) -> None:
        self.stop = Stop.FAILED
        self.failure = str(error)
        self.answer = None

    def episode(self, tokens: int | None = None, is_cut_off: bool = False) -> Episode:
        assert self.stop is not None, "the episode is not over"
        return Episode(
            task=self.task,
            environment=self.setup.settings.model_dump(mode="json"),
            max_steps=self.max_steps,
            duration=self.duration,
            opening=self.opening,
            steps=tuple(self.steps),
            stop=self.stop,
            answer=self.answer,
            confidence=self._confidence,
            failure=self.failure,
            tokens=tokens,
            is_cut_off=is_cut_off,
        )

    def _open(self) -> Observation:
        setup, task = self.setup, self.task
        if setup.no_video:
            return Observation(text="\n".join([*subtitle_lines(setup, task), task.text]))
        self._video = Clip(task.video, task.start, task.end, setup.settings.video_backend)
        self.duration, calls = self._video.duration, setup.settings.max_observer_calls
        setup.warn_if_out_of_reach(task, self.duration)
        asked = task.all_marks, task.subtitles, task.question, task.image
        self._workspace = Workspace(self._video, setup.perception, setup.indexes, calls, *asked)
        return first_observation(setup, task, self._workspace)

    def _read(self, text: str) -> Turn:
        protocol, most = self.setup.protocol, self.setup.settings.max_calls_per_turn
        if not isinstance(turn := protocol.read(text), Turn):
            raise InputError(f"dialect: {type(protocol).__name__}.read returned {reprlib.repr(turn)}, not a vsrl.Turn")
        if not turn.calls and turn.answer is None:
            raise ToolError(f"no action. {protocol.instructions}".strip())
        if len(turn.calls) > most and not self.must_answer:
            raise ToolError("call one tool at a time." if most == 1 else f"make at most {most} calls in a turn.")
        return turn

    def _take_answer(self, step: Step, said: str) -> Step:
        """An answer that is sent back still stands, if the policy never gives another."""
        self.answer, confidence = split_confidence(said)
        if confidence is None:
            _, confidence = split_confidence(without_thoughts(step.action))
        self._confidence = confidence
        can_look_again = not self.must_answer and len(self.steps) + 1 < self.max_steps
        if confidence is not None and confidence < self.setup.min_confidence and can_look_again:
            return step.model_copy(update={"observation": Observation(text=LOOK_AGAIN)})
        self.stop = Stop.ANSWERED
        return step

    def _call(self, step: Step, call: Call) -> Step:
        try:
            tool = self._tool(call.tool)
            arguments = tool.bind(call.positional, call.named, call.written)
            step = step.model_copy(update={"arguments": _as_json(arguments)})
            if self._is_out_of_frames:  # an earlier call of this turn took the last
                raise ToolError("no frames are left.")
            steps_left = self.max_steps - len(self.steps) - 1
            context = ToolContext(
                self._video, self.cursor, tool.options, steps_left, self._frames_left, self._workspace
            )
            result = tool(context, {name: _encodable(x) if isinstance(x, str) else x for name, x in arguments.items()})
            if self.setup.settings.text_only:
                text = result.text or f"You are at {format_seconds(context.cursor)}."
                result = dataclasses.replace(result, text=text, frames=())
            if len(result.frames) > self._frames_left:
                raise ToolError(f"that needs {len(result.frames)} frames, but {self._frames_left} are left.")
        except ToolError as error:
            return _mistake(step, error)
        except OutsideVideo:  # a user's tool passed the policy's time on unchecked
            return _mistake(step, ToolError(f"time must be from 0s to {format_seconds(self._video.duration)}."))
        self.cursor = context.cursor
        self._frames_left -= len(result.frames)
        is_repeat = bool(result.frames) and all(any(_is_same(x, y) for y in self._shown) for x in result.frames)
        self._shown += tuple(result.frames)
        frames = tuple(dataclasses.replace(frame, blank=self.setup.blank_frames) for frame in result.frames)
        try:
            data = {"times": [frame.time for frame in frames if frame.time is not None], **_as_json(dict(result.data))}
        except (TypeError, ValueError) as error:
            raise InputError(f"tool {tool.name}: its data cannot be saved as JSON ({error})") from error
        observation = Observation(text=_encodable(result.text), frames=frames)
        return step.model_copy(update={"result": data, "observation": observation, "is_repeat": is_repeat})

    def _tool(self, name: str) -> Tool:
        tools = self.setup.tools
        tool = tools.get(name) or tools.get(name.lower())
        if tool is None:
            raise ToolError(f"no tool {reprlib.repr(name)}. Use {', '.join(tools) or 'none'}.")
        return tool

    def _record(self, step: Step) -> Step:
        if self.must_answer and self.stop is None:
            self.stop = Stop.BUDGET
            step = step.model_copy(update={"error": "the budget is spent.", "observation": None})
        elif self.setup.settings.repeat_question and step.observation and step.observation.frames:
            reminded = step.observation.model_copy(update={"reminder": _encodable(self.task.text)})
            step = step.model_copy(update={"observation": reminded})
        self.steps.append(step)
        if self.stop is None:
            self._check_budget()
        return self.steps[-1]

    @property
    def _is_out_of_frames(self) -> bool:
        return self._frames_left <= 0 and not self.setup.settings.text_only

    def _check_budget(self) -> None:
        if len(self.steps) >= self.max_steps or self._is_out_of_frames:
            self.ask_for_answer()


def with_request_for_answer(observation: Observation) -> Observation:
    return observation.model_copy(update={"text": f"{observation.text}\n{ANSWER_NOW}".lstrip()})


def _mistake(step: Step, error: ToolError) -> Step:
    message = _encodable(str(error))
    observation = Observation(text=f"Error: {message}")
    return step.model_copy(update={"result": None, "error": message, "observation": observation, "parallel": ()})


def _joined(step: Step, calls: list[Step]) -> Step:
    """A turn's calls are answered by one observation."""
    shown = [call.observation or Observation() for call in calls]
    text = "\n".join(f"Call {number}: {each.text}" for number, each in enumerate(shown, start=1) if each.text)
    results = [call.result for call in calls if call.result is not None]
    joined = {
        "arguments": calls[0].arguments,
        "result": {"times": [time for result in results for time in result["times"]]} if results else None,
        "error": next((call.error for call in calls if call.error), None),
        "observation": Observation(text=text, frames=tuple(frame for each in shown for frame in each.frames)),
        "parallel": tuple(calls),
    }
    return step.model_copy(update=joined)


def _is_same(one: Frame, other: Frame) -> bool:
    """Two times may fall on one frame of the video, which only its pixels tell."""
    if one == other or one.time is None or other.time is None:
        return one == other
    is_near = abs(one.time - other.time) < LONGEST_FRAME and dataclasses.replace(one, time=other.time) == other
    return is_near and np.array_equal(render(one), render(other))


def _as_json(data: dict[str, Any]) -> dict[str, Any]:
    """In plain JSON types, whatever NumPy values or tuples a tool used."""

    def plain(value: Any) -> Any:
        return value.tolist() if hasattr(value, "tolist") else to_jsonable_python(value)

    return json.loads(_encodable(json.dumps(data, default=plain, ensure_ascii=False)))


def _encodable(text: str) -> str:
    """JSON escapes can spell half of a surrogate pair, which tokenizers and files refuse."""
    return text.encode(errors="replace").decode()
