"""The invariants of `learn`'s splits, with no model."""

import itertools
import math
import random
from collections import Counter
from pathlib import Path

import pytest
from support import read_rows, write_copy, write_rows, write_video
from video.test_trims import clip, wandering

from vsrl import InputError
from vsrl.agent import write_card
from vsrl.agent.footage import footage_after
from vsrl.envs import EnvSettings, EnvSetup
from vsrl.jobs.output import Output
from vsrl.pipelines.learn import data
from vsrl.pipelines.learn.folder import FILES, Folder
from vsrl.pipelines.learn.options import LearnOptions
from vsrl.pipelines.learn.state import State
from vsrl.records import read_tasks

SPLITS = ("train", "validation", "test")
# What each file really shows: a recording, from when, and for how long.
SHOWS = {f"{name}.mp4": (name, 0, 24) for name in "abcdew"} | {"a-small.mp4": ("a", 0, 24), "w-clip.mp4": ("w", 8, 12)}


@pytest.fixture(scope="module")
def videos(tmp_path_factory):
    folder = tmp_path_factory.mktemp("videos")
    for number, name in enumerate("abcde"):
        write_video(folder / f"{name}.mp4", times=range(24), first=200 * number, rate=1)
    write_copy(folder / "a.mp4", folder / "a-small.mp4", 0.6)
    clip(wandering(folder / "w.mp4", 0), folder / "w-clip.mp4", 8, 20)
    (folder / "broken.mp4").write_text("no video")
    return folder


def options_for(folder, videos, tables, column=None):
    """`tables` has the rows of each file, by a name that begins with its option's."""
    paths = {name: write_rows(folder / f"{name}.jsonl", rows) for name, rows in tables.items() if rows}
    held_out = {name: path for name, path in paths.items() if name in SPLITS}
    tasks = [path for name, path in paths.items() if name not in held_out]
    return LearnOptions(
        tasks=tasks, videos=videos, output=folder / "run", model=str(folder), split_by=column, **held_out
    )


def random_row(chance, names, number):
    video = chance.choice(names)
    row = {"video": video, "answer": "first", "camera": chance.choice([video[0]] * 9 + ["a"])}
    if chance.random() < 0.2:
        start = chance.choice([0, 4, 8])
        return row | {"question": f"What is thing {number}?", "start": start, "end": start + 4}
    when = f" at {chance.randrange(SHOWS.get(video, (0, 0, 9))[2])}s" if chance.random() < 0.9 else ""
    return row | {"question": f"What is thing {number} doing{when}?"}


def seconds_of(task):
    recording, offset, length = SHOWS[Path(task.video).name]
    start, end = max(task.start, task.held_out_from), min(task.end or length, length)
    return {(recording, offset + second) for second in range(int(start), math.ceil(end))}


def outcome_of(division):
    return [(row.name, row.split, row.task) for row in division.rows], [(x.name, why) for x, why in division.left_out]


@pytest.mark.parametrize("seed", range(60))
def test_the_invariants_hold_for_any_tables_options_and_order_of_going_on(seed, videos, tmp_path, monkeypatch):
    chance, numbers = random.Random(seed), itertools.count()
    monkeypatch.setattr(data, "ENOUGH_HELD_OUT", chance.choice([data.ENOUGH_HELD_OUT, {"validation": 1, "test": 2}]))
    files = chance.sample(sorted(SHOWS), len(SHOWS))
    column = chance.choice([None, None, "camera"])
    tables = {"tasks": [random_row(chance, files[: chance.choice([1, 1, 2, 6])], next(numbers)) for _ in range(20)]}
    tables |= {x: [random_row(chance, files, next(numbers))] for x in SPLITS[1:] if chance.random() < 0.3}
    state, has_trained = State(), chance.random() < 0.5
    split_of, split_of_second = {}, {}  # over all the passes
    for turn in range(4):
        options = options_for(tmp_path, videos, tables, column)
        given, before = data.read_tables(options), state.model_copy(deep=True)
        state.check_nothing_is_gone(given.usable, given.unanswered, tmp_path)
        division = data.divide(given, column, options.model, state)

        # Every row is in one split, or is named with its reason.
        named = [row for row, reason in division.left_out if reason]
        rows = [row for table in tables.values() for row in table]
        assert Counter(x.task.question for x in division.rows + named) == Counter(row["question"] for row in rows)
        assert sum(map(len, division.splits.values())) == len(division.rows)
        # No footage and no value is in two splits, and no row changes its split.
        for table, task, split in division.rows:
            assert split_of.setdefault(task.question, split) == split and table in ("train", split)
            for part in seconds_of(task) | {column and task.camera} - {None}:
                assert split_of_second.setdefault(part, split) == split
        # The latest answer stands, and it stands once.
        answers = {row["question"]: row["answer"] for row in rows if row["answer"]}
        kept = [(row.task.question, row.task.answer) for row in division.rows]
        assert len(dict(kept)) == len(kept) and dict(kept).items() <= answers.items()
        # Nothing is left out without cause.
        for (_, task, _), reason in division.left_out:
            if reason.startswith("shares footage"):
                assert seconds_of(task) & split_of_second.keys()
        if turn == 3 and seed % 15 == 0:  # No result depends on the cache.
            monkeypatch.setenv("VSRL_CACHE", str(tmp_path / "cache"))
            assert outcome_of(data.divide(given, column, options.model, before)) == outcome_of(division)

        if has_trained:
            write_card(tmp_path, EnvSettings(), footage_after(str(tmp_path), division.splits["train"]))
        state = State.model_validate_json(state.model_dump_json())
        for row in chance.sample(tables["tasks"][1:], 2):
            row["answer"] = chance.choice([None, f"mended in place {turn}"])
        tables["tasks"][1:] = chance.sample(tables["tasks"][1:], len(tables["tasks"]) - 1)
        tables[f"tasks {turn}"] = [row | {"answer": f"mended {turn}"} for row in chance.sample(tables["tasks"], 2)]
        for table in chance.sample(sorted(tables), 2):
            tables[table] += [random_row(chance, [*files[: 2 + 2 * turn], "broken.mp4"], next(numbers)) for _ in "abc"]


