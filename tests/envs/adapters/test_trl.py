"""An unchanged trl.GRPOTrainer in the environment."""

import numpy as np
import pytest
import torch
from support import number_on
from transformers import AutoModelForImageTextToText, AutoProcessor
from transformers.utils import get_json_schema
from trl import GRPOConfig, GRPOTrainer

import vsrl
from vsrl.tools.tool import BUILT_IN

CONFIG = {"tools": {"seek": {"size": 64}}, "system_prompt": "", "overview": {"frames": 1, "size": 64}, "max_steps": 1}


def call(tool, **arguments):
    function = {"name": tool, "arguments": arguments}
    return {"role": "assistant", "content": "", "tool_calls": [{"type": "function", "function": function}]}


def says(text):
    return {"role": "assistant", "content": text}


def teach_to_call(model, processor, env):
    """A random model calls nothing, so it first learns to seek, and then to answer 7 or 1."""
    examples = []
    for answer in "71":
        messages = [{"role": "user", "content": env.reset(task=0)}, call("seek", time=3) | {"content": []}]
        messages += [{"role": "tool", "content": env.seek(time=3)}, says([{"type": "text", "text": answer}])]
        inputs = processor.apply_chat_template(
            messages, tools=[env.seek], tokenize=True, return_dict=True, return_tensors="pt"
        )
        examples.append(inputs)
    start = processor.tokenizer.convert_tokens_to_ids("<|im_start|>")
    optimiser = torch.optim.AdamW(model.parameters(), 5e-3)
    for step in range(120):
        inputs = examples[step % 2]
        labels = inputs["input_ids"].clone()
        labels[:, : (labels[0] == start).nonzero()[2]] = -100
        model(**inputs, labels=labels).loss.backward()
        optimiser.step()
        optimiser.zero_grad()


def test_stock_trl_takes_steps_with_a_model_that_calls_tools(tiny_models, video, tmp_path):
    episodes = []

    def looked(task, episode):
        episodes.append(episode)
        return len(episode.frames) - 1

    rows = [{"video": video, "question": "What?", "answer": "7"}] * 2
    parts = vsrl.trl_environment(rows, CONFIG, rewards={"accuracy": 1, looked: 0.5})
    model = AutoModelForImageTextToText.from_pretrained(tiny_models / "qwen3_vl")
    processor = AutoProcessor.from_pretrained(tiny_models / "qwen3_vl")
    teach_to_call(model, processor, parts["environment_factory"]())
    sizes = {"max_steps": 2, "num_generations": 8, "per_device_train_batch_size": 8, "max_completion_length": 220}
    args = GRPOConfig(tmp_path, use_cpu=True, bf16=False, logging_steps=1, temperature=0.6, report_to="none", **sizes)
    trainer = GRPOTrainer(model, args=args, processing_class=processor, **parts)
    trainer.train()

    steps = trainer.state.log_history[:2]
    assert len(episodes) == 16 and all(row["tools/call_frequency"] > 0.5 for row in steps)
    assert all(row["rewards/looked/mean"] > 0.25 and row["grad_norm"] > 0 for row in steps)
    assert {"7", "1"} <= {episode.answer for episode in episodes if episode.frames[-1].time == 3}


def played(tasks_file, config=CONFIG, **arguments):
    parts = vsrl.trl_environment(tasks_file, config, **arguments)
    env = parts["environment_factory"]()
    env.reset(**parts["train_dataset"][0])
    return env, lambda *completion: [each([list(completion)], [env])[0] for each in parts["reward_funcs"]]


def test_a_method_returns_its_frames_and_keeps_the_budget(tasks_file):
    env, rewards = played(tasks_file, CONFIG | {"tools": ["seek"]})
    label, image, *_, request = env.seek(time=2.5)
    assert (label["text"], number_on(np.array(image["image"]))) == ("2.5s:", 25) and "Answer now" in request["text"]
    assert env.seek(time=3) == [{"type": "text", "text": "The episode is over."}]
    assert rewards(says("7")) == [0] and env.episode.stop == "budget"


@pytest.mark.parametrize(
    ("completion", "expected"),
    [
        ([says("<answer>7</answer>")], [1, 1]),
        ([says("Action: seek(3)")], [0, 0]),
        ([call("seek", time=3)], [0, 0]),
        ([call("view"), {"role": "tool", "content": "not found"}, says("7")], [1, 0.5]),
    ],
)
def test_the_last_message_ends_the_episode(tasks_file, completion, expected):
    env, rewards = played(tasks_file, rewards=["accuracy", "valid_format"])
    assert rewards(*completion) == expected and len(env.episode.frames) == 1


def test_a_bug_in_a_tool_stops_the_run(tasks_file):
    def look(context):
        """Look."""
        return 1 / 0

    env, rewards = played(tasks_file, {"tools": [look]})
    with pytest.raises(ZeroDivisionError):  # which TRL catches
        env.look()
    with pytest.raises(ZeroDivisionError):
        rewards(says("7"))


def test_transformers_makes_a_schema_of_each_built_in_tool(tasks_file, monkeypatch):
    monkeypatch.setattr("vsrl.envs.EnvSetup.check_ready", lambda *_: None)
    env = vsrl.trl_environment(tasks_file, {"tools": list(BUILT_IN)})["environment_factory"]()
    for name, tool in env._parts.setup.tools.items():
        ours, theirs = tool.schema["function"], get_json_schema(getattr(env, name))["function"]
        assert (theirs["name"], theirs["description"]) == (name, ours["description"])
        assert list(theirs["parameters"]["properties"]) == list(ours["parameters"]["properties"])
        assert theirs["parameters"].get("required") == ours["parameters"].get("required")
