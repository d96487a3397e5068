import itertools
import re
import shutil
from collections import Counter, defaultdict

import numpy as np
import pytest
from support import replayed, write_video

from vsrl import InputError, Video
from vsrl.data_gen import GenerateOptions, generate
from vsrl.data_gen.planted.families import FAMILIES
from vsrl.data_gen.planted.scene import COLOURS
from vsrl.envs.running import ANSWER_NOW
from vsrl.records import read_episodes, read_tasks
from vsrl.rewards import accuracy

SPLITS = ("train", "validation", "test")


def make(folder, **options):
    generate(GenerateOptions(output=folder, **{"train": 6, "validation": 3, "test": 3, "size": 128, **options}))
    return folder


@pytest.fixture(scope="module")
def demonstrations(tmp_path_factory):
    folder = make(tmp_path_factory.mktemp("data"), train=24 * len(FAMILIES), validation=0, test=0, size=256)
    return read_episodes(folder / "demonstrations.jsonl")


def is_guess(episode):
    return "I guess" in episode.steps[0].action


def colour_share(pixels, colour):
    return (np.abs(pixels.astype(int) - colour).max(axis=2) < 45).mean()


def cropped(pixels, box):
    height, width, _ = pixels.shape
    return pixels[round(box[1] * height) : round(box[3] * height), round(box[0] * width) : round(box[2] * width)]


def test_every_demonstration_replays_to_the_right_answer(demonstrations):
    assert {episode.task.family for episode in demonstrations} == set(FAMILIES)
    for episode in demonstrations:
        assert replayed(episode) == episode
        if not is_guess(episode):
            assert accuracy(episode.task, episode) == 1
            assert (episode.tool_calls > 0) == episode.task.needs_tools


def test_a_guess_is_made_only_with_no_budget_and_does_not_know_the_answer(demonstrations):
    guesses = list(filter(is_guess, demonstrations))
    assert len(guesses) > 4 and all(episode.max_steps == 0 for episode in guesses)
    assert sum(accuracy(episode.task, episode) for episode in guesses) < len(guesses) * 0.6


def test_some_recover_and_some_meet_the_end_of_the_budget(demonstrations):
    assert sum(any(step.error for step in episode.steps) for episode in demonstrations) > 5
    assert sum(episode.observations[-1].text.endswith(ANSWER_NOW) for episode in demonstrations) > 5


def test_the_teacher_looks_only_where_it_has_reason_to(demonstrations):
    calls = defaultdict(list)
    for episode in itertools.filterfalse(is_guess, demonstrations):
        told = [float(time) for time in re.findall(r"(\d+)s", episode.task.question)]
        for index, step in enumerate(episode.steps):
            times = [step.arguments[name] for name in ("time", "start", "end") if name in step.arguments]
            if step.error is None and episode.task.family == "appear":
                seen = [frame.time for each in episode.observations[: index + 1] for frame in each.frames]
                truth = int(episode.task.answer)
                absent = max((time for time in seen if time < truth), default=0)
                present = min((time for time in seen if time >= truth), default=99)
                assert all(absent < time < present for time in times)
                calls[episode.opening.text.split("\n")[0], absent, present].append((truth, tuple(times)))
            elif step.error is None and episode.task.family == "search":
                if step.tool == "seek":
                    assert times[0] in [frame.time for frame in episode.observations[index].frames]
                elif step.tool == "scan":  # the scans depend on the length alone
                    assert times[0] in (0, episode.duration / 8) and times[1] == times[0] + episode.duration * 3 / 4
            elif step.error is None:
                assert set(times) <= set(told)
    # Having seen the same, it does the same, wherever the truth is.
    assert any(len(set(made)) > 1 for made in calls.values())
    assert all(len({times for _, times in made}) == 1 for made in calls.values())


def test_answers_are_balanced(demonstrations):
    for family in FAMILIES.keys() - {"appear"}:
        counts = Counter(episode.task.answer for episode in demonstrations if episode.task.family == family).values()
        assert len(counts) > 1 and max(counts) - min(counts) <= 1


