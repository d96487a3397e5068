"""Figures that show whether GRPO is going well, and warnings when it is not."""

import math
from collections import defaultdict, deque
from collections.abc import Iterable
from statistics import fmean
from typing import NamedTuple

from vsrl.eval.report import length_band
from vsrl.records import Episode, Stop
from vsrl.rewards.rubric import WEIGHTS, Rubric, Scores, is_right

WINDOW = 5  # batches of episodes, over which a warning's figure is averaged
COLLAPSED_BELOW = 0.25  # of the most that tools were used
RARE_BELOW = 0.05
TOOL_WINDOW = 20  # batches. It is longer, since a tool may suit only a few of the questions


class Outcome(NamedTuple):
    """What ranks tell each other about an episode. Only one that the policy played out has scores."""

    id: str
    family: str | None
    length: str
    stop: Stop
    tools: list[str]
    turns: int
    invalid_turns: int
    scores: Scores | None
    is_right: bool
    is_nudged: bool = False


def outcome_of(episode: Episode, scores: Scores | None, is_nudged: bool = False) -> Outcome:
    return Outcome(
        episode.task.id,
        episode.task.family,
        length_band(episode),
        episode.stop,
        [call.tool.lower() for call in episode.calls if call.tool and call.result is not None],
        len(episode.steps),
        sum(step.error is not None for step in episode.steps),
        scores,
        scores is not None and is_right(episode, scores),
        is_nudged,
    )


def has_signal(group: list[Outcome]) -> bool:
    scored = [each.scores for each in group if each.scores is not None]
    return any(scores != scored[0] for scores in scored)


def figures(groups: list[list[Outcome]], tools: Iterable[str]) -> dict[str, float]:
    """Of the episodes that the policy played unaided."""
    values: defaultdict[str, list[float]] = defaultdict(list)
    for group in groups:
        values["groups/no_signal"].append(not has_signal(group))
        for each in group:
            values["episodes/failed"].append(each.scores is None)
            if each.scores is None or each.is_nudged:
                continue
            values["episodes/truncated"].append(each.stop is Stop.BUDGET)
            values["episodes/used_tools"].append(bool(each.tools))
            values["episodes/tool_calls"].append(len(each.tools))
            values["episodes/invalid_turns"] += [turn < each.invalid_turns for turn in range(each.turns)]
            for tool in tools:
                values[f"calls/{tool}"].append(each.tools.count(tool.lower()))
            for part in ("", f"/length/{each.length}", *([f"/family/{each.family}"] if each.family else [])):
                values[f"accuracy{part}"].append(each.is_right)
    return {name: fmean(each) for name, each in values.items()} | {"episodes/count": len(values["accuracy"])}


def mean_rewards(groups: list[list[Outcome]], rubric: Rubric) -> dict[str, float]:
    """Of the same episodes. One that applied to none is NaN, which the log leaves empty."""
    scored = [each.scores for group in groups for each in group if each.scores is not None and not each.is_nudged]
    values = {f"rewards/{name}/mean": [x for y in scored if (x := y[name]) is not None] for name in rubric.weights}
    values["reward"] = list(map(rubric.total, scored))
    return {name: fmean(each or [math.nan]) for name, each in values.items()}


class Alarms:
    """Each warning is given once, and again only if the run had recovered."""

    def __init__(self, has_tools: bool) -> None:
        self._has_tools = has_tools
        self._recent: deque[dict[str, float]] = deque(maxlen=WINDOW)
        self._most_tool_use = 0.0
        self._calls: defaultdict[str, deque[float]] = defaultdict(lambda: deque(maxlen=TOOL_WINDOW))
        self._most_calls: defaultdict[str, float] = defaultdict(float)
        self._ringing: set[str] = set()
        self._rewards: defaultdict[str, deque[set[float | None]]] = defaultdict(lambda: deque(maxlen=WINDOW))
        self._named_constant: set[str] = set()

    def check(self, latest: dict[str, float]) -> list[str]:
        if "accuracy" in latest:
            self._recent.append(latest)
            self._most_tool_use = max(self._most_tool_use, self._mean("episodes/used_tools"))
        for name in (name for name in latest if name.startswith("calls/")):
            self._calls[name].append(latest[name])
            self._most_calls[name] = max(self._most_calls[name], sum(list(self._calls[name])[-WINDOW:]) / WINDOW)
        if len(self._recent) < WINDOW:
            return []
        tool_use = self._mean("episodes/used_tools")
        idle = self._mean("groups/no_signal")
        warnings = {}
        if self._has_tools and tool_use < max(COLLAPSED_BELOW * self._most_tool_use, RARE_BELOW):
            warnings["tools"] = (
                f"Tool use has collapsed: {tool_use:.0%} of recent episodes make a good call. "
                "Check that the questions need tools, and that SFT taught them."
            )
        for name, recent in self._calls.items():
            if (most := self._most_calls[name]) >= RARE_BELOW and fmean(recent) < RARE_BELOW * most:
                warnings[name] = (
                    f"The tool {name.removeprefix('calls/')} has died out: an episode made {most:.2f} calls of it, and "
                    f"now makes {fmean(recent):.2f}. If some questions need it, --explore keeps it in play."
                )
        if idle > 0.5 and self._mean("accuracy") < 0.9:  # solved tasks have nothing left to teach
            warnings["signal"] = (
                f"{idle:.0%} of recent groups carry no signal, since their episodes all score the same. "
                "A better cold start, a higher temperature or --explore may give them one."
            )
        new = warnings.keys() - self._ringing
        self._ringing = set(warnings)
        return [warnings[name] for name in sorted(new)]

    def check_rewards(self, groups: list[list[Outcome]]) -> list[str]:
        """Once for each reward that has had one value in every recent episode."""
        scored = [each.scores for group in groups for each in group if each.scores is not None]
        warnings = []
        for name in scored[0] if scored else ():
            recent = self._rewards[name]
            recent.append({scores[name] for scores in scored})
            value, *others = set().union(*recent)
            is_expected = value is None and name in WEIGHTS  # the defaults have rewards for every kind of task
            if len(recent) == WINDOW and not (others or is_expected or name in self._named_constant):
                self._named_constant.add(name)
                was = "has not applied to any" if value is None else f"has been {value:g} for every"
                advice = "" if value else " Check that the policy can earn it, and that SFT taught what it pays for."
                warnings.append(
                    f"The reward {name} {was} episode of the last {WINDOW} batches, so it teaches nothing.{advice}"
                )
        return warnings

    def _mean(self, name: str) -> float:
        return fmean(each[name] for each in self._recent)
