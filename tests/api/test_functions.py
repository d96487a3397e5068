"""The commands as Python functions, with rows, functions and callbacks that no file holds."""

import functools
import inspect
import json
import runpy
import subprocess
import sys
from pathlib import Path

import datasets
import numpy as np
import pandas
import pytest
from support import ROOT, scripted
from transformers import TrainerCallback

import vsrl
from vsrl.agent import actor, roll_out
from vsrl.train.rl.trainer import EpisodeTrainer

ENV = {"system_prompt": "", "max_turn_tokens": 24, "max_steps": 1, "overview": {"frames": 1, "size": 64}}
SMALL = {"max_steps": 1, "num_generations": 2, "per_device_train_batch_size": 2, "bf16": False, "sample_steps": 0}
NOTEBOOK = '''
import functools
import numpy as np
import os.path
from typing import Literal
from vsrl import ToolContext

WORDS = {"dim": "Dim.", "bright": "Bright."}

@functools.cache
def word(is_bright):
    return WORDS["bright" if is_bright else "dim"] + os.path.basename("")

def level(context: ToolContext, time: float, how: Literal["mean", "max"] = "max") -> str:
    """Tell how bright a frame is."""
    return word(bool(getattr(np, how)(context.video.frame_at(time)) > 200))
'''


@pytest.fixture
def rows(video):
    return [{"video": video, "question": f"Question {number}?", "answer": "7"} for number in range(3)]


@pytest.fixture
def calling(monkeypatch):
    engine = scripted(lambda row: ["Action: level(3)", f"Answer: {7 + row % 2}"])
    monkeypatch.setattr(actor, "roll_out", functools.partial(roll_out, engine_class=engine))
    monkeypatch.setattr(EpisodeTrainer, "engine_class", engine)


def test_a_scripts_tool_outlasts_the_script(smolvlm, rows, video, calling, tmp_path):
    (tmp_path / "script.py").write_text(NOTEBOOK)
    level = runpy.run_path(str(tmp_path / "script.py"), run_name="__main__")["level"]
    run = vsrl.grpo(model=smolvlm, tasks=rows, env=ENV | {"tools": [level]}, output=tmp_path / "run", **SMALL)
    (tmp_path / "script.py").unlink()
    assert run.output == tmp_path / "run" and [row["calls/level"] for row in run.history] == [1]

    assert vsrl.evaluate(model=run.output, tasks=rows, output=tmp_path / "eval")["calls"] == {"level": 1}
    export = vsrl.export(model=run.output, output=tmp_path / "export")
    episode = vsrl.Agent(export).ask(video, "How bright?")
    assert episode.steps[0].observation.text.startswith("Bright.")
    [name] = episode.environment["tools"]
    shared = vsrl.export(model=run.output, output=tmp_path / "shared", include=name.removesuffix(":level"))
    assert "from vsrl import ToolContext\n" in (shared / "tools" / "level.py").read_text()


def test_a_tool_that_cannot_be_saved_is_refused_for_training_but_can_be_evaluated(smolvlm, rows, calling, tmp_path):
    table = np.arange(9)

    def level(context, time: int):
        """Look it up."""
        return str(table[time])

    options = {"model": smolvlm, "tasks": rows, "env": ENV | {"tools": [level]}, "output": tmp_path / "out"}
    with pytest.raises(vsrl.InputError, match=r"level: .*`table`, which is a ndarray; put it in a file"):
        vsrl.grpo(**options)
    assert not (tmp_path / "out").exists()
    assert vsrl.evaluate(**options)["calls"] == {"level": 1}


def test_rewards_advantages_and_callbacks_are_the_very_objects_given(smolvlm, rows, calling, tmp_path):
    seen = {"episodes": [], "rewards": [], "steps": []}

    def brevity(task, episode):
        seen["episodes"].append(episode)
        return 0.5

    def first_turn_only(rewards, episodes):
        seen["rewards"].append(rewards)
        return [[reward, 0] for reward in rewards]

    class Counting(TrainerCallback):
        def on_step_end(self, args, state, control, **_):
            seen["steps"].append(state.global_step)

    options = {"model": smolvlm, "tasks": rows, "env": ENV, "rewards": {vsrl.rewards.accuracy: 1, brevity: 0.1}}
    run = vsrl.grpo(**options, advantages=first_turn_only, callbacks=[Counting()], output=tmp_path / "a", **SMALL)
    assert (len(seen["episodes"]), seen["rewards"], seen["steps"]) == (2, [[1.05, 0.05]], [1])
    assert run.history[0]["rewards/brevity/mean"] == 0.5 and run.history[0]["grad_norm"] > 0
    idle = vsrl.grpo(**options, advantages=lambda rewards, episodes: [0, 0], output=tmp_path / "b", **SMALL)
    assert idle.history[0]["grad_norm"] == 0
    with pytest.raises(vsrl.InputError, match=r"advantages: the function gave \[1\] for 2"):
        vsrl.grpo(**options, advantages=lambda rewards, episodes: [1], output=tmp_path / "c", **SMALL)


