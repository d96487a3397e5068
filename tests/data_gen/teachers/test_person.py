import io

import numpy as np
import pytest
from PIL import Image
from support import replayed, served, vsrl, write_rows

from vsrl.records import read_episodes
from vsrl.video import render


@pytest.fixture
def type_in(video, tmp_path, monkeypatch, capsys):
    def run(lines, rows, *flags):
        tasks = write_rows(tmp_path / "tasks.jsonl", [{"video": str(video), "question": "What?", **x} for x in rows])
        monkeypatch.setattr("sys.stdin", io.StringIO("\n".join([*lines, ""])))
        vsrl("demonstrate", "--tasks", tasks, "--output", tmp_path / "mine.jsonl", *flags)
        episodes = read_episodes(tmp_path / "mine.jsonl") if (tmp_path / "mine.jsonl").exists() else []
        assert all(replayed(episode) == episode for episode in episodes)
        return episodes, capsys.readouterr().out

    return run


def actions(episode):
    return [step.action for step in episode.steps]


def test_only_good_moves_are_saved_and_the_frames_are_shown(type_in, tmp_path):
    lines = ["seek(99)", "seek(2)", "undo", "think It is early.", "fly()", "seek(3)", "answer 8", "Answer: 7"]
    [episode], out = type_in(lines, [{"answer": 7}])
    assert actions(episode) == ["Thought: It is early.\nAction: seek(3)", "Answer: 7"]
    assert out.count("Not taken") == 3
    shown, frame = np.array(Image.open(tmp_path / "mine.png")), render(episode.frames[-1])
    assert any((shown[top : top + len(frame), 80 : 80 + frame.shape[1]] == frame).all() for top in range(100, 330))


def test_it_goes_on_where_it_was_left_and_answers_become_labels(type_in):
    rows = [{"video": "gone.mp4"}, {"choices": ["red", "blue"]}, {}, {}]
    _, out = type_in(["answer blue", "skip", "quit"], rows)
    assert "Skipped: " in out
    episodes, out = type_in(["answer a ball"], rows)
    assert [(x.task.id, x.task.answer, x.task.answer_source) for x in episodes] == [
        ("row2", "B", "demonstrated"),
        ("row3", "a ball", "demonstrated"),
    ]
    with pytest.raises(SystemExit, match="another environment"):
        type_in([], rows, "--env", "{max_steps: 1}")


def test_moves_are_saved_in_the_environments_dialect_and_budget(type_in):
    [episode], _ = type_in(["seek(3)", "seek(4)", "answer 7"], [{}], "--env", "{dialect: json, max_steps: 1}")
    call = '<tool_call>\n{"name": "seek", "arguments": {"time": 3.0}}\n</tool_call>'
    assert actions(episode) == [call, "<answer>7</answer>"]


def test_a_person_takes_over_where_the_policy_goes_astray(type_in):
    wavering = iter("787")
    second_turns = {
        "fine": lambda: "Answer: 7",
        "loops": lambda: "Action: seek(3)",
        "errs": lambda: "Answer: 8",
        "slips": lambda: "Action: fly()",
        "doubts": lambda: "Answer: 7\nConfidence: 0.2",
        "wavers": lambda: f"Answer: {next(wavering)}",
    }

    def reply(text, pictures):
        return next(turn() for name, turn in second_turns.items() if name in text) if "Action" in text else FIRST

    with served(reply) as policy:
        rows = [{"id": name, "question": f"It {name}?", "answer": 7} for name in second_turns]
        episodes, out = type_in(["seek(5)", "answer 7"] * 5, rows, "--model", policy)
    assert [episode.task.id for episode in episodes] == list(second_turns)[1:]
    assert all(actions(episode) == [FIRST, "Action: seek(5)", "Answer: 7"] for episode in episodes)
    assert all(why in out for why in ("needs no help", "is looping", "which is wrong", "a bad move", "is unsure"))


FIRST = "Action: seek(3)"
