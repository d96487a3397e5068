import json
import runpy
import shutil
import subprocess
import sys

import pytest
from support import ROOT

COMMANDS = [path for path in sorted((ROOT / "benchmarks").glob("*.py")) if "__main__" in path.read_text()]


@pytest.mark.parametrize("path", COMMANDS, ids=lambda path: path.stem)
def test_a_benchmark_starts(path, monkeypatch, capsys):
    if path.stem == "frames":
        pytest.importorskip("decord")
    monkeypatch.syspath_prepend(path.parent)
    monkeypatch.setattr("sys.argv", [str(path), "--help"])
    with pytest.raises(SystemExit):
        runpy.run_path(str(path), run_name="__main__")
    assert "usage:" in capsys.readouterr().out


def test_an_adapter_costs_a_sampled_token_no_more_operations_than_the_plain_model_has():
    counts = runpy.run_path(str(ROOT / "benchmarks" / "operations.py"))["count"](layers=4)
    plain = counts["no adapter, the layers of transformers"]["operations"]
    assert counts["adapter under autocast"]["operations"] < plain


def test_the_benchmark_of_throughput_runs_small(video, tmp_path):
    sizes = ["--groups=1", "--frames=8", "--steps=2", "--video-seconds=8", "--server-seconds=0.1", "--loss-seconds=0.1"]
    script, figures = ROOT / "benchmarks" / "throughput.py", tmp_path / "figures.json"
    (videos := tmp_path / "videos").mkdir()
    shutil.copy(video, videos)
    subprocess.run([sys.executable, script, *sizes, "--videos", videos, "--json", figures], check=True)
    assert json.loads(figures.read_text()).keys() >= {"bytes_ratio", "step_over_longer"}
