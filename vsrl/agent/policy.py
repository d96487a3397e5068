"""How a model is shown an environment. Rollouts and demonstrations both become tokens here."""

from collections.abc import Mapping

from vsrl.envs import EnvSetup
from vsrl.models import VLM, Architecture, Chat, Token, Trace
from vsrl.models.architectures.text_only import CANNOT_SEE
from vsrl.records import Episode, Frame, Observation
from vsrl.support import InputError, VideoError
from vsrl.video import Pixels, render_all

Rendered = Mapping[Frame, Pixels | VideoError]


class Prompter:
    """All of a policy that needs no weights."""

    def __init__(self, architecture: Architecture, setup: EnvSetup) -> None:
        self.setup, settings = setup, setup.settings
        if not (architecture.vision_modules or settings.text_only):
            raise InputError(CANNOT_SEE)
        schemas = setup.tool_schemas if settings.dialect == "json" else []
        self.chat = Chat(architecture, setup.system_prompt, schemas)
        self.turn_tokens = settings.max_turn_tokens
        most: int = architecture.config.get_text_config().max_position_embeddings
        self.context_tokens = min(settings.max_context_tokens or most, most)

    def tokens_to_show(self, trace: Trace, observation: Observation, rendered: Rendered) -> list[Token]:
        """What to add to the trace before the policy's next turn. Raises the error of a frame that has one."""
        parts: list[str | Pixels] = []
        for part in observation.parts():
            content = part if isinstance(part, str) else rendered[part]
            if isinstance(content, VideoError):
                raise content
            parts.append(content)
        return self.chat.result(parts, after=trace.tokens[-1]) if trace.tokens else self.chat.opening(parts)

    def replay(self, episode: Episode) -> Trace:
        """A demonstration, as if the policy had played it. Its bad calls are context, and not to be imitated."""
        trace = Trace()
        rendered = render_all(episode.frames)
        for observation, step in zip(episode.observations, episode.steps, strict=False):
            trace.tokens += self.tokens_to_show(trace, observation, rendered)
            if step.error is None:
                trace.add_targets(self.chat.reply(step.action))
            else:
                trace.tokens += self.chat.reply(step.action)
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
