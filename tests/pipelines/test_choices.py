"""What `learn` chooses for published models, of which it needs only the configurations."""

import re

import pytest
import transformers
from support import vsrl, write_video

from vsrl.envs import EnvSetup, load_settings
from vsrl.pipelines.learn.choices import Choices, batch_of
from vsrl.pipelines.learn.options import LearnOptions
from vsrl.support import InputError
from vsrl.train.hardware import Hardware

QWEN3 = {"vocab_size": 151_936, "num_key_value_heads": 8, "head_dim": 128}
QWEN3_5 = {"vocab_size": 248_320, "num_key_value_heads": 4, "head_dim": 256, "num_attention_heads": 16}
QWEN3_5 |= {"layer_types": (["linear_attention"] * 3 + ["full_attention"]) * 8, "linear_num_value_heads": 32}
QWEN3_5 |= {"linear_num_key_heads": 16, "linear_key_head_dim": 128, "linear_value_head_dim": 128}
TOWER = {"hidden_size": 1024, "intermediate_size": 4096, "depth": 24, "num_heads": 16}
MODELS = {  # by billions of weights: the family, its text layers, their width, inner width and number, and its tower
    2: ("qwen3_vl", QWEN3 | {"num_attention_heads": 16}, 2048, 6144, 28, TOWER),
    4: ("qwen3_5", QWEN3_5, 2560, 9216, 32, TOWER),
    8: ("qwen3_vl", QWEN3 | {"num_attention_heads": 32}, 4096, 12288, 36, TOWER | {"hidden_size": 1152, "depth": 27}),
}


def configured(billions, tiny_models, folder):
    family, text, width, inner, layers, tower = MODELS[billions]
    config = transformers.AutoConfig.from_pretrained(tiny_models / family)
    config.text_config.update(text | {"hidden_size": width, "intermediate_size": inner, "num_hidden_layers": layers})
    config.vision_config.update(tower | {"out_hidden_size": width})
    config.tie_word_embeddings = billions < 8
    config.save_pretrained(folder)
    processor = transformers.AutoProcessor.from_pretrained(tiny_models / family)
    processor.image_processor.size["shortest_edge"] = 256 * 256
    processor.save_pretrained(folder)
    return str(folder)


@pytest.fixture
def setup():
    tools = {"seek": {"size": 768}, "zoom": {"size": 768}}
    return EnvSetup(load_settings({"tools": tools, "max_frames": 8, "max_steps": 3, "max_turn_tokens": 256}))


@pytest.mark.parametrize("billions", MODELS)
def test_the_choices_fit_the_model_and_the_gpus(billions, setup, tiny_models, tmp_path):
    options = LearnOptions(model=configured(billions, tiny_models, tmp_path), tasks="q.csv", output=tmp_path)
    for hardware in (Hardware(1, 24 * 2**30), Hardware(8, 80 * 2**30)):
        choices = Choices(options, setup, hardware)
        print(choices.describe())
        sft, grpo = choices.sections["sft"], choices.sections["grpo"]
        assert f"For {billions}." in choices.describe() and choices.gpu_bytes_needed < hardware.gpu_bytes
        assert [batch_of(each, hardware.processes) for each in (sft, grpo)] == [16, 64]
        assert grpo["learning_rate"] <= 1e-5 and grpo["beta"] > 0
        is_tight = hardware.processes == 1
        assert sft.get("load_in_4bit", False) == (is_tight and billions == 8)


@pytest.mark.parametrize("gigabytes", [24, 32])
def test_with_vllm_it_never_picks_4_bits_and_advises_only_what_fits(gigabytes, setup, tiny_models, tmp_path):
    def refusal(vllm, has_spare_gpus):
        options = LearnOptions(model=model, tasks="q.csv", output=tmp_path, vllm=vllm)
        try:
            choices = Choices(options, setup, Hardware(1, gigabytes * 2**30, has_spare_gpus))
        except InputError as error:
            return str(error)
        assert not (vllm and any(section.get("load_in_4bit") for section in choices.sections.values()))
        return None

    model = configured(8, tiny_models, tmp_path)
    advice = refusal("env", False)
    assert ("second GPU" in advice) == (refusal("env", True) is None)
    assert ("leave out --vllm" in advice) == (refusal(None, False) is None)


def test_a_dry_run_for_other_machines_needs_no_weights(tiny_models, tmp_path, capsys):
    videos = [write_video(tmp_path / f"{number}.mp4", first=160 * number) for number in range(3)]
    (tmp_path / "q.csv").write_text("video,question,answer\n" + "".join(f"{x},What?,a cup\n" for x in videos))
    flags = ["--tasks", tmp_path / "q.csv", "--output", tmp_path / "run", "--dry-run", "--dry-run-gpu-gb", 80]
    flags += ["--dry-run-processes", 8, "--model", configured(4, tiny_models, tmp_path / "model")]
    vsrl("learn", *flags)
    said = capsys.readouterr().out
    assert "8 x 80 GB" in said and "an overview of 352" in said and "json dialect, with thinking off" in said
    vsrl("learn", *flags, "--thinking")
    assert int(re.search(r"Turns have (\d+) tokens", capsys.readouterr().out)[1]) > 2000
