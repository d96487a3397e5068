"""A typed, documented function as a tool: its schema, its line in the prompt, and its checked call."""

import functools
import inspect
import typing
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from pydantic import ConfigDict, PydanticUserError, ValidationError, create_model

from vsrl.records import Frame
from vsrl.support import InputError, ToolError, first_problem, import_function, unknown
from vsrl.tools import detection, observer, pixels, recall, scenes, tracking
from vsrl.tools.context import ToolContext, ToolResult

DEFAULT_SIZE = 256
MAX_SIZE = 4096

# Each built-in tool, with every option that it takes and the default.
BUILT_IN: dict[str, tuple[Callable[..., ToolResult], dict[str, int]]] = {
    "seek": (pixels.seek, {"size": DEFAULT_SIZE}),
    "play": (pixels.play, {"size": 128, "frames": 4}),
    "scan": (pixels.scan, {"size": 128, "frames": 4, "fps": 100, "clamp": False}),
    "zoom": (pixels.zoom, {"size": DEFAULT_SIZE}),
    "marked": (pixels.marked, {"size": DEFAULT_SIZE}),
    "status": (pixels.status, {}),
    "detect": (detection.detect, {"size": DEFAULT_SIZE}),
    "count": (detection.count, {}),
    "track": (tracking.track, {"size": DEFAULT_SIZE, "fps": 4, "max_seconds": 10}),
    "describe": (observer.describe, {}),
    "inspect": (observer.inspect, {"frames": 3, "looks": 1}),
    "captions": (recall.captions, {}),
    "search": (recall.search, {"results": 3, "moments": False, "closer": False}),
    "locate": (scenes.locate, {"results": 1}),
    "scene": (scenes.scene, {"size": DEFAULT_SIZE, "caption": False}),
    "find": (recall.find, {"size": DEFAULT_SIZE, "results": 3}),
    "transcript": (recall.transcript, {}),
    "objects": (recall.objects, {"max_seconds": 60}),
    "objects_between": (recall.objects_between, {"max_seconds": 20}),
}


class Tool:
    def __init__(self, function: Callable[..., Any], options: Mapping[str, Any]) -> None:
        self.name: str = getattr(function, "__name__", type(function).__name__)
        if not (inspect.isroutine(inspect.unwrap(function)) and self.name.isidentifier()):
            raise InputError(f"tool {self.name}: must be a function that is defined with `def`")
        self.options = options
        self.description = " ".join((inspect.getdoc(function) or "").split("\n\n")[0].split())
        self._function = function
        parameters = list(inspect.signature(function).parameters.values())
        try:
            hints = typing.get_type_hints(function, include_extras=True)
        except NameError as error:
            raise InputError(f"tool {self.name}: a parameter's type cannot be found ({error})") from error
        if not parameters or not self.description or any(each.name not in hints for each in parameters[1:]):
            raise InputError(f"tool {self.name}: needs a docstring, a context parameter, and a type on each other one")
        self._parameters = [each.name for each in parameters[1:]]
        bare_hints = typing.get_type_hints(function)
        self.parameters = [each.replace(annotation=bare_hints[each.name]) for each in parameters[1:]]
        fields: dict[str, Any] = {
            each.name: (hints[each.name], ... if each.default is each.empty else each.default)
            for each in parameters[1:]
        }
        config = ConfigDict(extra="forbid", allow_inf_nan=False, coerce_numbers_to_str=True)
        try:
            self._arguments = create_model(self.name, __config__=config, **fields)
        except PydanticUserError as error:
            raise InputError(f"tool {self.name}: a parameter has a type that a policy cannot write as JSON") from error

    @property
    def usage(self) -> str:
        return f"{self.name}({', '.join(self._parameters)})"

    @functools.cached_property
    def schema(self) -> dict[str, Any]:
        parameters = self._arguments.model_json_schema()
        for described in (parameters, *parameters["properties"].values()):
            described.pop("title", None)  # repeats the name, and every token of a prompt costs time
        function = {"name": self.name, "description": self.description, "parameters": parameters}
        return {"type": "function", "function": function}

    def bind(self, positional: Sequence[Any], named: Mapping[str, Any], written: str = "") -> dict[str, Any]:
        """The call's arguments by name, checked and converted to their types."""
        if len(self._parameters) == 1 and len(positional) > 1 and isinstance(positional[0], str) and written:
            positional = [written]  # text with commas and no quotes, such as SQL
            named = {}
        elif len(self._parameters) == 1 and len(positional) == 4:  # a box without its brackets
            positional = [list(positional)]
        given = dict(zip(self._parameters, positional, strict=False))
        if len(positional) > len(given) or given.keys() & named.keys() or named.keys() - set(self._parameters):
            raise ToolError(f"wrong arguments. Use {self.usage}.")
        try:
            return dict(self._arguments.model_validate({**given, **named}))
        except ValidationError as error:
            raise ToolError(f"{first_problem(error)}. Use {self.usage}.") from error

    def __call__(self, context: ToolContext, arguments: Mapping[str, Any]) -> ToolResult:
        result = self._function(context, **arguments)
        if isinstance(result, str):
            return ToolResult(result, data={"text": result})
        if not isinstance(result, ToolResult):
            raise InputError(f"tool {self.name} returned a {type(result).__name__}, not a str or a vsrl.ToolResult")
        if not isinstance(result.frames, Sequence) or not all(isinstance(each, Frame) for each in result.frames):
            raise InputError(f"tool {self.name}: its frames must be a list of context.frame() and context.picture()")
        if not (isinstance(result.text, str) and isinstance(result.data, Mapping)):
            raise InputError(f"tool {self.name}: a vsrl.ToolResult's text must be a str, and its data a dict")
        return result


def load_tool(name: str, options: Mapping[str, Any]) -> Tool:
    function: Callable[..., Any]
    if name in BUILT_IN:
        function, defaults = BUILT_IN[name]
        for key in options.keys() - defaults.keys():
            raise InputError(f"tool {name}: {unknown('option', key, defaults)}")
    elif ":" in name or "." in name:
        function = import_function(name)
        defaults = {"size": DEFAULT_SIZE}
    else:
        raise InputError(f"{unknown('tool', name, BUILT_IN)} (name your own as file.py:function)")
    options = {**defaults, **options}
    for key in defaults:
        if isinstance(defaults[key], bool):
            if not isinstance(options[key], bool):
                raise InputError(f"tool {name}: {key} must be true or false")
        elif type(options[key]) is not int or not 1 <= options[key] <= MAX_SIZE:
            raise InputError(f"tool {name}: {key} must be a whole number from 1 to {MAX_SIZE}")
    return Tool(function, options)
