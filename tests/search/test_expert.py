"""The search, with readers whose gains are known."""

import math
import random
from collections import Counter

import pytest
from support import replayed

from vsrl.envs import EnvSetup, RunningEpisode, load_settings
from vsrl.records import Task
from vsrl.search.expert import Expert
from vsrl.search.options import SearchOptions
from vsrl.search.reader import Gains
from vsrl.search.text import answers_in
from vsrl.support import InputError
from vsrl.tools.regions import parse_region

ENV = {"tools": ["seek", "scan", "zoom"], "overview": {"frames": 0}, "max_steps": 3}
METER = '''
def meter(context) -> str:
    """Read it."""
    return f"Dial 1 shows {7 * round(context.cursor) % 11 + 0.5}."

def noise(context, word: str) -> str:
    """Say anything."""
    return str(hash((word, context.cursor)) % 1000)
'''


def asking(video, questions, answer="7", **fields):
    return [Task(id=str(n), video=str(video), question=x, answer=answer, **fields) for n, x in enumerate(questions)]


def played(setup, task, *turns):
    running = RunningEpisode(setup, task)
    for turn in turns:
        running.step(turn)
    return running.episode()


def found(tasks, gain, env=ENV, own=lambda setup, task: None, of_decoy=lambda task, result: 0, **options):
    """By task, the turns of its demonstration."""
    setup = EnvSetup(load_settings(env))
    expert = Expert(setup, lambda *asked: Gains(gain(*asked), of_decoy(*asked)), SearchOptions(**options))
    for task in tasks:
        if int(task.id.split()[-1]) < options.get("questions", math.inf):
            expert.search(task, own(setup, task))
        else:
            expert.skip(task)
    episodes = list(expert.demonstrations())
    assert all(replayed(episode) == episode for episode in episodes)
    return {x.task.id: [step.action.removeprefix("Action: ") for step in x.steps] for x in episodes}


def shows(result, time, region=None):
    return any(frame.time == time and frame.region == (region and parse_region(region)) for frame in result.frames)


def test_times_are_copied_as_they_were_written_in_any_language(video):
    forms = {"What is at 0:0{}?": 'seek("0:0{}")', "Was ist bei Sekunde {}?": "seek({})", "第{}秒有什么": "seek({})"}
    asked = [(form, time) for time in range(1, 5) for form in forms]
    tasks = asking(video, [form.format(time) for form, time in asked])
    turns = found(tasks, lambda task, result: shows(result, asked[int(task.id)][1]))
    assert list(turns.values()) == [[forms[form].format(time), "Answer: 7"] for form, time in asked]


def test_a_region_is_taken_from_the_question(video):
    corners = ["top left", "bottom right", "top right"] * 4
    tasks = asking(video, [f"At {n + 1}s, read the {corner} sign." for n, corner in enumerate(corners)])
    turns = found(tasks, lambda task, result: shows(result, int(task.id) + 1, corners[int(task.id)]))
    assert [each[:2] for each in turns.values()] == [[f"seek({n + 1})", f'zoom("{x}")'] for n, x in enumerate(corners)]


def test_a_region_that_questions_name_is_not_taught_to_those_that_name_none(video):
    corners = ["top left", "bottom left", None, None] * 20
    tasks = asking(video, [f"At {n % 12 + 1}s, read the {corner or 'big'} sign." for n, corner in enumerate(corners)])
    turns = found(tasks, lambda x, seen: shows(seen, int(x.id) % 12 + 1, corners[int(x.id)]), questions=32, looks=4)
    assert [len(turns[str(n)]) for n in range(76, 80)] == [3, 3, 2, 2]


def test_a_short_path_that_was_lucky_loses_to_one_that_works_for_many(video):
    """A seek to either end of the span shows the answer for a quarter of the questions."""
    tasks = asking(video, [f"What shows from {n % 9}s to {n % 9 + 3}s?" for n in range(40)])
    turns = found(tasks, lambda task, result: shows(result, int(task.id) % 9 + int(task.id) % 4))
    assert Counter(each[0].partition("(")[0] for each in turns.values())["scan"] >= 36


def test_of_two_paths_that_always_work_the_cheaper_is_kept(video):
    tasks = asking(video, [f"What is at {n % 12 + 1}s?" for n in range(24)])
    turns = found(tasks, lambda task, result: any(frame.time == int(task.id) % 12 + 1 for frame in result.frames))
    assert [each[:-1] for each in turns.values()] == [[f"seek({n % 12 + 1})"] for n in range(24)]


def test_where_either_of_two_looks_may_show_the_answer_both_are_taught(video):
    halves = random.Random(0).choices(["top", "bottom"], k=40)
    tasks = asking(video, [f"What is the date at {n % 12 + 1}s?" for n in range(40)])

    def gain(task, result):
        time = int(task.id) % 12 + 1
        return shows(result, time, halves[int(task.id)]) or 0.3 * shows(result, time)

    turns = found(tasks, gain)
    assert len(turns) > 30 and all(each[1:3] == ['zoom("top")', 'zoom("bottom")'] for each in turns.values())


