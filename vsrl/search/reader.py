"""The reader: the model as it came, frozen, which says how much a result shows of the known answer."""

import contextlib
import dataclasses
import functools
import gc
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import torch

from vsrl.engines.local import engine_of
from vsrl.models import VLM, Chat, Token, Trace, best_device, load_for_inference, score
from vsrl.models.loading import base_of, fingerprint, load_architecture, precision_for, unsharded
from vsrl.models.tokens import Patch
from vsrl.records import Frame, Observation, Task
from vsrl.records.choices import LETTERS
from vsrl.rewards.grading import grade
from vsrl.support.cache import remember
from vsrl.support.stopwatch import stopwatch
from vsrl.video import Pixels, render
from vsrl.video.frames import longer_side

INSTRUCTION = "Give a very brief answer."
DESCRIBE = "What do you see?"
MOST_ANSWERS = 64  # of the table's commonest, that the right one is set against
LEAST_SURPRISE = 0.25  # in nats. An answer that is far surer than this with no video needs no look
MOST_SURPRISE = 2  # for each token. Any picture makes a rare word likelier, which is no sign that it shows it
AROUND_A_REPLY = 16  # tokens, since a small model answers in a sentence

Reply = tuple[int, ...]


class Gains(NamedTuple):
    """The share of the surprise with no video that a result takes away. It is at most 1."""

    right: float
    wrong: float = 0  # for the question's decoy, which only luck can show


