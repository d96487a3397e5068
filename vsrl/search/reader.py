"""The reader: the model as it came, frozen, which says how much a result shows of the known answer."""

import dataclasses
import functools
from collections import Counter
from collections.abc import Sequence

import torch

from vsrl.models import VLM, Chat, Token, Trace, best_device, load_for_inference, score
from vsrl.models.loading import base_of, fingerprint, load_architecture, precision_for, unsharded
from vsrl.models.tokens import Patch
from vsrl.records import Observation, Task
from vsrl.support.cache import remember
from vsrl.support.stopwatch import stopwatch
from vsrl.video import Pixels, render
from vsrl.video.frames import longer_side

INSTRUCTION = "Give a very brief answer."
MOST_RIVALS = 64  # first tokens, of the commonest answers
LEAST_SURPRISE = 0.25  # in nats. An answer that is far surer than this with no video needs no look
MOST_SURPRISE = 2  # for each token. Any picture makes a rare word likelier, which is no sign that it shows it


class Reader:
    """It cannot learn a table by heart, so its scores are kept on disk. Its weights load at the first that is not."""

    def __init__(self, model: str, tasks: Sequence[Task]) -> None:
        self._model = base_of(model)
        self._architecture = load_architecture(self._model)
        self._chat = Chat(self._architecture, "", [])
        self._identity = fingerprint(self._model), str(precision_for(self._model, "auto")), best_device().type
        answers = Counter(str(task.answer) for task in tasks).most_common(MOST_RIVALS)
        self._first_tokens = {spelling[0] for answer, _ in answers for spelling in self._spellings(answer)}

    def gain(self, task: Task, result: Observation) -> float:
        """The share of the surprise at the answer, with no video, that this result takes away. It is at most 1."""
        size = self._architecture.frame_size(longer_side(task.video)) if result.frames else 0
        pictures = [render(dataclasses.replace(frame, size=size)) for frame in result.frames]
        # A small reader loses one frame among several, so each is also read alone.
        views = [pictures, *([picture] for picture in pictures if len(pictures) > 1)]
        surprise = min(self._surprise(task, [*view, f"{result.text}\n".lstrip()]) for view in views)
        tokens = min(map(len, self._spellings(str(task.answer))))
        unaided = min(self._surprise(task, []), MOST_SURPRISE * tokens)
        return 1 - surprise / max(unaided, LEAST_SURPRISE)

    def _surprise(self, task: Task, shown: list[str | Pixels]) -> float:
        """-log p(answer), given that the reply starts as some answer of the table does, and not as a sentence."""
        prompt = self._chat.opening([*shown, f"{task.text}\n{INSTRUCTION}"])
        spellings = sorted({spelling for answer in task.answers for spelling in self._spellings(answer)})
        starts = sorted(self._first_tokens | {spelling[0] for spelling in spellings})
        key = "surprise", self._identity, [_name_of(token) for token in prompt], spellings, starts

        @torch.no_grad()
        def compute() -> float:
            traces = [Trace(list(prompt)) for _ in range(len(spellings) + len(starts))]
            for trace, reply in zip(traces, [*spellings, *zip(starts)], strict=True):
                trace.add_targets(list(reply))
            with stopwatch.stage("likelihood"), self._vlm.cpu_linears.in_use():
                logprobs = score(self._vlm, self._vlm.network, traces).logprobs
            totals = torch.stack([each.sum() for each in logprobs.split([len(x.targets) for x in traces])])
            return float(totals[len(spellings) :].logsumexp(0) - totals[: len(spellings)].logsumexp(0))

        return float(remember(key, compute))

    def _spellings(self, answer: str) -> set[tuple[int, ...]]:
        """Without the end of the turn, since a full stop may come first."""
        return {tuple(self._chat.reply(text)[:-1]) for text in (answer, answer[:1].upper() + answer[1:])}

    @functools.cached_property
    def _vlm(self) -> VLM:
        with unsharded(), torch.random.fork_rng(devices=[]):  # only some ranks, and some runs, come to load it
            return load_for_inference(self._model)


def _name_of(token: Token) -> int | bytes:
    return token.image.digest if isinstance(token, Patch) else token
