import re

import numpy as np
import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st
from stand_ins import MODELS, Player, Street, calls
from support import ROOT, served, vsrl, write_video

from vsrl import Agent, generate, read_episodes, read_tasks
from vsrl.records import format_seconds
from vsrl.records.units import read_seconds
from vsrl.support import read_yaml

MARKS = [{"time": 1, "point": [0.85, 0.85]}, {"time": 1, "box": [0.7, 0.45, 0.82, 0.55]}]


@given(st.floats(0, 100_000))
def test_a_time_is_read_as_it_is_printed(seconds):
    assert float(read_seconds(format_seconds(seconds))) == pytest.approx(seconds, abs=0.0051)


def test_times_over_an_hour_are_hours():
    assert list(map(format_seconds, (3599.5, 3599.999, 3610, 7325.5))) == ["3599.5s", "1:00:00", "1:00:10", "2:02:05.5"]


def test_an_environment_that_cannot_reach_most_of_a_video_says_so(video, tmp_path, caplog):
    Player(tmp_path, {"max_frames": 24}, video=str(video))
    assert "WARNING" not in caplog.text
    long = write_video(tmp_path / "long.mp4", times=range(0, 2700, 30))
    Player(tmp_path, {"max_frames": 24}, video=str(long))
    assert "allows 28 looks" in caplog.text and "envs/long.yaml" in caplog.text


def test_several_marks_are_numbered_and_can_be_tracked(scene, stand_ins, tmp_path):
    rollout = Player(tmp_path, {"tools": ["track"], "perception": MODELS}, video=str(scene), mark=MARKS)
    assert "Thing 1 is marked at 1s, by a red point.\nThing 2 is marked at 1s, by a red box." in rollout.text
    assert [rollout(f'track("mark {number}", 1)')["label"] for number in (1, 2)] == ["car", "person"]
    assert "say which" in rollout('track("marked", 1)')


def test_ask_takes_choices_a_mark_and_even_frames(scene, capsys):
    seen = []
    with served(lambda text, pictures: seen.append((text, pictures)) or "Answer: B") as model:
        mark = "{time: 0:01, point: [0.5, 0.5], shape: arrow}"
        vsrl("ask", scene, "Which?", "--model", model, "--choices", "up", "down", "--mark", mark, "--uniform", 5)
    [(text, pictures)] = seen
    assert "A. up\nB. down" in text and "at 1s, by a red arrow" in text and "Answer: B" in capsys.readouterr().out
    assert [bool(np.all(each == (255, 0, 0), axis=2).any()) for each in pictures] == [False] * 5 + [True]


@pytest.mark.parametrize(("reply", "why"), [("Answer: sideways", "one of the choices"), ("Action: seek(1)", "budget")])
def test_ask_says_when_there_is_no_valid_answer(scene, reply, why, caplog):
    with served(lambda *_: reply) as model:
        Agent(model).ask(scene, "Which?", choices=["up", "down"])
    assert re.search(f"No valid answer: .*{why}", caplog.text)


@pytest.mark.parametrize("preset", ["videoagent", "lenswalk", "videoseeker"])
def test_a_preset_can_be_played_as_its_example_says(preset, scene, stand_ins):
    env = read_yaml(ROOT / "envs" / f"{preset}.yaml") | {"perception": MODELS}
    turns = re.findall(r"^Thought: .*\n(?:Action|Answer): .*(?:\nConfidence.*)?", env["system_prompt"], re.MULTILINE)
    script = iter(turns)
    with served(lambda *_: next(script)) as model:
        episode = Agent(model, env=env).ask(scene, "What?", mark=MARKS[1])
    assert [step.error for step in episode.steps] == [None] * len(turns) and episode.answer in turns[-1]
    assert {step.tool for step in episode.steps} - {None} == env["tools"].keys()


def test_generate_looks_only_at_the_footage_that_it_needs(stand_ins, tmp_path, caplog):
    caplog.set_level("INFO")
    video = Street(0, 400).write(tmp_path / "footage" / "long.mp4")
    env = read_yaml(ROOT / "envs" / "tracks.yaml") | {"perception": MODELS}
    options = {"videos": video, "env": env, "instances": "tracked", "output": tmp_path / "data", "durations": [16]}
    options |= {"train": 16, "validation": 0, "test": 0, "families": ["left_or_right", "stays"]}
    generate(**options, dry_run=True)
    assert "Would ask about 64 s of the 7 min" in caplog.text and not (tmp_path / "data").exists()
    generate(**options)
    assert calls["detect"] < 200 and len(read_tasks(tmp_path / "data" / "train.jsonl")) > 3


def test_needles_are_many_to_a_video_and_each_names_one_thing(stand_ins, tmp_path):
    env = yaml.safe_load((ROOT / "envs" / "long.yaml").read_text()) | {"perception": MODELS}
    sizes = {"train": 24, "validation": 0, "test": 0, "durations": [200], "size": 128}
    generate(output=tmp_path, env=env, families=["needle"], guess_share=0, recovery_share=0, **sizes)
    tasks = read_tasks(tmp_path / "train.jsonl")
    assert len({task.video for task in tasks}) == 2 and len({(task.video, task.question) for task in tasks}) == 24
    assert not any(re.search(r"\d", task.question) for task in tasks)
    episodes = read_episodes(tmp_path / "demonstrations.jsonl")
    assert 0 < len(episodes) < 24  # the stand-in's search knows three colours, and no shape
    for episode in episodes:
        [evidence] = episode.task.evidence
        assert episode.steps[0].tool == "search" and evidence.start <= episode.frames[-1].time < evidence.end
