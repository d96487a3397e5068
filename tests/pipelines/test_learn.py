import csv
import functools
import json
import shutil
import sys
from pathlib import Path

import pytest
from support import ROOT, read_rows, scripted, vsrl, write_video

from vsrl.agent import actor, roll_out
from vsrl.agent.room import with_room_to_answer
from vsrl.envs import load_settings
from vsrl.pipelines.learn.environment import default_environment
from vsrl.pipelines.learn.rounds import Round
from vsrl.pipelines.learn.run import Pipeline
from vsrl.pipelines.learn.summary import verdict
from vsrl.records import read_episodes
from vsrl.records.run import read_history
from vsrl.search.evidence import EvidenceMeter
from vsrl.support import read_json
from vsrl.train import sft

ROWS = ["base", "uniform", "sft", "grpo", "no_tools", "blank_frames"]
QUESTIONS = [("What does the man put down at 3s?", "a cup"), ("Which door opens?\nA. left\nB. right", "B")]
SMALL = ["--search", "rounds=2", "confidence=1", "--sft", "max_steps=1", "warmup_steps=0"]


@pytest.fixture
def learn(smolvlm, tmp_path, monkeypatch):
    """With ordinary questions about five videos, and a tool of the user's own."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(EvidenceMeter, "__call__", lambda *_: 1)  # a random reader would find nothing to imitate
    (tmp_path / "footage").mkdir()
    for number in range(5):
        write_video(tmp_path / "footage" / f"{number}.mp4", first=160 * number)
    shutil.copy(ROOT / "envs" / "own_tool.py", tmp_path)
    (tmp_path / "env.yaml").write_text(
        "tools: [seek, own_tool.py:difference: {threshold: 40}]\nsystem_prompt: Look.\nmax_steps: 1\n"
        "max_turn_tokens: 30\noverview: {frames: 1}".replace("own_tool.py:difference", "'own_tool.py:difference'")
    )

    def run(*flags, videos=5, more=()):
        with (tmp_path / "questions.csv").open("w", newline="") as file:
            rows = [*more, *((f"{number}.mp4", *each) for number in range(videos) for each in QUESTIONS)]
            csv.writer(file).writerows([("Video", "Question", "Answer"), *rows])
        files = ["--tasks", "questions.csv", "--videos", "footage", "--output", "run", "--env", "env.yaml"]
        vsrl(
            "learn",
            *files,
            "--model",
            smolvlm,
            *([] if "--grpo" in flags else ["--grpo", "max_steps=1", "gradient_accumulation_steps=1"]),
            *SMALL,
            *flags,
        )

    return run


def test_from_a_table_to_a_report_and_an_export(learn, tmp_path, capsys, monkeypatch):
    with monkeypatch.context() as patch, pytest.raises(SystemExit, match="130"):
        patch.setattr(sft, "sft", lambda options: (_ for _ in ()).throw(KeyboardInterrupt))
        learn()
    assert "Too few questions or videos to tell" in capsys.readouterr().err  # before any training
    learn()
    printed = capsys.readouterr()
    assert "Evaluate: base: already finished" in printed.err and "Tools did not help" in printed.out
    run = tmp_path / "run"
    summary = json.loads((run / "summary.json").read_text())
    assert list(summary) == ROWS and all("calls" in row for row in summary.values())
    videos = [{row["video"] for row in read_rows(run / "data" / f"{x}.jsonl")} for x in ("train", "validation", "test")]
    assert all(videos) and sum(map(len, videos)) == len(set.union(*videos)) == 5
    assert (run / "sft-1" / "vsrl.json").exists() and (run / "export" / "tools" / "own_tool.py").exists()
    assert summary["uniform"]["steps"] == summary["sft"]["steps"] == 2
    assert list(summary["no_tools"]["stops"]) == ["answered"]

    vsrl("grpo", "--config", run / "configs" / "grpo.yaml", "--output", "again")
    assert (tmp_path / "again/adapter_model.safetensors").read_bytes() == (
        run / "grpo/adapter_model.safetensors"
    ).read_bytes()
    with pytest.raises(SystemExit, match="another version of the tasks"):
        learn(videos=4)


@pytest.mark.parametrize(("best", "equal"), [("base", "base"), ("sft", "grpo"), ("grpo", "grpo")])
def test_the_best_on_validation_is_exported_and_given_the_controls(learn, smolvlm, monkeypatch, capsys, best, equal):
    def accuracy_of(report):
        return Path(report["protocol"]["model"]).name in (names[best], names[equal])

    names = {"base": Path(smolvlm).name, "sft": "sft", "grpo": "grpo"}
    monkeypatch.setattr("vsrl.pipelines.learn.run.accuracy_of", accuracy_of)
    exported = []
    monkeypatch.setattr("vsrl.pipelines.learn.run.export", lambda options: exported.append(Path(options.model).name))
    monkeypatch.setattr("vsrl.pipelines.learn.run.calibrate", lambda evaluation, _: exported.append(evaluation.name))
    learn("--uniform", "max_steps=1")
    assert exported == [names[best], best] and f"The exported policy is `{best}`" in capsys.readouterr().out
    assert accuracy_of(read_json(Path("run/eval/no_tools/report.json")))


def test_a_policys_own_calls_are_searched_first(learn, tmp_path, monkeypatch):
    engine = scripted(lambda row: ["Action: seek(7.25)", "Answer: B"])
    monkeypatch.setattr(actor, "roll_out", functools.partial(roll_out, engine_class=engine))
    monkeypatch.setattr(EvidenceMeter, "__call__", lambda _, task, shown: 7.25 in [x.time for x in shown[0].frames])
    monkeypatch.setattr(sft, "sft", lambda options: (_ for _ in ()).throw(KeyboardInterrupt))
    with pytest.raises(SystemExit, match="130"):
        learn()
    episodes = read_episodes(tmp_path / "run" / "data" / "round-1.jsonl")
    assert {episode.steps[0].action for episode in episodes} == {"Action: seek(7.25)"}


def test_stages_that_the_clock_cut_short_are_named_and_overwrite_deletes_nothing_too_soon(learn, tmp_path, capsys):
    learn("--minutes", 0.0001, "--sft", "max_steps=8", "warmup_steps=1")
    assert '"Train: sft" at 25%' in capsys.readouterr().out
    (tmp_path / "empty").mkdir()
    for flags, videos in [(["--videos", "empty"], 5), ([], 1)]:
        with pytest.raises(SystemExit, match="videos"):
            learn("--overwrite", *flags, videos=videos)
        assert (tmp_path / "run" / "export" / "model.safetensors").exists()


def videos_by_split(run):
    files = {split: run / "data" / f"{split}.jsonl" for split in ("train", "validation", "test")}
    return {Path(row["video"]).name: split for split, file in files.items() for row in read_rows(file)}


def test_a_run_goes_on_with_more_rows_and_then_with_more_minutes(learn, tmp_path, capsys, monkeypatch):
    run, searched = tmp_path / "run", []
    more = [(f"{number}.mp4", f"What is {word} at 3s?", "a cup") for number in range(3) for word in ("up", "on")]
    prefers_grpo = lambda report: Path(report["protocol"]["model"]).name == "grpo"  # noqa: E731
    monkeypatch.setattr("vsrl.pipelines.learn.run.accuracy_of", prefers_grpo)
    learn("--minutes", 50, videos=3, more=more)
    known = len(read_rows(run / "data" / "cold_start.jsonl"))
    before, first = videos_by_split(run), read_json(run / "summary.json")
    weights = (run / "grpo" / "adapter_model.safetensors").read_bytes()
    (run / "grpo" / "notes.txt").write_text("Mine.")
    search = Round.search
    monkeypatch.setattr(Round, "search", lambda self, tasks, x: searched.append(len(tasks)) or search(self, tasks, x))
    monkeypatch.setattr("vsrl.pipelines.learn.cold_start.LEAST_QUESTIONS", 0)
    capsys.readouterr()

    more += [(f"{number}.mp4", "What else?", "a bowl") for number in range(3)] + [("0.mp4", "And?", "")]
    learn("--minutes", 50, more=more)
    said = capsys.readouterr().err
    assert "with more rows" in said and "set aside 1 rows" in said and "packed engine" not in said
    assert before.items() < videos_by_split(run).items()
    assert known and searched == [len(read_rows(run / "data" / "train.jsonl")) - known]
    assert (run / "grpo-2" / "adapter_model.safetensors").read_bytes() == weights
    assert (run / "grpo" / "notes.txt").exists() and "grpo-2" in (run / "configs" / "sft.yaml").read_text()
    summary = read_json(run / "summary.json")
    assert summary["uniform"]["steps"] == summary["grpo"]["steps"] == first["grpo"]["steps"] + 2

    learn("--minutes", 40, more=more)
    assert "Going on" not in capsys.readouterr().err and len(searched) == 1

    # Whatever is trained now does worse on validation.
    kept = read_json(run / "validation" / "grpo" / "report.json")["protocol"]["weights"]
    monkeypatch.setattr("vsrl.pipelines.learn.run.accuracy_of", lambda report: report["protocol"]["weights"] == kept)
    learn("--minutes", 60, more=more)
    said = capsys.readouterr().err
    assert all(f"{stage}: already finished" in said for stage in ("Evaluate: base", "Validate: earlier", "no_tools"))
    assert read_json(run / "summary.json")["earlier"]["exported"] and "== Export" not in said


def test_under_a_clock_only_what_can_be_imitated_is_demonstrated(learn, tmp_path, monkeypatch):
    monkeypatch.setattr("vsrl.pipelines.learn.cold_start.FIRST_ROUND", 3)
    monkeypatch.setattr(sft, "sft", lambda options: (_ for _ in ()).throw(KeyboardInterrupt))
    with pytest.raises(SystemExit, match="130"):
        learn("--minutes", 50, more=[(f"{n % 5}.mp4", f"What is number {n}?", "a cup") for n in range(2000)])
    assert len(read_rows(tmp_path / "run" / "data" / "round-1.jsonl")) == 3


def test_grpo_stops_when_validation_stops_improving_and_the_run_is_one_in_wandb(learn, tmp_path, monkeypatch):
    wandb = pytest.importorskip("wandb")
    monkeypatch.setenv("WANDB_MODE", "offline")
    monkeypatch.setenv("WANDB_DIR", str(tmp_path))
    monkeypatch.setenv("WANDB_ERROR_REPORTING", "false")
    scores = iter([0.5, 0.5, 0.6, 0.6, 0.4, 0.6, 0.9])
    validated = lambda self: {"validation/accuracy": next(scores), "validation/tool_calls": 0}  # noqa: E731
    monkeypatch.setattr("vsrl.train.base.PolicyTrainer._validate", validated)
    learn("--grpo", "validation_steps=1", "gradient_accumulation_steps=1", "report_to=wandb")
    wandb.teardown()
    assert read_history(tmp_path / "run" / "grpo")[-1]["step"] == 6
    [record] = tmp_path.glob("wandb/offline*/*.wandb")
    assert b"grpo/reward" in record.read_bytes() and wandb.run is None


def test_if_no_look_helps_the_policy_is_still_taught_to_answer(learn, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(EvidenceMeter, "__call__", lambda *_: 0)
    monkeypatch.setattr(sft, "sft", lambda options: (_ for _ in ()).throw(KeyboardInterrupt))
    with pytest.raises(SystemExit, match="130"):
        learn()
    episodes = read_episodes(tmp_path / "run" / "data" / "cold_start.jsonl")
    assert episodes and not any(x.tool_calls for x in episodes) and "No look was seen" in capsys.readouterr().err


def test_a_dry_run_names_the_faults_of_the_labels_and_trains_nothing(learn, tmp_path, capsys):
    faulty = [("0.mp4", QUESTIONS[0][0], "a bowl"), ("1.mp4", "What is at 9:30?", "a cup"), ("2.mp4", "Why?", "n/a")]
    faulty += [("3.mp4", "What happens?", "He walks on and on " * 9)] + [("4.mp4", "And?", "a cup")] * 20
    learn("--dry-run", more=faulty)
    said = capsys.readouterr().out
    faults = ["another answer: row1 and row25", "row2 (570s of", "set aside: row3", "that of row4", "are 'a cup'"]
    assert all(text in said for text in [*faults, "Looks were not seen to help", "The run needs about"]), said
    assert {path.name for path in (tmp_path / "run").glob("[!.]*")} == {"contact-sheet.png"}


@pytest.mark.parametrize("flag", ["--controls", "--no-controls"])
def test_a_dry_run_counts_the_time_of_the_controls_only_if_they_will_be_played(learn, flag, capsys):
    learn("--dry-run", flag)
    assert ("  controls " in capsys.readouterr().out) == (flag == "--controls")


def test_no_footage_is_both_trained_on_and_held_out(learn, smolvlm, tmp_path, monkeypatch):
    monkeypatch.setattr(Pipeline, "_one_pass", lambda self: sys.exit(0))
    (tmp_path / "test.csv").write_text("video,question,answer\n3.mp4,What?,a cup\n4.mp4,What?,a cup\n")
    (tmp_path / "seen.csv").write_text("video,question,answer,needs_tools\nfootage/3.mp4,What?,a cup,false\n")
    vsrl("generate", "--tasks", "seen.csv", "--validation", 0, "--test", 0, "--output", "data")
    vsrl("sft", "--model", smolvlm, "--demonstrations", "data/demonstrations.jsonl", "--output", "adapter")
    with pytest.raises(SystemExit, match="0"):
        learn("--model", "adapter", "--test", "test.csv")
    train, validation, test = (
        {Path(row["video"]).name for row in read_rows(tmp_path / "run" / "data" / f"{split}.jsonl")}
        for split in ("train", "validation", "test")
    )
    assert test == {"4.mp4"} and "3.mp4" in train - validation and "4.mp4" not in train


def test_the_default_environment_suits_the_model_and_the_videos(tiny_models, task, tmp_path, monkeypatch):
    long = task.model_copy(update={"video": str(write_video(tmp_path / "long.mp4", times=range(0, 90, 10)))})
    short_env, long_env = (default_environment(str(tiny_models / "smolvlm"), [each]) for each in (task, long))
    assert short_env["tools"]["seek"] == {"size": 128} and "zoom" not in short_env["tools"]
    assert long_env["tools"].keys() - short_env["tools"] == {"locate", "scene"}
    assert default_environment(str(tiny_models / "qwen3_vl"), [task])["tools"]["seek"] == {"size": 160}
    monkeypatch.setattr("vsrl.pipelines.learn.environment.longer_side", lambda video: 1920)
    assert default_environment(str(tiny_models / "smolvlm"), [task])["tools"]["zoom"] == {"size": 512}


def test_a_turn_has_room_for_the_longest_answer(smolvlm, task):
    settings = load_settings({"max_turn_tokens": 48})
    assert with_room_to_answer(settings, smolvlm, [task]) == settings
    long = task.model_copy(update={"answer": "He walks on. " * 20})
    assert with_room_to_answer(settings, smolvlm, [task, long]).max_turn_tokens > len(f" Answer: {long.answer}")


@pytest.mark.parametrize(
    ("flags", "videos", "message"),
    [
        ([], 1, "too few videos"),
        (["--grpo", "resampel=3"], 5, "did you mean 'resample'"),
        (["--search", "rounds=0"], 5, "rounds"),
        (["--grpo", "max_steps=many"], 5, "max_steps"),
        (["--uniform", "learning_rate=fast"], 5, "learning_rate"),
        (["--env", "{tools: []}"], 5, "no call to a tool"),
        (["--sft", "report_to=comet_ml"], 5, "comet_ml is not installed"),
        (["--split-by", "camera"], 5, "camera"),
        (["--test", "none.csv"], 5, "none.csv"),
    ],
)
def test_a_mistake_is_named_before_any_training(learn, tmp_path, flags, videos, message):
    with pytest.raises(SystemExit, match=message):
        learn(*flags, videos=videos)
    assert not (tmp_path / "run" / "sft").exists()


def said(doubts={}, uniform={}, no_tools={}, policy={}):  # noqa: B006
    gains = {row: {"gain": 0.2, "ci95": doubts.get(row, [0.1, 0.3])} for row in [*ROWS, "commonest"]}
    report = {"accuracy": 0.8, "calls": {"seek": 1}, "gains": gains, "steps": 9, "total": 8, "stops": {"answered": 8}}
    changes = {"grpo": {"exported": True, "reads_text": False, **policy}, "uniform": uniform, "no_tools": no_tools}
    return verdict({row: report | changes.get(row, {}) for row in ROWS})


@pytest.mark.parametrize("control", ["uniform", "no_tools", "blank_frames", "commonest"])
def test_tools_helped_only_if_the_policy_surely_beats_every_control(control):
    assert "Tools helped" in said() and "cannot tell" in said({control: [-0.1, 0.3]})
    assert "Tools did not help" in said({control: [-0.3, -0.1]})


def test_blank_frames_are_no_control_for_a_policy_that_reads_text():
    assert "Tools helped" in said({"blank_frames": [-0.1, 0.1]}, policy={"reads_text": True})


def test_a_control_that_had_no_fair_chance_shows_nothing():
    assert "only 3 steps" in said(uniform={"steps": 3}) and "seldom gave" in said(no_tools={"stops": {"budget": 8}})
