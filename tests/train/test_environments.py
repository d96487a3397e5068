"""SFT and GRPO in each shipped environment, with stand-ins for its perception models."""

import pytest
from stand_ins import MODELS, calls
from support import ROOT, read_rows, scripted

from vsrl import InputError
from vsrl.data_gen import GenerateOptions, generate
from vsrl.support.config import read_yaml
from vsrl.train.grpo import grpo
from vsrl.train.options import GRPOOptions, SFTOptions
from vsrl.train.rl.trainer import EpisodeTrainer
from vsrl.train.sft import sft


@pytest.mark.parametrize(
    ("name", "family", "call"),
    [
        ("perception", "smolvlm", "detect()"),
        ("memory", "qwen3_vl", "search(red)"),
        ("observer", "llama", "inspect(What?)"),
    ],
)
def test_sft_and_a_grpo_step(tiny_models, stand_ins, tmp_path, name, family, call):
    env = {**read_yaml(ROOT / "envs" / f"{name}.yaml"), "perception": MODELS, "system_prompt": "Look."}
    env["memory"] = {**env.get("memory", {}), "folder": tmp_path / "indexes"}
    sizes = {"train": 6, "validation": 0, "test": 0, "size": 128, "durations": [16], "guess_share": 0}
    generate(GenerateOptions(output=tmp_path, env=env, families=["colour"], **sizes))
    if name == "observer":  # the stand-in knows three of the six colours, and only what it gets right is kept
        assert 0 < len(read_rows(tmp_path / "demonstrations.jsonl")) <= 3
    sft(
        SFTOptions(
            model=str(tiny_models / family), demonstrations=tmp_path / "demonstrations.jsonl", output=tmp_path / "sft"
        )
    )

    options = {"num_generations": 6, "per_device_train_batch_size": 6, "max_steps": 1, "output": tmp_path / "grpo"}
    options = GRPOOptions(model=str(tmp_path / "sft"), tasks=tmp_path / "train.jsonl", **options)
    colours = ["red", "green", "blue", "yellow", "purple", "orange"]

    class Trainer(EpisodeTrainer):
        engine_class = scripted(lambda row: [f"Action: {call}", f"Answer: {colours[row]}"])

    calls.clear()
    grpo(options, Trainer)
    entry = read_rows(tmp_path / "grpo" / "log.jsonl")[0]
    assert entry["accuracy"] == pytest.approx(1 / 6) and entry["grad_norm"] > 0 and entry["episodes/tool_calls"] == 1
    assert calls.total() == (name != "memory")  # once for the whole group


def test_a_text_only_model_is_not_shown_frames(tiny_models, tasks_file, tmp_path):
    with pytest.raises(InputError, match="text_only: true"):
        grpo(GRPOOptions(model=str(tiny_models / "llama"), tasks=tasks_file, output=tmp_path))
