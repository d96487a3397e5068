"""What all episodes under one configuration share: the tools, their models and the prompt."""

import contextlib
import logging
import math
import random
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from vsrl.envs.confidence import OFFER
from vsrl.envs.naming import load_named_tool
from vsrl.envs.settings import EnvSettings
from vsrl.memory import Indexes
from vsrl.memory.subtitles import read_subtitles
from vsrl.perception import Perception
from vsrl.protocols import Tags, load_protocol
from vsrl.records import Task
from vsrl.support import InputError, VideoError
from vsrl.support.config import first_few
from vsrl.support.progress import in_words
from vsrl.tools import Tool
from vsrl.tools.tool import BUILT_IN, DEFAULT_SIZE
from vsrl.video import Clip

SECONDS_A_LOOK = 10  # of a video, that one frame can be said to stand for
DRAWN_FRAMES = "drawn_overview_frames"  # a task's column, so that a whole group shares it and its episodes record it
_PROMPT = "Use tools to answer about the video.\n{tools}\n{format}"
_PROMPT_BESIDE_SCHEMAS = "Use tools to answer about the video. {format}"
# Each reader of the index needs at least one of these parts. Captions and objects can be made on demand.
_PARTS_READ: dict[str, list[str]] = {
    "captions": [],
    "search": ["embeddings", "captions", "speech"],
    "find": ["embeddings", "captions"],
    "locate": ["embeddings"],
    "scene": ["embeddings"],
    "transcript": ["speech"],
    "objects": [],
    "objects_between": [],
    "overview.map": ["changes", "objects"],
}
_RELEASED_JSON_FORMAT = "Think in <think></think>, and then call one tool or answer in <answer></answer>."

log = logging.getLogger(__name__)


def with_released_prompt(settings: EnvSettings) -> EnvSettings:
    """For a policy of release 0.1, which was trained on other words about the JSON dialect."""
    prompt = _PROMPT_BESIDE_SCHEMAS if settings.system_prompt is None else settings.system_prompt
    if settings.dialect != "json" or "{format}" not in prompt:
        return settings
    words = _RELEASED_JSON_FORMAT + (f" {OFFER}" if settings.min_confidence else "")
    return settings.model_copy(update={"system_prompt": prompt.replace("{format}", words)})


