"""Speech as timed lines of text."""

import zlib
from statistics import fmean
from typing import NamedTuple

import numpy as np
import torch
import transformers

from vsrl.models.loading import explained
from vsrl.perception.backends import Line
from vsrl.perception.detection import Vector
from vsrl.perception.pretrained import load_network, quietly
from vsrl.video.audio import SAMPLE_RATE, SILENCE

MAX_TOKENS = 224
MAX_WORD_SECONDS = 0.5  # Whisper stretches a word back over any silence before it
PAUSE_SECONDS, MAX_LINE_SECONDS = 1.0, 8.0
# Given noise, Whisper makes words up or loops. These limits tell when.
MIN_LOGPROB, MAX_COMPRESSION = -1.0, 2.4
ABOVE_HUM = 1.5


class _Token(NamedTuple):
    id: int
    end: float
    logprob: float


class Whisper:
    def __init__(self, name: str) -> None:
        self._network = load_network(transformers.WhisperForConditionalGeneration, name)
        with explained(name):
            self._processor = transformers.WhisperProcessor.from_pretrained(name)

    def transcribe(self, samples: Vector) -> list[Line]:
        """Up to 30 seconds. Whisper often stops at a long pause, so it is started again on what is left."""
        lines: list[Line] = []
        done = 0
        while (first := _first_sound(samples[done:])) is not None and (found := self._lines(samples[done + first :])):
            lead = (done + first) / SAMPLE_RATE
            lines += [(lead + start, lead + end, text) for start, end, text in found]
            done += first + int((found[-1][1] + MAX_WORD_SECONDS) * SAMPLE_RATE)
        return lines

    def _lines(self, samples: Vector) -> list[Line]:
        lines = []
        for tokens in self._split(self._hear(samples)):
            text = self._text(tokens).strip()
            spoken = [token for token in tokens if self._is_spoken(token)] or tokens
            start, end = max(spoken[0].end - MAX_WORD_SECONDS, 0), spoken[-1].end
            has_sound = np.abs(samples[int(start * SAMPLE_RATE) : int(end * SAMPLE_RATE)]).max(initial=0) > SILENCE
            is_loop = len(text.encode()) > MAX_COMPRESSION * len(zlib.compress(text.encode()))
            if has_sound and not is_loop and fmean(token.logprob for token in tokens) > MIN_LOGPROB:
                lines.append((start, end, text))
        return lines

    @torch.no_grad()
    def _hear(self, samples: Vector) -> list[_Token]:
        network = self._network
        inputs = self._processor(samples, sampling_rate=SAMPLE_RATE, return_tensors="pt", return_attention_mask=True)
        inputs = inputs.to(network.device)
        with quietly():
            output = network.generate(
                **inputs,
                return_timestamps=True,
                return_token_timestamps=True,
                force_unique_generate_call=True,
                max_new_tokens=MAX_TOKENS,
            )
        ids = output["sequences"]
        ends = output["token_timestamps"][0, 1:]
        logprobs = network(inputs["input_features"], decoder_input_ids=ids[:, :-1]).logits[0].log_softmax(-1)
        chosen = logprobs.gather(1, ids[0, 1:, None])[:, 0]
        tokens = map(_Token, ids[0, 1:].tolist(), ends.tolist(), chosen.tolist())
        return [token for token in tokens if token.id < self._processor.tokenizer.eos_token_id]

    def _split(self, tokens: list[_Token]) -> list[list[_Token]]:
        """At pauses and sentences' ends, and between words where a line grows long."""
        lines: list[list[_Token]] = []
        last_spoken = 0.0
        for token in tokens:
            before = self._text(lines[-1][-1:]) if lines else ""
            begins_word = self._text([token]).startswith(" ") or before.endswith("。")
            if not lines or (
                begins_word
                and (
                    before.endswith((".", "?", "!", "。"))
                    or token.end - last_spoken > PAUSE_SECONDS + MAX_WORD_SECONDS
                    or token.end - lines[-1][0].end > MAX_LINE_SECONDS
                )
            ):
                lines.append([])
            lines[-1].append(token)
            last_spoken = token.end if self._is_spoken(token) else last_spoken
        return lines

    def _is_spoken(self, token: _Token) -> bool:
        """Punctuation is given any time in the pause that follows it."""
        return any(character.isalnum() or character == "\ufffd" for character in self._text([token]))

    def _text(self, tokens: list[_Token]) -> str:
        return self._processor.tokenizer.decode([token.id for token in tokens], clean_up_tokenization_spaces=False)


def _first_sound(samples: Vector) -> int | None:
    """Just before the first sound above the steady hum. After a long quiet, Whisper dates the first words at 0 s."""
    block = SAMPLE_RATE // 10
    if len(samples) < 5 * block:
        return None
    loudness = samples[: len(samples) // block * block].reshape(-1, block).std(axis=1)
    sounds = np.flatnonzero(loudness > max(SILENCE, ABOVE_HUM * np.quantile(loudness, 0.1)))
    return max(int(sounds[0]) - 3, 0) * block if len(sounds) else None
