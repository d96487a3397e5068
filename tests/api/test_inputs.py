import subprocess
import sys
from pathlib import Path

import pytest

from vsrl.api.commands import COMMANDS
from vsrl.api.inputs import check_inputs
from vsrl.cli.flags import parse_options
from vsrl.support import InputError

MISTYPED = {
    "learn": "--tasks here.csv typo.csv --output out",
    "predict": "--model m --tasks typo.csv --output out.csv",
    "quickstart": "--videos typo",
    "generate": "--env typo.yaml --output out",
    "demonstrate": "--tasks here.csv --videos typo --output out.jsonl",
    "import": "nextqa typo.csv --output out.jsonl",
    "index": "typo@3fps",
    "download": "m --env typo.yaml",
    "sft": "--demonstrations typo.jsonl=2 --output out",
    "rft": "--tasks here.csv --validation typo.xlsx:Test --output out",
    "grpo": "--tasks here.csv --rewards typo.py:mine --output out",
    "eval": "--model ./typo --tasks here.csv --output out",
    "score": "--predictions typo.jsonl --output out",
    "compare": ". . typo",
    "view": ". typo",
    "export": "--model . --base-model ./typo --output out",
    "ask": "typo.mp4 What? --model m",
}
EVERY_COMMAND = """
import sys
from vsrl.cli import main
for line in sys.argv[1:]:
    try:
        main(line.split())
    except SystemExit as refusal:
        print(refusal)
print(sys.modules.keys() & {"torch", "transformers", "matplotlib", "scipy.spatial", "scipy.special"})
"""


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("here.csv", "here.xlsx"):
        Path(name).touch()
    Path("frames").mkdir()


def check(name, line):
    command = COMMANDS[name]
    options = parse_options(name, "", command.options_class, command.positional, line.split())
    check_inputs(options, command.may_be_missing)


def test_every_command_refuses_a_missing_file_before_any_slow_import():
    lines = [f"{name} {MISTYPED[name]}" for name in COMMANDS]
    *refusals, slow = subprocess.check_output([sys.executable, "-c", EVERY_COMMAND, *lines], text=True).splitlines()
    for name, refusal in zip(COMMANDS, refusals, strict=True):
        assert refusal.startswith(f"vsrl {name}: ") and "typo" in refusal and ": no such " in refusal.lower()
    assert slow == "set()"


@pytest.mark.parametrize(
    ("name", "line"),
    [
        ("eval", "--model org/name --tasks datasets:org/set:test --output out"),
        ("eval", "--model org/name@http://localhost:8000/v1 --tasks here.xlsx:Test --output out"),
        ("eval", "--model m --tasks here.csv --no-video --videos elsewhere --output out"),
        ("score", "--predictions here.csv --videos elsewhere --rewards accuracy --output out"),
        ("import", "nextqa here.csv --videos elsewhere --output out.jsonl"),
        ("ask", "frames@3fps main.py:run --model m --picture new.png"),
    ],
)
def test_what_need_not_be_a_file_is_let_through(name, line):
    check(name, line)
    with pytest.raises(InputError, match=r"typo\.yaml: No such file"):
        check(name, f"{line} --env typo.yaml")