def asking(video, times=(1, 2), **more):
    return [{"video": video, "question": f"Is it there at {time}s?", "answer": "yes", **more} for time in times]


@pytest.fixture
def one_pass(videos, tmp_path):
    """Makes the run's folder ready, and takes the pass as finished. It gives the rows of each file in `data/`."""

    def run(column=None, **tables):
        options = options_for(tmp_path, videos, tables, column)
        given, state = data.read_tables(options), State.load(options.output) or State()
        state.check_nothing_is_gone(given.usable, given.unanswered, options.output)
        with Output(options.output, "learn", FILES, False, reuses=True) as output:
            state = Folder(options, output, EnvSetup(EnvSettings()), given, []).prepare(state)
            state.model_copy(update={"best": "base", "steps": state.earlier_steps}).save(options.output)
            trained = footage_after(options.model, read_tasks(options.output / "data" / "train.jsonl"))
            write_card(options.output / "export", EnvSettings(), trained)
        return {name: read_rows(options.output / "data" / f"{name}.jsonl") for name in (*SPLITS, "left_out")}

    return run


def places(files):
    return {(Path(row["video"]).name, row["question"]): split for split in SPLITS for row in files[split]}


FIVE_VIDEOS = [row for name in "abcde" for row in asking(f"{name}.mp4", camera=name)]


@pytest.mark.parametrize("video", "abcde")
def test_the_footage_of_a_test_table_is_neither_trained_nor_validated_on(one_pass, video):
    files = one_pass(tasks=FIVE_VIDEOS, test=asking("a-small.mp4" if video == "a" else f"{video}.mp4"))
    assert files["validation"] and len(files["train"] + files["validation"]) == 8
    assert [(x["camera"], x["left_out"]) for x in files["left_out"]] == [
        (video, "shares footage with the test split")
    ] * 2


def test_split_by_holds_for_a_test_table(one_pass):
    files = one_pass("Camera", tasks=FIVE_VIDEOS, test=asking("w.mp4", camera="B "))
    assert {row["camera"] for row in files["train"] + files["validation"]} == set("acde") and files["validation"]
    with pytest.raises(InputError, match="split_by: the test table, task row1: camera"):
        one_pass("camera", tasks=FIVE_VIDEOS, test=asking("w.mp4", [1, 2, 3]))


@pytest.mark.parametrize("is_of_the_last_release", [False, True])
def test_a_long_recording_keeps_its_stretches_when_videos_are_added(one_pass, tmp_path, is_of_the_last_release):
    first = one_pass(tasks=asking("a.mp4", range(0, 24, 2)))
    if is_of_the_last_release:
        State.load(tmp_path / "run").model_copy(update={"starts": None}).save(tmp_path / "run")
    second = one_pass(tasks=asking("a.mp4", range(24)), more=FIVE_VIDEOS[2:])
    assert all(first[split] for split in SPLITS) and places(first).items() < places(second).items()
    assert places(second)["a.mp4", "Is it there at 23s?"] == "test" and not second["left_out"]


def test_a_test_table_of_the_last_release_keeps_its_footage(one_pass, tmp_path):
    tables = {"tasks": FIVE_VIDEOS, "test": asking("b.mp4")}
    first, state = one_pass(**tables), State.load(tmp_path / "run")
    # It gave no split to a held-out table's rows, and "train" to those that it left out.
    state.questions = {key: {"test": "", "": "train"}.get(split, split) for key, split in state.questions.items()}
    state.model_copy(update={"starts": None}).save(tmp_path / "run")
    assert places(first).items() < places(one_pass(**tables, more=asking("w.mp4"))).items()


def test_a_mended_answer_replaces_the_old_and_a_blanked_one_is_taken_back(one_pass):
    first = one_pass(tasks=FIVE_VIDEOS)
    mended = one_pass(tasks=FIVE_VIDEOS, more=[row | {"answer": "no"} for row in FIVE_VIDEOS[::2]])
    assert places(mended) == places(first) and {row["left_out"] for row in mended["left_out"]} == {data.REPLACED}
    assert Counter(row["answer"] for split in SPLITS for row in mended[split]) == {"yes": 5, "no": 5}
    blanked = one_pass(tasks=[row | {"answer": None} if n % 2 else row for n, row in enumerate(FIVE_VIDEOS)])
    assert len(places(blanked)) == 5 and [row["left_out"] for row in blanked["left_out"]] == [data.NO_ANSWER] * 5
    assert places(one_pass(tasks=FIVE_VIDEOS)) == places(first)
    with pytest.raises(InputError, match="1 of its questions are gone"):
        one_pass(tasks=FIVE_VIDEOS[1:])
