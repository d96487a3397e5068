"""A model thinks or not as the environment says, and has room if it does."""

import pytest

from vsrl import InputError, evaluate, export, sft
from vsrl.agent import Prompter, settings_for
from vsrl.agent.room import with_room_to_answer
from vsrl.envs import EnvSettings, EnvSetup
from vsrl.models.loading import load_architecture

CLOSED = "assistant\n<think>\n\n</think>\n\n"


@pytest.mark.parametrize("name", ["qwen3_5", "qwen3_5_thinking"])
@pytest.mark.parametrize(("thinking", "lead"), [(False, CLOSED), (True, "assistant\n<think>\n")])
def test_the_setting_holds_at_every_turn_whatever_the_templates_default(tiny_models, name, thinking, lead):
    architecture = load_architecture(str(tiny_models / name))
    chat = Prompter(architecture, EnvSetup(EnvSettings(thinking=thinking))).chat
    shown = chat.opening(["What?"]), chat.result(["Nothing."], chat.end_of_turn)
    assert all(architecture.tokenizer.decode(tokens).endswith(lead) for tokens in shown)


def test_a_model_that_cannot_think_is_not_asked_to(tiny_models):
    with pytest.raises(InputError, match="never thinks"):
        Prompter(load_architecture(str(tiny_models / "qwen3_vl")), EnvSetup(EnvSettings(thinking=True)))


@pytest.mark.parametrize(
    ("name", "given", "thinking", "tokens"),
    [
        ("qwen3_5_thinking", {}, False, 96),
        ("qwen3_5_thinking", {"thinking": True}, True, 96 + 2048),
        ("qwen3_5_thinking", {"max_turn_tokens": 600}, None, 600),
        ("qwen3", {}, False, 96),
        ("qwen3_vl", {}, None, 96),
    ],
)
def test_an_untrained_model_never_thinks_in_a_short_turn(tiny_models, name, given, thinking, tokens):
    settings = with_room_to_answer(EnvSettings(**given), str(tiny_models / name), [])
    assert (settings.thinking, settings.max_turn_tokens) == (thinking, tokens)


@pytest.mark.parametrize(
    ("name", "thinking", "settings"),
    [
        ("smolvlm", False, {"dialect": "compact", "max_turn_tokens": 48}),
        ("gemma3", True, {"dialect": "compact", "max_turn_tokens": 48}),
        ("qwen3_vl", False, {"dialect": "json", "max_turn_tokens": 256}),
        ("qwen3_5_thinking", False, {"dialect": "json", "max_turn_tokens": 256, "thinking": False}),
        ("qwen3_5", True, {"dialect": "json", "max_turn_tokens": 2304, "thinking": True}),
    ],
)
def test_the_template_gives_the_dialect_and_the_turn(tiny_models, name, thinking, settings):
    assert load_architecture(str(tiny_models / name)).turn_settings(thinking) == settings


def test_an_adapter_and_its_export_keep_the_choice(tiny_models, data, tmp_path):
    env = {"system_prompt": "Look.", "thinking": False}
    given = {"demonstrations": data / "demonstrations.jsonl", "env": env, "max_steps": 1, "bf16": False}
    sft(model=tiny_models / "qwen3_5_thinking", output=tmp_path / "sft", per_device_train_batch_size=1, **given)
    assert settings_for(str(tmp_path / "sft"), {"max_steps": 1}).thinking is False
    exported = load_architecture(str(export(model=tmp_path / "sft", output=tmp_path / "export")))
    assert not exported.thinks(None) and exported.thinks(True)


@pytest.mark.parametrize(("name", "size"), [("smolvlm", 512), ("qwen3_vl", 160)])
def test_even_frames_have_an_untrained_models_own_size(tiny_models, tasks_file, tmp_path, name, size):
    report = evaluate(model=tiny_models / name, tasks=tasks_file, output=tmp_path, uniform=2, limit=1)
    assert report["protocol"]["environment"]["overview"]["size"] == size
