import math

import pytest
import torch

from vsrl.models import Trace, load_for_inference, score_plainly, vision
from vsrl.records import Observation
from vsrl.search import reader
from vsrl.search.reader import Reader
from vsrl.video import Clip, render


@pytest.fixture
def table(task, monkeypatch, tmp_path):
    monkeypatch.setenv("VSRL_CACHE", str(tmp_path))
    monkeypatch.setattr(reader, "MOST_SURPRISE", math.inf)
    monkeypatch.setattr("vsrl.models.loading.choose_dtype", lambda *_: torch.float32)
    return [task, task.model_copy(update={"answer": "cup"})]


def frames_at(task, *times):
    return Observation(frames=tuple(Clip(task.video).frame(time, 64) for time in times))


def test_the_gain_is_the_share_of_surprise_that_a_frame_at_the_models_own_size_takes_away(smolvlm, task, table):
    vlm = load_for_inference(smolvlm)

    def surprise(*pictures):
        prompt = vlm.chat.opening([*pictures, f"{task.question}\nGive a very brief answer."])
        chances = {}
        for reply in ("7", "c", "C"):
            trace = Trace(list(prompt))
            trace.add_targets(vlm.chat.reply(reply)[:-1])
            chances[reply] = score_plainly(vlm, vlm.network, [trace]).logprobs
        return float(chances["7"][0] - chances["7"].sum())  # every reply starts with a space, so that is given

    expected = 1 - surprise(render(Clip(task.video).frame(3, 512))) / surprise()
    assert Reader(smolvlm, table).gain(task, frames_at(task, 3)) == pytest.approx(expected, abs=1e-3)


def test_the_decoy_is_a_wrong_answer_of_the_table_and_is_read_as_the_right_one_is(smolvlm, task, table):
    reading = Reader(smolvlm, [*table, task.model_copy(update={"answer": "seven"})])
    assert reading.decoy(task).answer == "cup" and Reader(smolvlm, [task]).decoy(task) is None
    assert reading.gains(task, frames_at(task, 3)).wrong == pytest.approx(reading.gain(table[1], frames_at(task, 3)))


def test_a_reader_that_shares_a_policys_weights_reads_as_the_base_model(smolvlm, adapters, task, table, monkeypatch):
    monkeypatch.setattr(reader, "remember", lambda key, compute: compute())
    alone, sharing = Reader(smolvlm, table), Reader(smolvlm, table, load_for_inference(adapters["smolvlm"]))
    asked = task, frames_at(task, 3)
    assert sharing.gains(*asked) == pytest.approx(alone.gains(*asked), abs=1e-4)
    assert sharing.replies([asked]) == alone.replies([asked])


def test_several_frames_gain_no_less_than_any_one_of_them(smolvlm, task, table):
    gain = Reader(smolvlm, table).gain
    assert gain(task, frames_at(task, 3, 9)) >= max(gain(task, frames_at(task, time)) for time in (3, 9))


def test_scores_are_kept_and_an_adapter_changes_none(smolvlm, adapters, task, table, monkeypatch):
    first = Reader(smolvlm, table).gain(task, frames_at(task, 3))
    monkeypatch.setattr(reader, "load_for_inference", lambda name: pytest.fail("it read again"))
    assert Reader(adapters["smolvlm"], table).gain(task, frames_at(task, 3)) == first


def test_encoded_frames_outlast_the_process_but_not_a_change_of_the_tower(smolvlm, table):
    vlm, again, changed = (load_for_inference(smolvlm) for _ in range(3))
    image = vlm.blank_image()
    vision._cache.clear()
    [features] = vlm.vision.features([image])
    vision._cache.clear()
    again.vision.encode = lambda images: pytest.fail("it encoded again")
    assert torch.equal(again.vision.features([image])[0], features)
    del changed.vision._identity  # as if it had been loaded with this weight
    changed.vision.named_weights()[-1][1].add_(1)
    assert not torch.equal(changed.vision.features([image])[0], features)
