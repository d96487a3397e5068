from collections import Counter

from hypothesis import given
from hypothesis import strategies as st

from vsrl.data_gen.filters.balance import even_out, lopsided
from vsrl.data_gen.filters.shortcuts import Reply, known_answers
from vsrl.data_gen.sources import split_groups
from vsrl.records import Task
from vsrl.video.sharing import sharing_footage


def task(id, **fields):
    return Task(**{"id": str(id), "video": "a.mp4", "question": "?", **fields})


@given(st.lists(st.tuples(st.sampled_from(["train", "test"]), st.integers(0, 6)), max_size=60), st.sampled_from([0, 1]))
def test_no_fixed_answer_beats_chance_by_ten_points(rows, tolerance):
    tasks = [(split, task(id, answer=answer, tolerance=tolerance)) for id, (split, answer) in enumerate(rows)]
    dropped = lopsided(tasks)
    for splits in (["train"], ["test"], ["train", "test"]):
        if kept := [int(each.answer) for split, each in tasks if split in splits and each.id not in dropped]:
            scores = [sum(abs(answer - guess) <= tolerance for answer in kept) / len(kept) for guess in set(kept)]
            assert max(scores) <= min(sum(scores) / len(scores), 0.5) + 0.1


def test_even_answers_all_stay_and_a_rare_one_is_given_up():
    assert not lopsided([("train", task(id, answer=id % 3)) for id in range(30)])
    assert even_out({"yes": 50, "no": 50, "maybe": 1}) == {"yes": 50, "no": 50}


def test_a_right_answer_by_habit_is_not_knowledge():
    tasks = [task(id, answer=["yes", "no"][id % 2]) for id in range(20)]
    assert not known_answers([(each, Reply("yes", each.answer == "yes")) for each in tasks])
    assert len(known_answers([(each, Reply(each.answer, True)) for each in tasks])) == 20


SHARES = {"train": 7, "validation": 1, "test": 2}


@given(st.sets(st.text(), min_size=1, max_size=12))
def test_every_group_is_dealt_and_training_is_served_first(names):
    dealt = split_groups(names, SHARES)
    assert dealt.keys() == names and set(dealt.values()) == set(["train", "test", "validation"][: len(names)])


@given(st.integers(3, 80), st.integers(0, 99))
def test_more_groups_move_only_those_that_were_lent_to_an_empty_split(count, seed):
    few, many = (split_groups((f"{seed} {n}" for n in range(each)), SHARES) for each in (count, 1000))
    moved = [split for name, split in few.items() if many[name] != split]
    assert len(moved) <= 2 and (not moved or min(Counter(few.values()).values()) == 1)
    assert all(abs(size - 100 * SHARES[split]) < 60 for split, size in Counter(many.values()).items())


windows = st.lists(st.tuples(st.sampled_from("ab"), st.integers(0, 30), st.none() | st.integers(1, 9)), max_size=8)


@given(windows, windows)
def test_footage_is_shared_exactly_where_windows_overlap(ours, theirs):
    def tasks(rows):
        return [task(id, video=video, start=start, end=n and start + n) for id, (video, start, n) in enumerate(rows)]

    def seconds(tasks):
        return {(each.video, second) for each in tasks for second in range(int(each.start), int(each.end or 99))}

    expected = [each for each in tasks(ours) if seconds([each]) & seconds(tasks(theirs))]
    assert sharing_footage(tasks(ours), tasks(theirs)) == expected
