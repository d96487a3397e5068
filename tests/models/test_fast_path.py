"""The packed, cached path against the plain one."""

import numpy as np
import pytest
import torch
from support import SCRIPTS, scripted, trainable

from vsrl.agent import Policy, roll_out
from vsrl.engines.packed import PackedEngine
from vsrl.engines.plain import PlainEngine
from vsrl.envs import EnvSettings, EnvSetup
from vsrl.models import Trace, cpu_attention, load_for_inference, score, score_plainly, scoring, vision
from vsrl.models.packing import Pack
from vsrl.models.tokens import images_in
from vsrl.models.vlm import banned_tokens

ENVIRONMENT = EnvSetup(EnvSettings(system_prompt="Look.", max_turn_tokens=30, max_steps=3, overview={"frames": 1}))


def rollout(vlm, task, base=PackedEngine, temperature=0.7):
    other = task.model_copy(update={"question": "Another, longer question?", "start": 1.0})
    tasks = [task, task, task, other, task]
    engine = scripted(SCRIPTS.__getitem__, base)
    return [each.trace for each in roll_out(Policy(vlm, ENVIRONMENT), tasks, temperature, engine_class=engine)]


def gradients(vlm, scorer, traces):
    vlm.network.zero_grad()
    scores = scorer(vlm, vlm.network, traces, 0.7, True)
    (scores.logprobs * torch.linspace(-1, 1, len(scores.logprobs))).mean().backward()
    return scores, {name: weight.grad for name, weight in vlm.network.named_parameters() if weight.requires_grad}


@pytest.mark.parametrize("checkpointing", [False, True])
@pytest.mark.parametrize("projector", [False, True], ids=["text", "projector too"])
def test_same_logprobs_and_gradients(model, task, checkpointing, projector):
    vlm = trainable(model, projector)
    traces = rollout(vlm, task)
    assert len({len(images_in(trace.tokens)) for trace in traces}) == 3
    assert vlm.vision.is_frozen != projector
    vlm.network.train()
    if checkpointing:
        vlm.network.activation_checkpointing_enable()
    fast, plain = gradients(vlm, score, traces), gradients(vlm, score_plainly, traces)
    assert all(gradient.abs().max() > 0 for gradient in plain[1].values())
    torch.testing.assert_close(fast, plain, atol=2e-5, rtol=1e-4)
    sampled = torch.tensor([logprob for trace in traces for logprob in trace.logprobs])
    torch.testing.assert_close(sampled, plain[0].logprobs, atol=2e-5, rtol=1e-4)


def test_paths_too_long_for_blocks_give_the_same(smolvlm, task, monkeypatch):
    monkeypatch.setattr(cpu_attention, "LONGEST_PATH", 0)
    test_same_logprobs_and_gradients(smolvlm, task, checkpointing=False, projector=False)


def test_dropout_still_drops(smolvlm, task):
    vlm = trainable(smolvlm)
    traces = rollout(vlm, task)
    vlm.text_model.layers[0].mlp.up_proj.lora_dropout["default"] = torch.nn.Dropout(0.5)
    for is_training in (True, False):
        vlm.network.train(is_training)
        assert torch.equal(*(score(vlm, vlm.network, traces).logprobs for _ in range(2))) != is_training


def test_a_loss_in_chunks_is_the_same(smolvlm, task, monkeypatch):
    vlm = trainable(smolvlm)
    traces = rollout(vlm, task)
    monkeypatch.setattr(scoring, "CHUNK_LOGITS", {"cpu": 7 * vlm.text_model.config.vocab_size})
    widest = []
    with torch.autograd.graph.saved_tensors_hooks(lambda x: widest.append(x.shape[-1:]) or x, lambda x: x):
        score(vlm, vlm.network, traces)
    assert (len(vlm.vocabulary),) not in widest  # no distribution is kept for the backward pass
    chunked, plain = (gradients(vlm, scorer, traces) for scorer in (score, score_plainly))
    torch.testing.assert_close(chunked, plain, atol=2e-5, rtol=1e-4)


