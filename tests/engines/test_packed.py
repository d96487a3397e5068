"""Drafts, chunks and budgets change the speed and the memory, and never a sample."""

import random
from collections import Counter

import pytest
import torch
from support import SCRIPTS, scripted, trainable

from vsrl.agent import Policy, roll_out
from vsrl.engines import packed, plain
from vsrl.engines.general import GeneralEngine
from vsrl.engines.packed import PackedEngine
from vsrl.engines.plain import PlainEngine
from vsrl.envs import EnvSettings, EnvSetup
from vsrl.models import Trace
from vsrl.models.cache_budget import bytes_a_token
from vsrl.models.drafts import Drafter, Prompt

ENVIRONMENT = EnvSetup(EnvSettings(system_prompt="Look.", max_turn_tokens=30, max_steps=3, overview={"frames": 1}))
PROMPT = list(range(40, 50))


@pytest.fixture
def vlm(smolvlm):
    return trainable(smolvlm)


def seeded(count, prompt=PROMPT, first=0):
    return [Trace(list(prompt), rng=random.Random(first + seed)) for seed in range(count)]


def passes_of(vlm):
    """Is given the number of tokens of each pass, as it is made."""
    lengths = []
    vlm.text_model.layers[0].register_forward_hook(lambda _, inputs, __: lengths.append(inputs[0].shape[1]))
    return lengths


def favour(vlm, ids):
    """Leaves the model a few tokens to choose from, so that drafts are often right and often wrong."""
    bonus = torch.zeros(vlm.text_model.config.vocab_size).index_fill(0, torch.tensor(ids), 30)
    bonus[ids[0]] += 1.5
    vlm.network.get_output_embeddings().register_forward_hook(lambda _, __, logits: logits + bonus)


def test_drafts_leave_the_distribution_as_it_is(vlm):
    """The exact chance of each turn of three tokens, against how often it is sampled."""
    ids, count = [60, 61], 4000
    favour(vlm, ids)
    chances = {(): 1.0}
    for _ in range(3):
        rows = {turn: vlm.plain_logits(vlm.network, [*PROMPT, *turn], [-1])[0].softmax(-1) for turn in chances}
        chances = {(*turn, id): chance * rows[turn][id].item() for turn, chance in chances.items() for id in ids}
    for _ in range(5):
        vlm.drafter.learn(Prompt(PROMPT), [60, 60, 60])
    lengths = passes_of(vlm)
    sampled = Counter(map(tuple, PackedEngine(vlm, vlm.network, 1, 3).generate(seeded(count))))
    assert lengths[0] == len(PROMPT) + 2  # two tokens were drafted
    chi_squared = sum((sampled[turn] - count * chance) ** 2 / (count * chance) for turn, chance in chances.items())
    assert chi_squared < 24.3  # with seven degrees of freedom, it is higher once in a thousand times


@pytest.mark.parametrize("top_k", [None, 2])
def test_drafts_change_no_sample_of_a_seed(vlm, top_k, monkeypatch):
    monkeypatch.setattr(plain, "LOGIT_ROWS", 5)
    favour(vlm, [60, 61, 62])
    for first in (0, 10, 20):  # each round drafts from those before it
        fast, reference = seeded(6, first=first), seeded(6, first=first)
        PackedEngine(vlm, vlm.network, 1, 12, top_k).generate(fast)
        PlainEngine(vlm, vlm.network, 1, 12, top_k).generate(reference)
        for ours, theirs in zip(fast, reference, strict=True):
            assert ours.tokens == theirs.tokens
            assert ours.logprobs == pytest.approx(theirs.logprobs, abs=1e-4)


def test_a_foregone_turn_takes_one_pass(vlm):
    lengths = passes_of(vlm)
    counts = []
    for _ in range(3):
        lengths.clear()
        PackedEngine(vlm, vlm.network, 0, 10).generate(seeded(2))
        counts.append(len(lengths))
    assert (counts[0], counts[-1]) == (10, 1)


def test_a_draft_copies_from_its_own_prompt():
    drafter = Drafter(lambda id: "5" if id > 10 else "word", end_of_turn=0)
    for value in (11, 12, 13):
        drafter.learn(Prompt([1, 2, value, 3, 4]), [7, value, 8, 0])
    assert drafter.draft(Prompt([1, 2, 99, 3, 4]), [], room=10, least_chance=0.2) == [7, 99, 8]


def test_a_group_of_8_holds_its_long_prompt_once(vlm):
    traces = seeded(8, prompt=random.Random(0).choices(range(40, 200), k=3000))
    engine = PackedEngine(vlm, vlm.network, 1, 20)
    for turn in range(3):
        engine.generate(traces)
        distinct = 3000 + len({tuple(x.tokens[3000:end]) for x in traces for end in range(3001, len(x.tokens) + 1)})
        assert 0.95 < engine._cache.nbytes / (distinct * bytes_a_token(vlm.text_model.config, 4)) <= 1.3
        for number, trace in enumerate(traces):
            trace.tokens += [50 + number + turn] * 100


def episodes(vlm, task, base):
    other = task.model_copy(update={"question": "Another, longer question?", "start": 1.0})
    tasks = [task, task, task, other, other]
    engine = scripted(lambda row: SCRIPTS[row][:-1], base)
    return [x.trace for x in roll_out(Policy(vlm, ENVIRONMENT), tasks, 1, list("abcde"), engine_class=engine)]


def test_a_prefill_in_chunks_gives_the_same_episodes(model, task, monkeypatch):
    vlm = trainable(model)
    whole = episodes(vlm, task, PackedEngine)
    monkeypatch.setattr(packed, "PASS_TOKENS", 8)
    lengths = passes_of(vlm)
    chunked = episodes(vlm, task, PackedEngine)
    assert [each.tokens for each in chunked] == [each.tokens for each in whole]
    assert lengths[0] < len(whole[0].prompt)


@pytest.mark.parametrize("base", [PackedEngine, GeneralEngine])
def test_episodes_wait_for_memory_and_are_the_same(vlm, task, base):
    batches = []

    class Watched(base):
        def generate(self, traces):
            batches.append(len(traces))
            turns = super().generate(traces)
            if base is PackedEngine and len(traces) > 1:
                assert self._cache.nbytes <= vlm.cache_tokens * bytes_a_token(vlm.text_model.config, 4)
            return turns

    together = episodes(vlm, task, Watched)
    assert batches[0] == 5
    batches.clear()
    vlm.cache_tokens = (2 if base is PackedEngine else 5) * (len(together[0].prompt) + 60)
    in_parts = episodes(vlm, task, Watched)
    assert 1 < max(batches) < 5
    assert [each.tokens for each in in_parts] == [each.tokens for each in together]
