"""Questions about squares that cross a picture, whose true answers are known without any tracker."""

import json
import re
import shutil
from collections import Counter, defaultdict
from pathlib import Path

import pytest
import stand_ins
from stand_ins import LABELS, MODELS, Street
from support import replayed, served

from vsrl import InputError
from vsrl.data_gen import GenerateOptions, generate
from vsrl.data_gen.footage.families import TRACKED_FAMILIES
from vsrl.data_gen.teachers.teacher import Teacher
from vsrl.records import read_episodes, read_tasks
from vsrl.records.boxes import centre
from vsrl.rewards import accuracy
from vsrl.video.sharing import sharing_footage

SPLITS = ("train", "validation", "test")
STREETS = {"a/cam.mp4": Street(0), "b/cam.mp4": Street(1), "c.mp4": Street(2), "d.mp4": Street(3)}
TOOLS = {
    "perception": ["seek", "zoom", "detect", "count", "track"],
    "pixels": ["seek", "play", "scan", "zoom"],
    "memory": ["seek", "objects", "find"],
}


@pytest.fixture(scope="module", autouse=True)
def models():
    with pytest.MonkeyPatch.context() as patch:
        stand_ins.use(patch)
        yield


@pytest.fixture(scope="module")
def footage(tmp_path_factory):
    folder = tmp_path_factory.mktemp("footage")
    for name, street in STREETS.items():
        street.write(folder / name)
    (folder / "broken.mp4").write_bytes((folder / "c.mp4").read_bytes()[:2000])
    (folder / "notes.txt").write_text("not a video")
    shutil.copy(folder / "d.mp4", folder / "z copy.mp4")
    return folder


def make(output, videos, tools="perception", **options):
    memory = {"parts": ["objects", "embeddings"], "object_fps": 2}
    env = {"tools": TOOLS[tools], "perception": MODELS, "memory": memory, "overview": {"frames": 2}, "max_steps": 8}
    options = {"train": 150, "validation": 40, "test": 40, "guess_share": 0, **options}
    generate(GenerateOptions(output=output, videos=videos, instances="tracked", env=env, **options))
    return output


def tasks_in(folder, splits=SPLITS):
    return [task for split in splits if (path := folder / f"{split}.jsonl").read_text() for task in read_tasks(path)]


def report_of(folder):
    return json.loads((folder / "data-report.json").read_text())


@pytest.fixture(scope="module")
def made(footage, tmp_path_factory):
    return make(tmp_path_factory.mktemp("made"), footage)


def is_true(task, street):
    """None for the families that need more geometry than this."""
    about = task.about
    time = task.start + about["time"]
    row = sorted((x for x in street.at(time) if LABELS[x.colour] == about["kind"]), key=lambda x: x.centre(time))
    if task.family == "how_many":
        return int(task.answer) == len(row)
    if task.family == "came_first":
        return task.answer == ("left" if row[0].start < row[-1].start else "right")
    [it] = [x for x in row if x.centre(time) == pytest.approx(centre(about["box"]), abs=0.06)]
    if task.family in ("enters", "leaves"):
        return abs((it.start if task.family == "enters" else it.end) - task.start - int(task.answer)) <= 1.5
    ways = [["left", "right"], ["up", "down"]][it.axis]
    truths = {"stays": "yes" if it.end > time + 5 else "no", "left_or_right": ways[it.way > 0]}
    truth = truths.get(task.family.replace("up_or_down", "left_or_right"))
    return truth and task.answer == truth


def street_of(task, footage):
    return STREETS[Path(task.video).relative_to(footage).as_posix()]


def test_answers_from_the_memorys_tracks_are_true_and_marked_as_a_models(made, footage):
    tasks = tasks_in(made)
    assert {task.family for task in tasks} >= set(TRACKED_FAMILIES) - {"kind"}  # the squares are too small for that
    assert [task.id for task in tasks if is_true(task, street_of(task, footage)) is False] == []
    assert {task.answer_source for task in tasks} == {"model-labelled: stand-in"}


