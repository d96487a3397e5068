"""No command loses a user's file or reuses stale work, and each of them survives a kill."""

import contextlib
import functools
import io
import json
import os
import shutil
import signal
import sys
import threading
import traceback
from pathlib import Path
from typing import NamedTuple

import pytest
from support import read_rows, scripted, vsrl, write_rows, write_video

from vsrl.agent import actor, roll_out
from vsrl.cli import COMMANDS
from vsrl.exporter import folder as exporter
from vsrl.jobs.output import Dependencies, Output
from vsrl.support import InputError, write_json

MINE = "mine, and not to be lost"
TRAINING = "--model base --env env.yaml --output out --max-steps 2 --save-steps 1"


class Case(NamedTuple):
    line: str
    written: str  # one of the files that it writes
    read: str | None = None  # an input, which can be given that name
    changed: str | None = None  # an input that its work depends on
    if_changed: str = "refuses"  # or "redoes", for a command that keeps no work


CASES = {
    "learn": Case(
        "--tasks tasks.jsonl --model base --env env.yaml --output out --sft max_steps=1 --uniform max_steps=1 "
        "--grpo max_steps=1 gradient_accumulation_steps=1",
        "out/data/train.jsonl",
        "tasks.jsonl",
        "0.mp4",
    ),
    "quickstart": Case("--smoke --model base --output out", "out/questions.csv", None, "base/model.safetensors"),
    "generate": Case(
        "--tasks tasks.jsonl --env env.yaml --random-calls --output out",
        "out/train.jsonl",
        "tasks.jsonl",
        "tasks.jsonl",
    ),
    "demonstrate": Case("--tasks tasks.jsonl --output out/mine.jsonl", "out/mine.jsonl", "tasks.jsonl"),
    "import": Case(
        "lvbench lvbench.jsonl --output out/tasks.jsonl", "out/tasks.jsonl", "lvbench.jsonl", "lvbench.jsonl"
    ),
    "sft": Case(f"--demonstrations shown.jsonl {TRAINING}", "out/log.jsonl", "shown.jsonl", "shown.jsonl"),
    "rft": Case(
        f"--tasks tasks.jsonl --samples 2 --top-k null {TRAINING}", "out/pass_rates.jsonl", "tasks.jsonl", "tasks.jsonl"
    ),
    "grpo": Case(
        f"--tasks tasks.jsonl --num-generations 2 --per-device-train-batch-size 2 --rewards mine.py:reward {TRAINING}",
        "out/log.jsonl",
        "tasks.jsonl",
        "mine.py",
    ),
    "eval": Case(
        "--model base --env env.yaml --tasks tasks.jsonl --batch-size 2 --output out",
        "out/scores.jsonl",
        "tasks.jsonl",
        "0.mp4",
    ),
    "predict": Case(
        "--model base --env env.yaml --tasks tasks.jsonl --batch-size 2 --output out/answers.jsonl",
        "out/answers.jsonl",
        "tasks.jsonl",
        "0.mp4",
    ),
    "score": Case("--predictions shown.jsonl --output out", "out/episodes.jsonl", "shown.jsonl", "shown.jsonl"),
    "view": Case("shown.jsonl --output out/page.html", "out/page.html", "shown.jsonl", "shown.jsonl", "redoes"),
    "export": Case("--model base --env env.yaml --output out", "out/README.md", "env.yaml", "base/model.safetensors"),
    "ask": Case("0.mp4 What? --model base --env env.yaml --picture out/a.png", "out/a.png", "0.mp4", "0.mp4", "redoes"),
}
each_command = pytest.mark.parametrize("name", CASES)


@pytest.fixture(scope="module")
def inputs(smolvlm, tmp_path_factory):
    folder = tmp_path_factory.mktemp("inputs")
    shutil.copytree(smolvlm, folder / "base")
    rows = [{"id": f"q{n}", "video": write_video(folder / f"{n}.mp4", first=200 * n).name} for n in range(4)]
    write_rows(folder / "tasks.jsonl", [row | {"question": "What?", "answer": "7"} for row in rows])
    asked = {"uid": 1, "question": "What?\n(A) 7\n(B) 8", "answer": "A"}
    write_rows(folder / "lvbench.jsonl", [{"key": "0", "qa": [asked]}])
    (folder / "env.yaml").write_text("{tools: [seek], system_prompt: Look., max_steps: 1, max_turn_tokens: 20}")
    (folder / "mine.py").write_text("def reward(task, episode):\n    return len(episode.answer or '7')\n")
    flags = ["--tasks", folder / "tasks.jsonl", "--env", folder / "env.yaml", "--validation", 0, "--test", 0]
    vsrl("generate", *flags, "--random-calls", "--output", folder)
    (folder / "demonstrations.jsonl").rename(folder / "shown.jsonl")
    return folder


