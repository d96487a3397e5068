import logging
import os
import shutil
import signal
import sqlite3
from multiprocessing import get_context

import pytest
from stand_ins import MODELS, Models, Player, calls, write_scene
from support import write_rows

from vsrl import InputError
from vsrl.data_gen.index import IndexOptions, index
from vsrl.train.grpo import grpo
from vsrl.train.options import GRPOOptions

TOOLS = ["captions", "search", "find", "transcript", "objects"]
SRT = "1\n00:00:21,000 --> 00:00:23,500\n<i>The train</i> is late,\nJosé.\n\n2\n00:00:30,000 --> 00:00:31,000\nOh.\n"
VTT = "WEBVTT\n\n00:21.000 --> 00:23.500 align:start\nThe train is late, José.\n\n00:30.000 --> 00:31.000\nOh.\n"
SPOKEN = [{"start": 21, "end": 23.5, "text": "The train is late, José."}, {"start": 30, "end": 31, "text": "Oh."}]


@pytest.fixture
def video(scene, stand_ins, tmp_path):
    (tmp_path / "a.srt").write_text(SRT)
    return shutil.copy(scene, tmp_path / "a.mp4")


def env(video, models=(), tools=TOOLS, **memory):
    memory = {"folder": video.parent / "in dex?", **memory}
    return {"tools": tools, "perception": {**MODELS, **dict(models)}, "memory": memory}


def indexed(video, task=(), overview=(), **memory):
    index(IndexOptions(videos=video, env=env(video, **memory), overwrite=True))
    return Player(video.parent, {**env(video, **memory), "overview": dict(overview)}, video=video.name, **dict(task))


def contents(video):
    [path] = video.parent.glob("in dex?/*.sqlite")
    return list(sqlite3.connect(path).iterdump())


def test_what_the_tools_read(video):
    rollout = indexed(video, overview={"map": True})
    assert (
        "Cuts: 20s.\nMotion: 0s-" in rollout.text and "Objects: 2 person (0s-15.5s), 1 car (0s-9.5s)." in rollout.text
    )
    assert rollout("captions(10, 13)")["segments"] == [
        {"start": 10, "end": 12, "text": "blue"},
        {"start": 12, "end": 14, "text": "blue and red"},
    ]
    everything = rollout("captions(0, 999)")["segments"]
    assert (len(everything), everything[-1]["end"]) == (15, 40) and "15 of 20" in rollout.text
    assert rollout("transcript(0, 40)")["segments"] == SPOKEN
    assert rollout("search(green and blue)")["segments"][0]["start"] == 8
    assert rollout("search(the train)")["segments"][0]["start"] in (20, 22)
    found = rollout("find(red)")
    assert (found["segments"][0]["start"], found["times"]) == (12, [13])
    assert rollout("find(a train)")["segments"] == [] and rollout.text.startswith("Not found")


def test_find_goes_to_the_frame_of_which_the_observer_is_surest(video, monkeypatch):
    candidates = [{"start": start, "end": start + 2, "text": ""} for start in (30, 10, 12)]  # nothing, blue, and both
    monkeypatch.setattr("vsrl.memory.Memory.search", lambda *_: candidates)
    assert indexed(video)("find(blue and red)")["times"] == [13]


@pytest.mark.parametrize(("reidentify", "spans"), [(True, [[0, 15.5]]), (False, [[0, 7], [12, 15.5]])])
def test_a_thing_that_returns_is_one_object(video, reidentify, spans):
    sql = "SELECT first_seen, last_seen FROM objects WHERE appearance = 'person in red'"
    assert indexed(video, reidentify=reidentify)(f"objects({sql})")["rows"] == spans


