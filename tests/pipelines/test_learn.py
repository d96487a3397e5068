import csv
import functools
import json
import shutil
from pathlib import Path

import pytest
from support import ROOT, read_rows, scripted, vsrl, write_video

from vsrl.agent import actor, roll_out
from vsrl.pipelines.learn.options import LearnOptions
from vsrl.pipelines.learn.run import Pipeline
from vsrl.pipelines.learn.summary import verdict
from vsrl.records import read_episodes
from vsrl.support import read_yaml
from vsrl.support.files import write_csv
from vsrl.train import sft
from vsrl.train.base import PolicyTrainer

ROWS = ["base", "uniform", "sft", "grpo", "no_tools", "blank_frames"]
QUESTIONS = [("What does the man put down at 3s?", "a cup"), ("Which door opens?\nA. left\nB. right", "B")]


@pytest.fixture
def learn(smolvlm, tmp_path, monkeypatch):
    """With ordinary questions about five videos, and a tool of the user's own."""
    monkeypatch.chdir(tmp_path)
    (tmp_path / "footage").mkdir()
    for number in range(5):
        write_video(tmp_path / "footage" / f"{number}.mp4", first=160 * number)
    shutil.copy(ROOT / "envs" / "own_tool.py", tmp_path)
    (tmp_path / "env.yaml").write_text(
        "tools: [seek, own_tool.py:difference: {threshold: 40}]\nsystem_prompt: Look.\nmax_steps: 1\n"
        "max_turn_tokens: 30\noverview: {frames: 1}".replace("own_tool.py:difference", "'own_tool.py:difference'")
    )

    def run(*flags, videos=5):
        with (tmp_path / "questions.csv").open("w", newline="") as file:
            rows = [(f"{number}.mp4", *each) for number in range(videos) for each in QUESTIONS]
            csv.writer(file).writerows([("Video", "Question", "Answer"), *rows])
        files = ["--tasks", "questions.csv", "--videos", "footage", "--output", "run", "--env", "env.yaml"]
        vsrl("learn", *files, "--model", smolvlm, "--grpo", "max_steps=1", "gradient_accumulation_steps=1", *flags)

    return run


def test_from_a_table_to_a_report_and_an_export(learn, tmp_path, capsys, monkeypatch):
    with monkeypatch.context() as patch, pytest.raises(SystemExit, match="130"):
        patch.setattr(sft, "sft", lambda options: (_ for _ in ()).throw(KeyboardInterrupt))
        learn()
    assert "Too few questions or videos to tell" in capsys.readouterr().err  # before any training
    learn()
    printed = capsys.readouterr()
    assert "Split the questions: already finished" in printed.err and "Tools did not help" in printed.out
    run = tmp_path / "run"
    summary = json.loads((run / "summary.json").read_text())
    assert list(summary) == ROWS and all(row["total"] == 2 and "calls" in row for row in summary.values())
    videos = [{row["video"] for row in read_rows(run / "data" / f"{x}.jsonl")} for x in ("train", "validation", "test")]
    assert list(map(len, videos)) == [3, 1, 1] and len(set.union(*videos)) == 5
    assert len(read_rows(run / "data" / "cold_start.jsonl")) == 6 * 7  # a small table's questions come several times
    taught = {step.get("tool") for row in read_rows(run / "data" / "cold_start.jsonl") for step in row["steps"]}
    assert taught == {None, "seek", "difference"} and (run / "export" / "tools" / "own_tool.py").exists()

    vsrl("grpo", "--config", run / "configs" / "grpo.yaml", "--output", "again")
    assert (tmp_path / "again/adapter_model.safetensors").read_bytes() == (
        run / "grpo/adapter_model.safetensors"
    ).read_bytes()
    with pytest.raises(SystemExit, match="another version of the tasks"):
        learn(videos=4)


