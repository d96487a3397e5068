from fnmatch import fnmatch

import pytest
from support import vsrl

from vsrl.agent import write_card
from vsrl.envs import load_settings
from vsrl.perception import PerceptionSettings
from vsrl.pipelines import download
from vsrl.rewards.judges import DEFAULT_JUDGE

FILES = ["config.json", "model.safetensors", "pytorch_model.bin", "onnx/model.onnx", "spiece.model"]


@pytest.fixture
def hub(tmp_path, monkeypatch):
    """Gives the files that have been fetched of each model."""

    def snapshot_download(name, ignore_patterns):
        if name == "no/such":
            raise OSError("404 Client Error.\nMore.")
        for file in set(FILES) - ({"model.safetensors"} if name == "old/embedder" else set()):
            if not any(fnmatch(file, pattern) for pattern in ignore_patterns):
                (tmp_path / "hub" / name / file).parent.mkdir(parents=True, exist_ok=True)
                (tmp_path / "hub" / name / file).touch()
        return tmp_path / "hub" / name

    monkeypatch.setattr(download, "snapshot_download", snapshot_download)
    return lambda: {f"{x.parent.name}/{x.name}": {y.name for y in x.iterdir()} for x in tmp_path.glob("hub/*/*")}


def test_it_fetches_the_embedder_and_the_judge_that_learn_may_pick_in_one_format(hub):
    vsrl("download", "big/model", "teacher@http://127.0.0.1:1/v1")
    assert {"big/model", PerceptionSettings().embedder, DEFAULT_JUDGE} <= hub().keys() and len(hub()) == 7
    assert hub()["big/model"] == {"config.json", "model.safetensors", "spiece.model"}


def test_an_adapter_brings_its_base_and_its_environments_models(hub, tmp_path):
    write_card(tmp_path / "adapter", load_settings({"perception": {"embedder": "old/embedder"}}))
    (tmp_path / "adapter" / "adapter_config.json").write_text('{"base_model_name_or_path": "big/model"}')
    vsrl("download", tmp_path / "adapter")
    assert "big/model" in hub() and "pytorch_model.bin" in hub()["old/embedder"]


def test_a_wrong_name_is_one_line(hub):
    with pytest.raises(SystemExit, match=r"no/such: .* cannot be downloaded \(404 Client Error.\)$"):
        vsrl("download", "no/such")
