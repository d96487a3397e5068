import functools
import json
import shutil
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import read_rows, scripted, vsrl, write_rows, write_video

from vsrl import InputError, compare
from vsrl.agent import actor, roll_out, write_card
from vsrl.agent.footage import footage_after
from vsrl.envs import EnvSettings
from vsrl.eval import evaluate as module
from vsrl.eval.options import EvalOptions
from vsrl.eval.report import wilson_interval
from vsrl.records import read_episodes
from vsrl.video import render


@pytest.fixture
def evaluate(smolvlm, video, tmp_path, monkeypatch):
    """The policy always seeks, and then says 7."""
    (tmp_path / "said.srt").write_text("1\n00:00:02,000 --> 00:00:03,000\nSeven!\n")
    rows = [
        {
            "video": str(video),
            "question": "What?",
            "answer": "7",
            "family": "read",
            "camera": "north",
            "subtitles": "said.srt",
        },
        {"video": "missing.mp4", "question": "What?", "answer": "7", "family": "read", "camera": "south"},
        {"video": str(video), "question": "How many?", "answer": "2", "family": "count", "camera": "north"},
    ]
    engine = scripted(lambda _: ["Action: seek(3)", "Answer: 7"])
    monkeypatch.setattr(actor, "roll_out", functools.partial(roll_out, engine_class=engine))
    tasks = write_rows(tmp_path / "tasks.jsonl", rows)

    def run(name="out", **options):
        report = module.evaluate(EvalOptions(**{"model": smolvlm, **options}, tasks=tasks, output=tmp_path / name))
        episodes = tmp_path / name / "episodes.jsonl"
        return report, read_episodes(episodes) if episodes.exists() else None

    return run


def test_the_report_counts_every_task(evaluate, tmp_path):
    report, episodes = evaluate(batch_size=2)
    figures = [report[key] for key in ("total", "scored", "failed", "accuracy", "mean_tool_calls", "mean_frames")]
    assert figures == [3, 2, 1, 1 / 2, 1, 5] and report["mean_tokens"] > 100 and report["mean_seconds"] > 0
    assert "missing.mp4" in report["failures"]["row2"] and report["rewards"]["valid_format"] == 1
    breakdowns = report["breakdowns"]
    assert [each["accuracy"] for each in breakdowns["camera"].values()] == [0.5, None]
    assert breakdowns["family"]["read"]["accuracy"] == 1 and report["accuracy_of_all"] == 1 / 3
    assert report["protocol"]["environment"]["max_steps"] == 6
    assert [episode.task.id for episode in episodes] == ["row1", "row2", "row3"]
    assert [row["right"] for row in read_rows(tmp_path / "out" / "scores.jsonl")] == [True, None, False]


def test_footage_that_was_trained_on_is_left_out_of_the_figures(evaluate, smolvlm, task, tmp_path, caplog):
    model = shutil.copytree(smolvlm, tmp_path / "trained")
    write_card(model, EnvSettings(), footage_after(smolvlm, [task]))
    figures = ("total", "scored", "failed", "seen", "held_out", "accuracy")
    report, _ = evaluate("all", model=str(model))
    assert [report[key] for key in figures] == [3, 2, 1, 2, False, 0.5] and "nothing of new videos" in caplog.text
    write_video(tmp_path / "missing.mp4", times=[0, 2, 4], first=500)
    report, _ = evaluate("some", model=str(model))
    assert [report[key] for key in figures] == [3, 1, 0, 2, True, 1]
    evaluate("base")
    assert compare(tmp_path / "base", tmp_path / "some")["tasks"] == 1


def test_saved_episodes_score_the_same_again_and_take_corrected_answers(evaluate, tmp_path):
    report, _ = evaluate()
    episodes = tmp_path / "out" / "episodes.jsonl"
    vsrl("score", "--predictions", episodes, "--output", tmp_path / "again")
    again = json.loads((tmp_path / "again" / "report.json").read_text())
    assert (
        again.pop("protocol").pop("predictions") == str(episodes)
        and again.items() <= (report | {"vsrl_format": 1}).items()
    )
    rows = read_rows(tmp_path / "tasks.jsonl")
    rows = [row | {"answer": "7", "video": f"elsewhere/{Path(row['video']).name}"} for row in rows[::-1]]
    vsrl(
        "score",
        "--predictions",
        episodes,
        "--tasks",
        write_rows(tmp_path / "new.jsonl", rows),
        "--output",
        tmp_path / "new",
    )
    assert json.loads((tmp_path / "new" / "report.json").read_text())["correct"] == 2


def test_blank_frames_hide_only_what_tools_show(evaluate):
    _, [episode, *_] = evaluate(blank_frames=True)
    assert [bool(render(frame).any()) for frame in episode.frames] == [True] * 4 + [False]


@pytest.mark.parametrize(
    ("control", "frames", "failed"),
    [({"no_tools": True}, 4, 1), ({"uniform": 8}, 8, 1), ({"no_video": True}, 0, 0)],
)
def test_without_tools_a_call_is_no_answer(evaluate, control, frames, failed):
    report, [episode, *_] = evaluate(**control)
    assert [report[key] for key in ("mean_tool_calls", "answered", "mean_frames", "failed")] == [0, 0, frames, failed]
    if "uniform" in control:
        assert [(frame.time, frame.size) for frame in episode.frames] == [(time, 512) for time in range(1, 16, 2)]


def test_a_prompt_that_does_not_fit_is_not_wrong_in_silence(evaluate, caplog):
    evaluate(env={"max_context_tokens": 100})
    assert "2 prompts do not fit" in caplog.text


