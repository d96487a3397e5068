import pytest
import stand_ins as stand_in_models
import tiny_models as tiny
from hypothesis import settings
from support import trainable, write_rows, write_video

from vsrl.data_gen import GenerateOptions, generate
from vsrl.records import Task

SEEING = ["smolvlm", "qwen3_vl", "qwen2_5_vl"]
WITH_ADAPTERS = [*SEEING, "qwen3_5"]

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=150, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def own_folders(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("VSRL_CACHE", str(tmp_path_factory.mktemp("cache")))
        patch.setenv("XDG_DATA_HOME", str(tmp_path_factory.mktemp("home")))
        patch.delenv("OPENAI_API_KEY", raising=False)
        patch.delenv("OPENAI_BASE_URL", raising=False)
        yield


@pytest.fixture
def stand_ins(monkeypatch, tmp_path):
    stand_in_models.use(monkeypatch)
    monkeypatch.setenv("VSRL_CACHE", str(tmp_path / "cache"))


@pytest.fixture(scope="session")
def scene(tmp_path_factory):
    return stand_in_models.write_scene(tmp_path_factory.mktemp("scene") / "scene.mp4")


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
    for architecture in ("smolvlm", *tiny.BUILDERS):
        tiny.save(folder / architecture, architecture)
    return folder


@pytest.fixture(scope="session", params=SEEING)
def model(request, tiny_models):
    """The folder of a tiny model of each family in turn."""
    return str(tiny_models / request.param)


@pytest.fixture(scope="session")
def adapters(tiny_models, tmp_path_factory):
    """By family, the folder of an adapter that is not zero."""
    folder = tmp_path_factory.mktemp("adapters")
    for architecture in WITH_ADAPTERS:
        trainable(str(tiny_models / architecture)).network.save_pretrained(folder / architecture)
    return {architecture: str(folder / architecture) for architecture in WITH_ADAPTERS}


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
