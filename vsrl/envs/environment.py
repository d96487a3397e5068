"""What all episodes under one configuration share: the tools and the prompt."""

from typing import Any

from vsrl.envs.actions import FORMATS
from vsrl.envs.settings import EnvSettings
from vsrl.errors import InputError
from vsrl.tools import Tool, load_tool

_DEFAULT_PROMPTS = {
    "compact": "Use tools to answer about the video.\n{tools}\n{format}",
    "json": "Use tools to answer about the video. {format}",  # the model's template lists the schemas
}


class Environment:
    def __init__(self, settings: EnvSettings, blank_frames: bool = False) -> None:
        """`blank_frames` is a control: tools then show black frames."""
        self.settings = settings
        self.blank_frames = blank_frames
        self.tools: dict[str, Tool] = {}
        for name, options in settings.tools.items():
            tool = load_tool(name, options)
            if self.tools.setdefault(tool.name, tool) is not tool:
                raise InputError(f"two tools are called {tool.name!r}; rename {name}")

    @property
    def system_prompt(self) -> str:
        dialect, prompt = self.settings.dialect, self.settings.system_prompt
        tools = "\n".join(f"{tool.usage}: {tool.description}" for tool in self.tools.values())
        prompt = _DEFAULT_PROMPTS[dialect] if prompt is None else prompt
        return prompt.replace("{format}", FORMATS[dialect]).replace("{tools}", tools).strip()

    @property
    def tool_schemas(self) -> list[dict[str, Any]]:
        return [tool.schema for tool in self.tools.values()]

    def overview_times(self, duration: float) -> list[float]:
        """The middles of equal parts of the video."""
        count = self.settings.overview.frames
        digits = 1 if duration >= count else 2
        return [round(duration * (index + 0.5) / count, digits) for index in range(count)]