def test_a_question_points_at_one_thing(made, footage):
    ways = Counter()
    for task in tasks_in(made):
        if task.family not in ("how_many", "came_first", "hops"):
            there = street_of(task, footage).at(task.start + task.about["time"])
            assert task.mark or sum(LABELS[each.colour] == task.about["kind"] for each in there) == 1
            assert ("marked" in task.question) == bool(task.mark)
            ways[bool(task.mark)] += 1
    assert min(ways[True], ways[False]) > 10


def test_no_answer_is_worth_much_more_than_chance(made):
    for tasks in (tasks_in(made), *(tasks_in(made, [split]) for split in SPLITS)):
        answers = defaultdict(Counter)
        for task in tasks:
            answers[task.family][task.answer] += 1
        for family in answers.keys() - {"enters", "leaves"}:  # their tolerance is tested with the filter
            counts = answers[family]
            assert max(counts.values()) / counts.total() <= 1 / max(len(counts), 2) + 0.1


def test_only_the_broken_video_and_the_copy_are_lost_and_splits_share_none(made):
    report = report_of(made)
    assert sorted(re.search(r"broken|z copy", each)[0] for each in report["videos_left_out"]) == ["broken", "z copy"]
    videos = [{task.video for task in tasks_in(made, [split])} for split in SPLITS]
    assert sum(map(len, videos)) == len(set.union(*videos)) == len(STREETS)
    assert all(report["filtered"][name] > 0 for name in ("ambiguous", "duplicates", "lopsided answers"))
    assert sum(family["train"] for family in report["families"].values()) == len(tasks_in(made, ["train"]))


def test_the_splits_of_one_video_share_no_time(footage, tmp_path):
    make(tmp_path, footage / "c.mp4", train=40, validation=0, test=40)
    training, test = tasks_in(tmp_path, ["train"]), tasks_in(tmp_path, ["test"])
    assert training and test and not sharing_footage(test, training)


@pytest.mark.parametrize(
    ("tools", "used"),
    [("perception", "seek zoom detect count track"), ("pixels", "seek play scan zoom"), ("memory", "seek objects")],
)
def test_demonstrations_use_the_tools_that_there_are_and_replay(tools, used, footage, tmp_path):
    episodes = read_episodes(make(tmp_path, footage, tools, validation=0, test=0) / "demonstrations.jsonl")
    assert len(episodes) > 0.4 * len(tasks_in(tmp_path))
    assert {step.tool for episode in episodes for step in episode.steps if step.result} >= set(used.split())
    for episode in episodes:
        assert accuracy(episode.task, episode) == 1 and replayed(episode) == episode


@pytest.mark.parametrize(("tools", "first_call"), [("pixels", "scan"), ("memory", "objects")])
def test_with_no_time_given_the_teacher_searches(tools, first_call, tmp_path, monkeypatch):
    monkeypatch.setattr("vsrl.data_gen.footage.families.comings.SEARCH_SHARE", 1)
    for seed in range(0, 24, 2):
        street = Street(seed, 24)
        start = 7 + seed % 5
        street.crossings = [street.crossings[0]._replace(start=start - seed % 3 * 2, end=start + 3.4 - seed % 3)]
        street.write(tmp_path / "videos" / f"{seed}.mp4")
    options = {"validation": 0, "test": 0, "families": ["enters"], "durations": [24], "recovery_share": 0}
    episodes = read_episodes(make(tmp_path, tmp_path / "videos", tools, **options) / "demonstrations.jsonl")
    assert all(x.task.question == "At which second did the person come into view?" for x in episodes)
    assert first_call in {episode.steps[0].tool for episode in episodes}


def test_the_teacher_finds_a_lost_thing_again(tmp_path):
    """Labels go on where the detector sees nothing."""
    street = Street(0, 48)
    street.crossings = [each for each in street.crossings if each.colour == "red"]

    def shown(time):
        return {x.colour: x.centre(time) for x in street.at(time) if not 1.6 < x.end - time < 3.7}

    video = stand_ins.write_scene(tmp_path / "a.mp4", 48, 0, shown)
    (tmp_path / "a.txt").write_text(street.as_mot())
    make(tmp_path, video, tracks=tmp_path / "a.txt", families=["leaves"], validation=0, test=0, recovery_share=0)
    calls = [[step.tool for step in x.steps[-5:-1]] for x in read_episodes(tmp_path / "demonstrations.jsonl")]
    assert ["track", "seek", "detect", "track"] in calls


