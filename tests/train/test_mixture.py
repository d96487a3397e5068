import shutil
from collections import Counter

from support import vsrl, write_rows

from vsrl.train.mixture import read_demonstrations, read_training_tasks
from vsrl.train.options import GRPOOptions


def table(path, video, count=10, **fields):
    return write_rows(path, [{"video": str(video), "question": path.stem, "answer": 7, **fields}] * count)


def test_files_count_by_their_weights_and_ids_stay_apart(video, tmp_path):
    files = {table(tmp_path / f"{name}.jsonl", video): weight for name, weight in {"a": 2.5, "b": 0.3, "c": 1}.items()}
    tasks = read_training_tasks(GRPOOptions(tasks=files, output=tmp_path))
    assert Counter(task.question for task in tasks) == {"a": 25, "b": 3, "c": 10}
    assert len({task.id for task in tasks}) == 38


def test_demonstrations_count_by_their_weights(data):
    file = data / "demonstrations.jsonl"
    assert len(read_demonstrations({file: 1.5}, None)) == 24


def test_a_copy_of_a_training_video_among_the_test_tasks_is_warned_of(video, tmp_path, caplog):
    options = GRPOOptions(tasks=table(tmp_path / "train.jsonl", video, end=8), output=tmp_path)
    copy = shutil.copy(video, tmp_path / "copy.mp4")
    table(tmp_path / "test.jsonl", copy, start=8)
    read_training_tasks(options)
    assert "WARNING" not in caplog.text
    table(tmp_path / "test.jsonl", copy, start=7)
    read_training_tasks(options)
    assert "test.jsonl: 10 of its 10 tasks share footage" in caplog.text


def test_sft_takes_weighted_files_and_warns_too(data, smolvlm, tmp_path, capsys):
    flags = ["--demonstrations", f"{data}/demonstrations.jsonl=0.5", "--test", data / "train.jsonl"]
    vsrl("sft", "--model", smolvlm, *flags, "--output", tmp_path, "--max_steps=1", "--bf16=false")
    assert "of its 16 tasks share footage" in capsys.readouterr().err
