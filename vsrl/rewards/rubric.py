"""Rewards by name, with their weights."""

import functools
import inspect
import logging
import math
from collections.abc import Callable, Mapping, Sequence
from numbers import Real
from typing import Annotated, Any

from pydantic import BeforeValidator

from vsrl.records import Episode, Stop, Task
from vsrl.rewards.cost import PRICE
from vsrl.rewards.judges import DEFAULT_JUDGE, check_judge, has_sentence_label, judge_all, judged_answer, judged_steps
from vsrl.rewards.looks import evidence, evidence_seen, look_overlap
from vsrl.rewards.outcome import accuracy, overlap
from vsrl.rewards.process import economy, no_repeats, strict_format, valid_format
from vsrl.support import InputError, RequestError, import_function, unknown

Reward = Callable[[Task, Episode], float | None]  # None where it does not apply
Scores = dict[str, float | None]


def _weigh_equally(rewards: Any) -> Any:
    if isinstance(rewards, list) and all(isinstance(name, str) for name in rewards):
        return dict.fromkeys(rewards, 1)
    return {rewards: 1} if isinstance(rewards, str) else rewards


Weights = Annotated[dict[str, float], BeforeValidator(_weigh_equally)]

# The others add up to less than 1, so a right answer outscores a wrong one.
WEIGHTS = {"accuracy": 1.0, "overlap": 0.2, "evidence": 0.2, "valid_format": 0.1, "no_repeats": 0.05, "economy": PRICE}

_OF_LOOKS = (evidence, evidence_seen, look_overlap)
_OF_PROCESS = (valid_format, strict_format, no_repeats, economy)
_PLAIN: dict[str, Reward] = {each.__name__: each for each in (accuracy, overlap, *_OF_LOOKS, *_OF_PROCESS)}
_JUDGED = {each.__name__: each for each in (judged_answer, judged_steps)}

log = logging.getLogger(__name__)


class Rubric:
    def __init__(self, weights: Mapping[str, float] = WEIGHTS, judge: str | None = None) -> None:
        self.weights: dict[str, float] = {}
        self._rewards: dict[str, Reward] = {}
        for name, weight in weights.items():
            label = name.replace(":", ".").rpartition(".")[2]
            if label in self.weights:
                raise InputError(f"rewards: two are called {label!r}; rename {name}")
            self.weights[label] = weight
            self._rewards[label] = _load(name, judge)
        self._asked = judge
        self.judge = (judge or DEFAULT_JUDGE) if "judged_answer" in self.weights else None  # of answers

    def score(self, episode: Episode, judged: Mapping[str, float | None] = {}) -> Scores:
        scores: Scores = {}
        for name, reward in self._rewards.items():
            value = judged[name] if name in judged else reward(episode.task, episode)
            value = value.item() if getattr(value, "ndim", None) == 0 else value  # type: ignore[union-attr]
            if value is not None and not (isinstance(value, Real) and math.isfinite(value)):
                raise InputError(f"the reward {name} gave {value!r} for {episode.task.id}; return a number or None")
            scores[name] = None if value is None else float(value)
        return scores

    def score_played(self, episodes: list[Episode], name_videos: bool = True) -> list[Scores | None]:
        """None for an episode that says nothing about the policy, because its video, server or judge failed."""
        results: list[Scores | None] = []
        failures = [episode.failure for episode in episodes] if name_videos else []
        for episode, judged in zip(episodes, judge_all(self._judged, episodes, self._asked), strict=True):
            try:
                if isinstance(judged, RequestError):
                    raise judged
                results.append(self.score(episode, judged) if _was_played(episode) else None)
            except RequestError as error:
                results.append(None)
                failures.append(str(error))
        for failure in dict.fromkeys(filter(None, failures)):
            log.warning(f"Not scored: {failure}")
        return results

    def _judged(self, episode: Episode) -> Scores:
        """Only these are worked out on other threads, which a user's own reward may not bear."""
        rewards = self._rewards.items() if _was_played(episode) else ()
        return {name: each(episode.task, episode) for name, each in rewards if _asks_a_judge(each)}

    def total(self, scores: Scores) -> float:
        return sum(self.weights[name] * (value or 0) for name, value in scores.items())


def rewards_for(tasks: Sequence[Task], weights: Mapping[str, float] = WEIGHTS) -> dict[str, float]:
    """These weights, with `judged_answer` in the place of `accuracy` if any label is a sentence."""
    sentences = sum(map(has_sentence_label, tasks))
    if not sentences:
        return dict(weights)
    log.info(f"{sentences} of {len(tasks)} labels are sentences, so {DEFAULT_JUDGE} judges the answers in free text.")
    return {"judged_answer" if name == "accuracy" else name: weight for name, weight in weights.items()}


def is_right(episode: Episode, scores: Scores) -> bool:
    return scores.get("judged_answer", accuracy(episode.task, episode)) == 1


def _was_played(episode: Episode) -> bool:
    return episode.stop not in (Stop.FAILED, Stop.CONTEXT)


def _asks_a_judge(reward: Reward) -> bool:
    return isinstance(reward, functools.partial) and reward.func in _JUDGED.values()


def _load(name: str, judge: str | None) -> Reward:
    built_in: dict[str, Callable[..., float | None]] = {**_PLAIN, **_JUDGED}
    if name not in built_in and ":" not in name and "." not in name:
        raise InputError(f"{unknown('reward', name, built_in)} (name your own as file.py:function)")
    reward = built_in.get(name) or import_function(name)
    if reward in _JUDGED.values():
        if judge is None and reward is judged_steps:
            raise InputError("rewards: judged_steps needs a chat model; name one with --judge")
        check_judge(judge or DEFAULT_JUDGE, judges_steps=reward is judged_steps)
        return functools.partial(reward, judge=judge or DEFAULT_JUDGE)
    try:
        inspect.signature(reward).bind("task", "episode")
    except TypeError as error:
        raise InputError(f"rewards: {name.rpartition(':')[2]} must take a task and an episode ({error})") from error
    return reward
