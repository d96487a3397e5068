import threading

from support import write_rows
from transformers import TrainerCallback

import vsrl
from vsrl.train.rl import prefetch
from vsrl.video import frames


def test_each_overview_is_decoded_once_and_before_its_step(smolvlm, video, tmp_path, monkeypatch):
    """With no cache of pixels, as for overviews that overflow it. A video that cannot be read stops nothing."""
    steps, decoded, ahead = [], [], set()
    decode, render_all, lock = frames._render.__wrapped__, prefetch.render_all, threading.Lock()

    def render(frame, version):
        with lock:
            decoded.append(frame)
        return decode(frame, version)

    class Counts(TrainerCallback):
        def on_step_begin(self, *_, **__):
            steps.append(len(steps))

    monkeypatch.setattr(frames, "_render", render)
    monkeypatch.setattr(
        prefetch, "render_all", lambda x: ahead.update((steps[-1], y.offset) for y in x) or render_all(x)
    )
    (tmp_path / "bad.mp4").write_text("no video")
    rows = [{"video": str(video), "start": start, "question": "What?", "answer": "7"} for start in (1, 2, 3, 4)]
    rows[3]["video"] = str(tmp_path / "bad.mp4")
    env = {"system_prompt": "Look.", "max_steps": 0, "max_turn_tokens": 3, "overview": {"frames": 2, "size": 48}}
    sizes = {"num_generations": 2, "per_device_train_batch_size": 2, "max_steps": 4, "shuffle_dataset": False}
    given = {"model": smolvlm, "tasks": write_rows(tmp_path / "tasks.jsonl", rows), "env": env, "sample_steps": 0}
    vsrl.grpo(**given, **sizes, output=tmp_path / "run", callbacks=[Counts()])
    overviews = [frame for frame in decoded if frame.size == 48]
    assert len(overviews) == len(set(overviews)) == 6 and ahead == {(0, 1), (0, 2), (1, 3)}
