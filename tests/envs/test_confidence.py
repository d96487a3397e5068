import pytest
from hypothesis import given
from hypothesis import strategies as st

from vsrl.envs import EnvSettings, EnvSetup, RunningEpisode
from vsrl.envs.confidence import LOOK_AGAIN, split_confidence
from vsrl.records import Stop
from vsrl.rewards import accuracy

FORMS = [
    "7\nConfidence: {share}",
    "7 (confidence {percent}%)",
    "7, **Confidence:** {share}",
    "7 <confidence>{share}</confidence>",
]


@given(st.sampled_from(FORMS), st.integers(0, 100))
def test_a_confidence_reads_back(form, percent):
    assert split_confidence(form.format(share=percent / 100, percent=percent)) == ("7", percent / 100)


def test_the_word_alone_is_part_of_the_answer():
    assert split_confidence("a vote of confidence in 3 parts") == ("a vote of confidence in 3 parts", None)


def played(task, turns, max_steps=3, **options):
    running = RunningEpisode(EnvSetup(EnvSettings(min_confidence=0.6, max_steps=max_steps), **options), task)
    for turn in turns:
        running.step(turn)
    return running.episode()


def test_a_doubtful_answer_is_sent_back_while_budget_remains(task):
    doubt = "Answer: 1\nConfidence: 0.3"
    episode = played(task, [doubt, "Action: seek(1)", "<answer>7</answer>\nConfidence: 30%"])
    assert episode.steps[0].observation.text == LOOK_AGAIN
    assert (episode.stop, episode.confidence, accuracy(task, episode)) == (Stop.ANSWERED, 0.3, 1)
    assert played(task, [doubt, *["Action: seek(1)"] * 3]).answer == "1"


@pytest.mark.parametrize(
    ("turn", "options"),
    [("Answer: 7", {}), ("Answer: 7\nConfidence: 0.6", {}), ("Answer: 7\nConfidence: 0", {"is_training": True})],
)
def test_other_answers_end_the_episode(task, turn, options):
    assert played(task, [turn], **options).answer == "7"
