import pytest
from hypothesis import given
from hypothesis import strategies as st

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
