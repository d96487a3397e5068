"""The figures of the manual are those of the files in results/."""

import json
import re
import runpy
import shutil

import pytest
from support import ROOT

from vsrl.support import read_json, read_yaml

RESULTS = ROOT / "results"
PAGES = runpy.run_path(str(RESULTS / "pages.py"))
RUN = runpy.run_path(str(RESULTS / "run.py"))["run"]


@pytest.mark.parametrize("page", PAGES["PAGES"], ids=lambda page: page.name)
def test_a_page_agrees_with_the_files(page):
    assert PAGES["rendered"](page.read_text()) == page.read_text()


@pytest.mark.parametrize("page", ["README.md", "docs/rl.md"])
def test_it_does_not_once_a_figure_is_edited(page, tmp_path):
    edited = shutil.copytree(RESULTS, tmp_path / "results")
    result = read_json(edited / "rl.json")
    result["figures"]["grpo"]["accuracy"] -= 0.01
    (edited / "rl.json").write_text(json.dumps(result))
    text = (ROOT / page).read_text()
    assert PAGES["rendered"](text, edited) != text


def unsourced_numbers(text):
    """Those in its sentences and tables, other than years, versions and the level of the intervals."""
    text = PAGES["TABLE"].sub("", PAGES["FIGURE"].sub("", text))
    text = re.sub(r"```.*?```|`[^`]*`|<[^>]*>|Python 3\.\d+|95% interval|\b20\d\d\b(?!%)", "", text, flags=re.DOTALL)
    return re.findall(r"(?<![\w.-])\d[\d.,]*%?", text)


@pytest.mark.parametrize("page", ["README.md", "docs/results.md"])
def test_a_page_of_results_has_no_figure_of_its_own(page):
    text = (ROOT / page).read_text()
    assert unsourced_numbers(text) == []
    assert unsourced_numbers(f"{text}It scores 63% in 9 minutes.") == ["63%", "9"]


def test_each_file_is_of_an_experiment_as_it_now_stands():
    experiments = read_yaml(RESULTS / "experiments.yaml")
    assert all(read_json(x)["commands"] == experiments[x.stem]["commands"] for x in RESULTS.glob("*.json"))


def test_an_experiment_goes_on_from_the_command_that_stopped(tmp_path):
    counts, copies = "open('runs.txt', 'a').write('1')", "open('out.json', 'w').write(open('in.json').read())"
    experiment = {"commands": [f'python -c "{code}"' for code in (counts, copies)], "files": {"own": "out.json"}}
    with pytest.raises(SystemExit, match="mine stopped"):
        RUN("mine", experiment, tmp_path)
    (tmp_path / "in.json").write_text('{"right": 0.123456}')
    assert RUN("mine", experiment, tmp_path)["figures"] == {"own": {"right": 0.1235}}
    assert (tmp_path / "runs.txt").read_text() == "1"
