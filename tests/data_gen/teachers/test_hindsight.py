"""From questions and answers alone, the search finds the calls whose text gives an answer away, and no others."""

import random

import pytest

from vsrl.data_gen.teachers.hindsight import find_demonstrations, similar_questions
from vsrl.data_gen.teachers.reading import answers_read, is_beyond_luck, quoted_numbers
from vsrl.envs import EnvSetup, load_settings
from vsrl.records import Task

TOOLS = '''
def meter(context, name: str) -> str:
    """Read a meter in this frame."""
    level = {"gas": 7, "water": 5}.get(name.split()[0], 0) * round(context.cursor) % 11
    return f"It shows {level}." + (" Alarm!" if level > 5 else "")
'''
READINGS = [(name, factor, time) for name, factor in (("gas", 7), ("water", 5)) for time in range(1, 16)]


@pytest.fixture
def setup(tmp_path):
    (tmp_path / "meters.py").write_text(TOOLS)
    return EnvSetup(load_settings({"tools": ["seek", "zoom", f"{tmp_path}/meters.py:meter"], "max_steps": 2}))


def tasks_of(video, pairs):
    return [
        Task(id=str(number), video=str(video), question=question, answer=str(answer))
        for number, (question, answer) in enumerate(pairs)
    ]


def levels(video):
    return tasks_of(video, [(f"What is on the {x} meter at {t}s?", factor * t % 11) for x, factor, t in READINGS])


def alarms(video):
    pairs = [(f"Is the {x} meter too high at {t}s?", ["no", "yes"][factor * t % 11 > 5]) for x, factor, t in READINGS]
    return tasks_of(video, pairs)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("make", [levels, alarms])
def test_the_calls_take_each_questions_own_time_and_words(setup, video, make, seed):
    tasks = make(video)
    episodes = find_demonstrations(setup, tasks, seed, None)
    assert [episode.answer for episode in episodes] == [task.answer for task in tasks]
    for episode, (name, _, time) in zip(episodes, READINGS, strict=True):
        look, read, _ = episode.steps
        assert look.action.endswith(f"\nAction: seek({time})") and read.arguments["name"].split()[0] == name


def test_a_demonstration_opens_with_the_words_that_set_its_wording_apart(setup, video):
    tasks = tasks_of(video, [(task.question, task.answer) for task in levels(video) + alarms(video)])
    thoughts = [episode.steps[0].action.splitlines()[0] for episode in find_demonstrations(setup, tasks, 0, None)]
    assert thoughts == ["Thought: meter"] * 30 + ["Thought: meter too high"] * 30


def test_a_number_is_quoted_and_answered_as_the_text_has_it(setup, video):
    tasks = [task.model_copy(update={"answer": f"{task.answer}.2", "tolerance": 0.3}) for task in levels(video)]
    turns = [episode.steps[-1].action for episode in find_demonstrations(setup, tasks, 0, None)]
    assert turns == [f"Thought: shows {factor * t % 11}\nAnswer: {factor * t % 11}" for _, factor, t in READINGS]


def test_only_a_right_number_after_the_usual_word_is_quoted():
    tasks = tasks_of("a.mp4", [("When?", answer) for answer in (1, 2, 3, 4, "never")])
    texts = ["At 1s. Lost after 1s.", "Lost after\n2s.", "Lost before 3s.", "Lost after 9s.", "Lost after never."]
    assert quoted_numbers(tasks, texts) == [("after 1", "1"), ("after 2", "2"), None, None, None]
    assert quoted_numbers(tasks[:1], ["Seen at 1s and at 5s. Lost before 1s."]) == [("before 1", "1")]


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("make", [levels, alarms])
def test_nothing_is_found_for_shuffled_answers(setup, video, make, seed):
    tasks = make(video)
    answers = random.Random(seed).sample([task.answer for task in tasks], len(tasks))
    shuffled = tasks_of(video, zip([task.question for task in tasks], answers, strict=True))
    assert find_demonstrations(setup, shuffled, seed, None) == []


def test_no_call_is_taught_for_what_the_question_gives_away(setup, video):
    tasks = tasks_of(video, [(f"Which second is the gas meter at {time}s?", time) for time in range(1, 16)])
    assert find_demonstrations(setup, tasks, 0, None) == []


def test_a_video_that_cannot_be_read_costs_only_its_own_task(setup, video, tmp_path):
    first, *others = levels(video)
    tasks = [first.model_copy(update={"video": str(tmp_path / "none.mp4")}), *others]
    assert [episode.task for episode in find_demonstrations(setup, tasks, 0, None)] == others


def test_a_search_that_runs_out_of_time_says_so(setup, video, caplog):
    assert find_demonstrations(setup, levels(video), 0, 1e-9) == []
    assert "ran out of time" in caplog.text


def test_questions_are_similar_only_if_a_call_can_be_carried_over():
    questions = [
        "Is the car still there at 3s?",
        "Is the marked car still there at 3s?",
        "Is the bus still there at 9s?",
    ]
    sets = similar_questions(tasks_of("a.mp4", [(question, "yes") for question in questions]))
    assert [[task.id for task in each] for each in sets] == [["0", "2"], ["1"]]


def test_one_rule_must_read_all_the_answers():
    tasks = tasks_of("a.mp4", [("When?", answer) for answer in (1, 2, 3, 4, 5)])
    assert answers_read(tasks, [f"Seen at 9s, lost after {n}s" for n in (1, 2, 3, 4, 5)]) == 5
    assert answers_read(tasks, ["after 1", "after 2", "after 3", "before 4", "before 5"]) == 3


def test_a_word_stands_for_an_answer_only_if_that_is_yes_or_no():
    texts = ["lost", "lost", "seen", "seen"]
    assert answers_read(tasks_of("a.mp4", [("Is it?", x) for x in ("no", "no", "yes", "yes")]), texts) == 4
    assert answers_read(tasks_of("a.mp4", [("Where?", x) for x in ("left", "left", "right", "right")]), texts) == 2


@pytest.mark.parametrize(("right", "total", "expected"), [(4, 4, False), (6, 6, True), (9, 10, False), (17, 20, True)])
def test_what_a_coin_could_have_done_is_luck(right, total, expected):
    assert is_beyond_luck(right, total // 2, total) == expected
