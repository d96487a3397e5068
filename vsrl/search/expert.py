"""The expert of expert iteration: it searches for paths that show each question's answer, and keeps the best."""

import itertools
import math
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from vsrl.envs import EnvSetup, RunningEpisode
from vsrl.envs.actions import Answer, write_action
from vsrl.records import Episode, Observation, Task
from vsrl.rewards import accuracy
from vsrl.search.options import SearchOptions
from vsrl.search.plans import Look, Plans
from vsrl.search.proposals import after_turn, result_of
from vsrl.search.text import answers_in
from vsrl.search.tree import Path, grow, own_paths

Gain = Callable[[Task, Observation], float]  # the reader's, from a result

HALVING = 32  # questions, after which the looks for one have halved


@dataclass
class _Searched:
    root: Path
    own_episode: Episode | None
    own: list[Path]
    gains: dict[Observation, float] = field(default_factory=dict)
    showing: list[tuple[Path, Look]] = field(default_factory=list)

    @property
    def task(self) -> Task:
        return self.root.running.task

    @property
    def is_seen(self) -> bool:
        return any(look.cue is None for _, look in self.showing)


class _Choice(NamedTuple):
    value: float
    running: RunningEpisode
    looks: tuple[Look, ...]


class Expert:
    """`search` each question, and then take the `demonstrations`, which are chosen by all that was found."""

    def __init__(self, setup: EnvSetup, gain: Gain, options: SearchOptions) -> None:
        self._setup, self._gain, self._options = setup, gain, options
        self._plans = Plans(options.luck)
        self._searched: list[_Searched] = []
        self.kept = Counter[str]()  # how many demonstrations follow each plan

    def search(self, task: Task, own_episode: Episode | None = None) -> None:
        """The policy's own calls come first, then the plans that are known to work, and then all others."""
        root = Path(RunningEpisode(self._setup, task))
        if root.running.stop:
            return
        found = _Searched(root, own_episode, own_paths(root, own_episode) if own_episode else [root])
        is_right = own_episode is not None and accuracy(task, own_episode) == 1
        for path in found.own:
            if is_right and path.result.frames and self._plans.is_confirmed(Look(path.plan)) and len(found.own) == 1:
                found.gains[path.result] = 1  # the policy has made the answer out, which spares the reader
            self._read(found, path)
        share = max(HALVING / (HALVING + len(self._searched)), 1 / 4)
        most_reads = len(found.gains) + math.ceil(share * self._options.looks)
        known = {look.plan[: depth + 1] for look in self._plans.confirmed() for depth in range(len(look.plan))}
        paths = [root, *found.own, *grow(root, lambda plan, prior: plan in known or prior == 1)]
        self._judge(found, paths, most_reads)
        if not found.is_seen:  # a text may hold the answer by luck, so it ends no search
            others = itertools.islice(grow(root, lambda plan, prior: True), self._options.calls)
            self._judge(found, [path for path in others if path not in paths], most_reads)
        self._searched.append(found)

    def demonstrations(self) -> Iterator[Episode]:
        for found in self._searched:
            if choice := max(self._choices(found), key=lambda choice: choice.value, default=None):
                self.kept[" and then ".join(_in_words(look) for look in choice.looks)] += 1
                yield _answered(found, choice)

    def _judge(self, found: _Searched, paths: list[Path], most_reads: int) -> None:
        """Every text is checked. The reader is dear, so it reads only what may beat the best path so far."""
        for path in dict.fromkeys(paths):
            if path.result.text:
                cues = answers_in(found.task, path.result.text)
                self._plans.note_text(path.plan, found.task.id, cues)
                found.showing += [(path, Look(path.plan, cue)) for cue in cues]

        for path in sorted(paths, key=self._estimate, reverse=True):
            if path.result in found.gains or (len(found.gains) < most_reads and self._may_be_best(found, path)):
                self._read(found, path)

    def _may_be_best(self, found: _Searched, path: Path) -> bool:
        best = max((self._value(each.running, look) for each, look in found.showing), default=0)
        if not found.is_seen:
            return self._estimate(path) > best
        discount = self._discount(path.running)
        if all(discount > self._discount(each.running) for each, _ in found.showing):
            # A cheaper plan gets the benefit of the doubt, or a dear one that was lucky at first would stay for ever.
            return self._plans.upper_bound(path.plan) * discount > best
        return self._value(path.running, Look(path.plan)) > best

    def _estimate(self, path: Path) -> float:
        return self._plans.estimate(path.plan, path.prior) * self._discount(path.running)

    def _read(self, found: _Searched, path: Path) -> None:
        if path.result not in found.gains:
            found.gains[path.result] = self._gain(found.task, path.result)
        shows = found.gains[path.result] >= self._options.enough
        self._plans.note_read(path.plan, found.task.id, shows)
        if shows and (path, Look(path.plan)) not in found.showing:
            found.showing.append((path, Look(path.plan)))

    def _choices(self, found: _Searched) -> Iterator[_Choice]:
        """Only confirmed plans count. If none showed the answer, the policy's own calls do, as they are no luck."""
        showing = [(path, look) for path, look in found.showing if self._plans.is_confirmed(look)]
        if not showing:
            showing = [(path, look) for look in self._plans.confirmed() for path in found.own if path.plan == look.plan]
        for path, look in showing:
            yield _Choice(self._value(path.running, look), path.running, (look,))
            if look.cue is None:
                yield from self._with_second_look(path)

    def _with_second_look(self, path: Path) -> Iterator[_Choice]:
        """The policy cannot know beforehand which of two looks will show the answer, so both may pay."""
        order = [each.source for each in path.parent.proposals] if path.parent else []
        rivals = itertools.chain(*path.parent.children.values()) if path.parent else ()
        for rival in rivals:
            if rival.tool == path.tool and rival.result != path.result and self._plans.is_confirmed(Look(rival.plan)):
                first, second = sorted((path, rival), key=lambda x: [*order, x.plan[-1]].index(x.plan[-1]))
                both = None if first.running.must_answer else after_turn(first.running, second.running.steps[-1].action)
                if both and result_of(both) == second.result:
                    looks = Look(first.plan), Look(second.plan)
                    yield _Choice(self._value(both, *looks), both, looks)

    def _value(self, running: RunningEpisode, *looks: Look) -> float:
        return self._plans.success(*looks) * self._discount(running)

    def _discount(self, running: RunningEpisode) -> float:
        frames = sum(len(step.observation.frames) for step in running.steps if step.observation)
        return self._options.discount ** (len(running.steps) + frames)


def _answered(found: _Searched, choice: _Choice) -> Episode:
    """A number that was read from a text is quoted first. Otherwise the few in a table are learnt by heart."""
    running, own = choice.running.fork(), found.own_episode
    if (
        own
        and accuracy(own.task, own)
        and own.observations == [running.opening, *(x.observation for x in running.steps)]
    ):
        return own  # with its own thoughts
    cue = choice.looks[-1].cue
    held = None if cue is None else answers_in(found.task, result_of(running).text).get(cue)
    thought = f"{cue} {held}" if held and held[0].isdigit() and cue and cue.isalpha() else ""
    running.step(write_action(running.setup.settings.dialect, thought, Answer(held or str(found.task.answer))))
    return running.episode()


def _in_words(look: Look) -> str:
    return (", ".join(look.plan) or "no call") + ("" if look.cue is None else f", after {look.cue!r}")
