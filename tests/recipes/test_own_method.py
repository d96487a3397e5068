import runpy

from support import ROOT

from vsrl.support import read_json


def test_the_example_runs_whole_with_its_own_functions(smolvlm, tmp_path):
    example = runpy.run_path(str(ROOT / "examples" / "own_method.py"))
    run = example["main"](tmp_path, 9, model=smolvlm, sft={"max_steps": 1})
    options = read_json(run.output / "grpo" / "options.json")
    assert options["loss"].endswith(":reinforce") and options["advantages"].endswith(":leave_one_out")
    assert [row["step"] for row in run.history] == [1, 2]
    assert list(run.summary) == ["base", "sft", "grpo"]
