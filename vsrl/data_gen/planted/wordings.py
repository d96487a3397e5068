"""Other ways to word some families' questions. They are model-written, and no two splits share one."""

import random
from collections.abc import Mapping

DEALT_TO = ["train", "train", "validation", "train", "test"]  # the wordings of a family, in turn
OPENINGS = [
    "",
    "",
    "",
    "Quick question. ",
    "Look at the video. ",
    "I can't tell. ",
    "Help me out. ",
    "About this clip: ",
]
TIMES = ["{}s", "{} s", "{} seconds", "second {}", "0:{:02}", "the {}-second mark", "00:{:02}"]
MOMENTS = [
    "at {time}",
    "at {time}",
    "around {time}",
    "at about {time}",
    "{seconds} seconds in",
    "{seconds}s into the video",
]
SPANS = ["between {} and {}", "from {} to {}", "somewhere from {} to {}", "after {} and before {}", "from {} until {}"]

WORDINGS = {
    "read": [
        "What number is on the sign {when}?",
        "{when}, which digit does the sign show?",
        "Which number can be read on the sign {when}?",
        "Read the sign that is up {when}.",
        "A sign comes up {when}. What is written on it?",
        "There is a sign {when}. What does it say?",
        "Tell me the digit on the card {when}.",
        "{when} a number is displayed. Which?",
        "Pause {when} and read the number.",
        "Give the number that the sign carries {when}.",
        "What digit do you see {when}?",
        "I need the figure on the placard {when}.",
        "Stop the video {when}: what is the digit?",
        "Can you make out the number shown {when}?",
        "{when}, what does the placard read?",
        "The sign {when} has which number?",
        "Look {when}. What numeral is on screen?",
        "What is printed on the sign that appears {when}?",
        "Which digit appears {when}?",
        "Could you tell me which figure is on the card {when}?",
    ],
    "corner": [
        "What number is on the small sign at the {corner} {when}?",
        "{when}, which digit is in the {corner} corner?",
        "Which number can be read at the {corner} {when}?",
        "Read the little sign in the {corner} {when}.",
        "Four signs come up {when}. What is written on the {corner} one?",
        "There are several signs {when}. What does the {corner} one say?",
        "Tell me the digit on the {corner} card {when}.",
        "{when} four numbers are displayed. Which is at the {corner}?",
        "Pause {when} and read the number in the {corner} of the picture.",
        "Give the number that the {corner} sign carries {when}.",
        "In the {corner}, what digit do you see {when}?",
        "I need the figure on the {corner} placard {when}.",
        "Stop the video {when}: what is the digit in the {corner} part?",
        "Can you make out the tiny number shown {corner} {when}?",
        "{when}, what does the small placard at the {corner} read?",
        "The {corner} sign {when} has which number?",
        "Look {when}. What numeral is at the {corner} of the screen?",
        "What is printed on the small sign that appears in the {corner} {when}?",
        "Which digit appears {when} in the {corner} quarter?",
        "Could you tell me which figure is in the {corner} corner {when}?",
    ],
    "flash": [
        "What colour is the ball that shows {when}?",
        "{when}, a ball flashes up. What color is it?",
        "Which colour does the ball seen {when} have?",
        "Name the colour of the ball that appears {when}.",
        "A ball comes up briefly {when}. What is its colour?",
        "There is a circle {when}. Which colour?",
        "Tell me the color of the disc {when}.",
        "{when} a dot is displayed. What colour?",
        "Watch {when} and give the ball's colour.",
        "Give the color of the circle that pops up {when}.",
        "What colour of ball do you see {when}?",
        "I need the colour of the round thing {when}.",
        "Check the video {when}: what colour is the ball?",
        "Can you catch the colour of the dot that blinks {when}?",
        "{when}, what color is the disc that turns up?",
        "The ball {when} is which colour?",
        "Search {when}. What color is the circle on screen?",
        "What is the colour of the disc that is visible for a moment {when}?",
        "Which colour flashes {when}?",
        "Could you tell me the colour of the ball shown {when}?",
    ],
    "steady": [
        "What colour is the ball that is there all the time?",
        "One ball never leaves. What color is it?",
        "Which colour does the ever-present ball have?",
        "Name the colour of the ball that stays from start to end.",
        "A ball is on screen for the whole clip. What is its colour?",
        "There is a circle throughout the video. Which colour?",
        "Tell me the color of the disc that is always visible.",
        "A dot is displayed all along. What colour?",
        "Give the colour of the ball that does not go away.",
        "Give the color of the circle that never disappears.",
        "What colour of ball do you see in every frame?",
        "I need the colour of the round thing that stays put.",
        "Check the video: what colour is the permanent ball?",
        "Can you see the colour of the dot that remains?",
        "All through the video, what color is the disc?",
        "The ball that is constantly in view is which colour?",
        "What color is the circle, the whole time?",
        "What is the colour of the disc that lasts to the end?",
        "Which colour is the ball?",
        "Could you tell me the colour of the ball that is always there?",
    ],
    "needle": [
        "What number is beside the {thing}?",
        "Find the {thing}. Which digit is next to it?",
        "Which number goes with the {thing}?",
        "Read the sign by the {thing}.",
        "One {thing} comes up. What is written beside it?",
        "There is one {thing}. What does its sign say?",
        "Tell me the digit on the card near the {thing}.",
        "A number is displayed with the {thing}. Which?",
        "Look for the {thing} and read the number.",
        "Give the number that stands by the {thing}.",
        "What digit do you see next to the {thing}?",
        "I need the figure on the placard beside the {thing}.",
        "When the {thing} shows, what is the digit?",
        "Can you make out the number shown with the {thing}?",
        "By the {thing}, what does the placard read?",
        "The sign of the {thing} has which number?",
        "Spot the {thing}. What numeral is on screen?",
        "What is printed on the sign that appears with the {thing}?",
        "Which digit appears together with the {thing}?",
        "Could you tell me which figure is next to the {thing}?",
    ],
}


def reworded(family: str, split: str, slots: Mapping[str, int | str], rng: random.Random) -> str:
    """The slots are a `time`, or a `start` and an `end`, in whole seconds, and perhaps a `corner`; or a `thing`."""
    wordings = [text for index, text in enumerate(WORDINGS[family]) if DEALT_TO[index % len(DEALT_TO)] == split]
    form = rng.choice(TIMES)

    def spelt(name: str) -> str:
        return (form if int(slots[name]) < 60 else TIMES[0]).format(slots[name])

    when = ""
    if "time" in slots:
        when = rng.choice(MOMENTS).format(time=spelt("time"), seconds=slots["time"])
    elif "start" in slots:
        when = rng.choice(SPANS).format(spelt("start"), spelt("end"))
    text = rng.choice(wordings).format(when=when, corner=slots.get("corner"), thing=slots.get("thing"))
    return rng.choice(OPENINGS) + text[0].upper() + text[1:]
