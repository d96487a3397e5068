"""The prompts that eval/ gives for each benchmark, as lmms-eval or the publisher words them."""

import pytest
from support import ROOT

from vsrl import Task
from vsrl.envs import EnvSettings, RunningEpisode
from vsrl.eval.controls import controlled_setup, controlled_tasks
from vsrl.eval.options import EvalOptions
from vsrl.support import read_yaml

ASKED = "Why {choices}?\nA. rain\nB. snow"


def prompt_of(benchmark, video, file=None, **changes):
    options = EvalOptions(**read_yaml(ROOT / "eval" / f"{benchmark}.yaml") | changes, model="any", uniform=4)
    task = Task(id="q", video=str(video), question="Why {choices}?", choices=["rain", "snow"], subtitles=file)
    [task] = controlled_tasks([task], options)
    return RunningEpisode(controlled_setup(EnvSettings(), options), task).observation.text.partition("\n")[2]


@pytest.mark.parametrize(
    ("benchmark", "expected"),
    [
        ("nextqa", ASKED),
        ("egoschema", f"{ASKED}\nAnswer with the option's letter from the given choices directly."),
        ("lvbench", "Why {choices}?\n(A) rain\n(B) snow\nAnswer the question with the option letter"),
        ("mlvu", "Why {choices}?\n(A) rain\n(B) snow\nOnly give the best option.\nBest option: ("),
    ],
)
def test_the_instruction_follows_the_choices(benchmark, expected, video):
    assert prompt_of(benchmark, video) == expected


def test_video_mme_shows_the_subtitles_of_the_sampled_frames_alone(video, tmp_path):
    cues = [f"{n}\n00:00:0{n},500 --> 00:00:0{n + 1},400\nline {n}\n" for n in range(1, 8)]
    (tmp_path / "a.srt").write_text("\n".join(cues))
    prompt = prompt_of("videomme", video, str(tmp_path / "a.srt"), subtitles=True)
    assert prompt.startswith("This video's subtitles are listed below:\nline 1\nline 5\nSelect the best answer to")
    assert prompt.endswith(f"of the correct option.\n{ASKED}\nThe best answer is:")