@pytest.mark.parametrize("temperature", [0, 1])
def test_same_episodes(model, task, temperature):
    """Each episode's first turns are scripted, to make them unequal. The model writes the rest."""
    policy = Policy(trainable(model), ENVIRONMENT)

    def run(base):
        engine = scripted(lambda row: SCRIPTS[row][:-1], base)
        return roll_out(policy, [task] * 5, temperature, list("abcde"), engine_class=engine)

    fast, plain = run(PackedEngine), run(PlainEngine)
    assert [each.episode for each in fast] == [each.episode for each in plain]
    assert [each.trace.tokens for each in fast] == [each.trace.tokens for each in plain]
    assert len({each.episode.steps[-1].action for each in fast}) > 1


def test_the_plain_path_is_the_models_own(model):
    """The same logits as from the processor and `pixel_values`, with nothing of ours in between."""
    vlm = load_for_inference(model, "float32")
    processor, chat = vlm.architecture.processor, Policy(vlm, ENVIRONMENT).chat
    side = 504 if "qwen2_5" in model else 512  # a whole number of tokens
    first, second = np.random.default_rng(0).integers(0, 256, (2, side, side, 3), dtype=np.uint8)
    tokens = chat.opening(["1s:", first, "\nWhat?"]) + chat.reply("Action: seek(2)")
    tokens += chat.result(["2s:", second], after=tokens[-1])

    def turn(role, *parts):
        return {"role": role, "content": [{"type": "text", "text": x} if x else {"type": "image"} for x in parts]}

    turns = [turn("system", "Look."), turn("user", "1s:", None, "\nWhat?"), turn("assistant", "Action: seek(2)")]
    text = processor.apply_chat_template([*turns, turn("user", "2s:", None)], add_generation_prompt=True)
    options = {"do_image_splitting": False, "do_resize": False} if "smolvlm" in model else {}
    inputs = processor(text=text, images=[first, second], return_tensors="pt", **options)
    assert vlm.architecture.ids(tokens) == inputs["input_ids"][0].tolist()
    ours = vlm.plain_logits(vlm.network, tokens, list(range(len(tokens))))
    torch.testing.assert_close(ours, vlm.network(**inputs).logits[0], atol=2e-5, rtol=1e-4)


def test_each_picture_and_each_shared_token_is_computed_once(model, task, monkeypatch, tmp_path):
    monkeypatch.setenv("VSRL_CACHE", str(tmp_path))
    vlm, encoded = trainable(model), []
    encode = vlm.architecture.encode
    monkeypatch.setattr(
        vlm.architecture, "encode", lambda body, pictures: encoded.extend(pictures) or encode(body, pictures)
    )
    vision._cache.clear()
    traces = rollout(vlm, task)
    score(vlm, vlm.network, traces)
    assert len(encoded) == len({picture for trace in traces for picture in images_in(trace.tokens)})
    pack = Pack(vlm.architecture)
    for trace in traces:
        pack.add(trace.tokens)
    prefixes = {tuple(trace.tokens[:end]) for trace in traces for end in range(1, len(trace.tokens) + 1)}
    assert len(pack.tokens) == len(prefixes)


def test_another_tower_gets_its_own_features(smolvlm, task):
    vlm = load_for_inference(smolvlm, "float32")
    picture = images_in(rollout(vlm, task)[0].tokens)[0]
    [before] = vlm.vision.features([picture])
    next(vlm.body.connector.parameters()).mul_(2)
    torch.testing.assert_close(vision.VisionEncoder(vlm.architecture, vlm.body).features([picture])[0], 2 * before)


def test_no_special_token_can_be_sampled(model):
    vlm = load_for_inference(model, "float32")
    favoured = banned_tokens(vlm.architecture)
    assert {vlm.architecture.config.image_token_id, len(vlm.architecture.tokenizer)} <= set(favoured)
    vlm.network.lm_head.register_forward_hook(lambda _, __, logits: logits.index_fill(-1, torch.tensor(favoured), 50))
    turns = PackedEngine(vlm, vlm.network, 1, 20).generate([Trace([1, 2]) for _ in range(8)])
    assert not {id for turn in turns for id in turn} & set(favoured)