@pytest.mark.parametrize("form", [list, iter, pandas.DataFrame, datasets.Dataset.from_list])
def test_rows_in_any_form_are_the_same_tasks(video, form, tmp_path):
    rows = [{"id": id, "clip": video.name, "question": "What?", "answer": 7} for id in "ab"]
    options = {"videos": video.parent, "columns": {"video": "clip"}, "validation": 0, "test": 0, "random_calls": True}
    data = vsrl.generate(tasks=form(rows), output=tmp_path, **options)
    tasks = vsrl.read_tasks(data / "train.jsonl")
    assert sorted((task.id, task.video, task.answer) for task in tasks) == [(id, str(video), "7") for id in "ab"]
    responses = [{"id": "a", "response": "7"}, {"id": "b", "response": "1"}]
    assert vsrl.score(predictions=responses, tasks=tasks, output=tmp_path / "score")["accuracy"] == 0.5


def test_episodes_are_demonstrations_and_a_config_is_overridden(smolvlm, data, tmp_path):
    (tmp_path / "sft.yaml").write_text("max_steps: 9\nlearning_rate: 0.25\nbf16: false")
    episodes = vsrl.read_episodes(data / "demonstrations.jsonl")[:2]
    run = vsrl.sft(config=tmp_path / "sft.yaml", model=smolvlm, demonstrations=episodes, output=tmp_path, max_steps=1)
    assert [(row["step"], row["learning_rate"]) for row in run.history] == [(1, 0.25)]


@pytest.mark.parametrize(
    ("function", "options", "message"),
    [
        ("grpo", {"lerning_rate": 1}, "did you mean 'learning_rate'"),
        ("grpo", {"max_steps": "many"}, "max_steps: "),
        ("grpo", {"model": 5.5j}, "model: "),
        ("grpo", {"tasks": 3}, "tasks: "),
        ("grpo", {"tasks": []}, "tasks: "),
        ("grpo", {"tasks": [{"question": "What?"}]}, "tasks, row 1: video: is required"),
        ("grpo", {"tasks": [["a.mp4", "What?"]]}, "tasks, row 1: expected"),
        ("grpo", {"callbacks": [print]}, "callbacks.* is not a transformers.TrainerCallback"),
        ("grpo", {"rewards": [lambda completions, **_: 0]}, "rewards: lambda must take a task and an episode"),
        ("grpo", {"advantages": lambda rewards: rewards}, "advantages: must take"),
        ("grpo", {"env": {"tools": [lambda context: ""]}}, "tool <lambda>: "),
        ("grpo", {"env": 3}, "grpo: env: expected a path, not 3$"),
        ("evaluate", {"limt": 1}, "vsrl.evaluate: unknown option 'limt'; did you mean 'limit'"),
        ("evaluate", {"env": {"tools": [functools.partial(print)]}}, "tool partial: "),
        ("evaluate", {"config": {}}, "config: "),
    ],
)
def test_a_wrong_argument_is_named(smolvlm, rows, tmp_path, function, options, message):
    with pytest.raises(vsrl.InputError, match=message):
        getattr(vsrl, function)(**{"model": smolvlm, "tasks": rows, "output": tmp_path} | options)


def test_wrong_arguments_elsewhere_are_named(smolvlm):
    with pytest.raises(vsrl.InputError, match="by name"):
        vsrl.grpo(smolvlm)
    with pytest.raises(vsrl.InputError, match="dtype: "):
        vsrl.Agent(smolvlm, dtype="half")


def test_help_lists_the_options_without_torch():
    assert "random_calls: Demonstrate" in vsrl.generate.__doc__ and "explore" in inspect.signature(vsrl.grpo).parameters
    subprocess.run([sys.executable, "-c", "import sys, vsrl; vsrl.grpo; assert 'torch' not in sys.modules"], check=True)


def test_an_episode_prints_as_a_transcript_and_shows_its_frames(data):
    episode = next(each for each in vsrl.read_episodes(data / "demonstrations.jsonl") if each.tool_calls == 1)
    lines = str(episode).splitlines()
    assert lines[0].startswith("  task | [frames: 2s, 6s") and lines[-1].startswith("   end | It answered")
    assert len(lines) < 16 and any(line.startswith("policy | ") for line in lines)
    page = episode.model_copy(update={"answer": "<script>"})._repr_html_()
    assert page.count("<img ") == len(episode.frames) and "<script>" not in page


@pytest.mark.real_model
def test_the_example_runs_with_the_real_model(tmp_path):
    subprocess.run([sys.executable, ROOT / "examples" / "tool_and_reward.py"], cwd=tmp_path, check=True)
    report = json.loads(Path(tmp_path, "runs/example/eval/report.json").read_text())
    assert report["calls"]["colour_at"] >= 0.5 and report["accuracy"] > 0.5
