"""One table, saved by the libraries that people use."""

import datetime
import re

import datasets
import gymnasium
import pandas as pd
import pytest

from vsrl import InputError
from vsrl.records import Task, read_tasks

ROWS = [
    {"id": "007", "video": "a b.mp4", "question": 'Who says "é,\nor; no"?', "answer": "B", "choices": ["x, y", "it's"]},
    {"id": "2", "video": "c.mp4", "question": "NA", "answer": "7", "start": 61.5, "evidence": [{"start": 1, "end": 2}]},
]
ROWS = [dict.fromkeys(["choices", "start", "evidence"]) | row for row in ROWS]
SAVERS = {
    "t.csv": lambda path: pd.DataFrame(ROWS).to_csv(path),
    "t.CSV": lambda path: pd.DataFrame(ROWS).to_csv(path, sep=";", encoding="utf-8-sig", lineterminator="\r\n"),
    "t.tsv": lambda path: pd.DataFrame(ROWS).to_csv(path, sep="\t", index=False),
    "t.json": lambda path: pd.DataFrame(ROWS).to_json(path, orient="records", indent=2),
    "t.jsonl": lambda path: pd.DataFrame(ROWS).to_json(path, orient="records", lines=True),
    "t.parquet": lambda path: pd.DataFrame(ROWS).to_parquet(path),
    "d.json": lambda path: datasets.Dataset.from_list(ROWS).to_json(path),
    "d.parquet": lambda path: datasets.Dataset.from_list(ROWS).to_parquet(path),
    "d": lambda path: datasets.Dataset.from_list(ROWS).save_to_disk(path),
}


def expected(folder):
    return [Task(**row | {"video": str(folder / row["video"])}) for row in ROWS]


@pytest.mark.parametrize("name", SAVERS)
def test_every_format_gives_the_same_tasks(name, tmp_path):
    SAVERS[name](tmp_path / name)
    assert read_tasks(tmp_path / name) == expected(tmp_path)


def test_a_data_set_is_loaded_by_name_and_split(tmp_path, monkeypatch):
    monkeypatch.setattr(datasets.config, "HF_DATASETS_CACHE", tmp_path / "cache")
    monkeypatch.setattr(datasets.config, "HF_HUB_OFFLINE", True)
    monkeypatch.chdir(tmp_path)
    (tmp_path / "mine").mkdir()
    SAVERS["d.parquet"](tmp_path / "mine" / "test.parquet")
    assert read_tasks(type(tmp_path)("datasets:mine:test")) == expected(tmp_path)


def test_gymnasium_takes_a_data_set_with_its_own_columns(video):
    rows = datasets.Dataset.from_list([{"clip": str(video), "q": "Which?", "a": "red", "b": "blue", "answer": "blue"}])
    env = gymnasium.make("vsrl/VideoQA-v0", tasks=rows, columns={"video": "clip", "question": "q", "choices": "a,b"})
    assert env.reset()[0]["text"].endswith("Which?\nA. red\nB. blue")
    assert env.step("Answer: B")[1] == 1


@pytest.mark.parametrize("start", ["01:01:01.5", "61:01.5", "3661.5", datetime.timedelta(seconds=3661.5)])
def test_times_may_be_clock_times(start, tmp_path):
    pd.DataFrame([{"video": "a.mp4", "question": "?", "start": start}]).to_parquet(tmp_path / "t.parquet")
    assert read_tasks(tmp_path / "t.parquet")[0].start == 3661.5


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        ("video,question\na.mp4,Why, then?", "t.csv, line 2: has 3 cells, for 2 columns"),
        ("video,question\na.mp4,?\n,?", "t.csv, line 3: video: is required"),
        ("video,question,choices\na.mp4,?,['a' 'b']", "t.csv, line 2: choices: expected JSON"),
        ("video,question,Question\na.mp4,?,?", "different column names"),
    ],
)
def test_a_fault_is_named_by_file_row_and_field(text, problem, tmp_path):
    (tmp_path / "t.csv").write_text(text)
    with pytest.raises(InputError, match=re.escape(problem)):
        read_tasks(tmp_path / "t.csv")


def test_spaces_around_cells_are_not_part_of_them(tmp_path):
    (tmp_path / "t.csv").write_text('video, question, camera\na.mp4, "Who, or what?", north \n')
    (task,) = read_tasks(tmp_path / "t.csv")
    assert (task.question, task.camera) == ("Who, or what?", "north")


@pytest.mark.parametrize("title", ["My questions", "My questions,", "sep=,"])
def test_a_line_above_the_header_is_passed_over(title, tmp_path):
    (tmp_path / "t.csv").write_text(f"{title}\nvideo,question\na.mp4,Who?\n")
    assert [task.question for task in read_tasks(tmp_path / "t.csv")] == ["Who?"]