def test_answers_from_a_file_of_tracks_are_true_and_need_no_model(footage, tmp_path):
    files = []
    for name in ("c", "d"):
        files.append(tmp_path / f"{name}_gt.txt")
        files[-1].write_text(STREETS[f"{name}.mp4"].as_mot())
    stand_ins.calls.clear()
    tasks = tasks_in(make(tmp_path, footage, "pixels", tracks=files, kinds=["person", "car"], validation=0))
    assert len(tasks) > 100 and not stand_ins.calls
    assert [task.id for task in tasks if is_true(task, street_of(task, footage)) is False] == []
    assert {task.answer_source for task in tasks} == {"tracks: c_gt.txt", "tracks: d_gt.txt"}


def test_shards_and_a_stopped_run_give_the_same_files(made, footage, tmp_path, monkeypatch):
    teach, taught = Teacher.teach, []

    def stopping(self, exercises):
        taught.append(exercises)
        if len(taught) == 2:
            raise KeyboardInterrupt
        return teach(self, exercises)

    monkeypatch.setattr(Teacher, "teach", stopping)
    with pytest.raises(KeyboardInterrupt):
        make(tmp_path, footage, shards=2, shard=0)
    make(tmp_path, footage, shards=2, shard=1)
    assert not (tmp_path / "train.jsonl").exists()
    make(tmp_path, footage, shards=2, shard=0)
    for name in ("train.jsonl", "test.jsonl", "demonstrations.jsonl", "data-report.json"):
        assert (tmp_path / name).read_text() == (made / name).read_text()
    assert sum(exercises[:1] == taught[0][:1] for exercises in taught) == 1


def test_the_checker_drops_what_it_knows_but_not_its_lucky_habits(made, footage, tmp_path):
    counts = {task.question: task.answer for task in tasks_in(made) if task.family == "how_many"}
    blind, seeing = [text for text in counts if "people" in text][::2], [text for text in counts if "cars" in text]

    def reply(text, pictures):
        known = [counts[each] for each in (seeing if pictures else blind) if each in text]
        return known[0] if known else "yes" if "still in view" in text else "I cannot tell."

    with served(reply) as checker:
        make(tmp_path, footage, checker=checker)
    filtered, tasks = report_of(tmp_path)["filtered"], tasks_in(tmp_path)
    assert filtered["answered with no video"] >= len(blind) > 0 and filtered["answered from the overview"] > 0
    assert not [task for task in tasks if task.question in blind and task.answer == counts[task.question]]
    assert [x.id for x in tasks if x.family == "stays"] and {x.id for x in tasks if x.family == "stays"} == {
        x.id for x in tasks_in(made) if x.family == "stays"
    }


def test_a_writer_proposes_and_rewords_but_may_not_change_the_meaning(footage, tmp_path):
    def reply(text, pictures):
        if "Say it in other words" in text:
            question = json.loads(text.splitlines()[1])
            return f"Tell me: {question}" if "How many" in question else question.replace("left or", "up or")
        if "Write one short question" in text:
            return "Sure! What colour is the first square?"
        return next(iter(stand_ins.masks(pictures[0])), "red or blue")

    with served(reply) as writer:
        families = ["how_many", "left_or_right"]
        make(tmp_path, footage, families=families, writer=writer, proposals=60, reword_share=1)
    by_family = defaultdict(list)
    for task in tasks_in(tmp_path):
        by_family[task.family].append(task)
    assert all(task.question == f"Tell me: {task.template}" for task in by_family["how_many"])
    assert all("left or right" in task.question for task in by_family["left_or_right"])
    assert len(by_family) == 3 and report_of(tmp_path)["filtered"]["unusable proposals"] > 0
    for task in by_family["proposed"]:
        time = task.start + int(re.match(r"Look at (\d+)s\. What colour", task.question)[1])
        assert task.answer in [each.colour for each in street_of(task, footage).at(time)]
        assert task.answer_source == "model-labelled: mock"


def test_footage_with_nothing_to_ask_about_says_so(video, tmp_path):
    with pytest.raises(InputError, match="leave no task"):
        make(tmp_path, video, kinds=["car"], validation=0, test=0)
