"""What goes wrong only after hours, or with several nodes."""
# ruff: noqa: F811

import functools
import os
import socket
from pathlib import Path
from types import SimpleNamespace

import psutil
import pytest
from pipelines.test_learn import learn  # noqa: F401
from support import scripted

from vsrl.agent import actor, roll_out
from vsrl.pipelines.learn import ranks, rounds
from vsrl.pipelines.learn.stages import Stages
from vsrl.search.evidence import EvidenceMeter
from vsrl.search.reader import Reader
from vsrl.support import InputError, Stopped, cache, shared_disks, write_json
from vsrl.train import sft

MEASURE = EvidenceMeter.__call__


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--vllm", "true", "--grpo", "load_in_4bit=true"], "vLLM would sample another policy"),
        (["--vllm", "true", "--uniform", "train_projector=true"], "vLLM would sample another policy"),
        (["--vllm", "true", "--uniform", "lora_r=1024"], "a rank of up to 512"),
        (["--vllm", "no/such/env"], "neither vLLM's program nor"),
        (["--grpo", "temperature=0"], "must be above 0"),
        (["--grpo", "rewards=acuracy"], "did you mean 'accuracy'"),
        (["--grpo", "loss=missing.py:loss"], "missing.py"),
        (["--uniform", "loss_type=dft"], "only nll"),
    ],
)
def test_a_late_stages_options_are_refused_before_any_work(learn, flags, message):
    with pytest.raises(SystemExit, match=message):
        learn(*flags)
    assert not Path("run").exists()


def test_a_job_with_no_network_misses_its_judge_before_any_work(learn, monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    monkeypatch.setattr("vsrl.pipelines.learn.inputs.DEFAULT_JUDGE", "nobody/judge")
    with pytest.raises(SystemExit, match="vsrl download"):
        learn(more=[("0.mp4", "What happens?", "The man puts a cup on the table.")])
    assert not Path("run").exists()


def test_a_stopped_search_asks_the_models_nothing_twice(learn, monkeypatch):
    """The reader here has no cache, as on another node."""
    asked, playing = [], rounds.Round._play
    engine = scripted(lambda row: ["Action: seek(7)", "Answer: no"])
    monkeypatch.setattr(actor, "roll_out", functools.partial(roll_out, engine_class=engine))
    monkeypatch.setattr(rounds.Round, "_play", lambda self, x: asked.extend(y.id for y in x) or playing(self, x))
    monkeypatch.setattr(Reader, "gains", lambda _, task, shown, x: asked.append((task.id, shown)) or [0.5] * len(x))
    monkeypatch.setattr(EvidenceMeter, "__call__", lambda *arguments: MEASURE(*arguments) + 1)
    monkeypatch.setattr(sft, "sft", lambda options: (_ for _ in ()).throw(KeyboardInterrupt))

    def search(*flags, status="130"):
        asked.clear()
        with pytest.raises(SystemExit, match=status):
            learn(
                *flags, more=[(f"{n}.mp4", "What does the man put down at 5s?", "a bowl") for n in range(3)], videos=3
            )
        return list(asked)

    def stop_after_a_reading():
        if isinstance(asked[-1], tuple):
            raise Stopped

    whole, found = search(), Path("run/data/round-1.jsonl").read_text()
    with monkeypatch.context() as patch:
        patch.setattr(rounds, "stop_if_asked", stop_after_a_reading)
        before = search("--overwrite", status="75")
    assert before + search() == whole and Path("run/data/round-1.jsonl").read_text() == found != ""
    assert not Path("run/.unfinished-learn").exists()


@pytest.fixture
def nfs(tmp_path, monkeypatch):
    """A file that this node is told is missing, until it has opened the file's folder three times."""
    file, opened, exists, scandir = tmp_path / "report.json", [], Path.exists, os.scandir
    write_json(file, {})
    monkeypatch.setattr(os, "scandir", lambda folder: opened.append(folder) or scandir(folder))
    monkeypatch.setattr(Path, "exists", lambda path: exists(path) and (path != file or opened.count(tmp_path) >= 3))
    return file


@pytest.fixture
def second_rank(monkeypatch):
    monkeypatch.setenv("WORLD_SIZE", "2")
    monkeypatch.setenv("RANK", "1")
    monkeypatch.setattr(ranks.distributed, "new_group", lambda **options: options)
    return ranks.Ranks()


def test_the_ranks_wait_in_a_group_with_the_trainers_backend(second_rank):
    assert list(second_rank._group) == ["timeout"]


def test_a_rank_sees_what_the_first_has_just_written(tmp_path, monkeypatch, request):
    sent, first = [], ranks.Ranks()
    monkeypatch.setattr(first, "gather", lambda value: sent.append(value) or sent)
    first.on_first(lambda: write_json(tmp_path / "report.json", {}))
    file, second = map(request.getfixturevalue, ["nfs", "second_rank"])
    monkeypatch.setattr(second, "gather", lambda value: [*sent, value])
    assert not file.exists()
    second.on_first(pytest.fail)
    assert file.exists()


def test_a_rank_sees_what_another_has_left_at_the_end_of_a_stage(nfs, second_rank, monkeypatch):
    monkeypatch.setattr(second_rank, "gather", lambda value: [value, value])
    Stages(nfs.parent, second_rank, None, {}).run("Evaluate", nfs, lambda: None)
    assert nfs.exists()


def test_a_folder_that_a_node_cannot_see_is_named(tmp_path, monkeypatch):
    monkeypatch.setattr(shared_disks, "MOST_WAIT_SECONDS", 0)
    with pytest.raises(InputError, match="every node must see"):
        shared_disks.wait_for(tmp_path / "report.json")


@pytest.mark.parametrize(("kind", "files"), [("nfs4", 2), ("lustre", 2), ("ext4", 1)])
def test_no_two_machines_write_one_database(kind, files, tmp_path, monkeypatch):
    mounts = [SimpleNamespace(mountpoint="/", fstype="xfs"), SimpleNamespace(mountpoint=tmp_path, fstype=kind)]
    monkeypatch.setattr(psutil, "disk_partitions", lambda all: mounts)
    monkeypatch.setenv("VSRL_CACHE", str(tmp_path / "cache"))
    for node in ("one", "other"):
        monkeypatch.setattr(socket, "gethostname", lambda node=node: node)
        cache._open.cache_clear()
        cache.remember("key", lambda: 1)
    assert len(list(tmp_path.rglob("cache.db"))) == files