def test_a_window_is_the_whole_video(video):
    rollout = indexed(video, {"start": 11, "end": 22}, {"map": True})
    assert "Cuts: 9s." in rollout.text and "Objects: 2 person (0s-4.5s)." in rollout.text
    assert rollout("captions(0, 1)")["segments"] == [{"start": 0, "end": 1, "text": "blue"}]
    assert rollout("transcript(0, 11)")["segments"] == [{**SPOKEN[0], "start": 10, "end": 11}]
    assert rollout("objects(SELECT min(start), max(end) FROM segments)")["rows"] == [[0, 11]]
    assert all(each["end"] <= 11 for each in rollout("search(green)")["segments"])


@pytest.mark.parametrize(
    "sql",
    [
        *("DELETE FROM objects", "UPDATE objects SET id = 9", "INSERT INTO cuts VALUES (1)", "DROP TABLE objects"),
        *("CREATE TEMP TABLE t (x)", "PRAGMA writable_schema = 1", "BEGIN", "SELECT 1; DELETE FROM objects", "-- no"),
        *("ATTACH 'made.db' AS other", "VACUUM INTO 'made.db'", "SELECT load_extension('made')"),
        *("SELECT * FROM source.objects", "SELECT * FROM pragma_database_list", "SELECT '\\u0000", "SELEKT"),
        *("SELECT zeroblob(1000000000)", "SELECT printf('%.*c', 2000000000, 'x')", "SELECT CAST(x'ff' AS TEXT)"),
        "WITH RECURSIVE n(x) AS (SELECT 1 UNION ALL SELECT x + 1 FROM n) SELECT count(*) FROM n",
        "WITH RECURSIVE n(x) AS (SELECT 'a' UNION ALL SELECT x || x FROM n) SELECT x FROM n",
        "SELECT count(*) FROM sightings a, sightings b, sightings c, sightings d, sightings e, sightings f",
    ],
)
def test_sql_that_does_more_than_read_is_an_observation_and_changes_nothing(video, monkeypatch, sql):
    monkeypatch.chdir(video.parent)
    rollout = indexed(video, tools=["objects"], parts=["objects"])
    before = {path: path.read_bytes() for path in video.parent.glob("in dex?/*.sqlite")}
    assert isinstance(rollout(f'objects("{sql}")'), str) and rollout.text.startswith("Error: ")
    assert rollout("objects(SELECT count(*) FROM objects)")["rows"] == [[3]]
    assert before == {path: path.read_bytes() for path in before} and not list(video.parent.glob("made*"))


def test_a_huge_result_is_cut_off(video):
    rollout = indexed(video, tools=["objects"], parts=["objects"])
    endless = "WITH RECURSIVE n(x) AS (SELECT 1 UNION ALL SELECT x + 1 FROM n)"
    result = rollout(f"objects({endless} SELECT x, hex(zeroblob(4000)), randomblob(9), 1e999 FROM n)")
    assert (
        result["truncated"]
        and len(result["rows"]) == 20
        and len(rollout.text) < 2100
        and "There is more" in rollout.text
    )


def test_a_killed_run_resumes_to_the_same_index(video, monkeypatch):
    indexed(video)
    whole, detect = contents(video), Models.detect
    shutil.rmtree(video.parent / "in dex?")

    def run_until_killed():
        Models.detect = lambda *all: os.kill(os.getpid(), signal.SIGKILL) if calls["detect"] >= 48 else detect(*all)
        indexed(video)

    calls.clear()
    (child := get_context("fork").Process(target=run_until_killed)).start()
    child.join()
    assert child.exitcode == -signal.SIGKILL
    with pytest.raises(InputError, match="no index"):
        Player(video.parent, env(video), video=video.name)
    indexed(video)
    assert (calls["detect"], calls["observe"]) == (80 - 48, 4) and sorted(contents(video)) == sorted(whole)


def test_a_damaged_draft_is_begun_again(video):
    index(IndexOptions(videos=video, env=env(video), dry_run=True))
    [draft] = video.parent.glob("cache/drafts/*")
    draft.write_bytes(draft.read_bytes()[:3000])
    assert indexed(video)("transcript(0, 40)")["segments"] == SPOKEN


