import pytest
from support import write_video

from vsrl.data_gen.contact_sheet import _frames
from vsrl.data_gen.own.splits import split_tasks
from vsrl.records import Task
from vsrl.video.sharing import sharing_footage

SHARES = {"train": 68, "validation": 12, "test": 20}


def test_one_long_recording_is_split_by_the_times_that_its_questions_state(tmp_path):
    video = str(write_video(tmp_path / "long.mp4", times=range(0, 110, 10)))
    questions = [f"What is at {time // 60}:{time % 60:02}?" for time in range(5, 100, 5)] + ["What is ever there?"]
    tasks = [Task(id=text, video=video, question=text, answer="a cup") for text in questions]
    splits = split_tasks(tasks, SHARES)
    assert [task.id for each in splits.values() for task in each] == questions[:-1] and all(splits.values())
    assert not sharing_footage(splits["train"], splits["validation"] + splits["test"])
    assert not sharing_footage(splits["test"], splits["train"]) and not any(x.start for x in splits["test"])
    assert split_tasks(tasks[::2], SHARES)["test"] == [task for task in splits["test"] if task.id in questions[::2]]


@pytest.mark.parametrize("question", ["What is at 0:03?", "What is up at second 3?", "Of the 2 cups, which is at 3s?"])
def test_the_contact_sheet_shows_the_moment_that_a_question_states(task, question):
    assert [frame.time for frame in _frames(task.model_copy(update={"question": question}))] == [3]
