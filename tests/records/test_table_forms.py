"""Tables in the forms that this field shares data in, and as spreadsheets save them."""

import json

import openpyxl
import pytest
from support import write_rows

from vsrl import InputError, read_tasks
from vsrl.support.files import write_csv

ASKED = "Which door opens?"
LETTERED = f"{ASKED}\nA. left\nB. right"


def turns(role, text, user, model, question=LETTERED):
    return [{role: user, text: f"<video>\n{question}"}, {role: model, text: "<think>Hm.</think><answer>B</answer>"}]


@pytest.mark.parametrize(
    "row",
    [
        {"video": "a.mp4", "conversations": turns("from", "value", "human", "gpt")},
        {"videos": ["a.mp4"], "messages": turns("role", "content", "user", "assistant")},
        {"path": "./a.mp4", "problem": ASKED, "options": ["A. left", "B. right"], "solution": "<answer>B</answer>"},
        {"video": "a.mp4", "question": f"{ASKED} (A) left (B) right", "answer": "right"},
        {"video": "a.mp4", "question": ASKED, "choices": {"A": "left", "B": "right"}, "answer": "B. right"},
    ],
)
def test_each_form_of_row_gives_the_same_task(tmp_path, row):
    [task] = read_tasks(write_rows(tmp_path / "rows.jsonl", [row]))
    assert (task.video, task.choices, task.answer) == (str(tmp_path / "a.mp4"), ("left", "right"), "B")
    assert task.text.startswith(ASKED) and task.text.count("left") == 1


@pytest.mark.parametrize("encoding", ["utf-8-sig", "cp1252", "utf-16"])
@pytest.mark.parametrize("top", ["", "sep=;\r\n", "Our questions;;;\r\n;;;\r\n"])
def test_csv_as_excel_saves_it(tmp_path, encoding, top):
    text = f'{top}Video;Question;Answer;Start\r\nclips\\a.mp4;"Où est le café; à gauche?";2 €;1,5\r\n'
    (tmp_path / "q.csv").write_bytes(text.encode(encoding))
    [task] = read_tasks(tmp_path / "q.csv")
    assert (task.question, task.answer, task.start) == ("Où est le café; à gauche?", "2 €", 1.5)
    assert task.video == str(tmp_path / "clips" / "a.mp4")


def test_a_workbook_is_read_as_it_is_shown_and_two_tables_are_in_doubt(tmp_path):
    book = openpyxl.Workbook()
    for row in (
        ["Our questions"],
        [],
        ["video", "question", "answer"],
        ["a.mp4", "How many?", 3],
        ["a.mp4", "Share?", 0.5],
    ):
        book.active.append(row)
    book.active["C5"].number_format = "0%"
    book.save(tmp_path / "q.xlsx")
    assert [task.answer for task in read_tasks(tmp_path / "q.xlsx")] == ["3", "50%"]
    book.copy_worksheet(book.active).title = "Test"
    book.save(tmp_path / "q.xlsx")
    with pytest.raises(InputError, match="name one"):
        read_tasks(tmp_path / "q.xlsx")
    assert len(read_tasks(tmp_path / "q.xlsx:Test")) == 2


def test_a_task_may_accept_several_answers(tmp_path):
    row = {"video": "a.mp4", "question": ASKED}
    listed = write_rows(tmp_path / "q.jsonl", [row | {"answer": ["left", "the near one"]}, row | {"answer": [1, 2]}])
    write_csv(tmp_path / "q.csv", [[*row, "answer"], [*row.values(), json.dumps(["left", "the near one"])]])
    assert [task.answers for task in read_tasks(listed)] == [("left", "the near one"), ("[1, 2]",)]
    assert read_tasks(tmp_path / "q.csv")[0].answers == ("left", "the near one")


@pytest.mark.parametrize("depth", [100, 100_000])
def test_deep_nesting_is_refused(tmp_path, depth):
    (tmp_path / "q.jsonl").write_text(f'{{"video": "a.mp4", "question": "What?", "x": {"[" * depth}{"]" * depth}}}')
    with pytest.raises(InputError, match="more than 64 levels"):
        read_tasks(tmp_path / "q.jsonl")


def test_a_written_cell_is_no_formula(tmp_path):
    write_csv(tmp_path / "out.csv", [["=1+1", -1]])
    assert (tmp_path / "out.csv").read_text().strip() == "'=1+1,-1"
