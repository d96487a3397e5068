"""The search, with readers that see what they are told to."""

import random
from collections import Counter

import pytest
from support import replayed

from vsrl.envs import EnvSetup, RunningEpisode, load_settings
from vsrl.records import Task
from vsrl.search.evidence import EvidenceMeter
from vsrl.search.expert import Expert
from vsrl.search.options import SearchOptions
from vsrl.support import InputError
from vsrl.tools.regions import parse_region

ENV = {"tools": ["seek", "scan", "zoom"], "overview": {"frames": 0}, "max_steps": 3}
COLOURS = ["red", "green", "blue", "white", "black", "pink", "grey"]
METER = '''
def meter(context) -> str:
    """Read it."""
    return f"Dial 1 shows {7 * round(context.cursor) % 11 * 3 + 0.5}."

def noise(context, word: str) -> str:
    """Say anything."""
    return str(int(17 * context.cursor + len(word)) % 1000)
'''


def asking(video, questions, answers=COLOURS, **fields):
    rng = random.Random(0)
    return [
        Task(id=str(n), video=str(video), question=x, answer=rng.choice(answers), **fields)
        for n, x in enumerate(questions)
    ]


def played(setup, task, *turns):
    running = RunningEpisode(setup, task)
    for turn in turns:
        running.step(turn)
    return running.episode()


def found(tasks, sees, env=ENV, own=lambda setup, task: None, noise=0, **options):
    """By task, the turns of its demonstration. The reader makes out the answer in a frame that it `sees`."""

    def read(task, shown, answers):
        frames = [frame for each in shown for frame in each.frames]
        is_seen = any(sees(int(task.id), frame) for frame in frames)
        rng = random.Random(f"{task.id} {[(frame.time, frame.region) for frame in frames]}")
        return [2 * (is_seen and answer == task.answer) + rng.gauss(0, noise) for answer in answers]

    setup, options = EnvSetup(load_settings(env)), SearchOptions(**options)
    expert = Expert(setup, EvidenceMeter(tasks, read, options), options)
    for task in tasks[: options.questions]:
        expert.search(task, own(setup, task))
    episodes = [each for task in tasks if (each := expert.demonstration(task, own(setup, task)))]
    assert all(replayed(episode) == episode for episode in episodes)
    return {int(x.task.id): [step.action.removeprefix("Action: ") for step in x.steps] for x in episodes}


def shows(frame, time, region=None):
    return frame.time == time and frame.region == (region and parse_region(region))


def calls_of(turns):
    return [each[:-1] for each in turns.values()]


def test_times_are_copied_as_they_were_written_in_any_language(video):
    forms = {"What is at 0:0{}?": 'seek("0:0{}")', "Was ist bei Sekunde {}?": "seek({})", "第{}秒有什么": "seek({})"}
    asked = [(form, time) for time in range(1, 5) for form in forms]
    tasks = asking(video, [form.format(time) for form, time in asked])
    turns = found(tasks, lambda n, frame: shows(frame, asked[n][1]))
    assert turns == {n: [forms[x].format(time), f"Answer: {tasks[n].answer}"] for n, (x, time) in enumerate(asked)}


def test_a_time_near_the_stated_one_is_found(video):
    tasks = asking(video, [f"What comes soon after {n % 9}s?" for n in range(40)])
    turns = found(tasks, lambda n, frame: shows(frame, n % 9 + 3))
    assert calls_of(turns) == [[f"seek({n % 9 + 3})"] for n in range(40)]


def test_a_region_is_taken_from_the_questions_that_name_one(video):
    corners = ["top left", "bottom left", None, None] * 20
    tasks = asking(video, [f"At {n % 12 + 1}s, read the {corner or 'big'} sign." for n, corner in enumerate(corners)])
    turns = found(tasks, lambda n, frame: shows(frame, n % 12 + 1, corners[n]), questions=32)
    zooms = [[f'zoom("{corner}")'] if corner else [] for corner in corners]
    assert calls_of(turns) == [[f"seek({n % 12 + 1})", *zoom] for n, zoom in enumerate(zooms)]


def test_a_short_path_that_was_lucky_loses_to_one_that_works_for_many(video):
    """A seek to either end of the span shows the answer for a quarter of the questions."""
    tasks = asking(video, [f"What shows from {n % 9}s to {n % 9 + 3}s?" for n in range(40)])
    turns = found(tasks, lambda n, frame: shows(frame, n % 9 + n % 4))
    assert calls_of(turns) == [[f"scan({n % 9}, {n % 9 + 3})"] for n in range(40)]


def test_reading_stops_once_the_best_plan_is_clear(video):
    tasks, read = asking(video, [f"What is at {n % 12 + 1}s?" for n in range(200)]), Counter()
    turns = found(tasks, lambda n, frame: read.update([n]) or frame.time == n % 12 + 1, noise=0.3)
    assert calls_of(turns) == [[f"seek({n % 12 + 1})"] for n in range(200)] and max(read) < 100


