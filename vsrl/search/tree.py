"""The tree of paths for one question. It grows as it is asked to, and makes each call once."""

import functools
import heapq
import itertools
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

from vsrl.envs import RunningEpisode
from vsrl.records import Episode, Observation
from vsrl.search.arguments import RESULT
from vsrl.search.options import GUESS
from vsrl.search.proposals import Proposal, after_turn, make, proposals_for, result_of, shown_in
from vsrl.search.values import Plan

OWN = "the policy's own calls"

Rank = Callable[[Plan, float], float]  # of a plan and its prior


@dataclass(eq=False)
class Node:
    stops: list[RunningEpisode]  # the episode after its last call or, if that goes through a list, after each item
    plan: Plan = ()
    prior: float = 1
    parent: "Node | None" = None
    propose: Callable[..., Any] | None = None  # a user's own, which has the last word on proposals
    children: dict[str, "Node | None"] = field(default_factory=dict)  # by the source of their last call

    @functools.cached_property
    def proposals(self) -> dict[str, Proposal]:
        """A list is the end of a path, since where it stops depends on the answer."""
        return {x.source: x for x in proposals_for(self.stops[0], self.propose)} if len(self.stops) == 1 else {}

    @property
    def results(self) -> list[Observation]:
        return list(map(result_of, self.stops))

    @property
    def is_redundant(self) -> bool:
        """Whether a likelier path ends with the same, or its last call does without the call before it."""
        earlier = self.parent and self.parent.parent
        others = (x for start in (self.parent, earlier) if start for x in start.children.values() if x)
        if any(x.prior > self.prior and x.results == self.results for x in others):
            return True
        if not earlier or RESULT in self.plan[-1]:
            return False
        directly = after_turn(earlier.stops[0], self.stops[0].steps[-1].action)
        return directly is not None and result_of(directly) == result_of(self.stops[0])

    def prior_of(self, source: str) -> float:
        """Any call is a guess, unless it is the first and depends on the question."""
        proposal = self.proposals[source]
        return self.prior * proposal.prior * (1 if proposal.follows_question and not self.parent else GUESS)

    def follow(self, plan: Plan) -> "Node | None":
        """None if this question cannot, or if a call would show nothing new."""
        if not plan:
            return self
        source = plan[0]
        if source not in self.children and source in self.proposals:
            stops = make(self.stops[0], self.proposals[source])
            is_new = bool(stops) and result_of(stops[0]) not in shown_in(self.stops[0])
            child = Node(stops, (*self.plan, source), self.prior_of(source), self, self.propose)
            self.children[source] = child if is_new else None
        following = self.children.get(source)
        return following and following.follow(plan[1:])

    def add_own(self, episode: Episode) -> None:
        """The good calls that a policy made from here, as one more plan."""
        running = self.stops[0]
        for step in episode.steps:
            if step.result is not None and not running.must_answer:
                running = after_turn(running, step.action) or running
        if running.steps:
            self.children[OWN] = Node([running], (OWN,), 1, self)


def grow(root: Node, bound: Rank, branch_bound: Rank, most_calls: int) -> Iterator[Node]:
    """The nodes whose bound is above 0, the highest first. `branch_bound` covers the longer plans too."""
    order = itertools.count()
    # A plan's call is not made until its turn comes, which is after that of any node with as high a bound.
    frontier: list[tuple[float, bool, int, Plan | Node]] = []

    def offer(rank: float, item: Plan | Node) -> None:
        if rank > 0:
            heapq.heappush(frontier, (-rank, not isinstance(item, Node), next(order), item))

    def expand(node: Node) -> None:
        offer(bound(node.plan, node.prior), node)
        for source in node.proposals:
            plan = (*node.plan, source)
            offer(branch_bound(plan, node.prior_of(source)), plan)

    offer(branch_bound((OWN,), 1), (OWN,))
    expand(root)
    while frontier:
        if isinstance(item := heapq.heappop(frontier)[-1], Node):
            yield item
        elif most_calls and (node := root.follow(item)):
            most_calls -= 1
            if not node.is_redundant:
                expand(node)
