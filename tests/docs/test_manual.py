"""The manual names everything, its links lead somewhere, and its examples run."""

import functools
import io
import re
import runpy
import shlex
import shutil
from pathlib import Path

import pytest
import yaml
from stand_ins import MODELS, Street
from support import ROOT, scripted, vsrl

import vsrl as package
from vsrl import rewards
from vsrl.agent import actor, roll_out
from vsrl.data_gen.footage import families as tracked
from vsrl.data_gen.planted import families
from vsrl.envs.settings import EnvSettings, Overview
from vsrl.importers import IMPORTERS
from vsrl.memory import MemorySettings
from vsrl.perception import PerceptionSettings
from vsrl.records import Task
from vsrl.support.config import read_yaml
from vsrl.tools.tool import BUILT_IN
from vsrl.train.options import CurriculumOptions

DOCS = ROOT / "docs"
PAGES = [ROOT / "README.md", *DOCS.glob("*.md")]
# Later pages use what earlier ones made.
IN_ORDER = ["rl", "training", "environment", "evaluation", "benchmarks", "export", "rewards", "extending", "python"]
IN_ORDER += ["perception", "generating", "predict", "scaling"]


def examples(page):
    return re.findall(r"^```(sh|python|yaml)\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)


def test_the_page_of_commands_is_up_to_date():
    assert runpy.run_path(str(DOCS / "commands.py"))["page"]() == (DOCS / "commands.md").read_text()


def test_every_tool_reward_and_key_is_in_the_manual():
    code = " ".join(x for page in PAGES for x in re.findall(r"```.*?```|`[^`]+`", page.read_text(), re.DOTALL))
    sections = (EnvSettings, Overview, PerceptionSettings, MemorySettings, CurriculumOptions, Task)
    names = {*BUILT_IN, *rewards.__all__, *package.__all__, *families.FAMILIES, *tracked.TRACKED_FAMILIES, *IMPORTERS}
    names |= {key for section in sections for key in section.model_fields}
    names |= {option for _, options in BUILT_IN.values() for option in options}
    missing = names - set(re.findall(r"[\w-]+", code))
    assert not missing


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)# ]*)#?([^) ]*)[^)]*\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_readme_leads_to_a_page_and_no_paragraph_joins_a_table(page):
    assert page.name == "README.md" or f"(docs/{page.name})" in PAGES[0].read_text()
    assert not re.search(r"^\|.*\|\n[^|\n]", page.read_text(), re.MULTILINE)


def test_the_examples_run(tiny_models, video, stand_ins, tmp_path, monkeypatch):
    """As written, in one process, with flags added for a tiny model and little data."""
    assert {page.stem for page in DOCS.glob("*.md") if examples(page)} == {*IN_ORDER, "guide", "footage"}
    for folder in ("data_gen", "envs", "eval", "recipes"):
        shutil.copytree(ROOT / folder, tmp_path / folder)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setitem(families.FAMILIES, "size", None)  # so that it is removed again
    for copy in ("footage/a.mp4", "nextqa/videos/7.mp4"):
        Path(copy).parent.mkdir(parents=True)
        shutil.copy(video, copy)
    Path("nextqa/val.csv").write_text("video,question,answer,qid,type,a0,a1,a2,a3,a4\n7,why,0,1,CW,a,b,c,d,e\n")
    Path("envs/memory.yaml").write_text(repr(read_yaml(ROOT / "envs" / "memory.yaml") | {"perception": MODELS}))
    engine = scripted(lambda row: ["Action: seek(3)", f"Answer: {row % 4 + 1}"])  # a random model is never right
    monkeypatch.setattr(actor, "roll_out", functools.partial(roll_out, engine_class=engine))
    one_step = ["--max_steps=1", "--gradient_accumulation_steps=1", "--bf16=false"]
    small = {
        "generate": ["--train=4", "--validation=1", "--test=2", "--size=128", "--families", "count"],
        "sft": ["--model", tiny_models / "qwen3_vl", *one_step],
        "rft": ["--rounds=1", "--top-k=1000", "--rewards", "accuracy", *one_step],
        "grpo": ["--max_completion_length=2", *one_step],
    }
    for page in IN_ORDER:
        for language, text in examples(DOCS / f"{page}.md"):
            if file := re.match(r"# (\w+\.(py|yaml))\n", text):
                Path(file[1]).write_text(text)
            elif language == "python":
                Path("script.py").write_text(with_tiny_model(text, tiny_models))
                runpy.run_path("script.py", run_name="__main__")
            elif language == "sh":
                run_lines(text, small)
    assert all(Path("runs", made).exists() for made in ("report.html", "mine-export/tools/mine.py", "large/vsrl.json"))


