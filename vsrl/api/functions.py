"""Makes each command into a function that takes its options by name."""

import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Any

from vsrl.api.commands import COMMANDS, SUMMARIES, read_config
from vsrl.api.rows import with_file_for_table, with_files_for_rows
from vsrl.records import Run
from vsrl.support import InputError, Settings, validate
from vsrl.support.functions import naming_functions

# What these store names the environment's tools, which must therefore outlast this process.
_STORE_TOOLS = {"learn", "generate", "demonstrate", "import", "sft", "rft", "grpo", "export"}


def _function(name: str, command_name: str | None = None) -> Callable[..., Any]:
    command_name = command_name or name
    command = COMMANDS[command_name]

    def function(*positional: Any, config: Any = None, **values: Any) -> Any:
        if name == "compare" and len(positional) > 2:
            positional = (*positional[:2], positional[2:])
        by_position = dict(zip(command.positional, positional, strict=False))
        if len(positional) > len(by_position) or by_position.keys() & values.keys():
            raise InputError(f"vsrl.{name}: give its options by name, as in output=...")
        if name == "predict":
            values = with_file_for_table(values, read_config(config))
        values = with_files_for_rows(by_position | values, need_answers=command_name not in ("demonstrate", "learn"))
        callbacks = {"callbacks": values.pop("callbacks")} if "callbacks" in values else {}
        with naming_functions(values, must_save_tools=command_name in _STORE_TOOLS) as named:
            return command.run(validate(command.options_class, read_config(config) | named | callbacks, f"vsrl.{name}"))

    function.__name__ = function.__qualname__ = name
    _describe(function, SUMMARIES[command_name], command.options_class)
    return function


def _describe(function: Any, summary: str, options: type[Settings]) -> None:
    """For `help`, and for a notebook's completion."""
    parameters, lines = [], []
    for name, field in options.model_fields.items():
        default = inspect.Parameter.empty if field.is_required() else field.default
        parameters.append(inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=default))
        if field.description:
            lines.append(f"    {name}: {field.description}")
    parameters.append(inspect.Parameter("config", inspect.Parameter.KEYWORD_ONLY, default=None))
    if options.model_config["extra"] == "allow":
        parameters.append(inspect.Parameter("trl_options", inspect.Parameter.VAR_KEYWORD))
    function.__signature__ = inspect.Signature(parameters)
    function.__doc__ = "\n".join([summary, "", "Args:", *lines, "    config: A YAML file of these options."])


learn: Callable[..., Run] = _function("learn")
quickstart: Callable[..., Run] = _function("quickstart")
generate: Callable[..., Path] = _function("generate")
demonstrate: Callable[..., Path] = _function("demonstrate")
import_tasks: Callable[..., Path] = _function("import_tasks", "import")
index: Callable[..., Path] = _function("index")
download: Callable[..., list[Path]] = _function("download")
sft: Callable[..., Run] = _function("sft")
rft: Callable[..., Run] = _function("rft")
grpo: Callable[..., Run] = _function("grpo")
evaluate: Callable[..., dict[str, Any]] = _function("evaluate", "eval")
score: Callable[..., dict[str, Any]] = _function("score")
predict: Callable[..., dict[str, Any]] = _function("predict")
compare: Callable[..., dict[str, Any]] = _function("compare")
view: Callable[..., Path] = _function("view")
export: Callable[..., Path] = _function("export")
