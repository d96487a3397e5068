"""Calls made from the tools' signatures. They know the episode so far, and no label."""

import heapq
import random
import reprlib
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

from vsrl.envs import RunningEpisode
from vsrl.envs.running import ANSWER_NOW
from vsrl.protocols import Call, Turn
from vsrl.records import Observation
from vsrl.search.arguments import PHRASE, Argument, Each, Offered, phrases_in, prior_of
from vsrl.search.options import GUESS, MOST_PROPOSALS
from vsrl.support import InputError
from vsrl.tools import Tool

_NONSENSE = "qzxv"


class Proposal(NamedTuple):
    source: str  # of all its arguments, such as `seek(number 1)`
    tool: str
    arguments: dict[str, Any]
    prior: float
    follows_question: bool = True


def proposals_for(running: RunningEpisode, propose: Callable[..., Any] | None = None) -> list[Proposal]:
    """`propose` is a user's function. Its calls are by the names of their plans, and a usual one keeps its prior."""
    if running.must_answer:
        return []
    text = result_of(running).text
    offered = Offered(running.task, text, running.duration or 0)
    usual = [proposal for tool in running.setup.tools.values() for proposal in _calls_of(tool, offered)]
    if not propose:
        return usual
    priors = {each.source: (each.prior, each.follows_question) for each in usual}
    given = propose(running.task.question, text, {each.source: (each.tool, dict(each.arguments)) for each in usual})
    try:
        return [
            Proposal(name, tool, dict(named), *priors.get(name, (1, True))) for name, (tool, named) in given.items()
        ]
    except (AttributeError, TypeError, ValueError) as error:
        raise InputError(
            f"proposals: the function gave {reprlib.repr(given)}; return a dict such as "
            "{'the end': ('seek', {'time': 20})}"
        ) from error


def make(running: RunningEpisode, proposal: Proposal) -> list[RunningEpisode]:
    """A copy of the episode after the call, or after each item of a list. None if the tool refuses it."""

    def call(before: RunningEpisode, value: Any) -> RunningEpisode | None:
        named = {key: value if x is PHRASE or isinstance(x, Each) else x for key, x in proposal.arguments.items()}
        turn = before.setup.protocol.write(Turn(calls=[Call(proposal.tool, named=named)]))
        return None if before.must_answer else after_turn(before, turn)

    values = list(proposal.arguments.values())
    if values and isinstance(values[0], Each):
        stops = [running]
        for item in values[0]:
            stops += filter(None, [call(stops[-1], item)])
        return stops[1:] if len(stops) > 2 else []
    question = running.task.question
    if PHRASE not in values or call(running, _NONSENSE):  # a tool that takes any words gets the whole question
        return list(filter(None, [call(running, question)]))
    for phrase in sorted(phrases_in(question), key=lambda phrase: -phrase.count(" ")):
        if longest := call(running, phrase):  # "the top left" says more than "top", and no more than "top left"
            shorter = (call(running, each) for each in phrases_in(phrase))
            return [next(x for x in shorter if x and result_of(x) == result_of(longest))]
    return []


def first_new_call(running: RunningEpisode, proposals: Iterable[Proposal]) -> RunningEpisode | None:
    """A copy of the episode after the first of these that is a good call, and that it has not made."""
    made = {step.action for step in running.steps}
    afters = (after for proposal in proposals for after in make(running, proposal)[:1])
    return next((after for after in afters if after.steps[-1].action not in made), None)


def likeliest_call(running: RunningEpisode, tool: str, rng: random.Random) -> str | None:
    """The turn that makes this tool's new call of the highest prior. Of equals, one that copies from the question."""
    proposals = [each for each in proposals_for(running) if each.tool == tool]
    after = first_new_call(running, sorted(proposals, key=lambda x: (-x.prior, not x.follows_question, rng.random())))
    return after.steps[-1].action if after else None


def after_turn(running: RunningEpisode, turn: str) -> RunningEpisode | None:
    """A copy of the episode after this turn, if it is a good call."""
    after = running.fork()
    return after if after.step(turn).result is not None else None


def shown_in(running: RunningEpisode) -> list[Observation]:
    """What its calls gave, or the opening frames if there was none."""
    results = [without_request(step.observation) for step in running.steps if step.observation]
    return results or [Observation(frames=running.opening.frames)]


def result_of(running: RunningEpisode) -> Observation:
    return shown_in(running)[-1]


def without_request(observation: Observation) -> Observation:
    """What the tool gave, whether or not the budget ends with it or the question is repeated."""
    return Observation(text=observation.text.removesuffix(ANSWER_NOW).strip(), frames=observation.frames)


def _calls_of(tool: Tool, offered: Offered) -> list[Proposal]:
    """Optional arguments are left out from the end, since the compact dialect passes them by position."""
    parameters = tool.schema["function"]["parameters"]
    required, definitions = parameters.get("required", []), parameters.get("$defs", {})
    calls: list[tuple[Argument, ...]] = [()]
    whole = [] if required else list(calls)
    for count, schema in enumerate(parameters["properties"].values(), start=1):
        arguments = offered.arguments(schema, definitions, tool.description)
        if count > len(required):
            arguments = [each._replace(prior=each.prior * GUESS**count) for each in arguments]
        arguments = [each for each in arguments if len(required) == count == 1 or not isinstance(each.value, Each)]
        calls = heapq.nlargest(MOST_PROPOSALS, ((*call, x) for call in calls for x in arguments), key=prior_of)
        whole += calls if count >= len(required) else []
    return [
        Proposal(
            f"{tool.name}({', '.join(each.source for each in call)})",
            tool.name,
            {name: each.value for name, each in zip(parameters["properties"], call, strict=False)},
            prior_of(call),
            not call or any(each.is_from_question for each in call),
        )
        for call in heapq.nlargest(MOST_PROPOSALS, whole, key=prior_of)
    ]
