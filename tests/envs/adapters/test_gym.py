import json
import subprocess
import sys

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from hypothesis import given
from hypothesis import strategies as st
from support import ROOT, number_on

from vsrl import InputError, ToolResult
from vsrl.envs import EnvSettings, load_settings
from vsrl.envs.running import ANSWER_NOW


def begun(tasks_file, config=None, **arguments):
    env = gymnasium.make("vsrl/VideoQA-v0", tasks=tasks_file, config=config, **arguments)
    env.reset(seed=0, options={"task_id": "q1"})
    return env


@pytest.mark.filterwarnings("error")
def test_gymnasium_accepts_it(tasks_file):
    check_env(begun(tasks_file).unwrapped)


@pytest.mark.parametrize(("mode", "options"), [("sync", {}), ("async", {"shared_memory": False})])
def test_vector_environments(tasks_file, mode, options):
    envs = gymnasium.make_vec("vsrl/VideoQA-v0", 3, mode, options, tasks=tasks_file)
    envs.reset(seed=0)
    observations, rewards, terminated, _, info = envs.step(("Action: seek(2)", "Action: seek(2.5)", "Answer: 7"))
    envs.close()
    assert [number_on(images[0]) for images in observations["images"][:2]] == [20, 25]
    assert list(info["result"]["times"][:2]) == [[2], [2.5]]
    assert (list(rewards), list(terminated)) == ([0, 0, 1], [False, False, True])


def test_each_tool_shows_the_frames_that_it_names(tasks_file):
    env = begun(tasks_file)
    for action, times in [
        ("seek(12)", [12]),
        ("play(2)", [12.5, 13, 13.5, 14]),
        ("play(-4)", [13, 12, 11, 10]),
        ("scan(1, 3, frames=3)", [1, 2, 3]),
        ("zoom([0, 0, 1, 0.9])", [3]),
        ("status()", []),
    ]:
        observation, _, _, _, info = env.step(f"Action: {action}")
        assert info["result"]["times"] == times
        assert [number_on(image) / 10 for image in observation["images"]] == times
        assert all(f"{time}s:" in observation["text"] for time in times)


def test_a_time_past_the_end_is_told_the_range(tasks_file):
    observation, reward, terminated, truncated, info = begun(tasks_file).step("Action: seek(99999)")
    assert "0s to 16s" in info["error"] and info["error"] in observation["text"]
    assert (reward, terminated, truncated, "result" in info) == (0, False, False, False)


@pytest.mark.parametrize("budget", [{"max_steps": 1}, {"max_frames": 1}])
@pytest.mark.parametrize(("last", "outcome"), [("Answer: 7", (1, True, False)), ("Action: seek(2)", (0, False, True))])
def test_the_answer_is_asked_for_before_the_budget_ends(tasks_file, budget, last, outcome):
    env = begun(tasks_file, budget)
    assert env.step("Action: seek(1)")[0]["text"].endswith(ANSWER_NOW)
    assert env.step(last)[1:4] == outcome


PIECES = [
    *("Action: ", "Action Input: ", "Answer:", "<tool_call>", "<think>", "</think>", '{"name": "', '", "arguments": '),
    *("seek", "play", "scan", "zoom", "status", "time", "frames=", "top", "A1", "nan", "NaN", "1e999", "null", "true"),
    *("9" * 400, "9" * 5000, "[" * 3000, "\\ud800", "\ud800", "\0", "1e-320", *"()[]{}\",:'-.013 \n"),
]
TURNS = st.lists(st.sampled_from(PIECES), max_size=12).map("".join)
CALLS = st.builds("Action: {}({})".format, st.sampled_from(["seek", "play", "scan", "zoom"]), TURNS)


@given(st.lists(TURNS | CALLS | st.text(), max_size=4))
def test_no_text_crashes_it(tasks_file, turns):
    env = begun(tasks_file)
    for turn in turns:
        observation, _, terminated, truncated, info = env.step(turn)
        assert observation in env.observation_space
        json.dumps(info, allow_nan=False, ensure_ascii=False).encode()
        if terminated or truncated:
            break


