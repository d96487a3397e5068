"""Being asked to stop, a full disk, and a video that breaks in the middle of a run."""

import os
import shutil
import signal
import subprocess

import pytest
import torch
from support import ROOT, vsrl, weights
from transformers import Trainer


@pytest.fixture
def sft(smolvlm, data):
    def run(output, *flags, data=data):
        demonstrations = data / "demonstrations.jsonl"
        vsrl("sft", "--model", smolvlm, "--demonstrations", demonstrations, "--output", output, "--max_steps=4", *flags)

    return run


def during_step(monkeypatch, step, act):
    training_step = Trainer.training_step

    def acting(self, *arguments):
        if self.state.global_step == step:
            act()
        return training_step(self, *arguments)

    monkeypatch.setattr(Trainer, "training_step", acting)


@pytest.mark.parametrize("by", ["signal", "file"])
def test_asked_to_stop_it_saves_and_later_goes_on(sft, tmp_path, monkeypatch, by):
    sft(tmp_path / "whole")
    stop = tmp_path / "stop"
    monkeypatch.setenv("VSRL_STOP_FILE", str(stop))
    during_step(monkeypatch, 1, stop.touch if by == "file" else lambda: os.kill(os.getpid(), signal.SIGUSR1))
    with pytest.raises(SystemExit, match="75"):
        sft(tmp_path / "stopped")
    assert [path.name for path in (tmp_path / "stopped").glob("checkpoint-*")] == ["checkpoint-2"]
    stop.unlink(missing_ok=True)
    sft(tmp_path / "stopped")
    torch.testing.assert_close(weights(tmp_path / "stopped"), weights(tmp_path / "whole"), atol=0, rtol=0)


@pytest.fixture
def small_disk(tmp_path):
    (disk := tmp_path / "disk").mkdir()
    if subprocess.run(["mount", "-t", "tmpfs", "-o", "size=8m", "tmpfs", disk]).returncode:
        pytest.skip("this user cannot mount a small disk")
    yield disk
    subprocess.run(["umount", "--lazy", disk], check=True)


@pytest.mark.parametrize("bytes_left", [0, 300_000], ids=["in the log", "in the optimiser's state"])
def test_a_full_disk_is_named_and_loses_no_checkpoint(sft, small_disk, tmp_path, monkeypatch, bytes_left):
    sft(tmp_path / "whole")
    filler = small_disk / "filler"
    with monkeypatch.context() as patch:
        during_step(patch, 2, lambda: filler.write_bytes(bytes(shutil.disk_usage(small_disk).free - bytes_left)))
        with pytest.raises(SystemExit, match="run: the disk is full"):
            sft(small_disk / "run", "--save_steps=1", "--save_total_limit=1")
    assert [path.name for path in (small_disk / "run").glob("checkpoint-*")] == ["checkpoint-2"]
    filler.unlink()
    sft(small_disk / "run")
    torch.testing.assert_close(weights(small_disk / "run"), weights(tmp_path / "whole"), atol=0, rtol=0)


def test_a_full_disk_hides_no_other_error(sft, tmp_path, monkeypatch):
    monkeypatch.setattr("vsrl.cli.is_full", lambda folder: True)
    with pytest.raises(SystemExit, match="did you mean 'learning_rate'"):
        sft(tmp_path / "run", "--learning_rat=1")
    during_step(monkeypatch, 0, lambda: 1 / 0)
    with pytest.raises(SystemExit, match="ZeroDivisionError"):
        sft(tmp_path / "run")


def test_videos_that_break_are_named_and_the_run_goes_on(sft, data, tmp_path, monkeypatch, capsys):
    own = shutil.copytree(data, tmp_path / "data")
    during_step(monkeypatch, 0, lambda: [video.write_bytes(b"") for video in own.glob("videos/*")])
    sft(tmp_path / "run", data=own)
    assert "Left out the demonstration of train-" in capsys.readouterr().err
    assert all(weight.isfinite().all() for weight in weights(tmp_path / "run").values())


@pytest.mark.skipif(not shutil.which("shellcheck"), reason="shellcheck is not installed")
def test_the_slurm_scripts_pass_shellcheck():
    subprocess.run(["shellcheck", "--external-sources", *(ROOT / "slurm").iterdir()], cwd=ROOT, check=True)