def test_a_tool_can_be_left_out(evaluate):
    report, [episode, *_] = evaluate(without=["seek"], instruction="Be brief.")
    assert "no tool 'seek'" in episode.steps[0].error and "seek" not in report["protocol"]["system_prompt"]
    assert episode.opening.text.endswith("What?\nBe brief.")
    with pytest.raises(InputError, match="did you mean 'seek'"):
        evaluate("other", without=["seak"])


def test_subtitles_are_shown_or_kept_from_the_policy(evaluate):
    _, [episode, *_] = evaluate("on", subtitles=True)
    assert "Subtitles:\n2s: Seven!\nWhat?" in episode.opening.text
    report, [episode, *_] = evaluate(
        "off", subtitles=False, env={"tools": ["seek", "transcript"], "overview": {"subtitles": 5}}
    )
    assert "Seven" not in episode.opening.text and "transcript" not in report["protocol"]["system_prompt"]


def test_shards_and_a_resume_give_the_episodes_of_one_run(evaluate, tmp_path, monkeypatch):
    _, whole = evaluate("whole")
    assert evaluate("shards", shards=5, shard=4) == (None, None)
    assert [evaluate("shards", shards=5, shard=shard)[1] for shard in (1, 0, 3)] == [None, None, whole]

    rollout, played = actor.LocalActor.rollout, []

    def stopping(self, tasks, *rest):
        played.append(tasks[0].id)
        if len(played) == 3:
            raise KeyboardInterrupt
        return rollout(self, tasks, *rest)

    monkeypatch.setattr(actor.LocalActor, "rollout", stopping)
    with pytest.raises(KeyboardInterrupt):
        evaluate("stopped", batch_size=1)
    with pytest.raises(InputError, match="holds work with seed = 0"):
        evaluate("stopped", seed=1)
    assert evaluate("stopped", batch_size=1)[1] == whole and played.count("row1") == 1
    count = len(played)
    assert evaluate("stopped")[1] == whole and played[count:] == ["row2"]  # whose video is broken
    with pytest.raises(InputError, match="holds work with seed = 0"):
        evaluate("stopped", seed=1)


def test_each_checkpoint_of_a_run_is_evaluated(evaluate, adapters, tmp_path, capsys):
    for folder in ("run", "run/checkpoint-10", "run/checkpoint-9"):
        write_card(shutil.copytree(adapters["smolvlm"], tmp_path / folder), EnvSettings(system_prompt="Look."))
    reports, _ = evaluate(model=str(tmp_path / "run"), checkpoints=True)
    assert reports["final"]["total"] == 3
    assert list(json.loads((tmp_path / "out" / "summary.json").read_text())) == [
        "checkpoint-9",
        "checkpoint-10",
        "final",
    ]
    assert "right  calls  frames  tokens  failed" in capsys.readouterr().out


def test_a_comparison_warns_only_of_what_is_not_the_model(evaluate, adapters, tmp_path, capsys):
    evaluate("base")
    evaluate("trained", model=adapters["smolvlm"])
    evaluate("blind", no_tools=True)
    vsrl("compare", tmp_path / "base", tmp_path / "trained" / "report.json")
    assert "protocols differ" not in capsys.readouterr().err
    vsrl("compare", tmp_path / "blind", tmp_path / "base")
    printed = capsys.readouterr()
    assert "Left out 1 of the tasks" in printed.out  # whose video is missing
    assert "+50.0 points" in printed.out and "the protocols differ, in no_tools." in printed.err


@pytest.mark.parametrize(
    ("rows", "expected"),
    [
        ('id,response\nq1,"<think>8?</think><answer>7</answer>"\nq2,Answer: 7\nq3,\nother,7', [2, 2, 1]),
        ("\ufeffID;Response\r\nq1;7, I think\r\nq2;8\r\n;\r\n", [1, 2, 2]),
        ("id,response\nq1,7\nq1,7", "'q1' is used twice"),
        ("id,response\nx,7", "none of the tasks' ids"),
        ("id,text\nq1,7", "line 2: response: is required"),
    ],
)
def test_another_systems_responses(tasks_file, tmp_path, rows, expected):
    (tmp_path / "theirs.csv").write_text(rows)
    command = ["score", "--tasks", tasks_file, "--predictions", tmp_path / "theirs.csv", "--output", tmp_path]
    if isinstance(expected, str):
        with pytest.raises(SystemExit, match=expected):
            vsrl(*command)
    else:
        vsrl(*command)
        report = json.loads((tmp_path / "report.json").read_text())
        assert [report[key] for key in ("correct", "answered", "failed")] == expected


def test_rows_with_no_id_and_one_question_are_told_apart_by_their_videos(tmp_path):
    rows = [{"video": f"cam{n % 2}/v{n // 2}.mp4", "question": "How many?"} for n in range(40)]
    tasks = write_rows(tmp_path / "t.jsonl", [row | {"answer": n} for n, row in enumerate(rows)])
    said = write_rows(tmp_path / "p.jsonl", [row | {"response": n} for n, row in enumerate(rows)][::-1])
    vsrl("score", "--tasks", tasks, "--predictions", said, "--output", tmp_path / "out")
    assert json.loads((tmp_path / "out" / "report.json").read_text())["correct"] == 40
    write_rows(said, [{"video": "v0.mp4", "question": "How many?", "response": 0}])
    with pytest.raises(SystemExit, match="2 tasks ask its question"):
        vsrl("score", "--tasks", tasks, "--predictions", said, "--output", tmp_path / "other")


def test_the_interval_is_wilsons():
    assert wilson_interval(81, 263) == pytest.approx((0.2553, 0.3662), abs=1e-4)  # Newcombe (1998), table I


@given(st.integers(0, 5000), st.integers(1, 5000))
def test_the_interval_holds_the_share(correct, total):
    low, high = wilson_interval(min(correct, total), total)
    assert 0 <= low <= min(correct, total) / total <= high <= 1
