"""Valid, varied calls for any tool, made from its signature. They know the episode so far, and no label."""

import random
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from vsrl.envs.actions import Call, write_action
from vsrl.envs.running import RunningEpisode
from vsrl.records.units import read_seconds
from vsrl.tools import Tool

TRIES = 24  # draws of arguments for one tool from one source
SOURCE_WEIGHTS = {"question": 7, "results": 1, "random": 2}
STRAY_SHARE = 0.2  # of arguments that come from another source than the rest of their call
OPTIONAL_SHARE = 0.25  # of optional arguments that are given
NEGATIVE_SHARE = 0.5  # of the numbers for a tool whose description speaks of negative ones
LONGEST_PHRASE = 3
HEAD_WEIGHT = 12  # of the first two words of a run, against each other part of it
MOST_WORDS = 200  # of a text that are read
SMALL_INTEGERS = 6  # counts and ids start low
PLACES = ["top left", "top right", "bottom left", "bottom right", "center"]

_NUMBER = re.compile(r"(?<![\w.:])(?:(?:\d{1,4}:){1,2}[0-5]\d|\d{1,9})(?:\.\d+)?")
_WORD_RUN = re.compile(r"[^\W\d_]+(?: [^\W\d_]+)*")
_QUOTED = re.compile(r'"([^"]+)"')
FUNCTION_WORDS = re.compile(
    r"\b(?:an?|the|is|are|was|were|do|does|did|it|that|there|of|in|on|at|to|and|or|what|which|who|when|where|why|how"
    r"|many|s)\b",
    re.IGNORECASE,
)

Schema = dict[str, Any]


def random_call(running: RunningEpisode, rng: random.Random, tools: Sequence[Tool] = ()) -> str | None:
    """A turn that makes a good call and is not a repeat, or None if no draw does. The episode is left as it is.

    The tools are tried in the order given, and by default in a random one.
    """
    everything = list(running.setup.tools.values())
    tried = {step.action for step in running.steps}
    for tool in tools or rng.sample(everything, len(everything)):
        # The source is chosen first. Random values are the most often valid, and would crowd out the others.
        for source in dict.fromkeys([*rng.choices(list(SOURCE_WEIGHTS), list(SOURCE_WEIGHTS.values())), "random"]):
            for attempt in range(TRIES):
                prefers_words = source != "random" or attempt < TRIES * 3 // 4
                turn = _write(running, tool, _Draw(running, tool, rng, source, prefers_words).arguments())
                if turn not in tried and running.fork().step(turn).result is not None:
                    return turn
                tried.add(turn)
    return None


def _write(running: RunningEpisode, tool: Tool, arguments: dict[str, Any]) -> str:
    return write_action(running.setup.settings.dialect, "", Call(tool.name, named=arguments))


@dataclass
class _Draw:
    """The arguments of one call."""

    running: RunningEpisode
    tool: Tool
    rng: random.Random
    source: str
    prefers_words: bool

    def arguments(self) -> dict[str, Any]:
        """Optional ones are left out from the end, since the compact dialect passes them by position."""
        parameters = self.tool.schema["function"]["parameters"]
        arguments = {}
        for name, schema in parameters["properties"].items():
            if name not in parameters.get("required", ()) and self.rng.random() >= OPTIONAL_SHARE:
                break
            arguments[name] = self._value(schema, parameters.get("$defs", {}))
        return arguments

    def _value(self, schema: Schema, definitions: dict[str, Schema], depth: int = 0) -> Any:
        def inner(each: Schema) -> Any:
            return self._value(each, definitions, depth + 1) if depth < 8 else None  # a type may hold itself

        if "$ref" in schema:
            return inner(definitions[schema["$ref"].rpartition("/")[2]])
        if "const" in schema:
            return schema["const"]
        if listed := schema.get("enum") or schema.get("examples"):
            return self.rng.choice(listed)
        if kinds := [each for each in schema.get("anyOf", ()) if each.get("type") != "null"]:
            # A small model learns to copy words far sooner than to write numbers that stand for them.
            words = [each for each in kinds if each.get("type") == "string"]
            return inner(self.rng.choice(words if words and self.prefers_words else kinds))
        match schema.get("type"):
            case "boolean":
                return self.rng.random() < 0.5
            case "integer" | "number":
                return self._number(schema)
            case "object":
                return {name: inner(each) for name, each in schema.get("properties", {}).items()}
            case "array" if "prefixItems" in schema:
                return [inner(each) for each in schema["prefixItems"]]
            case "array" if schema.get("items", {}).get("type") == "number" and self.rng.random() < 0.5:
                return self._box()
            case "array":
                return [inner(schema.get("items", {})) for _ in range(schema.get("minItems") or self.rng.randint(1, 2))]
        return self._text()

    def _number(self, schema: Schema) -> float:
        low = schema.get("minimum", schema.get("exclusiveMinimum"))
        high = schema.get("maximum", schema.get("exclusiveMaximum"))
        drawn: list[float]
        if schema["type"] == "integer":
            first = int(low) if low is not None else 1
            drawn = [self.rng.randint(first, int(high) if high is not None else first + SMALL_INTEGERS - 1)]
        elif low is not None and high is not None:
            drawn = [round(self.rng.uniform(low, high), 2)]
        else:  # most are times, and whole seconds are short to write and share their frames
            drawn = [self.rng.randint(0, int(self.running.duration or 0))]
        question, results = map(numbers_in, self._texts())
        number = self._from(question, results, drawn)
        if "negative" in self.tool.description.lower() and self.rng.random() < NEGATIVE_SHARE:
            number = -number
        return int(number) if number == int(number) else number

    def _text(self) -> str:
        question, results = self._texts()
        whole = self.running.task.question
        examples = _QUOTED.findall(self.tool.description)
        return self._from([*_phrases(question), whole], _phrases(results), [*examples, *PLACES])

    def _box(self) -> list[float]:
        left, top = self.rng.randint(0, 5), self.rng.randint(0, 5)
        return [left / 10, top / 10, (left + 5) / 10, (top + 5) / 10]

    def _texts(self) -> tuple[str, str]:
        """The question, and what the latest call showed."""
        steps = self.running.steps
        return self.running.task.text, self.running.observation.as_text() if steps else ""

    def _from(self, question: list[Any], results: list[Any], at_random: list[Any]) -> Any:
        sources = {"question": question, "results": results, "random": at_random}
        source = self.rng.choice(list(sources)) if self.rng.random() < STRAY_SHARE else self.source
        return self.rng.choice(sources[source] or at_random)


def numbers_in(text: str) -> list[float]:
    """Without their signs. A time such as 1:30 is in seconds."""
    return [float(read_seconds(number)) for number in _NUMBER.findall(text)]


def _phrases(text: str) -> list[str]:
    """Short runs of content words. A whole run, or the start of one, most often names a thing, and is listed more."""
    text = " ".join(text.replace("[image]", ",").split()[:MOST_WORDS])
    phrases = []
    for run in _WORD_RUN.findall(FUNCTION_WORDS.sub(",", text)):
        words = run.split()
        sizes = range(1, min(len(words), LONGEST_PHRASE) + 1)
        phrases += [" ".join(words[at : at + size]) for size in sizes for at in range(len(words) - size + 1)]
        phrases += [" ".join(words[:2])] * HEAD_WEIGHT
    return phrases
