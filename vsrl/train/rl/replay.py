"""Good ways to an answer that were found lately. Imitating one again costs far less than finding another."""

import math
import random
from itertools import islice

from vsrl.agent import Policy
from vsrl.records import Task
from vsrl.support.stopwatch import stopwatch
from vsrl.train.rl.advantages import ANSWER_WEIGHT, LIKELIEST_SHARE, Imitation, clarity_of, imitate, imitate_whole
from vsrl.train.rl.endings import Calls, answer_at, retrace
from vsrl.train.rl.experience import Experience, Recalled, Trial, recalled_worths

TRIALS_A_REPLAY = 3  # among which one is looked for
LEAST_CLARITY = 0.25  # below this, the best way may be luck
USUAL_SHORTFALL = 0.6  # how far the policy falls short now is not known


class Replay:
    """Draws on the latest trials, whether or not the policy did well in them.

    Taught only what it lacks, a policy takes the latest lesson for the answer to every question.
    """

    def __init__(self, policy: Policy, tasks: list[Task], experience: Experience) -> None:
        self._policy = policy
        self._tasks = {task.id: task for task in tasks}
        self._experience = experience

    def draw(self, count: int, weight: float, seed: str, group: int, groups: int) -> list[Imitation]:
        """For one of the groups of a batch. They share the seed, and each is dealt other trials."""
        trials = list(self._experience.trials)[-TRIALS_A_REPLAY * count * groups :]
        random.Random(seed).shuffle(trials)
        lessons = (self._lesson(trial, weight) for trial in trials[group::groups])
        return list(islice(filter(None, lessons), count))

    def _lesson(self, trial: Trial, weight: float) -> Imitation | None:
        """The best way if it is clear, and otherwise just the answer, after the look that made it likeliest."""
        task = self._tasks[trial.task]
        best, clarity = best_in_hindsight(trial, self._experience.recall(task))
        is_clear = clarity >= LEAST_CLARITY
        calls = best if is_clear else likeliest_in(trial)
        with stopwatch.stage("tools"):
            points = retrace(self._policy, task, calls) if is_clear or calls else []
        if not points:
            return None
        trace = answer_at(self._policy, points[-1], str(task.answer))
        if is_clear:
            return imitate(points[-1], trace, weight, USUAL_SHORTFALL * clarity)
        return imitate_whole(trace, weight * ANSWER_WEIGHT * LIKELIEST_SHARE)


def likeliest_in(trial: Trial) -> Calls:
    gains = {calls: gain for calls, gain, _ in trial.gains}
    scores = {
        calls: sum(gains[calls[:depth]] for depth in range(len(calls) + 1)) + math.log(prior)
        for calls, _, prior in trial.gains
    }
    return max(scores, key=scores.__getitem__)


def best_in_hindsight(trial: Trial, recalled: Recalled) -> tuple[Calls, float]:
    """The best way by all that like questions have shown, since the trial too, and how clearly it is no luck.

    It has no clarity if the trial missed it, so that an early guess is not taught once a better way is known.
    """
    if not recalled:  # a question with no words is not even like itself
        return (), 0
    own = {calls for calls, _, _ in trial.gains}
    worths = recalled_worths(recalled)
    best = max((calls for calls in worths if calls in own or recalled[calls].trials > 1), key=worths.__getitem__)
    has_no_like = recalled[()].trials == 1
    is_borne_out = bool(best) if has_no_like else recalled[best].trials > 1
    return best, clarity_of(best, worths) if best in own and is_borne_out else 0