def test_reading_stops_too_where_the_reader_is_right_for_only_some_wordings(video):
    things = random.Random(0).choices(["sofa", "lamp", "wall", "cup", "door", "rug"], k=200)
    tasks, read = asking(video, [f"What colour is the {x} at {n % 12 + 1}s?" for n, x in enumerate(things)]), Counter()
    found(tasks, lambda n, frame: read.update([n]) or (frame.time == n % 12 + 1 and things[n] > "m"), noise=0.3)
    assert max(read) < 120


def test_a_closer_look_is_found_where_the_first_makes_out_only_half_of_a_long_answer(video):
    totals = [f"{n}.{n % 97:02}" for n in range(100, 900, 7)]
    tasks, rng = asking(video, [f"What is the total at {n % 12 + 1}s?" for n in range(80)], totals), random.Random(0)

    def read(task, shown, answers):
        time, half = int(task.id) % 12 + 1, ["top", "bottom"][int(task.id) % 5 % 2]
        gain = max((8 * shows(x, time, half) + 3 * shows(x, time) for each in shown for x in each.frames), default=0)
        return [gain * (answer == task.answer) + rng.gauss(0, 0.5) for answer in answers]

    expert = Expert(EnvSetup(load_settings(ENV)), EvidenceMeter(tasks, read, SearchOptions()), SearchOptions())
    for task in tasks:
        expert.search(task)
    assert all(expert.demonstration(task).steps[1].tool == "zoom" for task in tasks)


def test_the_wording_chooses_between_plans_though_the_reader_often_errs(video, tmp_path):
    (tmp_path / "mine.py").write_text(
        "from typing import Literal\nfrom vsrl import ToolResult\n"
        'def side(context, which: Literal["first", "last"]):\n    """Show."""\n'
        '    return ToolResult(frames=[context.frame(1 if which == "first" else 9)])\n'
    )
    wordings = ["How does it begin?", "How does it end?", "What opens it?", "What closes it?"]
    tasks = asking(video, wordings * 40)
    turns = found(tasks, lambda n, x: x.time == [1, 9][n % 2], ENV | {"tools": [f"{tmp_path}/mine.py:side"]}, noise=1.5)
    assert calls_of(turns) == [['side("first")'], ['side("last")']] * 80


def test_where_either_half_may_show_the_answer_the_second_is_looked_at_after_a_miss(video):
    halves = random.Random(0).choices(["top", "bottom"], k=40)
    tasks = asking(video, [f"What is the date at {n % 12 + 1}s?" for n in range(40)])
    turns = found(tasks, lambda n, frame: shows(frame, n % 12 + 1, halves[n]) or (n % 4 == 0 and not frame.region))
    zooms = [each[1:] for n, each in enumerate(calls_of(turns)) if n % 4]
    both = ['zoom("top")', 'zoom("bottom")']
    assert zooms == [both[: 1 + (half == "bottom")] for n, half in enumerate(halves) if n % 4]


def test_a_list_is_gone_through_until_one_item_shows_the_answer(video, tmp_path):
    (tmp_path / "mine.py").write_text('def where(context) -> str:\n    """List."""\n    return "9s 2s 5s 7s"\n')
    env = {"tools": [f"{tmp_path}/mine.py:where", "seek"], "overview": {"frames": 0}, "max_steps": 6}
    ranks = random.Random(0).choices(range(5), [10, 4, 2, 1, 1], k=60)
    times = [9, 2, 5, 7, 11]
    turns = found(asking(video, ["Which?"] * 60), lambda n, frame: shows(frame, times[ranks[n]]), env)
    assert calls_of(turns) == [["where()", *(f"seek({time})" for time in times[:4][: rank + 1])] for rank in ranks]


def test_a_span_needs_no_reader_and_is_copied_from_the_result_that_states_it(video, tmp_path):
    (tmp_path / "mine.py").write_text(
        'def where(context, words: str) -> str:\n    """Find."""\n    return f"{len(words)}s to {len(words) + 2}s"\n'
    )
    tasks = [
        Task(id=str(n), video=str(video), question="w" * (n % 9 + 1), answer=f"{n % 9 + 1.2}s to {n % 9 + 3}s")
        for n in range(18)
    ]
    tasks[17] = tasks[17].model_copy(update={"answer": "0s to 1s"})  # to teach that would be to teach guessing
    turns = found(tasks, pytest.fail, ENV | {"tools": ["seek", f"{tmp_path}/mine.py:where"]})
    assert [each[1:] for each in turns.values()] == [[f"Answer: {n % 9 + 1}s to {n % 9 + 3}s"] for n in range(17)]


