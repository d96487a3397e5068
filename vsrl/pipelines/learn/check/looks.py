"""Whether tools can help: the search on a sample, and what the reader makes of what it finds."""

import contextlib
import math
import time
from collections import defaultdict
from statistics import fmean, pstdev

from vsrl.envs import EnvSetup, RunningEpisode
from vsrl.records import Observation, Task
from vsrl.rewards.grading import grade
from vsrl.search.expert import Expert
from vsrl.search.options import SearchOptions
from vsrl.search.proposals import result_of
from vsrl.search.reader import Gains, Reader
from vsrl.support import EPISODE_FAILURES, InputError
from vsrl.support.progress import as_table, progress

BATCH = 16


class Sample:
    def __init__(self, setup: EnvSetup, reader: Reader, options: SearchOptions) -> None:
        self._setup, self._reader, self._options = setup, reader, options
        self._readings: defaultdict[str, dict[Observation, Gains]] = defaultdict(dict)
        self.expert = Expert(setup, self._read, options)
        self.tasks: list[Task] = []
        self.seconds = 0.0

    def search(self, tasks: list[Task], minutes: float) -> None:
        """As many as there is time for."""
        began = time.monotonic()
        for task in progress("Searching", len(tasks), "task", tasks):
            with contextlib.suppress(*EPISODE_FAILURES):
                self.expert.search(task)
                self.tasks += [task] if self._readings[task.id] else []
            self.seconds = time.monotonic() - began
            if self.seconds > 60 * minutes:
                break
        if not self.tasks:
            raise InputError("no question of the sample could be searched, since its videos or its tools fail")

    def findings(self) -> list[str]:
        """The best look is chosen with the answer. Its luck is what the best look for a decoy does for the decoy."""
        tasks = self.tasks
        overviews = [result_of(RunningEpisode(self._setup, task)) for task in tasks]
        decoys = list(map(self._reader.decoy, tasks))
        said_at_once = self._replies(overviews)
        blind = _right(tasks, self._replies([Observation()] * len(tasks)))
        at_once = _right(tasks, said_at_once)
        best = _right(tasks, self._replies([self._best_look(task, "right") for task in tasks]))
        led = _right(decoys, self._replies([self._best_look(task, "wrong") for task in tasks]))
        # Only where the overview does not already give the decoy, or a look could not be seen to lead to it.
        luck = [after for after, before in zip(led, _right(decoys, said_at_once), strict=True) if not before] or [0]
        open_to_luck = 1 - fmean(at_once)
        gains = [after - before for after, before in zip(best, at_once, strict=True)]
        gain = fmean(gains) - open_to_luck * fmean(luck)
        error = math.hypot(_standard_error(gains), open_to_luck * _standard_error(luck))
        shares = {
            "with no video": fmean(blind),
            "with the overview": fmean(at_once),
            "with the best look that the search finds": fmean(best),
            "with that look, less luck": max(fmean(at_once) + gain, 0),
        }
        lines = [f"On {len(tasks)} training questions, the untrained model is right:"]
        lines.append(as_table([[f"  {name}", f"{share:.0%}"] for name, share in shares.items()]))
        return [*lines, self._verdict(gain, error, fmean(best))]

    def _verdict(self, gain: float, error: float, best: float) -> str:
        if gain > 2 * error:
            return f"Looks help: beyond luck, they add {100 * gain:.0f} points, give or take {200 * error:.0f}."
        right, wrong = self._answers_in_text()
        if right - wrong > 2 * math.sqrt(right + wrong):
            return f"Tools help: their text holds the answer to {right} of these questions, and a decoy to {wrong}."
        if gain > error:
            return "Looks may help, but this sample cannot tell them from luck."
        if best < 0.1:
            return (
                "Looks cannot help: the model does not make the answers out at any size, whole or zoomed. Check in the "
                "contact sheet that the answers fit their questions, or try a larger --model."
            )
        return "Looks cannot help: beyond luck, they add nothing to the overview."

    def _answers_in_text(self) -> tuple[int, int]:
        """For how many questions a confirmed plan finds the answer in a tool's text, and for how many the decoy."""
        counts = []
        for tasks in (self.tasks, filter(None, map(self._reader.decoy, self.tasks))):
            expert = Expert(self._setup, lambda task, result: Gains(0), self._options)
            for task in tasks:
                with contextlib.suppress(*EPISODE_FAILURES):
                    expert.search(task)
            counts.append(len(list(expert.demonstrations())))
        return counts[0], counts[1]

    def _read(self, task: Task, result: Observation) -> Gains:
        gains = self._readings[task.id][result] = self._reader.gains(task, result)
        return gains

    def _best_look(self, task: Task, answer: str) -> Observation:
        readings = self._readings[task.id]
        return max(readings, key=lambda result: getattr(readings[result], answer))

    def _replies(self, results: list[Observation]) -> list[str]:
        asked = list(zip(self.tasks, results, strict=True))
        return [x for start in range(0, len(asked), BATCH) for x in self._reader.replies(asked[start : start + BATCH])]


def _right(tasks: list[Task] | list[Task | None], replies: list[str]) -> list[int]:
    return [int(task is not None and grade(task, reply).fair) for task, reply in zip(tasks, replies, strict=True)]


def _standard_error(values: list[int]) -> float:
    return pstdev(values) / math.sqrt(len(values))
