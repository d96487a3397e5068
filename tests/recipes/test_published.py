"""Each published recipe, from a trace in its own layout to an evaluation. A tiny Qwen3-VL learns the trace by heart."""

import json
import re
import shutil

import pyarrow
import pytest
from PIL import Image
from pyarrow import parquet
from support import ROOT, numbered, read_rows, write_rows

import vsrl
from vsrl.agent import Policy, settings_for
from vsrl.api.commands import read_config
from vsrl.models.loading import load_architecture
from vsrl.support import read_yaml

ANSWER = "<think>So.</think>\n<answer>7</answer>"
CROP = {"name": "crop_video", "arguments": {"video_path": "v.mp4", "start_time": 2, "end_time": 4}}
VIEW = {"name": "view_visual_prompt", "arguments": {"frame_path": "f.png"}}
GROUNDING = '<grounding>{"temporal_segment": [2, 4], "sampling_strategy": "fine"}</grounding>\n'


def messages(system, asked, call, result):
    turns = [("system", system), ("user", asked), ("assistant", f"<think>Hm.</think>\n{call}"), result]
    return [{"role": role, "content": content} for role, content in [*turns, ("assistant", ANSWER)]]


def in_parts(message):
    return message | {"content": [{"type": "text", "text": message["content"]}]}


LONGVT = messages(
    'Watch.\n<tools>{"name": "crop_video"}</tools>',
    "What? The Video path for this video is: v.mp4",
    f"<tool_call>{json.dumps(CROP)}</tool_call>",
    ("user", "<tool_response>Frames.</tool_response>"),
)
VIDEOSEEKER = messages(
    "Watch.",
    [{"type": "video", "video": "v.mp4"}, {"type": "text", "text": "What?"}],
    f"<tool_call>\n{json.dumps(VIEW)}\n</tool_call>",
    ("tool", "A frame."),
)
ROWS = {
    "longvt": {"messages": list(map(in_parts, LONGVT))},
    "videoseeker": {"messages": VIDEOSEEKER},
    "video_o3": {
        "messages": messages("Watch.", "<video>What?", GROUNDING, ("user", "The clip: <video>")),
        "videos": [{"url": "v.mp4", "crop": [-1.0, -1.0]}, {"url": "v.mp4", "crop": [2.0, 4.0], "sample": "fine"}],
    },
}
BY_HEART = {"learning_rate": 1e-2, "lr_scheduler_type": "linear", "warmup_steps": 5, "max_steps": 120, "lora_r": 64}
SMALL = {"bf16": False, "gradient_accumulation_steps": 1, "save_strategy": "no"}


@pytest.mark.parametrize("name", ROWS)
def test_a_recipe_trains_on_its_traces_as_they_were_written(name, tiny_models, video, tmp_path, monkeypatch):
    recipe, model, row = ROOT / "recipes" / "published" / name, tiny_models / "qwen3_vl", ROWS[name]
    shutil.copy(video, tmp_path / "v.mp4")
    Image.fromarray(numbered(7)).save(tmp_path / "f.png")
    if name == "longvt":
        parquet.write_table(pyarrow.Table.from_pylist([row]), traces := tmp_path / "traces.parquet")
    else:
        traces = write_rows(tmp_path / "traces.jsonl", [row])
    env = read_yaml(recipe / "env.yaml") | {"overview": {"frames": 1, "size": 64}, "max_turn_tokens": 160}
    env["tools"] = {tool: options | {"size": 64} for tool, options in env["tools"].items()}
    replayed, replay = [], Policy.replay

    def recording(policy, episode):
        replayed.append((episode, replay(policy, episode)))
        return replayed[-1][1]

    monkeypatch.setattr(Policy, "replay", recording)
    given = {"model": model, "demonstrations": traces, "videos": tmp_path, "env": env, "output": tmp_path / "sft"}
    vsrl.sft(config=recipe / "sft.yaml", **given, **BY_HEART, **SMALL)

    episode, trace = replayed[0]
    architecture = load_architecture(str(model))
    theirs = architecture.processor.apply_chat_template(row["messages"], tokenize=False)
    turns = re.findall(r"<\|im_start\|>assistant\n(.*?<\|im_end\|>)", theirs, re.DOTALL)
    ids = [id for turn in turns for id in architecture.tokenizer.encode(turn, add_special_tokens=False)]
    assert len(turns) == 2 and [trace.tokens[at] for at in trace.targets] == ids
    ours = architecture.tokenizer.decode(architecture.ids(trace.tokens))
    assert ours.startswith(theirs.partition("<|im_end|>")[0]) and ours.count("</tools>") == ours.count("<tools>")
    assert ours.count("<tool_response>") == theirs.count("<tool_response>") and ("# Tools" in ours) == (
        name == "videoseeker"
    )
    assert json.loads((tmp_path / "sft" / "replay.json").read_text())["calls"] == {"replayed": 1, "failed": 0}

    tasks = [episode.task.model_dump(exclude_defaults=True) | {"evidence": [{"start": 2, "end": 6}]}]
    published = read_config(recipe / "grpo.yaml")["rewards"]
    rewards = {name.replace("judged_answer", "accuracy"): weight for name, weight in published.items()}
    group = {"num_generations": 2, "steps_per_generation": 1, "temperature": 0.2, "max_steps": 1, "resample": 0}
    given = {"model": tmp_path / "sft", "tasks": tasks, "videos": tmp_path, "output": tmp_path / "grpo"}
    vsrl.grpo(config=recipe / "grpo.yaml", rewards=rewards, vllm=None, **given, **group, **SMALL)
    entry = read_rows(tmp_path / "grpo" / "log.jsonl")[0]
    assert entry["rewards/strict_format/mean"] == 1
    assert entry["reward"] == {"videoseeker": 1, "longvt": 2.5, "video_o3": 2.75}[name]

    vsrl.evaluate(model=tmp_path / "grpo", tasks=tasks, rewards=rewards, output=tmp_path / "eval")
    [scores] = read_rows(tmp_path / "eval" / "scores.jsonl")
    assert (scores["rewards"]["strict_format"], scores["right"]) == (1, True)
    exported = vsrl.export(model=tmp_path / "grpo", output=tmp_path / "export", adapter_only=True)
    assert settings_for(str(exported), None) == settings_for(str(tmp_path / "sft"), None)
