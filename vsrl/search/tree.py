"""The tree of paths for one question. It grows as it is asked to, and makes each call once."""

import functools
import heapq
import itertools
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

from vsrl.envs import RunningEpisode
from vsrl.records import Episode, Observation
from vsrl.search.plans import Plan
from vsrl.search.proposals import EACH, RESULT, UNLIKELY, Proposal, Proposer, after_turn, result_of, users_proposals


@dataclass(eq=False)
class Path:
    running: RunningEpisode  # after its calls
    plan: Plan = ()
    prior: float = 1  # of its last call
    parent: "Path | None" = None
    children: dict[str, list["Path"]] = field(default_factory=dict)  # by the source of their last call
    propose: Callable[..., Any] | None = None  # a user's own, which has the last word on proposals

    @functools.cached_property
    def result(self) -> Observation:
        return result_of(self.running)

    @property
    def tool(self) -> str | None:
        return self.running.steps[-1].tool if self.parent else None

    @property
    def has_stayed(self) -> bool:
        return self.parent is not None and self.running.cursor == self.parent.running.cursor

    @property
    def is_coincidence(self) -> bool:
        """Whether its guessed argument only happens to give what a likelier one does."""
        siblings = itertools.chain(*self.parent.children.values()) if self.parent else ()
        return any(each.prior > self.prior and each.result == self.result for each in siblings)

    @property
    def stops_early(self) -> bool:
        """Whether it leaves some of a list unseen."""
        source = self.plan[-1] if self.parent else ""
        return self.parent is not None and EACH in source and self is not self.parent.children[source][-1]

    @property
    def lineage(self) -> list["Path"]:
        return [*(self.parent.lineage if self.parent else []), self]

    @functools.cached_property
    def proposals(self) -> list[Proposal]:
        """After a call that did not move, only those that use its result, since the others would give nothing new."""
        used = {path.tool for path in self.lineage}
        offered = [] if self.has_stayed and not self.result.text else self._proposer.proposals
        usual = [x for x in offered if x.tool not in used and (RESULT in x.source or not self.has_stayed)]
        if self.propose and not self.running.must_answer:
            return users_proposals(self.propose, self.running, usual)
        return usual

    def follow(self, proposal: Proposal) -> list["Path"]:
        if proposal.source not in self.children:
            self._add(proposal.source, self._proposer.make(proposal), proposal.prior)
        return self.children[proposal.source]

    def follow_turn(self, turn: str) -> list["Path"]:
        """The proposals that give what a policy's turn does or, if none does, that turn under a plan of its own."""
        if self.running.must_answer or not (after := after_turn(self.running, turn)):
            return []
        tool = after.steps[-1].tool
        proposed = [path for each in self.proposals if each.tool == tool for path in self.follow(each)]
        same = [path for path in proposed if path.result == result_of(after)]
        return same or self._add(f"{tool}(the policy's own)", [after], 1)

    def walk(self) -> Iterator["Path"]:
        """All that have been made."""
        yield self
        for child in itertools.chain(*self.children.values()):
            yield from child.walk()

    def prune(self, kept: set["Path"]) -> None:
        """Forget all other paths, and all proposals. They are made again if they are needed."""
        self.children = {source: paths for source, paths in self.children.items() if kept.intersection(paths)}
        for name in ("proposals", "_proposer"):
            vars(self).pop(name, None)
        for child in itertools.chain(*self.children.values()):
            child.prune(kept)

    def _add(self, source: str, episodes: list[RunningEpisode], prior: float) -> list["Path"]:
        paths = [Path(each, (*self.plan, source), prior, self, propose=self.propose) for each in episodes]
        seen = {each.result for each in self.lineage}
        paths = [path for path in paths if path.result not in seen]
        self.children.setdefault(source, []).extend(paths)
        return paths

    @functools.cached_property
    def _proposer(self) -> Proposer:
        return Proposer(self.running)


def grow(root: Path, is_wanted: Callable[[Plan, float], bool]) -> Iterator[Path]:
    """The paths whose plan and prior are wanted, the likeliest first. Of those to one state, only one goes on."""
    frontier: list[tuple[float, int, Path, Proposal]] = []
    order = itertools.count()
    states = set()

    def expand(path: Path, prior: float) -> None:
        if (state := (path.has_stayed or path.running.cursor, path.result)) not in states:
            states.add(state)
            for each in path.proposals:
                if is_wanted((*path.plan, each.source), prior * each.prior):
                    heapq.heappush(frontier, (-prior * each.prior, next(order), path, each))

    expand(root, 1)
    while frontier:
        rank, _, parent, proposal = heapq.heappop(frontier)
        for path in parent.follow(proposal):
            yield path
            expand(path, -rank * UNLIKELY)


def own_paths(root: Path, episode: Episode) -> list[Path]:
    """Where the policy's own calls ended. A second call of one tool is a second try from the same state."""
    paths = [root]
    last = root
    for step in episode.steps:
        if step.result is not None:
            origin = last.parent if last.parent and last.tool == step.tool else last
            if same := origin.follow_turn(step.action):
                paths, last = [*([] if origin is last else paths), *same], same[0]
    return paths
