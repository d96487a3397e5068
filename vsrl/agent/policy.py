"""How a model is shown an environment. Rollouts and demonstrations both become tokens here."""

import contextlib
import operator
from collections.abc import Mapping

from vsrl.envs import EnvSetup
from vsrl.models import VLM, Architecture, Chat, Token, Trace
from vsrl.models.architectures.text_only import CANNOT_SEE
from vsrl.protocols import Turn
from vsrl.protocols.dialects import split_thought
from vsrl.records import Episode, Frame, Observation
from vsrl.support import InputError, ToolError, VideoError
from vsrl.video import Pixels, render_all
from vsrl.video.pairs import shown_parts

USUAL_CONTEXT = 8192  # for a model that does not state its own

Rendered = Mapping[Frame, Pixels | VideoError]


class Prompter:
    """All of a policy that needs no weights."""

    _last_opening: tuple[Observation, list[Pixels], list[Token]] | None = None  # the episodes of a group share it

    def __init__(self, architecture: Architecture, setup: EnvSetup) -> None:
        self.setup, settings = setup, setup.settings
        if not (architecture.vision_modules or settings.text_only):
            raise InputError(CANNOT_SEE)
        if settings.frames_as_video and not architecture.takes_video:
            raise InputError("frames_as_video: only Qwen3-VL and Qwen3.5 take video with its times; remove the key")
        tools, has_tools = setup.offered_schemas, setup.calls_through_template
        self.chat = Chat(architecture, setup.system_prompt, tools, settings.thinking, has_tools)
        if settings.thinking not in (None, self.chat.thinks):
            raise InputError(f"thinking: this model {'always' if self.chat.thinks else 'never'} thinks; remove the key")
        self.turn_tokens = settings.max_turn_tokens
        most: int = getattr(architecture.config.get_text_config(), "max_position_embeddings", USUAL_CONTEXT)
        self.context_tokens = min(settings.max_context_tokens or most, most)

    def tokens_to_show(self, trace: Trace, observation: Observation, rendered: Rendered) -> list[Token]:
        """What to add to the trace before the policy's next turn. Raises the error of a frame that has one."""
        pixels = []
        for frame in observation.frames:
            if isinstance(content := rendered[frame], VideoError):
                raise content
            pixels.append(content)
        as_video = bool(self.setup.settings.frames_as_video)
        if trace.tokens:
            return self.chat.result(shown_parts(observation, pixels, as_video), after=trace.tokens[-1])
        last = self._last_opening
        if not (last and last[0] == observation and all(map(operator.is_, last[1], pixels))):
            tokens = self.chat.opening(shown_parts(observation, pixels, as_video))
            last = self._last_opening = observation, pixels, tokens
        return list(last[2])

    def reply(self, turn: str) -> list[int]:
        """A turn as it was written, unless this model's template has its own way to think or to call a tool."""
        protocol = self.setup.protocol
        thought, action = split_thought(turn)
        own_calls = None
        with contextlib.suppress(ToolError):
            calls = protocol.read(turn).calls if protocol.uses_template and self.chat.has_own_calls else ()
            if calls and not any(call.positional for call in calls):
                own_calls = self.chat.write_calls(calls)
        if self.chat.opens_thought or (self.chat.thinks and (protocol.uses_template or "</think>" in turn)):
            return self.chat.reply(own_calls or action, thought)
        return self.chat.reply(turn[: turn.rindex(action)] + own_calls if own_calls else turn)

    def answer_label(self) -> list[int]:
        """The tokens with which every answer begins."""
        one, other = (self.reply(self.setup.protocol.write(Turn(answer=answer))) for answer in "a1")
        return one[: next(index for index, token in enumerate(one) if token != other[index])]

    def read(self, ids: list[int]) -> str:
        """A call in the model's own way is recorded as JSON, so that its episodes can teach any other."""
        if turn := self.chat.read_calls(ids):
            return self.setup.protocol.write(turn)
        return self.chat.read(ids)

    def replay(self, episode: Episode, rendered: Rendered | None = None) -> Trace:
        """A demonstration, as if the policy had played it. Its bad calls are context, and not to be imitated."""
        trace = Trace()
        rendered = rendered or render_all(episode.frames)
        for observation, step in zip(episode.observations, episode.steps, strict=False):
            trace.tokens += self.tokens_to_show(trace, observation, rendered)
            if step.error is None:
                trace.add_targets(self.reply(step.action))
            else:
                trace.tokens += self.reply(step.action)
        if len(trace.tokens) > self.context_tokens:
            raise InputError(
                f"the demonstration of {episode.task.id} has {len(trace.tokens)} tokens, "
                f"but the context holds {self.context_tokens}"
            )
        return trace


class Policy(Prompter):
    def __init__(self, vlm: VLM, setup: EnvSetup) -> None:
        super().__init__(vlm.architecture, setup)
        self.vlm = vlm