class Reader:
    """It cannot learn a table by heart, so its scores are kept on disk. Its weights load at the first that is not."""

    def __init__(self, model: str, tasks: Sequence[Task], loaded: VLM | None = None) -> None:
        """`loaded` is that model, whose weights it then shares. Its adapter is turned off for each reading."""
        self._model, self._loaded = base_of(model), loaded
        self._architecture = load_architecture(self._model)
        self._chat = Chat(self._architecture, "", [])
        self._identity = fingerprint(self._model), str(precision_for(self._model, "auto")), best_device().type
        self._answers = [answer for answer, _ in Counter(str(x.answer) for x in tasks).most_common(MOST_ANSWERS)]
        self._starts = sorted({spelling[:1] for spelling in self._spellings(self._answers)})
        self._decoys: dict[tuple[object, ...], Task | None] = {}

    def gain(self, task: Task, result: Observation) -> float:
        return self.gains(task, result).right

    def gains(self, task: Task, result: Observation) -> Gains:
        asked = [task, *filter(None, [self.decoy(task)])]
        pictures = self._pictures(task, result)
        # A small reader loses one frame among several, so each is also read alone.
        views = [pictures, *([picture] for picture in pictures if len(pictures) > 1)]
        aided = [self._surprises(asked, [*view, f"{result.text}\n".lstrip()]) for view in views]
        gains = []
        for each, unaided, *surprises in zip(asked, self._surprises(asked, []), *aided, strict=True):
            tokens = min(map(len, self._spellings([str(each.answer)])))
            gains.append(1 - min(surprises) / max(min(unaided, MOST_SURPRISE * tokens), LEAST_SURPRISE))
        return Gains(*gains)

    def decoy(self, task: Task) -> Task | None:
        """The question with a wrong answer: that of the table's which, with no video, it would soonest begin."""
        if (key := (task.text, task.answers, task.tolerance)) not in self._decoys:
            offered = [x for x in self._answers if not task.choices or x in list(LETTERS[: len(task.choices)])]
            starts = sorted({x[:2] for x in self._spellings(self._answers)})  # every number has the same first token
            chances = dict(zip(starts, self._logprobs(task, [], starts), strict=True))
            offered.sort(key=lambda answer: -max(chances[each[:2]] for each in self._spellings([answer])))
            wrong = next((answer for answer in offered if not grade(task, answer).fair), None)
            self._decoys[key] = task.model_copy(update={"answer": wrong, "also_accepted": ()}) if wrong else None
        return self._decoys[key]

    def replies(self, asked: Sequence[tuple[Task, Observation]]) -> list[str]:
        """What it says to each question, after each result."""
        traces = [Trace(self._prompt(task, [*self._pictures(task, x), f"{x.text}\n".lstrip()])) for task, x in asked]
        longest = max(map(len, self._spellings([str(task.answer) for task, _ in asked])))
        with self._without_adapter() as vlm:
            turns = engine_of(vlm)(vlm, vlm.network, 0, longest + AROUND_A_REPLY).generate(traces)
        return list(map(self._chat.read, turns))

    def name(self, task: Task, frames: tuple[Frame, ...], phrases: Sequence[str]) -> str:
        """The phrase that these frames make likelier by the most: that of the greatest pointwise mutual information."""
        asked = Task(id=task.id, video=task.video, question=DESCRIBE)
        replies = [tuple(self._chat.reply(each)[:-1]) for each in phrases]
        pictures = self._pictures(task, Observation(frames=frames))
        seen, unseen = (torch.tensor(self._logprobs(asked, list(shown), replies)) for shown in (pictures, []))
        return phrases[int((seen - unseen).argmax())]

    def unload(self) -> None:
        vars(self).pop("_vlm", None)
        gc.collect()

    def _surprises(self, asked: list[Task], shown: list[str | Pixels]) -> list[float]:
        """-log p(answer), given that the reply starts as some answer of the table does, and not as a sentence."""
        spellings = [self._spellings(task.answers) for task in asked]
        starts = sorted({*self._starts, *(spelling[:1] for each in spellings for spelling in each)})
        parts = [starts, *spellings]
        logprobs = torch.tensor(self._logprobs(asked[0], shown, [reply for part in parts for reply in part]))
        given, *answers = (float(part.logsumexp(0)) for part in logprobs.split(list(map(len, parts))))
        return [given - answer for answer in answers]

    def _logprobs(self, task: Task, shown: list[str | Pixels], replies: list[Reply]) -> list[float]:
        prompt = self._prompt(task, shown)

        @torch.no_grad()
        def compute() -> list[float]:
            traces = [Trace(list(prompt)) for _ in replies]
            for trace, reply in zip(traces, replies, strict=True):
                trace.add_targets(list(reply))
            with stopwatch.stage("likelihood"), self._without_adapter() as vlm:
                logprobs = score(vlm, vlm.network, traces).logprobs
            return [float(each.sum()) for each in logprobs.split(list(map(len, replies)))]

        return list(remember(("logprobs", self._identity, list(map(_name_of, prompt)), replies), compute))

    def _pictures(self, task: Task, result: Observation) -> list[Pixels]:
        size = self._architecture.frame_size(longer_side(task.video)) if result.frames else 0
        return [render(dataclasses.replace(frame, size=size)) for frame in result.frames]

    def _prompt(self, task: Task, shown: list[str | Pixels]) -> list[Token]:
        return self._chat.opening([*shown, f"{task.text}\n{INSTRUCTION}"])

    def _spellings(self, answers: Sequence[str]) -> list[Reply]:
        """Without the end of the turn, since a full stop may come first."""
        texts = (text for answer in answers for text in (answer, answer[:1].upper() + answer[1:]))
        return sorted({tuple(self._chat.reply(text)[:-1]) for text in texts})

    @contextlib.contextmanager
    def _without_adapter(self) -> Iterator[VLM]:
        network = self._vlm.network
        with network.disable_adapter() if hasattr(network, "peft_config") else contextlib.nullcontext():
            yield self._vlm

    @functools.cached_property
    def _vlm(self) -> VLM:
        with unsharded(), torch.random.fork_rng(devices=[]):  # only some ranks, and some runs, come to load it
            return self._loaded or load_for_inference(self._model)


def _name_of(token: Token) -> int | bytes:
    return token.image.digest if isinstance(token, Patch) else token
