"""`vsrl ask`: show each step as it is taken, and then the answer."""

import textwrap

from vsrl.agent import Agent
from vsrl.agent.asking import why_no_answer
from vsrl.agent.card import policy_in
from vsrl.eval.options import AskOptions
from vsrl.eval.picture import draw_episode
from vsrl.jobs.dependencies import dependencies
from vsrl.jobs.output import output_file
from vsrl.records import Step
from vsrl.video import Clip


def ask(options: AskOptions) -> None:
    Clip(str(options.video))  # a bad file is reported before the model loads
    options = options.model_copy(update={"model": policy_in(options.model)})
    picture = options.picture and output_file(options.picture, dependencies(options, videos=[str(options.video)]))
    agent = Agent(options.model, **options.model_dump(include={"env", "dtype", "trust_remote_code", "base_model"}))
    asking = options.model_dump(include={"choices", "mark", "uniform", "temperature", "seed"})
    episode = agent.ask(options.video, options.question, on_step=_print_step, **asking)
    if picture and options.picture:
        with picture:
            draw_episode(episode, options.picture)
    print("No answer." if why_no_answer(episode) else f"Answer: {episode.answer}")


def _print_step(step: Step) -> None:
    print(textwrap.indent(step.action, "policy | "))
    if step.observation:
        print(textwrap.indent(step.observation.as_text(), "  tool | "))
    print(flush=True)
