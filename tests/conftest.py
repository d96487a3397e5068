import pytest
from hypothesis import settings
from support import write_rows, write_video

from vsrl.data_gen import GenerateOptions, generate
from vsrl.models.tiny import save_tiny_model
from vsrl.records import Task

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=150, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def video(tmp_path_factory):
    return write_video(tmp_path_factory.mktemp("video") / "numbered.mp4")


@pytest.fixture(scope="session")
def task(video):
    return Task(id="q1", video=str(video), question="What number is on the sign?", answer="7")


@pytest.fixture(scope="session")
def tasks_file(video):
    rows = [{"id": f"q{n}", "video": video.name, "question": f"Question {n}?", "answer": "7"} for n in range(1, 5)]
    return write_rows(video.with_name("tasks.jsonl"), rows)


@pytest.fixture(scope="session")
def tiny_models(tmp_path_factory):
    folder = tmp_path_factory.mktemp("models")
    for family in ("smolvlm", "qwen3_vl"):
        save_tiny_model(folder / family, family)
    return folder


@pytest.fixture(scope="session", params=["smolvlm", "qwen3_vl"])
def model(request, tiny_models):
    """The folder of a tiny model of each family in turn."""
    return str(tiny_models / request.param)


@pytest.fixture(scope="session")
def smolvlm(tiny_models):
    return str(tiny_models / "smolvlm")


@pytest.fixture(scope="session")
def data(tmp_path_factory):
    """A small generated data set, with a short prompt so that byte-level models read it quickly."""
    folder = tmp_path_factory.mktemp("data")
    env = {"system_prompt": "Look.", "max_steps": 3, "max_turn_tokens": 48}
    generate(GenerateOptions(output=folder, env=env, train=16, validation=0, test=8, size=160, durations=[16]))
    return folder
