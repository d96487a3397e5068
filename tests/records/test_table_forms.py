"""Tables in the forms that this field shares data in, and as spreadsheets save them."""

import datetime
import json

import openpyxl
import pytest
from support import write_rows

from vsrl import InputError, read_tasks
from vsrl.support.cell_formats import as_shown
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


@pytest.mark.parametrize(
    ("encoding", "question", "answer"),
    [
        ("cp1250", "Kto wchodzi do środka?", "mężczyzna"),
        ("cp1254", "Işık yanıyor mu?", "hayır"),  # noqa: RUF001
        ("gbk", "球是什么颜色", "红色"),
    ],
)
def test_other_code_pages_are_read_and_named(tmp_path, caplog, encoding, question, answer):
    (tmp_path / "q.csv").write_bytes(("video,question,answer\n" + f"a.mp4,{question},{answer}\n" * 20).encode(encoding))
    assert {(task.question, task.answer) for task in read_tasks(tmp_path / "q.csv")} == {(question, answer)}
    assert "does not say its encoding" in caplog.text


@pytest.mark.parametrize(
    ("value", "form", "shown"),
    [
        (0.1 + 0.2, "General", 0.3),
        (2.5, "0", "3"),
        (-0.01, "0.0", "0.0"),
        (7, "000", "007"),
        (0.128, "0.0%", "12.8%"),
        (1234.5, '"$"#,##0.00_);[Red]\\("$"#,##0.00\\)', "$1,234.50"),
        (-8.2, "0.00;(0.00)", "(8.20)"),
        (8.2, "0.00\\ [$€-407]", "8.20 €"),
        (5, '0.## "m"', "5 m"),
        (1.75, "# ?/?", "1 3/4"),
        (12345, "0.00E+00", "1.23E+04"),
        (5551234, "000-0000", "555-1234"),
        (datetime.time(0, 5), "h:mm AM/PM", "12:05 AM"),
        (datetime.time(0, 1, 30, 460000), "mm:ss.0", "01:30.5"),
        (datetime.timedelta(hours=25, seconds=3), "[h]:mm:ss", "25:00:03"),
        (datetime.datetime(2018, 3, 24), "dd/mm/yy", "24/03/18"),
        (datetime.datetime(2018, 3, 4), "[$-409]d\\-mmm\\-yyyy;@", "4-Mar-2018"),
        (datetime.datetime(2018, 3, 24), "mm-dd-yy", "2018-03-24"),
    ],
)
def test_a_cell_is_read_in_its_format(value, form, shown):
    assert as_shown(value, form) == shown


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
