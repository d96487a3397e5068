"""`vsrl ask`: show each step as it is taken, and then the answer."""

import textwrap

from vsrl.agent import load_player, settings_for
from vsrl.config import validate
from vsrl.envs import Environment
from vsrl.errors import InputError
from vsrl.eval.options import AskOptions
from vsrl.eval.picture import draw_episode
from vsrl.memory import build_indexes
from vsrl.records import Step, Stop, Task
from vsrl.video import Clip


def ask(options: AskOptions) -> None:
    task = validate(Task, {"id": "ask", "video": str(options.video), "question": options.question}, "arguments")
    Clip(task.video)  # a bad file is reported before the model loads
    environment = Environment(settings_for(options.model, options.env))
    player = load_player(options.model, environment, options.dtype)
    build_indexes(environment.indexes, environment.videos_to_index([task]))
    [episode] = player.play([task], options.temperature, [str(options.seed)], on_step=_print_step)
    if episode.failure:
        raise InputError(episode.failure)
    if episode.stop is Stop.CONTEXT:
        raise InputError("the question and the overview do not fit in the model's context")
    if options.picture:
        draw_episode(episode, options.picture)
    print(f"Answer: {episode.answer}" if episode.answer else "No answer.")


def _print_step(step: Step) -> None:
    print(textwrap.indent(step.action, "policy | "))
    if step.observation:
        print(textwrap.indent(step.observation.as_text(), "  tool | "))
    print(flush=True)
