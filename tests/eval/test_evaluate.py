import functools
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import scripted, write_rows

from vsrl.agent import player, roll_out
from vsrl.eval import evaluate as module
from vsrl.eval.options import EvalOptions
from vsrl.eval.report import build_report, wilson_interval
from vsrl.records import read_episodes
from vsrl.video import render


@pytest.fixture
def evaluate(smolvlm, video, tmp_path, monkeypatch):
    """The policy always seeks, and then says 7."""
    rows = [
        {"video": str(video), "question": "What?", "answer": "7", "family": "read", "camera": "north"},
        {"video": "missing.mp4", "question": "What?", "answer": "7", "family": "read", "camera": "south"},
        {"video": str(video), "question": "How many?", "answer": "2", "family": "count", "camera": "north"},
    ]
    sampler = scripted(lambda _: ["Action: seek(3)", "Answer: 7"])
    monkeypatch.setattr(player, "roll_out", functools.partial(roll_out, sampler_class=sampler))

    def run(**options):
        tasks = write_rows(tmp_path / "tasks.jsonl", rows)
        module.evaluate(EvalOptions(model=smolvlm, tasks=tasks, output=tmp_path / "out", **options))
        return json.loads((tmp_path / "out" / "report.json").read_text()), read_episodes(
            tmp_path / "out" / "episodes.jsonl"
        )

    return run


def test_the_report_counts_every_task(evaluate):
    report, episodes = evaluate(batch_size=2)
    figures = [report[key] for key in ("total", "scored", "failed", "accuracy", "mean_tool_calls", "mean_frames")]
    assert figures == [3, 2, 1, 1 / 3, 1, 5]
    assert "missing.mp4" in report["failures"]["row2"]
    assert (
        report["breakdowns"]["family"]["read"]["accuracy"] == report["breakdowns"]["camera"]["north"]["accuracy"] == 0.5
    )
    assert report["protocol"]["environment"]["max_steps"] == 6
    assert [episode.task.id for episode in episodes] == ["row1", "row2", "row3"]
    assert build_report(episodes, report["protocol"]) | {"vsrl_format": 1} == report


def test_blank_frames_hide_only_what_tools_show(evaluate):
    _, [episode, *_] = evaluate(blank_frames=True)
    assert [bool(render(frame).any()) for frame in episode.frames] == [True] * 4 + [False]


def test_without_tools_a_call_is_no_answer(evaluate):
    report, _ = evaluate(no_tools=True)
    assert (report["mean_tool_calls"], report["mean_frames"], report["answered"]) == (0, 4, 0)


def test_the_interval_is_wilsons():
    assert wilson_interval(81, 263) == pytest.approx((0.2553, 0.3662), abs=1e-4)  # Newcombe (1998), table I


@given(st.integers(0, 5000), st.integers(1, 5000))
def test_the_interval_holds_the_share(correct, total):
    low, high = wilson_interval(min(correct, total), total)
    assert 0 <= low <= min(correct, total) / total <= high <= 1
