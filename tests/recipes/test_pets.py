import runpy

from support import ROOT

import vsrl
from vsrl.support import write_jsonl

RECIPE = runpy.run_path(str(ROOT / "recipes" / "pets.py"))


def test_learn_gets_what_a_question_needs_and_nothing_that_says_where_to_look(video, tmp_path):
    mark = {"time": 2, "box": [0.1, 0.1, 0.5, 0.5]}
    asked = {"video": str(video), "question": "When does it go?", "answer": "4", "tolerance": 1, "start": 1, "end": 9}
    hints = {"family": "leaves", "evidence": [{"start": 3, "end": 5}]}
    write_jsonl(tmp_path / "tasks.jsonl", [asked | hints | {"mark": mark}])
    [row] = RECIPE["answers_alone"](tmp_path / "tasks.jsonl")
    assert asked.items() <= row.items() and not hints.keys() & row.keys()
    write_jsonl(tmp_path / "given.jsonl", [row])
    assert vsrl.read_tasks(tmp_path / "given.jsonl")[0].mark.box == tuple(mark["box"])