class EnvSetup:
    _has_warned = False

    def __init__(
        self,
        settings: EnvSettings,
        blank_frames: bool = False,
        is_training: bool = False,
        no_video: bool = False,
        as_published: bool = False,
    ) -> None:
        """Two are controls: with `blank_frames` tools show black frames, and with `no_video` none is opened."""
        self.settings = settings
        self.blank_frames = blank_frames
        self.no_video = no_video
        self.as_published = as_published  # the prompt of a benchmark with even frames, and no word about tools
        # In training, a policy could win another try just by claiming doubt.
        self.min_confidence = 0 if is_training else settings.min_confidence or 0
        self.perception = Perception(settings.perception)
        self.indexes = Indexes(settings.memory, settings.perception)
        self.tools: dict[str, Tool] = {}
        for name, options in settings.tools.items():
            tool = load_named_tool(name, options)
            if self.tools.setdefault(tool.name, tool) is not tool:
                raise InputError(f"two tools are called {tool.name!r}; rename {name}")
        self.protocol = load_protocol(settings.dialect, self.tools.keys())
        if isinstance(tags := settings.dialect, Tags) and tags.tool and self.tools.keys() - {tags.tool}:
            raise InputError(f"dialect: every call goes to {tags.tool}, so `tools` can have only one, of that name")
        self._index_readers = _PARTS_READ.keys() & settings.tools.keys()
        if settings.overview.map:
            self._index_readers.add("overview.map")
        for name in sorted(self._index_readers):
            if _PARTS_READ[name] and not set(_PARTS_READ[name]) & set(settings.memory.parts):
                raise InputError(f"{name} needs {' or '.join(_PARTS_READ[name])} among the memory's parts")

    def videos_to_index(self, tasks: Iterable[Task]) -> list[Path]:
        needy = (task for task in tasks if self._index_readers - ({"transcript"} if task.subtitles else set()))
        return list(map(Path, dict.fromkeys(task.video for task in needy)))

    def check_ready(self, tasks: list[Task]) -> None:
        """Name what is missing before any model loads. An unreadable video is left to fail its own episodes."""
        if "transcript" in self.settings.tools or self.settings.overview.subtitles:
            for subtitles in dict.fromkeys(filter(None, (task.subtitles for task in tasks))):
                read_subtitles(Path(subtitles))
        problems = []
        for video in self.videos_to_index(tasks):
            with contextlib.suppress(VideoError):
                if (problem := self.indexes.problem(video)) and Clip(str(video)):
                    problems.append(f"{video} ({problem})")
        if problems:
            raise InputError(
                f"{len(problems)} of the videos have no usable index in {self.indexes.folder}: {first_few(problems)}; "
                "run `vsrl index TASKS.jsonl --env ENV.yaml`"
            )

    def warn_if_out_of_reach(self, task: Task, duration: float) -> None:
        """Once. A tool that reads the index, or one of the user's own, may be able to reach it all."""
        settings = self.settings
        may_search = self._index_readers or not BUILT_IN.keys() >= settings.tools.keys()
        looks = settings.max_observer_calls if settings.text_only else settings.overview.frames + settings.max_frames
        if self._has_warned or may_search or not self.tools or duration <= 2 * looks * SECONDS_A_LOOK:
            return
        self._has_warned = True
        log.warning(
            f"{Path(task.video).name} lasts {in_words(duration)}, but this environment allows {looks} looks and has no "
            "search, so a policy cannot see most of it. envs/long.yaml is made for long videos."
        )

    @property
    def system_prompt(self) -> str:
        settings = self.settings
        usual = _PROMPT_BESIDE_SCHEMAS if self.protocol.uses_template else _PROMPT
        prompt = usual if settings.system_prompt is None else settings.system_prompt
        tools = "\n".join(f"{tool.usage}: {tool.description}" for tool in self.tools.values())
        how = self.protocol.instructions
        if settings.max_calls_per_turn > 1:
            how += f" A turn may also make up to {settings.max_calls_per_turn} calls at once."
        if settings.min_confidence:
            how += f" {OFFER}"
        return prompt.replace("{format}", how).replace("{tools}", tools).strip()

    @property
    def tool_schemas(self) -> list[dict[str, Any]]:
        """In the words of the settings, for each tool that they describe."""
        given = {schema.get("function", {}).get("name"): schema for schema in self.settings.tool_schemas or ()}
        return [given.get(name) or tool.schema for name, tool in self.tools.items()]

    @property
    def calls_through_template(self) -> bool:
        return self.protocol.uses_template and bool(self.tools)

    @property
    def offered_schemas(self) -> list[dict[str, Any]]:
        """Those that the chat template is to list. With `tool_schemas: []`, the system prompt lists them itself."""
        return self.tool_schemas if self.calls_through_template and self.settings.tool_schemas != [] else []

    @property
    def largest_tool_frame(self) -> int:
        """In pixels along the longer side, or 0 if no tool shows one."""
        return max((tool.options.get("size", 0) for tool in self.tools.values()), default=0)

    @property
    def largest_frame(self) -> int:
        """Of any kind. A task's marks and picture have at least the default size."""
        return max(self.largest_tool_frame, self.settings.overview.size, DEFAULT_SIZE)

    def with_drawn_overview(self, task: Task, seed: str) -> Task:
        """For one group in training."""
        overview = self.settings.overview
        if overview.min_frames is None:
            return task
        return task.model_copy(update={DRAWN_FRAMES: random.Random(seed).randint(overview.min_frames, overview.frames)})

    def overview_times(self, duration: float, task: Task | None = None) -> list[float]:
        """The middles of equal parts of the video."""
        overview = self.settings.overview
        count = 0 if self.settings.text_only else overview.frames
        if overview.min_frames is not None:
            count = min(count, getattr(task, DRAWN_FRAMES, count))
        if overview.fps:
            count = min(count, math.ceil(duration * overview.fps))
        digits = 1 if duration >= count else 2
        return [round(duration * (index + 0.5) / count, digits) for index in range(count)]