def test_a_list_is_gone_through_until_one_item_shows_the_answer(video, tmp_path):
    """The later items show it too seldom to be confirmed by themselves. A guess after a miss is never taught."""
    (tmp_path / "mine.py").write_text('def where(context) -> str:\n    """List."""\n    return "9s 2s 5s 7s"\n')
    env = {"tools": [f"{tmp_path}/mine.py:where", "seek"], "overview": {"frames": 0}, "max_steps": 6}
    ranks = random.Random(0).choices(range(5), [10, 4, 2, 1, 1], k=60)
    times = [9, 2, 5, 7, 11]

    def guesses(setup, task):
        return played(setup, task, "Action: where()", "Action: seek(9)", "Answer: 3")

    tasks = asking(video, ["Which?"] * 60)
    turns = found(tasks, lambda x, seen: shows(seen, times[ranks[int(x.id)]]), env, guesses, looks=20)
    looks = [[f"seek({time})" for time in times[:4][: rank + 1]] for rank in ranks]
    assert list(turns.values()) == [["where()", *each, "Answer: 7"] for each in looks]


def test_a_text_that_only_repeats_the_time_of_its_call_holds_no_answer(video, tmp_path):
    (tmp_path / "mine.py").write_text('def clock(context):\n    """Tell."""\n    return f"At {context.cursor:g}s."\n')
    env = {"tools": [f"{tmp_path}/mine.py:clock", "seek"], "overview": {"frames": 0}, "max_steps": 2}
    tasks = [Task(id=str(n), video=str(video), question=f"How many at {n}s?", answer=str(n)) for n in range(1, 9)]
    assert not found(tasks, lambda task, result: 0, env)


def test_a_users_proposals_replace_the_usual_ones(video, tmp_path):
    (tmp_path / "mine.py").write_text(
        "def doubled(question, result, usual):\n    return {'twice': ('seek', {'time': 2 * int(question[3])})}\n"
        "def listed(question, result, usual):\n    return list(usual)\n"
    )
    tasks = asking(video, [f"At {n}s?" for n in range(1, 7)])

    def gain(task, result):
        return shows(result, 2 * int(task.id) + 2)

    assert not found(tasks, gain)
    turns = found(tasks, gain, proposals=f"{tmp_path}/mine.py:doubled")
    assert list(turns.values()) == [[f"seek({2 * n})", "Answer: 7"] for n in range(1, 7)]
    with pytest.raises(InputError, match="proposals: the function gave"):
        found(tasks, gain, proposals=f"{tmp_path}/mine.py:listed")


def test_a_question_that_needs_no_look_gets_no_call(video):
    turns = found(asking(video, ["What is always there?"] * 6), lambda task, result: 1)
    assert list(turns.values()) == [["Answer: 7"]] * 6


@pytest.mark.parametrize("seed", range(5))
def test_noise_teaches_next_to_nothing(video, seed):
    rng = random.Random(seed)
    tasks = asking(video, [f"What is at {n % 12 + 1}s?" for n in range(30)])
    assert not found(tasks, lambda task, result: rng.random() < 0.05)


def test_a_reader_that_says_yes_to_any_picture_teaches_nothing(video):
    tasks = [x.model_copy(update={"answer": ["yes", "no"][int(x.id) % 2]}) for x in asking(video, ["At 3s?"] * 40)]

    def yes_is(answer):
        return lambda task, result: bool(result.frames) and task.answer == answer

    assert found(tasks, yes_is("yes")) and not found(tasks, yes_is("yes"), of_decoy=yes_is("no"))


@pytest.mark.parametrize(("shown", "kept"), [(range(1, 36, 2), {"36"}), (range(36), {"36", "37"})])
def test_an_answer_that_no_look_showed_is_taught_only_after_own_or_reliable_calls(video, shown, kept):
    tasks = asking(video, [f"What is at {n % 12 + 1}s?" for n in range(38)])

    def gain(task, result):
        return int(task.id) in shown and shows(result, int(task.id) % 12 + 1)

    def own(setup, task):
        return played(setup, task, f"Action: seek({1 if task.id == '36' else 0.5})", "Answer: 1")

    turns = found(tasks, gain, own=own)
    assert turns["36"] == ["seek(1)", "Answer: 7"] and turns.keys() & {"36", "37"} == kept


def test_a_policy_that_makes_no_call_is_not_taught_to_guess(video):
    turns = found(asking(video, ["What is there?"] * 30), lambda task, x: int(task.id) % 3 == 0 and not x.frames)
    assert list(turns) == [str(n) for n in range(0, 30, 3)]