def test_the_first_two_guides_run(tiny_models, stand_ins, tmp_path, monkeypatch):
    for folder in ("data_gen", "envs", "recipes"):
        shutil.copytree(ROOT / folder, tmp_path / folder)
    monkeypatch.chdir(tmp_path)
    for seed, name in enumerate("abc"):
        Street(seed, 32).write(Path(f"footage/{name}.mp4"))
    for file, changes in {"envs/tracks.yaml": {"perception": MODELS}, "data_gen/footage.yaml": {"train": 20}}.items():
        Path(file).write_text(yaml.dump(read_yaml(ROOT / file) | changes))
    tables = re.findall(r"```csv\n(.*?)```", (DOCS / "guide.md").read_text(), re.DOTALL)
    for name, table in zip(["questions.csv", "new.csv"], tables, strict=True):
        Path(name).write_text(table)
    engine = scripted(lambda row: ["Answer: 2"])  # a random model's turns are all cut off
    monkeypatch.setattr(actor, "roll_out", functools.partial(roll_out, engine_class=engine))
    monkeypatch.setattr("sys.stdin", io.StringIO("seek(3)\nanswer 2\nanswer left\nanswer a cup\n"))
    small = {"sft": ["--model", tiny_models / "smolvlm", "--max_steps=1", "--bf16=false"], "eval": ["--limit=2"]}
    small["learn"] = ["--model", tiny_models / "smolvlm", "--grpo", "max_steps=1", "gradient_accumulation_steps=1"]
    small["learn"] += ["--search", "rounds=1", "looks=2", "--sft", "max_steps=1"]
    for _, text in examples(DOCS / "guide.md") + examples(DOCS / "footage.md"):
        if "questions.csv answers.csv" in text:  # the step at which the user labels
            Path("answers.csv").write_text(Path("answers.csv").read_text().replace("?,,", "?,3,", 1))
        run_lines(text, small)
    assert Path("runs/mine/sft-1/vsrl.json").exists()  # the first pass's, which the second has set aside
    assert all(
        Path("runs", x).exists() for x in ("mine.jsonl", "mine/report.html", "own/report.html", "own/export/vsrl.json")
    )


def with_tiny_model(script, tiny_models):
    small = "max_completion_length=4, max_steps=1, use_cpu=True, bf16=False, report_to=[]"
    script = script.replace("max_completion_length=2048, max_steps=100", small)
    script = script.replace("max_steps=2,", "max_steps=1, max_completion_length=2,")
    return script.replace("Qwen/Qwen3-VL-2B-Instruct", str(tiny_models / "qwen3_vl"))


def run_lines(text, more_flags):
    for line in text.replace("\\\n", " ").splitlines():
        name, *flags = as_command(shlex.split(line, comments=True))
        vsrl(name, *flags, *more_flags.get(name, ()))


def as_command(words):
    """A launch script is the command of its name."""
    if words[0] == "vsrl":
        return words[1:]
    place = next(place for place, word in enumerate(words) if word.endswith(".py"))
    assert Path(words[place]).exists()
    return [Path(words[place]).stem, *words[place + 1 :]]
