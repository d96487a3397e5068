"""Demonstrations that name two answers keep their calls, and name the right one beside a wrong one of its kind."""

import random
import re

import pytest

from vsrl.data_gen.teachers.alternatives import with_alternatives
from vsrl.envs import EnvSetup, RunningEpisode, load_settings
from vsrl.records import Task

QUESTION = "What shows at 2s?"


@pytest.fixture
def setup():
    return EnvSetup(load_settings({"tools": ["seek"]}))


def demonstration(setup, video, answer, **columns):
    running = RunningEpisode(setup, Task(id="a", video=str(video), question=QUESTION, answer=answer, **columns))
    running.step("Action: seek(2)")
    running.step(f"Thought: sign\nAnswer: {running.task.answer}")
    return running.episode()


def test_the_right_answer_is_named_first_or_second_beside_another_of_its_kind(setup, video):
    rivals = {"3": "7", "7": "3", "cat": "dog", "dog": "cat"}
    episodes = [demonstration(setup, video, answer) for answer in rivals] * 5
    made = with_alternatives(setup, episodes, 16, random.Random(0))
    assert len(made) == 16
    places = set()
    for episode in made:
        answer = episode.task.answer
        named = re.fullmatch(rf"{re.escape(QUESTION)} .*?(\w+) or (\w+)[.?]", episode.task.question).groups()
        assert set(named) == {answer, rivals[answer]}
        assert [step.action for step in episode.steps] == ["Action: seek(2)", f"Answer: {answer}"]
        places.add(named.index(answer))
    assert places == {0, 1}


def test_letters_sentences_and_answers_with_no_wrong_rival_are_not_named(setup, video):
    episodes = [
        demonstration(setup, video, "A", choices=["cat", "dog"]),
        demonstration(setup, video, "a cat on a mat"),
        demonstration(setup, video, "3"),
        demonstration(setup, video, ["sofa", "couch"]),
        demonstration(setup, video, ["couch", "sofa"]),
    ]
    assert with_alternatives(setup, episodes, 5, random.Random(0)) == []