@pytest.fixture(autouse=True)
def among_the_inputs(inputs, tmp_path, monkeypatch):
    shutil.copytree(inputs, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    Path("out").mkdir()
    monkeypatch.setattr("sys.stdin", io.StringIO("answer 7\n" * 8))
    engine = scripted(lambda _: ["Action: seek(5)", "Answer: 7"])
    monkeypatch.setattr(actor, "roll_out", functools.partial(roll_out, engine_class=engine))


def run(name, *flags, line=None):
    vsrl(name, *(line or CASES[name].line).split(), *flags)


def refusal(name, *flags, line=None):
    with pytest.raises(SystemExit) as stop:
        run(name, *flags, line=line)
    assert stop.value.code
    return str(stop.value.code)


def overwriting(name):
    return ["--overwrite"] if "overwrite" in COMMANDS[name].options_class.model_fields else []


def killed_before(name, last):
    """Kill it as it is about to put this file in its place."""
    if not (child := os.fork()):
        try:
            replace, rename = Path.replace, Path.rename

            def move(how, source, target):
                if Path(last).resolve().is_relative_to(Path(target).resolve()):
                    os.kill(os.getpid(), signal.SIGKILL)
                return how(source, target)

            Path.replace = functools.partialmethod(lambda self, target: move(replace, self, target))
            Path.rename = functools.partialmethod(lambda self, target: move(rename, self, target))
            run(name)
        except BaseException:
            traceback.print_exc(file=sys.__stderr__)
        finally:
            os._exit(0)
    assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == -signal.SIGKILL


def change(path):
    path = Path(path)
    if path.suffix == ".mp4":
        write_video(path, first=830)
    elif path.suffix == ".safetensors":
        path.write_bytes(path.read_bytes()[:-2] + b"\x01\x3c")
    else:
        path.write_text(path.read_text().replace("7", "9", 1 if path.name == "tasks.jsonl" else -1))


def test_no_command_that_writes_is_left_out():
    assert set(COMMANDS) - set(CASES) == {"compare", "download", "index"}  # two have no output, and the last is below


@each_command
def test_a_foreign_file_in_the_way_is_refused_before_any_work(name, capsys):
    written = Path(CASES[name].written)
    written.parent.mkdir(exist_ok=True)
    written.write_text(MINE)
    message = refusal(name, *overwriting(name))
    assert written.name in message + capsys.readouterr().err and written.read_text() == MINE
    assert name == "quickstart" or [path for path in Path("out").rglob("*") if path.is_file()] == [written]


@pytest.mark.parametrize("name", [name for name, case in CASES.items() if case.read])
def test_an_input_is_never_replaced(name):
    case = CASES[name]
    Path(case.written).parent.mkdir(exist_ok=True)
    for video in Path().glob("*.mp4"):
        shutil.copy(video, Path(case.written).parent)
    shutil.copy(case.read, case.written)
    refusal(name, *overwriting(name), line=case.line.replace(f"{case.read} ", f"{case.written} ", 1))
    assert Path(case.written).read_bytes() == Path(case.read).read_bytes()


LAST_FILES = {"learn": "out/grpo/vsrl.json", "quickstart": "out/grpo/vsrl.json", "generate": "out/demonstrations.jsonl"}
LAST_FILES |= dict.fromkeys(["sft", "rft", "grpo", "export"], "out/vsrl.json")
LAST_FILES |= dict.fromkeys(["eval", "score"], "out/report.json")


@each_command
def test_a_kill_a_rerun_and_a_changed_input(name, capsys):
    case = CASES[name]
    bystanders = [Path("out", each) for each in ("ref/notes.txt", "checkpoint-notes/a.txt", "samples/mine.txt")]
    for path in bystanders:
        path.parent.mkdir()
        path.write_text(MINE)
    killed_before(name, LAST_FILES.get(name, case.written))
    if name in ("learn", "quickstart", "generate", "sft", "rft", "grpo", "eval"):  # they keep work to resume from
        before = Path(case.changed).read_bytes()
        change(case.changed)
        assert "another version of" in refusal(name) + capsys.readouterr().err
        Path(case.changed).write_bytes(before)
    run(name)
    assert Path(case.written).exists() and Path(LAST_FILES.get(name, case.written)).exists()

    if case.changed:
        written = Path(case.written).read_bytes()
        change(case.changed)
        if case.if_changed == "refuses":
            assert "--overwrite" in refusal(name) + capsys.readouterr().err
        if name not in ("learn", "quickstart"):  # whose every stage is among the others
            run(name, *overwriting(name))
        assert case.if_changed == "refuses" or Path(case.written).read_bytes() != written
    assert all(path.read_text() == MINE for path in bystanders)


def test_an_index_is_named_by_its_video_so_nothing_can_be_in_its_way(stand_ins):
    flags = ["0.mp4", "--parts", "changes", "--output", "."]
    before = {path: path.read_bytes() for path in Path().glob("[!.]*.*")}
    vsrl("index", *flags)
    change("0.mp4")
    vsrl("index", *flags)
    assert len(list(Path().glob("*.sqlite"))) == 2
    assert [path for path, content in before.items() if path.read_bytes() != content] == [Path("0.mp4")]


def test_failed_tasks_are_tried_again_and_all_failing_is_an_error():
    for video in Path().glob("[0-3].mp4"):
        video.rename(f"away-{video}")
    Path("0.mp4").write_text("cut off")
    refusal("eval")
    Path("away-0.mp4").replace("0.mp4")
    run("eval")
    assert json.loads(Path("out/report.json").read_text())["failed"] == 3
    for video in Path().glob("away-*.mp4"):
        video.rename(video.name.removeprefix("away-"))
    run("eval")
    assert [row["right"] for row in read_rows(Path("out/scores.jsonl"))] == [True] * 4


def test_a_second_copy_of_a_command_is_refused(monkeypatch, capsys):
    first_rollout = actor.roll_out

    def start_a_second_copy(*arguments, **options):
        assert "another copy" in refusal("eval") + capsys.readouterr().err
        return first_rollout(*arguments, **options)

    monkeypatch.setattr(actor, "roll_out", start_a_second_copy)
    run("eval")
    assert json.loads(Path("out/report.json").read_text())["correct"] == 4


def test_what_a_killed_export_left_is_deleted_by_the_next():
    before = set(Path().rglob("*.safetensors"))
    if not (child := os.fork()):
        exporter.check_export = lambda *_: os.kill(os.getpid(), signal.SIGKILL)
        try:
            run("export")
        finally:
            os._exit(0)
    os.waitpid(child, 0)
    [draft] = set(Path().rglob("*.safetensors")) - before
    run("export")
    assert set(Path().rglob("*.safetensors")) - before == {Path("out/model.safetensors")} != {draft}


def test_threads_do_not_share_a_temporary_name():
    threads = [threading.Thread(target=write_json, args=(Path("a.json"), {"x": [n] * 50_000})) for n in range(8)]
    for step in (threading.Thread.start, threading.Thread.join):
        for thread in threads:
            step(thread)
    assert len(set(json.loads(Path("a.json").read_text())["x"])) == 1


def test_a_run_its_videos_and_its_base_model_can_be_moved(capsys):
    killed_before("sft", "out/vsrl.json")
    Path("footage").mkdir()
    for video in Path().glob("*.mp4"):
        video.rename("footage" / video)
    Path("out").rename("moved")
    Path("base").rename("new-base")
    line = CASES["sft"].line.replace("--output out", "--output moved").replace("--model base", "--model new-base")
    run("sft", "--videos", "footage", line=line)
    assert "Resuming from moved/checkpoint-2" in capsys.readouterr().err
    Path("new-base").rename("base")
    line = "--model moved --tasks tasks.jsonl --videos footage --output tested"
    assert "--base-model" in refusal("eval", line=line) + capsys.readouterr().err
    run("eval", "--base-model", "base", line=line)
    assert json.loads(Path("tested/report.json").read_text())["correct"] == 4


@pytest.mark.parametrize(
    ("before", "now", "resumes"),
    [
        (20, "20", True),
        ("5e-4", 0.0005, True),
        (True, "true", True),
        ([1, 2], ["1", "2"], True),
        (20, "21", False),
        (20, "many", False),
        (True, "false", False),
        ("1", "1.0", False),
        ([1], ["1", "2"], False),
    ],
)
def test_an_option_is_the_same_from_a_flag_as_from_a_program(tmp_path, before, now, resumes):
    def output(value):
        return Output(tmp_path, "job", ["done.json"], False, Dependencies({"grpo": {"option": value}}), reuses=True)

    with output(before):
        write_json(tmp_path / "done.json", {})
    with contextlib.nullcontext() if resumes else pytest.raises(InputError, match="holds work with grpo"):
        assert output(now).is_finished