def test_a_tasks_own_evidence_needs_no_reader(video):
    tasks = [
        task.model_copy(update={"evidence": Task(**dict(task) | {"evidence": [{"start": n, "end": n + 1}]}).evidence})
        for n, task in enumerate(asking(video, [f"At {n}s?" for n in range(12)]))
    ]
    assert calls_of(found(tasks, pytest.fail)) == [[f"seek({n})"] for n in range(12)]


def test_a_users_proposals_replace_the_usual_ones(video, tmp_path):
    (tmp_path / "mine.py").write_text(
        "def later(question, result, usual):\n    return {'later': ('seek', {'time': int(question[3]) + 0.25})}\n"
        "def listed(question, result, usual):\n    return list(usual)\n"
    )
    tasks = asking(video, [f"At {n}s?" for n in range(10)])

    def sees(n, frame):
        return shows(frame, n + 0.25)

    assert not found(tasks, sees)
    assert calls_of(found(tasks, sees, proposals=f"{tmp_path}/mine.py:later")) == [[f"seek({n}.25)"] for n in range(10)]
    with pytest.raises(InputError, match="proposals: the function gave"):
        found(tasks, sees, proposals=f"{tmp_path}/mine.py:listed")


def test_a_question_that_needs_no_look_gets_no_call(video):
    turns = found(
        asking(video, ["What is always there?"] * 24), lambda n, frame: True, ENV | {"overview": {"frames": 1}}
    )
    assert calls_of(turns) == [[]] * 24


def test_a_call_that_adds_little_is_dropped_however_sure_its_gain(video):
    """A zoom shows the answer to one question in eight that the seek alone does not."""
    tasks = asking(video, [f"What is at the top at {n % 12 + 1}s?" for n in range(96)])
    turns = found(tasks, lambda n, frame: frame.time == n % 12 + 1 and bool(n % 8 or frame.region), wording=0)
    assert calls_of(turns) == [[f"seek({n % 12 + 1})"] for n in range(96)]


def test_noise_seldom_confirms_a_plan(video):
    """It does for one table in the first twelve, as a test at two standard errors must now and then."""
    tables = [asking(video, [f"What is at {(n + seed) % 12 + 1}s?" for n in range(30)]) for seed in range(8)]
    assert sum(bool(found(tasks, lambda n, frame: False, noise=2, calls=16)) for tasks in tables) <= 1


def test_a_policy_that_is_right_after_a_call_needs_no_search_and_keeps_its_thoughts(video):
    def own(setup, task):
        return played(setup, task, "Action: seek(0.5)", f"Thought: There.\nAnswer: {task.answer}")

    tasks = asking(video, ["What is there?"] * 3)
    assert list(found(tasks, pytest.fail, own=own).values()) == [
        ["seek(0.5)", f"Thought: There.\nAnswer: {task.answer}"] for task in tasks
    ]


def test_a_right_guess_is_not_taught_but_wrong_calls_get_the_right_answer_where_no_plan_helps(video):
    def own(setup, task):
        turns = ["Action: seek(0.5)", "Answer: ?"] if task.id == "1" else [f"Answer: {task.answer}"]
        return played(setup, task, *turns)

    tasks = asking(video, ["What is there?"] * 3)
    assert found(tasks, lambda n, frame: False, own=own) == {1: ["seek(0.5)", f"Answer: {tasks[1].answer}"]}


def test_words_may_follow_from_a_text_but_a_figure_is_not_taught_unless_it_is_shown(video, tmp_path):
    (tmp_path / "tell.py").write_text('def tell(context) -> str:\n    """Say."""\n    return "A dog barks."')
    setup, options = EnvSetup(load_settings(ENV | {"tools": [f"{tmp_path}/tell.py:tell"]})), SearchOptions()
    tasks = asking(video, ["What is there?"] * 24, ["animals", "pets", "3"])
    meter = EvidenceMeter(tasks, lambda task, shown, answers: [2 * (x == task.answer) for x in answers], options)
    expert = Expert(setup, meter, options)
    for task in tasks:
        expert.search(task)
    assert {task.answer for task in tasks if expert.demonstration(task)} == {"animals", "pets"}


def test_a_text_that_holds_the_answer_counts_and_its_number_is_quoted(video, tmp_path):
    """The dial's own number is the answer to some questions too, by chance."""
    (tmp_path / "meter.py").write_text(METER)
    env = ENV | {"tools": ["seek", f"{tmp_path}/meter.py:meter", f"{tmp_path}/meter.py:noise"]}
    times = [*range(1, 13)] * 3
    tasks = [
        Task(id=str(n), video=str(video), question=f"And at {time}s?", answer=str(7 * time % 11 * 3), tolerance=1)
        for n, time in enumerate(times)
    ]
    readings = [7 * time % 11 * 3 + 0.5 for time in times]
    assert list(found(tasks, lambda n, frame: False, env).values()) == [
        [f"seek({t})", "meter()", f"Thought: shows {x}\nAnswer: {x}"] for t, x in zip(times, readings, strict=True)
    ]