def test_evidence_is_where_the_pixels_are_and_the_overview_misses_it(demonstrations):
    for episode in demonstrations:
        task, video = episode.task, Video(episode.task.video)
        evidence = task.evidence[0]
        named = [colour for colour in COLOURS if colour in f"{task.question} {task.answer}".split()]
        colour = COLOURS[named[0]] if named and task.family != "search" else (255, 255, 255)
        shown = colour_share(cropped(video.frame_at(evidence.start), evidence.box), colour) > 0.2
        assert shown == (task.answer != "no"), task.id
        if task.family == "appear":
            assert colour_share(video.frame_at(evidence.start - 0.01), colour) < 0.002
        elif task.needs_tools:
            assert not any(evidence.start <= frame.time < evidence.end for frame in episode.opening.frames)


def files(folder):
    return {x.relative_to(folder): x.read_bytes() for x in folder.rglob("[!.]*.*") if ".vsrl" not in x.parts}


def test_a_seed_gives_the_same_bytes(tmp_path):
    assert files(make(tmp_path / "a")) == files(make(tmp_path / "b")) != files(make(tmp_path / "c", seed=1))


def test_splits_share_no_footage_and_a_broken_file_is_named(tmp_path, caplog):
    (tmp_path / "footage" / "sub").mkdir(parents=True)
    for number, name in enumerate(["a.mp4", "sub/a.mp4", "b.MKV", "c.mp4"]):
        write_video(tmp_path / "footage" / name, first=100 * number)
    shutil.copy(tmp_path / "footage" / "a.mp4", tmp_path / "footage" / "z.mp4")
    (tmp_path / "footage" / "broken.mp4").write_text("no")
    folder = make(tmp_path / "data", videos=tmp_path / "footage")
    used = [{task.background for task in read_tasks(folder / f"{split}.jsonl")} for split in SPLITS]
    assert sorted(name for names in used for name in names) == ["a.mp4", "b.MKV", "c.mp4", "sub/a.mp4"]
    assert "broken.mp4" in caplog.text


def test_the_json_dialect(tmp_path):
    folder = make(tmp_path, env={"dialect": "json"}, families=["where"], recovery_share=0, guess_share=0)
    first, _, last = read_episodes(folder / "demonstrations.jsonl")[0].steps
    assert first.action.startswith("Check 5s.\n<tool_call>") and first.tool == "seek"
    assert last.action.endswith("</answer>")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"env": {"overview": {"frames": 64}}}, "no room to hide"),
        ({"env": {"tools": ["seek"]}, "families": ["where"]}, "`where` cannot be solved here: play"),
        ({"videos": "nowhere"}, "nowhere: no such folder"),
    ],
)
def test_what_cannot_be_made_is_explained(tmp_path, options, message):
    with pytest.raises(InputError, match=message):
        make(tmp_path, **options)


def test_data_is_not_replaced_unasked(tmp_path):
    with pytest.raises(InputError, match="--overwrite"):
        make(make(tmp_path))


def test_shards_give_the_same_files_and_film_nothing_twice(tmp_path):
    options = {"train": 12, "validation": 3, "test": 6, "size": 128, "families": ["read", "count"]}
    generate(GenerateOptions(output=tmp_path / "whole", **options))
    generate(GenerateOptions(output=tmp_path / "shards", shards=3, shard=1, **options))
    filmed = {path: path.stat().st_ino for path in (tmp_path / "shards").glob("videos/*")}
    assert filmed and not (tmp_path / "shards" / "train.jsonl").exists()
    with pytest.raises(InputError, match="holds work with seed = 0"):
        generate(GenerateOptions(output=tmp_path / "shards", seed=1, **options))
    for shard in (1, 2, 0):
        generate(GenerateOptions(output=tmp_path / "shards", shards=3, shard=shard, **options))
    assert files(tmp_path / "shards") == files(tmp_path / "whole")
    assert filmed == {path: path.stat().st_ino for path in filmed}
