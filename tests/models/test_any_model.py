"""Models that vsrl has no code for, or that cannot be packed, against their own processor and forward pass."""

import json
import logging

import pytest
import torch
import transformers
from support import SCRIPTS, read_rows, scripted, trainable, vsrl, weights

from vsrl.agent import Policy, roll_out
from vsrl.engines.local import engine_of
from vsrl.envs import EnvSettings, EnvSetup
from vsrl.models import cpu_attention, load_for_inference, score
from vsrl.models.tokens import images_in

# Qwen2-VL stands for the models that nobody has tried.
ENGINES = {"qwen3_5": "linear attention", "gemma3": "sliding attention", "lfm2_vl": "conv", "qwen2_vl": "positions"}
ENGINES |= {"qwen3_vl_moe": "packed", "internvl": "packed"}
ENVIRONMENT = EnvSetup(EnvSettings(system_prompt="Look.", max_turn_tokens=30, max_steps=3, overview={"frames": 1}))
each_model = pytest.mark.parametrize("name", ENGINES)


def traces_of(vlm, task):
    other = task.model_copy(update={"question": "Another, longer question?", "start": 1.0})
    engine = scripted(SCRIPTS.__getitem__, engine_of(vlm))
    rollouts = roll_out(Policy(vlm, ENVIRONMENT), [task, task, task, other, task], 1, engine_class=engine)
    return [each.trace for each in rollouts]


def own_logprobs(network, vlm, trace):
    """From the pixels, with nothing of vsrl's but the token ids."""
    architecture = vlm.architecture
    images = list(map(architecture.resized, images_in(trace.tokens)))
    asked = [{"role": "user", "content": [{"type": "image"}] * len(images)}]
    text = architecture.processor.apply_chat_template(asked)
    options = architecture.served_processing
    inputs = dict(architecture.processor(text=[text], images=[images], return_tensors="pt", **options))
    ids = torch.tensor([architecture.ids(trace.tokens)])
    inputs |= {name: (ids == architecture.config.image_token_id).long() for name in inputs if "token_type" in name}
    logits = network(**inputs | {"input_ids": ids, "attention_mask": torch.ones_like(ids)}).logits[0]
    logprobs = vlm.logprobs(logits[[target - 1 for target in trace.targets]], 1)
    return logprobs.gather(1, torch.searchsorted(vlm.vocabulary, ids[0, trace.targets])[:, None])[:, 0]


@pytest.mark.parametrize("forced", ["", "general"])
@each_model
def test_sampled_and_scored_logprobs_are_the_models_own(name, forced, tiny_models, task, tmp_path, monkeypatch, caplog):
    if forced and ENGINES[name] != "packed":
        pytest.skip("it is on the general engine already")
    monkeypatch.setenv("VSRL_ENGINE", forced)
    with caplog.at_level(logging.INFO, "vsrl"):
        vlm = trainable(str(tiny_models / name))
    assert (forced or ENGINES[name]) in caplog.text and vlm.is_packed == (ENGINES[name] == "packed" and not forced)
    vlm.network.save_pretrained(tmp_path)
    reference = transformers.AutoModelForImageTextToText.from_pretrained(tmp_path)
    traces = traces_of(vlm, task)
    assert len({len(images_in(trace.tokens)) for trace in traces}) == 3
    with torch.no_grad():
        expected = torch.cat([own_logprobs(reference, vlm, trace) for trace in traces])
    scored = score(vlm, vlm.network, traces).logprobs
    sampled = torch.tensor([logprob for trace in traces for logprob in trace.logprobs])
    torch.testing.assert_close((scored, sampled), (expected, expected), atol=1e-4, rtol=0)

    scored.sum().backward()
    adapted = {path for path, weight in vlm.network.named_parameters() if weight.grad is not None and weight.grad.any()}
    linear = [path for path, layer in vlm.text_model.layers.named_modules() if path.endswith("base_layer")]
    assert len(adapted) == 2 * len(linear) and {path[0] for path in linear} == {"0", "1"}
    assert all(
        type(x) is not torch.nn.Linear or "lora" in y or y in linear for y, x in vlm.text_model.layers.named_modules()
    )


def test_packing_that_disagrees_with_the_model_is_not_used(smolvlm, monkeypatch, caplog):
    attend = cpu_attention.attend_plainly
    monkeypatch.setattr(cpu_attention, "attend_plainly", lambda *parts: attend(*parts[:-1], scale=1.0))
    with caplog.at_level(logging.INFO, "vsrl"):
        assert not load_for_inference(smolvlm, "float32").is_packed
    assert "general engine, since its packed log-probabilities are off" in caplog.text


@pytest.mark.parametrize(
    ("name", "lora", "trained"),
    [
        ("gemma3", {"vision": True}, "vision_tower"),
        ("qwen3_5", {"vision": True}, "visual.blocks"),
        ("internvl", {"projector": True}, "multi_modal_projector"),
        ("qwen3_vl_moe", {"target_modules": ["q_proj", "experts.down_proj"]}, "experts"),
    ],
)
def test_other_parts_can_be_trained(tiny_models, task, name, lora, trained):
    vlm = trainable(str(tiny_models / name), **lora)
    score(vlm, vlm.network, traces_of(vlm, task)).logprobs.sum().backward()
    gradients = [x.grad for path, x in vlm.network.named_parameters() if trained in path and x.grad is not None]
    assert any(gradient.any() for gradient in gradients)


@pytest.mark.parametrize("name", [*ENGINES, "qwen3_5_thinking"])
def test_from_sft_to_asking_an_export(name, tiny_models, data, tmp_path, capsys):
    (tmp_path / "mine.py").write_text(
        "def varied(task, episode):\n    return sum(map(ord, episode.steps[0].action)) % 97\n"
    )
    env = {"dialect": "json", "tools": ["seek"], "system_prompt": "Look.", "max_steps": 1, "max_turn_tokens": 8}
    shared = ["--env", json.dumps(env), "--max-steps", 1, "--per-device-train-batch-size", 2, "--warmup-steps", 0]
    demonstrations = ["--demonstrations", data / "demonstrations.jsonl"]
    vsrl("sft", "--model", tiny_models / name, *demonstrations, *shared, "--output", tmp_path / "sft")
    learning = ["--num-generations", 2, "--rewards", f"{tmp_path}/mine.py:varied"]
    learning += ["--tasks", data / "train.jsonl"]
    vsrl("grpo", "--model", tmp_path / "sft", *shared, *learning, "--output", tmp_path / "grpo")
    before, after = weights(tmp_path / "sft"), weights(tmp_path / "grpo")
    assert read_rows(tmp_path / "grpo" / "log.jsonl")[0]["grad_norm"] > 0
    assert all(not torch.equal(before[path], after[path]) for path in after if "lora_B" in path)
    vsrl("export", "--model", tmp_path / "grpo", "--output", tmp_path / "export")
    assert "rewrites earlier turns" not in capsys.readouterr().err
    said = []
    for model in ("grpo", "export"):
        vsrl("ask", data / "videos" / "test-00000.mp4", "What?", "--model", tmp_path / model, "--dtype", "float32")
        said.append(capsys.readouterr().out)
    assert said[0] == said[1] and said[0].count("\n") > 2


def test_a_model_fetches_no_kernels_from_the_hub(tiny_models):
    """It would do so only on a GPU, where a job often has no network."""
    assert not trainable(str(tiny_models / "qwen3_vl")).network.get_base_model().use_kernels
