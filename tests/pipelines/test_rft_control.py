"""The control of rejection sampling uses all of its minutes."""

from types import SimpleNamespace

from vsrl.pipelines.reproduce import experiment
from vsrl.train.rft import NothingKept


def test_a_round_that_keeps_nothing_hands_its_model_on(tmp_path, monkeypatch):
    starts = []

    def train(name, trainer, kind, values):
        starts.append(values["model"])
        if name == "rft-2":
            raise NothingKept(name)
        return name

    monkeypatch.setattr(experiment, "_minutes_of", lambda *_: 1)
    run = SimpleNamespace(train=train, data=tmp_path, options=SimpleNamespace(seed=0))
    assert experiment._sample_and_tune(run, "sft", SimpleNamespace(rft={}), 3) == "rft-3"
    assert starts == ["sft", "rft-1", "rft-1"]
