import pytest
from hypothesis import given
from hypothesis import strategies as st

from vsrl import Task
from vsrl.rewards.grading import grade
from vsrl.rewards.grading.choice import read_choice

CHOICES = ["a red ball", "the dog", "walk away", "walk away quickly", "nothing"]
WAYS = ["{}", "({})", "{}.", "**{}**", "The correct answer is ({}).", "Answer: {}", "Option {} is right."]
WAYS += [r"\boxed{{{}}}", "I think it is {}, because a cart passes.", "The answer is E. Wait, the answer is {}."]
WAYS += ["<answer>{}</answer>", '```json\n{{"answer": "{}", "reason": "not F"}}\n```', r"$\boxed{{{}}}$"]


@given(st.sampled_from(WAYS), st.sampled_from("ABCDE"))
def test_ways_to_give_a_letter(way, letter):
    assert read_choice(way.format(letter), CHOICES) == letter


@pytest.mark.parametrize(
    ("response", "letter"),
    [
        ("The dog.", "B"),
        ("B. the dog", "B"),
        ("b", "B"),
        ("They walk away quickly.", "D"),
        ("A man follows the dog.", "B"),
        ("The answer is B, not C.", "B"),
        ("B or C", None),
        ("Both B and C", None),
        ("A, B, C", None),
        ("The dog, or a red ball", None),
        ("It is not B.", None),
        ("Anything except B", None),
        ("Something other than B", None),
        ("I cannot tell from the video.", None),
        ("F", None),
        ("", None),
    ],
)
def test_choices(response, letter):
    assert read_choice(response, CHOICES) == letter


@pytest.mark.parametrize("choices", [["$5", "€5"], ["in the box", "on the box"], ["-3", "3"], ["a cup", "cups"]])
def test_choices_that_differ_by_little_are_told_apart(choices):
    assert [read_choice(choice, choices) for choice in choices] == ["A", "B"]


def verdicts(response, answer="B", question="What happens?", choices=("it tips over", "it burns down", "it is lit")):
    return grade(Task(id="q", video="v", question=question, choices=choices, answer=answer), response)[1:3]


@pytest.mark.parametrize(
    ("expected", "responses"),
    [
        (
            (True, True),
            ["The wax shrinks. Which fits?\n\nB", "The wax shrinks, so the best option is:\nB. it burns down"],
        ),
        ((True, True), ["答案是B。", "我选B", "Die richtige Antwort ist B.", "A. Actually, it is B.", "B [3, 8]"]),
        (
            (False, True),
            ["B. it burns down\n\nThat rules out A and C.", "The answer is B. Option C is another clip."],
        ),
        ((False, True), ["B, because the wax shrinks", "B. It actually melts.", "B. The flame does not go out."]),
        ((False, False), ["答案不是 B", "A或B", "Nicht B", "B ist falsch", "Не B", "The wrong one is:\nB", "AB"]),  # noqa: RUF001
        ((False, False), ["Hm.\nA\nB", "It is B or C.", "B. Or perhaps C.", "B. Actually, it is C.", "Not:\nB"]),
    ],
)
def test_the_final_choice_is_paid_and_one_in_prose_is_reported(expected, responses):
    assert {response: verdicts(response) for response in responses} == dict.fromkeys(responses, expected)


@given(st.sets(st.sampled_from("ABC"), min_size=1), st.sampled_from(["", ", ", " and ", " ", " or "]))
def test_choices_that_are_all_needed_are_all_needed(letters, between):
    is_right = letters == {"A", "C"} and between != " or "
    assert verdicts(between.join(sorted(letters)), answer="A, C") == (is_right, is_right)


@pytest.mark.parametrize(("word", "names"), [("Option", "12"), ("Caption", "AB"), ("Clip", "12")])
def test_a_choice_may_be_given_by_the_name_that_the_question_has_for_it(word, names):
    lines = [f"{word} {name}: A kite {verb}." for name, verb in zip(names, ("sinks", "climbs"), strict=True)]
    asked = {"question": "\n".join(["Which fits?", *lines]), "answer": lines[1], "choices": ()}
    for name, line, is_right in zip(names, lines, (False, True), strict=True):
        assert {verdicts(said, **asked) for said in (name, f"{word} {name}", line)} == {(is_right, is_right)}