def test_questions_past_those_to_search_get_a_confirmed_plan_unread(video):
    tasks, read = asking(video, [f"What is at {n + 1}s?" for n in range(12)]), set()
    turns = found(tasks, lambda task, result: read.add(task.id) or shows(result, int(task.id) + 1), questions=6)
    assert len(read) == 6 and list(turns.values()) == [[f"seek({n + 1})", "Answer: 7"] for n in range(12)]


def test_a_policy_that_is_right_by_a_confirmed_plan_spares_the_reader_and_keeps_its_thoughts(video):
    tasks, read = asking(video, [f"What is at {n % 12 + 1}s?" for n in range(40)]), Counter()

    def gain(task, result):
        read[task.id] += 1
        return shows(result, int(task.id) % 12 + 1)

    def own(setup, task):
        return played(setup, task, f"Action: seek({int(task.id) % 12 + 1})", "Thought: A seven.\nAnswer: 7")

    turns = found(tasks, gain, own=own)
    assert read["0"] and not read["39"] and turns["39"][-1] == "Thought: A seven.\nAnswer: 7"


def test_a_text_that_holds_the_answer_counts_and_its_number_is_quoted(video, tmp_path):
    """The dial's own number is the answer to some questions too, by luck."""
    (tmp_path / "meter.py").write_text(METER)
    env = ENV | {"tools": ["seek", f"{tmp_path}/meter.py:meter", f"{tmp_path}/meter.py:noise"]}
    times = [*range(1, 13)] * 2
    tasks = [
        Task(id=str(n), video=str(video), question=f"And at {time}s?", answer=str(7 * time % 11), tolerance=1)
        for n, time in enumerate(times)
    ]
    turns = found(tasks, lambda task, result: 0, env)
    readings = [7 * time % 11 + 0.5 for time in times]
    expected = [
        [f"seek({t})", "meter()", f"Thought: shows {x}\nAnswer: {x}"] for t, x in zip(times, readings, strict=True)
    ]
    assert list(turns.values()) == expected


def test_own_calls_whose_text_gives_another_number_are_not_taught(video, tmp_path):
    (tmp_path / "meter.py").write_text(METER)
    answers = [*(str(7 * time % 11 + 0.5) for time in range(1, 9)), "99", "yes"]
    tasks = [Task(id=str(n), video=str(video), question=f"At {n + 1}s?", answer=x) for n, x in enumerate(answers)]

    def own(setup, task):
        return played(setup, task, f"Action: seek({int(task.id) + 1})", "Action: meter()", "Answer: no")

    turns = found(tasks, lambda task, result: 0, ENV | {"tools": ["seek", f"{tmp_path}/meter.py:meter"]}, own)
    assert "8" not in turns and turns["9"][-1] == "Answer: yes"


def test_a_text_that_always_says_the_same_shows_no_answer(video, tmp_path):
    (tmp_path / "zero.py").write_text('def zero(context) -> str:\n    """Tell."""\n    return "At 0s."\n')
    tasks = asking(video, ["How many?"] * 8, answer="0", tolerance=1)
    tasks[0] = tasks[0].model_copy(update={"answer": "1"})
    assert not found(tasks, lambda task, result: 0, ENV | {"tools": [f"{tmp_path}/zero.py:zero"]})


def test_a_text_that_always_holds_its_kind_of_answer_beats_a_reader_that_is_right_half_of_the_time(video, tmp_path):
    (tmp_path / "way.py").write_text(
        'def way(context, time: int) -> str:\n    """Tell."""\n    return "Goes " + ["left", "right"][time % 2]\n'
    )
    tasks = [
        Task(id=str(n), video=str(video), question=f"Left or right at {n % 12}s?", answer=["left", "right"][n % 2])
        for n in range(16)
    ]
    tasks += [Task(id=f"other {n}", video=str(video), question="Still there at 3s?", answer="no") for n in range(40)]

    def gain(task, result):
        return task.answer == "left" and shows(result, 0, "left")

    turns = found(tasks, gain, ENV | {"tools": ["zoom", f"{tmp_path}/way.py:way"]})
    assert [each[0] for each in turns.values()] == [f"way({n % 12})" for n in range(16)]


@pytest.mark.parametrize(
    ("fields", "text", "held"),
    [
        ({"answer": "left"}, "It moves Left: right at 3s.", {"moves": "left"}),
        ({"answer": "a red car"}, "Saw a red car", {"saw": "a red car"}),
        ({"answer": "2"}, "At 12s: 20 found.", {}),
        ({"answer": "B", "choices": ["a cup", "bowl"]}, "A bowl, b", {"a": "B"}),
        ({"answer": "7"}, "", {}),
    ],
)
def test_where_a_text_holds_the_answer(fields, text, held):
    assert answers_in(Task(id="1", video="a.mp4", question="Which?", **fields), text) == held