def test_a_users_tool(tasks_file):
    env = begun(tasks_file, ROOT / "envs" / "own_tool.yaml")
    assert "difference(start, end): Show what changed" in env.unwrapped.system_prompt
    observation, _, _, _, info = env.step("Action: difference(0, 0.1)")
    assert number_on(observation["images"][0]) == 1
    assert info["result"]["changed"] == pytest.approx(0.05, abs=0.01)
    assert "0s to 16s" in env.step("Action: difference(0, 99)")[4]["error"]


def test_a_bug_in_a_tool_is_not_shown_to_the_policy(tasks_file, tmp_path):
    (tmp_path / "buggy.py").write_text('def look(context):\n    """Look."""\n    return 1 / 0\n')
    with pytest.raises(ZeroDivisionError):
        begun(tasks_file, {"tools": [f"{tmp_path}/buggy.py:look"]}).step("Action: look()")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("max_step: 3", "did you mean 'max_steps'"),
        ("tools: [sekk]", "did you mean 'seek'"),
        ("tools: {seek: {size: 0}}", "size must be"),
        ("tools: [none.py:look]", "cannot load .*none.py"),
        ("tools: [seek", "not valid YAML"),
        ("max_steps: 3\nmax_steps: 4", "max_steps"),
    ],
)
def test_a_mistake_in_the_yaml_is_named(tasks_file, tmp_path, text, message):
    (tmp_path / "env.yaml").write_text(text)
    with pytest.raises(InputError, match=message):
        begun(tasks_file, tmp_path / "env.yaml")


def test_the_shipped_yaml_spells_out_the_defaults(tasks_file):
    shipped = load_settings(ROOT / "envs" / "pixels.yaml")
    assert shipped.model_copy(update={"tools": {}}) == EnvSettings(tools={})
    tools = [begun(tasks_file, config).unwrapped._setup.tools for config in (shipped, None)]
    assert [{name: tool.options for name, tool in each.items()} for each in tools] == [
        {name: tool.options for name, tool in tools[1].items()}
    ] * 2


def test_it_imports_no_torch(tasks_file):
    code = f"import sys, gymnasium, vsrl; gymnasium.make('vsrl/VideoQA-v0', tasks={str(tasks_file)!r}).reset()"
    subprocess.run([sys.executable, "-c", f"{code}; assert 'torch' not in sys.modules"], check=True)


def test_it_takes_rewards_and_gives_the_finished_episode(tasks_file):
    def looks(task, episode):
        return episode.tool_calls

    env = begun(tasks_file, rewards={"accuracy": 2, looks: 0.25, "overlap": 1})
    assert [task.id for task in env.unwrapped.tasks] == ["q1", "q2", "q3", "q4"]
    assert env.step("Action: seek(1)")[1] == 0 and env.unwrapped.episode is None
    _, reward, _, _, info = env.step("Answer: 7")
    assert (reward, info["rewards"], env.unwrapped.episode.answer) == (2.25, {"accuracy": 1, "looks": 1}, "7")


def test_messages_have_the_images_in_place(tasks_file):
    env = begun(tasks_file, {"overview": {"frames": 1}})
    env.step("Action: scan(1, 2, 2)")
    messages = env.unwrapped.messages
    assert [message["role"] for message in messages] == ["system", "user", "assistant", "user"]
    shown = [part.get("text") or number_on(np.array(part["image"])) for part in messages[-1]["content"]]
    assert shown == ["1s:", 10, "\n", "2s:", 20]


def test_doubt_buys_no_other_try(tasks_file):
    assert begun(tasks_file, {"min_confidence": 0.9}).step("Answer: 1\nConfidence: 0")[1:3] == (0, True)


@pytest.mark.parametrize(
    "result", [7, None, ToolResult(7), ToolResult(frames=[np.zeros((2, 2, 3))]), ToolResult(data={"it": object()})]
)
def test_a_tool_that_returns_the_wrong_type_is_named(tasks_file, result):
    def look(context):
        """Look."""
        return result

    with pytest.raises(InputError, match="tool look"):
        begun(tasks_file, {"tools": [look]}).step("Action: look()")