def test_telling_calls_take_the_place_of_random_ones(smolvlm, video, tmp_path):
    (tmp_path / "meter.py").write_text(
        'def meter(context) -> str:\n    """Read it."""\n    return f"It shows {7 * round(context.cursor) % 11}."\n'
    )
    rows = [(video, f"What does it show at {time}s?", 7 * time % 11) for time in range(1, 13)]
    write_csv(tmp_path / "questions.csv", [("video", "question", "answer"), *rows, (video, "Who is there?", "a man")])
    other = write_video(tmp_path / "other.mp4", first=160)
    write_csv(tmp_path / "held_out.csv", [("video", "question", "answer"), (other, "Who?", "a man")])
    held_out = dict.fromkeys(["validation", "test"], tmp_path / "held_out.csv")
    env = {"tools": ["seek", f"{tmp_path}/meter.py:meter"], "max_steps": 2, "max_turn_tokens": 30}
    tasks = tmp_path / "questions.csv"
    run = Pipeline(LearnOptions(tasks=tasks, **held_out, env=env, model=str(smolvlm), output=tmp_path / "run"))
    with run.output:
        run.prepare()
    episodes = read_episodes(run.data / "cold_start.jsonl")
    assert sum(" or " in episode.task.question for episode in episodes) >= 5  # these name two answers
    found = [[step.action for step in x.steps[:-1]] for x in episodes if x.task.question.endswith("s?")]
    expected = [[f"Thought: show\nAction: seek({time})", "Action: meter()"] for time in range(1, 13)]
    assert sorted(found) == sorted(expected * 2)
    assert any(episode.task.question == "Who is there?" for episode in episodes)

    with run.output:
        run.reinforce("grpo", str(smolvlm), {"max_steps": 1, "gradient_accumulation_steps": 1})
    given = read_yaml(run.folder / "configs" / "grpo.yaml")["demonstrations"]
    assert sorted([step.action for step in x.steps[:-1]] for x in read_episodes(Path(given))) == sorted(expected)


@pytest.mark.parametrize(("accuracy", "kept"), [(-1, "sft"), (2, "grpo")])
def test_the_cold_start_is_exported_if_grpo_does_worse_on_validation(learn, monkeypatch, capsys, accuracy, kept):
    figures = {"validation/accuracy": accuracy, "validation/tool_calls": 0}
    monkeypatch.setattr(PolicyTrainer, "_validate", lambda _: figures)
    exported = []
    monkeypatch.setattr("vsrl.pipelines.learn.run.export", lambda options: exported.append(Path(options.model).name))
    learn("--sft", "max_steps=1", "--uniform", "max_steps=1")
    assert exported == [kept]
    assert ("That is the cold start" in capsys.readouterr().out) == (kept == "sft")


def test_a_model_that_calls_tools_gets_no_cold_start(learn, tmp_path, monkeypatch):
    engine = scripted(lambda row: ["Action: seek(3)", "Answer: B"])
    monkeypatch.setattr(actor, "roll_out", functools.partial(roll_out, engine_class=engine))
    (tmp_path / "test.csv").write_text("video,question,answer,family\n4.mp4,Which?,B,doors\n4.mp4,What?,a cup,things\n")
    learn("--test", "test.csv", videos=4)
    summary = json.loads((tmp_path / "run" / "summary.json").read_text())
    assert not (tmp_path / "run" / "sft").exists() and list(summary) == ROWS
    doors = summary["sft"]["breakdowns"]["family"]["doors"]
    assert (doors["accuracy"], doors["calls"]) == (1, {"seek": 1})


@pytest.mark.parametrize(
    ("flags", "videos", "message"),
    [
        ([], 1, "too few videos"),
        (["--grpo", "detuors=3"], 5, "did you mean 'detours'"),
        (["--grpo", "max_steps=many"], 5, "whole numbers"),
        (["--uniform", "learning_rate=fast"], 5, "learning_rate"),
        (["--env", "{tools: []}"], 5, "no call to a tool"),
        (["--test", "none.csv"], 5, "none.csv"),
    ],
)
def test_a_mistake_is_named_before_any_training(learn, tmp_path, flags, videos, message):
    with pytest.raises(SystemExit, match=message):
        learn(*flags, videos=videos)
    assert not (tmp_path / "run" / "sft").exists()


@pytest.mark.parametrize(
    ("over_uniform", "words"),
    [([0.1, 0.3], "Tools helped"), ([-0.1, 0.3], "cannot tell"), ([-0.3, -0.1], "Tools did not help")],
)
def test_tools_helped_only_if_the_policy_surely_beats_both_controls(over_uniform, words):
    gains = {row: {"gain": 0.2, "ci95": over_uniform if row == "uniform" else [0.1, 0.3]} for row in ROWS}
    assert words in verdict({row: {"accuracy": 0.8, "calls": {"seek": 1}, "gains": gains} for row in ROWS})
