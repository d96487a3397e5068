"""The environment and the tasks, as an evaluation's controls change them."""

import re

from vsrl.envs import EnvSettings, EnvSetup
from vsrl.envs.controls import with_even_frames, with_no_video
from vsrl.eval.options import EvalOptions
from vsrl.records import Task
from vsrl.support import InputError, unknown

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
    changed = EnvSetup(EnvSettings(**values), options.blank_frames)
    if options.uniform:
        return with_even_frames(changed, options.uniform, options.uniform_size)
    return with_no_video(changed) if options.no_video else changed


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
