"""The expert of expert iteration: it finds out which plan suits each question, and demonstrates that."""

import contextlib
from collections import Counter, defaultdict

import numpy as np

from vsrl.envs import EnvSetup, RunningEpisode
from vsrl.protocols import Turn
from vsrl.records import Episode, Task
from vsrl.rewards import accuracy
from vsrl.search.arguments import numbers_in
from vsrl.search.evidence import EvidenceMeter, label_of, quotation, spans_of
from vsrl.search.options import CLEAR, GUESS, MARGIN, SearchOptions
from vsrl.search.proposals import result_of, shown_in
from vsrl.search.tree import OWN, Node, grow
from vsrl.search.values import Estimate, Plan, Regression, estimates, mean_before
from vsrl.support import EPISODE_FAILURES, import_function


class Expert:
    """`search` the questions in turn, and then ask for each one's `demonstration`."""

    def __init__(self, setup: EnvSetup, evidence: EvidenceMeter, options: SearchOptions) -> None:
        self._setup, self._evidence, self._options = setup, evidence, options
        self._propose = import_function(options.proposals) if options.proposals else None
        self._added: defaultdict[tuple[int, bool], dict[Plan, Regression]] = defaultdict(dict)
        self.kept = Counter[str]()  # how many demonstrations follow each plan

    def search(self, task: Task, own: Episode | None = None) -> None:
        """Until the best plan is clear, reads the paths whose upper confidence bound beats it."""
        if _is_good(own) or not (root := self._root(task, own)):
            return
        known = self._estimates(task)
        best = _best(root, known)
        options = self._options
        if best and self._regressions(task)[best.plan].beats_chance(CLEAR * options.confidence):
            return
        least = known[best.plan].mean * MARGIN if best else 0

        def upper_bound(plan: Plan, prior: float) -> float:
            """On what it gains over the best plan."""
            mean, spread, _ = known.get(plan) or Estimate(mean_before(known, plan), prior)
            return mean + options.confidence * options.deviation * spread - least

        def branch_bound(plan: Plan, prior: float) -> float:
            """A call that shows nothing is still made for the sake of what may follow it."""
            longer = [x for x in (*known, (*plan, "")) if x[: len(plan)] == plan != x] if plan and plan in known else []
            return max(upper_bound(x, prior if x == plan else prior * GUESS) for x in (plan, *longer))

        values: dict[Plan, float] = {}
        most_readings = self._evidence.readings + options.looks
        for node in grow(root, upper_bound, branch_bound, options.calls):
            if node is not best:
                self._learn_from(node, values)
            if self._evidence.readings >= most_readings:
                break
        if best:  # it was confirmed at its luckiest, so it is read on until it is clear, or has fallen back
            self._learn_from(best, values)

    def demonstration(self, task: Task, own: Episode | None = None, reads: bool = True) -> Episode | None:
        """Where no plan is known to help, the answer says nothing of the calls, so the policy's own stand.

        Unless it `reads`, a list is gone through to its end.
        """
        if own and _is_good(own):
            self.kept[f"{OWN} and answer"] += 1
            return own
        with contextlib.suppress(*EPISODE_FAILURES):
            if root := self._root(task, own):
                best = _best(root, self._estimates(task))
                for node in filter(None, (best, root.follow((OWN,)))):
                    if episode := _answered(self._stop_of(node) if reads else node.stops[-1], node is not best):
                        self.kept[", ".join(node.plan) or "no call"] += 1
                        return episode
        return None

    def try_best_plan(self, task: Task) -> tuple[float, float] | None:
        """The evidence of the overview, and of the plan that is now expected to do best, confirmed or not."""
        if not (root := self._root(task, None)):
            return None
        best = _best(root, self._estimates(task, confidence=0)) or root
        return self._evidence(task, shown_in(root.stops[0])), self._evidence(task, shown_in(self._stop_of(best)))

    def _root(self, task: Task, own: Episode | None) -> Node | None:
        root = Node([RunningEpisode(self._setup, task)], propose=self._propose)
        if own and not root.stops[0].stop:
            root.add_own(own)
        return None if root.stops[0].stop else root

    def _regressions(self, task: Task) -> dict[Plan, Regression]:
        """Questions are of one kind if "number 1" and evidence mean the same for them."""
        return self._added[len(numbers_in(task.question)), bool(spans_of(label_of(task)))]

    def _wording(self, task: Task) -> np.ndarray:
        return self._options.wording * self._evidence.wordings.vector(task)

    def _estimates(self, task: Task, confidence: float | None = None) -> dict[Plan, Estimate]:
        confidence = self._options.confidence if confidence is None else confidence
        return estimates(self._regressions(task), self._wording(task), confidence)

    def _learn_from(self, node: Node, values: dict[Plan, float]) -> float:
        """Gives its value, and notes what its last call added, once for each question."""
        if node.plan not in values:
            before = self._learn_from(node.parent, values) if node.parent and node.parent.parent else 0
            running = self._stop_of(node)
            task = running.task
            values[node.plan] = self._options.discount ** len(running.steps) * self._evidence(task, shown_in(running))
            wording = self._wording(task)
            regressions = self._regressions(task)
            if node.plan not in regressions:
                regressions[node.plan] = Regression(len(wording), node.prior)
            regressions[node.plan].add(wording, values[node.plan] - before)
        return values[node.plan]

    def _stop_of(self, node: Node) -> RunningEpisode:
        """A list is gone through until the answer shows, so its demonstrations teach a policy to check what it sees."""
        showing = (x for x in node.stops[:-1] if self._evidence(x.task, shown_in(x)) >= self._options.enough)
        return next(showing, node.stops[-1])


def _best(root: Node, known: dict[Plan, Estimate]) -> Node | None:
    """Of the confirmed plans that this question can follow. One that adds little to its own start is passed over."""
    useful = (x for x in known if known[x].is_confirmed and known[x].mean > MARGIN * _confirmed_before(known, x))
    plans = sorted(useful, key=lambda x: -known[x].mean)
    return next(filter(None, map(root.follow, plans)), None)


def _confirmed_before(known: dict[Plan, Estimate], plan: Plan) -> float:
    return mean_before(known, plan) if plan[:-1] in known and known[plan[:-1]].is_confirmed else 0


def _is_good(own: Episode | None) -> bool:
    """Rejection sampling. A right answer with no call is too often a guess."""
    return own is not None and any(x.result is not None for x in own.steps) and accuracy(own.task, own) == 1


def _answered(running: RunningEpisode, may_guess: bool) -> Episode | None:
    """What a text gives is quoted, or a table's few answers would be learnt by heart. None if a figure is not shown."""
    task, running = running.task, running.fork()
    quoted = quotation(task, label_of(task), result_of(running).text)
    is_a_figure = bool(numbers_in(label_of(task))) and not task.choices  # words may follow from other words
    if is_a_figure and not (quoted or may_guess or any(each.frames for each in shown_in(running))):
        return None
    cue, answer = quoted if quoted and not task.choices else ("", str(task.answer))
    running.step(running.setup.protocol.write(Turn(cue and f"{cue} {answer}", answer=answer)))
    return running.episode()