def test_a_stale_index_is_never_used(video):
    indexed(video)
    for changed, message in [
        (env(video, {"embedder": "other"}), "embedder = stand-in, not other"),
        (env(video, segment_seconds=4), "segment_seconds = 2"),
    ]:
        with pytest.raises(InputError, match=message):
            Player(video.parent, changed, video=video.name)
        with pytest.raises(InputError, match="--overwrite"):
            index(IndexOptions(videos=video, env=changed))
    calls.clear()
    indexed(video, models={"observer": "other"})
    assert dict(calls) == {"observe": 20}
    video.with_suffix(".srt").write_text(SRT.replace("Oh", "Ah"))
    with pytest.raises(InputError, match="its speech"):
        Player(video.parent, env(video, {"observer": "other"}), video=video.name)
    write_scene(video, cut=10)
    with pytest.raises(InputError, match="no index"):
        Player(video.parent, env(video), video=video.name)


def test_an_index_follows_its_video_to_another_name_and_can_gain_parts(video):
    indexed(video, tools=["search"], parts=["embeddings"])
    moved = video.rename(video.with_name("b.mp4"))
    assert Player(video.parent, env(video, tools=["search"], parts=["embeddings"]), video=moved.name)("search(red)")
    calls.clear()
    indexed(moved, tools=["search"], parts=["embeddings", "captions"])
    assert dict(calls) == {"observe": 20}


def test_shards_share_a_folder_and_a_broken_video_spoils_no_other(stand_ins, tmp_path, caplog):
    caplog.set_level(logging.INFO)
    for number in range(3):
        write_scene(tmp_path / f"{number}.mp4", seconds=3 + number)
    (tmp_path / "broken.mp4").write_text("no")
    options = {"videos": tmp_path, "output": tmp_path / "out", "parts": ["changes"], "shards": 2}
    index(IndexOptions(**options, dry_run=True))
    assert "Expect about" in caplog.text and not list(tmp_path.glob("out/*.sqlite"))
    with pytest.raises(InputError, match=r"could not index 1 .*broken\.mp4"):
        index(IndexOptions(**options, shard=1))
    assert len(list(tmp_path.glob("out/*.sqlite"))) == 1
    index(IndexOptions(**options, shard=0))
    assert len(list(tmp_path.glob("out/*.sqlite"))) == 3


def test_training_names_missing_indexes_before_a_model_loads(video, smolvlm, tmp_path):
    model = shutil.copytree(smolvlm, tmp_path / "weightless", ignore=shutil.ignore_patterns("*.safetensors"))
    tasks = write_rows(video.with_name("t.jsonl"), [{"video": "a.mp4", "question": "What?", "answer": "7"}])
    with pytest.raises(InputError, match=r"a\.mp4 \(no index\); run `vsrl index"):
        grpo(GRPOOptions(model=str(model), env=env(video), tasks=tasks, output=video.parent / "run"))


@pytest.mark.parametrize("text", [SRT, VTT, "\ufeff" + SRT.replace("\n", "\r\n"), SRT.rstrip()])
def test_a_tasks_own_subtitles_need_no_index(video, text):
    video.with_name("own.txt").write_bytes(text.encode())
    rollout = Player(video.parent, {"tools": ["transcript"]}, video=video.name, subtitles="own.txt")
    assert rollout("transcript(0, 40)")["segments"] == SPOKEN


@pytest.mark.parametrize(("content", "message"), [(bytes(range(129, 160)) * 9, "is not text"), (b"Hello", "not SRT")])
def test_bad_subtitles_are_named_at_the_start(video, content, message):
    video.with_name("own.srt").write_bytes(content)
    with pytest.raises(InputError, match=f"own.srt: {message}"):
        Player(video.parent, {"tools": ["transcript"]}, video=video.name, subtitles="own.srt")
