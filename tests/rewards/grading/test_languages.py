"""No denial, bound or change of unit earns the reward, even where the question has the very same words."""

from hypothesis import given, settings
from hypothesis import strategies as st

from vsrl import Task
from vsrl.rewards.grading import grade

# Many of these words are in no list of the grader's.
LANGUAGES = {
    "English": {
        "frames": ["{}", "It is {}.", "The answer is {}.", "Answer: {}", "<answer>{}</answer>", r"\boxed{{{}}}"],
        "denials": ["not {}", "never {}", "anything but {}", "hardly {}", "far from {}", "{} is wrong", "no {}"],
        "bounds": ["more than {}", "under {}", "at least {}", "up to {}", "{} or more", "{}+", "≥ {}", "{} at most"],
        "units": ["{} minutes", "{} hours", "{} km", "{} thousand", "{}%", "{} dozen", "{} ms", "{} fortnights"],
        "counts": ["How many cars pass?", "How many cars are not red, at least in part, and stop more than once?"],
        "times": ["When does it stop?", "When, in the first minutes, is it not under the bridge?"],
        "colours": ["What colour is it?", "What colour is the car that is not moving?"],
        "texts": ["red", "blue"],
    },
    "German": {
        "frames": ["{}", "Es ist {}.", "Die Antwort ist {}.", "Answer: {}", "<answer>{}</answer>"],
        "denials": ["nicht {}", "keine {}", "niemals {}", "keinesfalls {}", "{} nicht", "alles außer {}"],
        "bounds": ["mehr als {}", "unter {}", "mindestens {}", "bis zu {}", "{} oder mehr", "knapp {}", "ab {}"],
        "units": ["{} Minuten", "{} Stunden", "{} Tage", "{} Tausend", "{} Prozent", "{} Millionen", "{} Dutzend"],
        "counts": ["Wie viele Autos?", "Wie viele Autos sind nicht rot und halten mehr als einmal?"],
        "times": ["Wann hält es?", "Wann ist es nicht unter der Brücke?"],
        "colours": ["Welche Farbe?", "Welche Farbe hat das Auto, das nicht fährt?", "Ist es rot oder nicht blau?"],
        "texts": ["rot", "blau"],
    },
    "Chinese": {
        "frames": ["{}", "是{}。", "答案是{}", "Answer: {}", "<answer>{}</answer>"],
        "denials": ["不是{}", "没有{}", "并非{}", "绝不是{}", "除了{}", "{}不对"],
        "bounds": ["超过{}", "至少{}", "{}以上", "{}多", "不到{}", "少于{}", "{}或更多"],
        "units": ["{}分钟", "{}小时", "{}万", "{}千", "{}天", "{}公里", "百分之{}"],
        "counts": ["有几个人?", "有多少人不是站在桌上的?"],
        "times": ["什么时候?", "车什么时候没有在前面?"],
        "colours": ["什么颜色?", "不是很大的球是什么颜色?", "是不是红色还是蓝色?"],
        "texts": ["红色", "蓝色"],
    },
}


@st.composite
def trials(draw):
    """A task, a right answer to it, and that answer denied, bounded or in another unit."""
    language = LANGUAGES[draw(st.sampled_from(list(LANGUAGES)))]

    def one_of(*kinds):
        return draw(st.sampled_from([each for kind in kinds for each in language[kind]]))

    number = draw(st.integers(2, 500))
    changes = one_of("denials", "bounds", "units")
    match draw(st.sampled_from(["count", "time", "span", "text", "choice"])):
        case "count":
            row, said = {"question": one_of("counts"), "answer": number}, str(number)
        case "time":
            row, said = {"question": one_of("times"), "answer": f"{number}s"}, str(number)
        case "span":
            row, said = {"question": one_of("times"), "answer": [number, 2 * number]}, f"{number}-{2 * number}"
        case "text":
            said, changes = one_of("texts"), one_of("denials")
            row = {"question": one_of("colours"), "answer": said}
        case _:
            row = {"question": one_of("colours"), "choices": language["texts"], "answer": "B"}
            said, changes = draw(st.sampled_from(["B", language["texts"][1]])), one_of("denials")
    frame = one_of("frames")
    return Task(id="q", video="v", **row), frame.format(said), frame.format(changes.format(said))


@settings(max_examples=1500)
@given(trials())
def test_an_answer_is_paid_and_no_change_to_its_meaning_is(trial):
    task, right, changed = trial
    assert grade(task, right).strict
    assert not grade(task, changed).strict
