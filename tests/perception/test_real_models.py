"""The default models, on real footage and on synthesised speech. They are downloaded at first use."""

import shutil
import subprocess
import wave

import av
import numpy as np
import pytest
from stand_ins import Player
from support import FOOTAGE, ROOT, needs_footage

from vsrl.data_gen.index import IndexOptions, index
from vsrl.support import read_yaml


@needs_footage
def test_the_person_in_red_is_found_and_followed(tmp_path):
    video = FOOTAGE / "videos" / "pets09_s2l1.avi"
    rollout = Player(tmp_path, {"tools": ["seek", "count", "track"]}, video=str(video))
    rollout("seek(10)")
    assert rollout("count(person in red)")["count"] == 1
    assert not rollout("track(person in red, 1)")["lost"] and "person 1 moves right" in rollout.text
    assert "knows no 'hats'" in rollout("count(hats)")  # a label of DETR's that it was never trained on


@needs_footage
def test_search_finds_the_cart_and_the_golfers(tmp_path):
    video = FOOTAGE / "videos" / "6037747123.mp4"
    env = {"tools": ["search"], "memory": {"folder": tmp_path, "parts": ["embeddings"]}}
    index(IndexOptions(videos=video, env=env))
    rollout = Player(tmp_path, env, video=str(video))
    assert 14 <= rollout("search(a golf cart)")["segments"][0]["start"] < 18
    assert 18 <= rollout("search(a man swings a golf club)")["segments"][0]["start"] < 28


@needs_footage
def test_the_environment_for_long_videos_finds_the_cart_and_the_swing(tmp_path):
    video = FOOTAGE / "videos" / "6037747123.mp4"
    env = read_yaml(ROOT / "envs" / "long.yaml")
    env["memory"]["folder"] = tmp_path
    index(IndexOptions(videos=video, env=env))
    rollout = Player(tmp_path, env, video=str(video))
    assert rollout("search(a golf cart)")["segments"][0]["start"] == 16
    swings = rollout("search(a man swings a golf club)")["segments"]
    assert 18 in [each["start"] for each in swings[:2]]  # it leads by so little that another precision may swap them


@pytest.mark.skipif(not shutil.which("espeak-ng"), reason="needs espeak-ng, to synthesise speech")
def test_speech_is_found_at_its_time(tmp_path):
    said = {9: "Please close the window before you leave.", 21: "The red bicycle is behind the library."}
    said[41] = "The next train goes to London."
    sound = np.random.default_rng(0).normal(0, 30, 50 * 22_050)
    for second, text in said.items():
        subprocess.run(["espeak-ng", "-s", "150", "-w", tmp_path / "line.wav", text], check=True)
        with wave.open(str(tmp_path / "line.wav")) as file:
            line = np.frombuffer(file.readframes(file.getnframes()), "<i2")
        sound[second * 22_050 :][: len(line)] += 0.8 * line
    with av.open(str(tmp_path / "talk.mp4"), "w") as container:
        video, audio = container.add_stream("libx264", 1, width=64, height=64), container.add_stream("aac", 22_050)
        for _ in range(50):
            container.mux(video.encode(av.VideoFrame.from_ndarray(np.zeros((64, 64, 3), np.uint8))))
        frame = av.AudioFrame.from_ndarray(sound.astype("<i2")[None], "s16", "mono")
        frame.rate, frame.pts = 22_050, 0
        container.mux([*video.encode(None), *audio.encode(frame), *audio.encode(None)])

    env = {"tools": ["transcript", "search"], "memory": {"folder": tmp_path, "parts": ["speech"]}}
    index(IndexOptions(videos=tmp_path / "talk.mp4", env=env))
    rollout = Player(tmp_path, env, video="talk.mp4")
    lines = rollout("transcript(0, 50)")["segments"]
    assert [line["start"] for line in lines] == pytest.approx(list(said), abs=0.6)
    assert all(word in line["text"] for word, line in zip(["window", "bicycle", "London"], lines, strict=True))
    assert rollout("transcript(14, 19)")["segments"] == []
    assert rollout("search(a bike)")["segments"][0]["start"] == lines[1]["start"]
