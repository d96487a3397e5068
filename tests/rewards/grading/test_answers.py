import pytest
from hypothesis import given
from hypothesis import strategies as st

from vsrl.rewards.grading.answers import parse_choice, parse_open

CHOICES = ["a red ball", "the dog", "walk away", "walk away quickly", "nothing"]
WAYS = [
    *(
        "{}",
        "({})",
        "{}.",
        "**{}**",
        "The correct answer is ({}).",
        "Answer: {}",
        "Option {} is right.",
        r"\boxed{{{}}}",
    ),
    *("I think it is {}, because a cart passes.", "The answer is E. Wait, the answer is {}.", "<answer>{}</answer>"),
]


@given(st.sampled_from(WAYS), st.sampled_from("ABCDE"))
def test_ways_to_give_a_letter(way, letter):
    assert parse_choice(way.format(letter), CHOICES) == letter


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
        ("A, B, C", None),
        ("The dog, or a red ball", None),
        ("It is not B.", None),
        ("I cannot tell from the video.", None),
        ("F", None),
        ("", None),
    ],
)
def test_choices(response, letter):
    assert parse_choice(response, CHOICES) == letter


@pytest.mark.parametrize(
    ("response", "like", "normal"),
    [
        ("7", "7", "7"),
        ("**Seven**.", "7", "7"),
        ("7.0", "7", "7"),
        ("At 12s the sign shows 7.", "7", "7"),
        ("17", "7", "17"),
        ("-7", "7", "-7"),
        ("7 or 8", "7", None),
        ("7, 8", "7", None),
        ("7\n8", "7", None),
        ("Maybe 7", "7", None),
        ("It is not 7.", "7", None),
        ("Sorry, I don't know.", "7", None),
        ("Yes, it is.", "yes", "yes"),
        ("No, it is not there.", "yes", "no"),
        ("yes no", "yes", None),
        ("The ball is red.", "red", "red"),
        ("red or blue", "red", None),
        ("red, blue", "red", "red blue"),
        ("To the top-left.", "top left", "top left"),
    ],
)
def test_open_answers(response, like, normal):
    assert parse_open(response, "What about the ball at 12s?", like) == normal


@given(
    st.lists(st.integers(0, 999), min_size=2, max_size=5, unique=True), st.sampled_from([", ", " or ", " ", "/", "\n"])
)
def test_listing_numbers_gives_none_of_them(numbers, between):
    assert parse_open(between.join(map(str, numbers)), "How many?", "3") is None


@given(st.text(min_size=1).filter(str.strip), st.text())
def test_the_truth_is_always_an_answer_and_no_text_crashes(truth, response):
    assert parse_open(truth, "What?", truth) is not None
    parse_open(response, "What?", truth)
    assert parse_choice(response, CHOICES) in (None, *"ABCDE")
