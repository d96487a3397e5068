"""Finished work is reused only if all that it depends on is known to be the same."""

import json
import shutil
from pathlib import Path

import pytest
from huggingface_hub import constants

from vsrl.envs import load_settings
from vsrl.eval.options import EvalOptions
from vsrl.jobs.dependencies import dependencies
from vsrl.jobs.output import Output
from vsrl.records import Task
from vsrl.support import InputError, write_json
from vsrl.support.files import write_text
from vsrl.support.functions import naming_functions
from vsrl.support.machine import base_model_at

FILES = {
    "cam1/video.mp4": "one",
    "cam2/video.mp4": "two",
    "base/config.json": "{}",
    "base/model.safetensors": "base",
    "base/chat_template.jinja": "template",
    "adapter/adapter_model.safetensors": "adapter",
    "observer/model.safetensors": "observer",
    "tools/mine.py": "import json, numpy, vsrl\nimport beside\n\ndef look(context):\n    from kit import inner\n",
    "tools/beside.py": "import loose.parts.deep",
    "tools/loose/parts/deep.py": "",
    "tools/kit/__init__.py": "",
    "tools/kit/inner.py": "from .sibling import thing\nimport beside",
    "tools/kit/sibling.py": "thing = 1",
}
ENV = {"tools": ["describe", "tools/mine.py:look"], "perception": {"observer": "observer"}}


@pytest.fixture(autouse=True)
def among_the_files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "hub"))
    for name, text in FILES.items():
        write_text(Path(name), text)
    adapt(str(tmp_path / "base"))


def adapt(base):
    Path("adapter/adapter_config.json").write_text(json.dumps({"base_model_name_or_path": base}))


def about(*cameras):
    return [Task(id=str(id), video=f"cam{camera}/video.mp4", question="What?") for id, camera in enumerate(cameras)]


def finish(model="adapter", env=ENV, **tables):
    """Whether it was finished already."""
    options = EvalOptions(model=model, tasks="tasks.csv", output="out")
    depends = dependencies(options, load_settings(env), {"tasks": about(1, 2, 1)} | tables)
    with Output(Path("out"), "job", ["done.json"], False, depends, reuses=True) as output:
        was_finished = output.is_finished
        write_json(Path("out/done.json"), {})
    return was_finished


def assert_refused(cause, **changes):
    with pytest.raises(InputError, match=f"holds work with .*{cause}.*--overwrite"):
        finish(**changes)


def test_the_same_work_is_reused_after_its_base_has_moved():
    assert not finish() and finish()
    shutil.move("base", "moved")
    with base_model_at("moved"):
        assert finish()


@pytest.mark.parametrize("name", FILES)
def test_a_change_to_any_file_is_seen(name):
    finish()
    Path(name).write_text(FILES[name] + "\n")
    assert_refused("another version of")


def test_a_table_that_is_added_or_left_out_is_seen():
    finish(test=about(2))
    assert_refused("the test")
    assert_refused("no record of the validation", test=about(2), validation=about(1))


def test_a_row_that_moves_to_a_video_of_the_same_name_is_seen():
    finish()
    assert_refused("the files of each row", tasks=about(1, 2, 2))


def test_a_video_that_comes_or_goes_is_seen():
    finish(tasks=about(1, 3))
    shutil.copytree("cam2", "cam3")
    assert_refused("another version of video.mp4", tasks=about(1, 3))
    for folder in ("cam1", "cam3"):
        shutil.rmtree(folder)
    assert_refused("cannot be read now", tasks=about(1, 3))


@pytest.mark.parametrize("model", ["maker/model", "adapter"])
def test_a_new_revision_on_the_hub_is_seen(model):
    def download(commit):
        write_text(Path("hub/models--maker--model/refs/main"), commit)
        write_text(Path("hub/models--maker--model/snapshots", commit, "config.json"), "{}")

    adapt("maker/model")
    download("a" * 40)
    assert not finish(model) and finish(model)
    download("b" * 40)
    assert_refused("another version of .* maker/model", model=model)


def test_a_tool_whose_objects_cannot_be_checked_is_never_taken_to_be_the_same():
    table = object()

    def look(context):
        return str(table)

    with naming_functions({"env": {"tools": [look]}}) as options:
        finish(**options)
        assert_refused("the objects that look uses", **options)


def test_a_tool_that_is_named_by_its_module_is_watched_before_it_is_imported(monkeypatch):
    monkeypatch.syspath_prepend("tools")
    finish(env={"tools": ["mine:look"]})
    Path("tools/beside.py").write_text("")
    assert_refused("beside, which look imports", env={"tools": ["mine:look"]})


READER = """
from pathlib import Path
HERE = Path(__file__).parent
LOG = HERE / "calls.txt"

def read(context):
    with open(LOG, "a") as log, open(context.options["journal"], mode="w"):
        log.write(Path("labels.csv").read_text() + (HERE / "notes" / f"{context.cursor}.txt").read_text())
    return " ".join(["cam1", ".", "/", ""])
"""
READ = ["labels.csv", "tools/notes/1.txt", "table.json"]


@pytest.mark.parametrize("name", [*READ, "tools/calls.txt", "journal.txt", "cam1/other.txt"])
def test_the_files_that_a_tool_reads_are_watched_and_those_that_it_writes_are_not(name):
    write_text(Path("tools/reader.py"), READER)
    for each in [*READ, name]:
        write_text(Path(each), "a" * 2**21)
    env = {"tools": {"tools/reader.py:read": {"table": "table.json", "journal": "journal.txt"}}}
    finish(env=env)
    Path(name).write_text("a" * 2**16 + "b" + "a" * (2**21 - 2**16 - 1))  # between the samples of a video's digest
    if name in READ:
        assert_refused(f"another version of .*{Path(name).name}, which read reads", env=env)
    else:
        assert finish(env=env)


def test_work_with_an_observer_on_a_server_is_never_taken_to_be_the_same():
    env = {"tools": ["describe"], "perception": {"observer": "mine@http://127.0.0.1:8000/v1"}}
    finish(env=env)
    assert_refused("a model on a server", env=env)


@pytest.mark.parametrize("tool", ["search", "locate", "scene"])
def test_the_embedder_counts_for_each_tool_that_reads_embeddings(tool):
    env = {"tools": [tool], "perception": {"embedder": "observer"}}
    finish(env=env)
    Path("observer/model.safetensors").write_text("another")
    assert_refused("the embedder", env=env)
