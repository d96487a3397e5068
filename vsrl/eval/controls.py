"""The environment and the tasks, as an evaluation's controls change them."""

import re
from typing import Any

from vsrl.envs import EnvSettings, EnvSetup
from vsrl.eval.options import EvalOptions
from vsrl.records import Task
from vsrl.support import InputError, unknown

PROMPT_WITHOUT_TOOLS = "Answer about the video."
SUBTITLE_LINES = 200


def controlled_setup(settings: EnvSettings, options: EvalOptions) -> EnvSetup:
    setup = EnvSetup(settings)
    values = settings.model_dump()
    for name in set(options.without) - setup.tools.keys():
        raise InputError(f"without: {unknown('tool', name, setup.tools)}")
    left_out = [*options.without, "transcript"] if options.subtitles is False else options.without
    named = zip(setup.tools, settings.tools.items(), strict=True)
    values["tools"] = {source: each for name, (source, each) in named if name not in left_out}
    if options.subtitles is not None:
        values["overview"]["subtitles"] = (settings.overview.subtitles or SUBTITLE_LINES) if options.subtitles else 0
    if options.subtitles is False:  # with speech as its only part, no tool that is left can read the memory
        values["memory"]["parts"] = [part for part in settings.memory.parts if part != "speech"] or ["changes"]
    if options.uniform:
        size = options.uniform_size or max(setup.largest_tool_frame, settings.overview.size)
        values = _without_tools(values, frames=options.uniform, size=size) | {
            "text_only": False,
            "max_context_tokens": None,
        }
    if options.no_video:
        values = _without_tools(values, frames=0)
    return EnvSetup(
        EnvSettings(**values),
        options.blank_frames,
        no_video=options.no_video,
        as_published=bool(options.uniform),
    )


def controlled_tasks(tasks: list[Task], options: EvalOptions) -> list[Task]:
    if options.subtitles and not any(task.subtitles for task in tasks):
        raise InputError(f"subtitles: no task of {options.tasks} has any")
    if not (options.instruction or options.prompt or options.lettering):
        return tasks
    return [task.model_copy(update={"full_prompt": _full_prompt(task, options)}) for task in tasks]


def _full_prompt(task: Task, options: EvalOptions) -> str:
    """In one pass, so that braces in a question stay text."""
    parts = {"question": task.question, "choices": "\n".join(task.lettered_choices(options.lettering or "A. "))}
    template = options.prompt if options.prompt and task.choices else "{question}\n{choices}"
    if not parts["choices"]:
        template = template.replace("\n{choices}", "")
    text = re.sub(r"\{(question|choices)\}", lambda match: parts[match[1]], template)
    return f"{text}\n{options.instruction}" if options.instruction else text


def _without_tools(values: dict[str, Any], **overview: int) -> dict[str, Any]:
    changes = {"tools": {}, "max_steps": 0, "system_prompt": PROMPT_WITHOUT_TOOLS}
    return values | changes | {"overview": values["overview"] | overview | {"map": False}}
