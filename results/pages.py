"""Write the figures of the files here into the README and the manual.

A figure in a sentence is a link to its file, whose title is its place there:

    [97%](results/quickstart.json "grpo/accuracy")

A table follows a comment that names its kind and its files, as in `<!-- results: scores rooms receipts -->`.
"""

import functools
import json
import operator
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

HERE = Path(__file__).resolve().parent
PAGES = [HERE.parent / "README.md", *sorted((HERE.parent / "docs").glob("*.md"))]
FIGURE = re.compile(r'\[-?[\d,]+(?:\.(\d+))?(%?)\](\((?:\.\./)?results/([\w-]+)\.json "([^"]+)"\))')
TABLE = re.compile(r"(<!-- results: (\w+) ([^>]*) -->\n\n)(?:\|.*\n)*")
POLICIES = ("base", "commonest", "uniform", "no_tools", "blank_frames", "sft", "grpo")

Results = dict[str, dict[str, Any]]
Table = list[list[str]]


def rendered(text: str, folder: Path = HERE) -> str:
    def read(name: str) -> dict[str, Any]:
        return dict(json.loads((folder / f"{name}.json").read_text()))

    def figure(match: re.Match[str]) -> str:
        decimals, percent, link, name, place = match.groups()
        result = read(name)
        value = functools.reduce(operator.getitem, place.split("/"), result | result["figures"])
        return f"[{value:,.{len(decimals or '')}{percent or 'f'}}]{link}"

    def table(match: re.Match[str]) -> str:
        head, *rows = TABLES[match[2]]({name: read(name) for name in match[3].split()})
        return match[1] + "".join(f"| {' | '.join(row)} |\n" for row in (head, ["---"] * len(head), *rows))

    return TABLE.sub(table, FIGURE.sub(figure, text))


def scores(results: Results) -> Table:
    """A row for each run of `learn`, and a column for each of its policies."""
    policies = [x for x in POLICIES if any(x in each["figures"] for each in results.values())]
    rows = [[name, *(_score(each["figures"].get(x, {})) for x in policies)] for name, each in results.items()]
    return [["set", *(f"`{policy}`" for policy in policies)], *rows]


def families(results: Results) -> Table:
    """A row for each policy, and a column for each family of questions."""
    policies = {row: x for each in results.values() for row, x in each["figures"].items() if x.get("families")}
    names = list(next(iter(policies.values()))["families"])
    rows = [
        [f"`{row}`", _score(x, True), *(f"{x['families'][name]:.0%}" for name in names), _calls(x["calls"])]
        for row, x in policies.items()
    ]
    return [["policy", "right", *(f"`{name}`" for name in names), "calls in an episode"], *rows]


def runs(results: Results) -> Table:
    keys = ("commit", "processor", "minutes", "peak_gb")
    rows = [[name, *(str(each[key]) for key in keys)] for name, each in results.items()]
    return [["experiment", "commit", "processor", "minutes", "peak GB"], *rows]


def speedups(results: Results) -> Table:
    """A row for each job that benchmarks/commands.py sets beside a peer."""
    [timed] = [each["figures"]["timed"] for each in results.values()]
    rows = [
        [f"`{job}`", f"{each['peer']:.1f} s", f"{each['vsrl']:.1f} s", f"**{timed['speedups'][job]:.1f}**"]
        for job, each in timed["seconds"].items()
    ]
    return [["job", "peer", "vsrl", "times as fast"], *rows]


def growth(results: Results) -> Table:
    [timed] = [each["figures"]["timed"] for each in results.values()]
    rows = [[f"`{job}`", *(f"{x:.2f}" for x in each.values())] for job, each in timed["growth"].items()]
    return [["seconds", "command", "command, ten times the input", "function", "function, ten times the input"], *rows]


def _score(figures: dict[str, Any], with_interval: bool = False) -> str:
    if not figures:
        return "not run"
    score = f"**{figures['accuracy']:.0%}**" if figures.get("exported") else f"{figures['accuracy']:.0%}"
    return score + " ({:.0f} to {:.0f})".format(*(100 * x for x in figures["ci95"])) if with_interval else score


def _calls(calls: dict[str, float]) -> str:
    return ", ".join(f"`{tool}` {mean:.1f}" for tool, mean in calls.items() if round(mean, 1)) or "none"


TABLES: dict[str, Callable[[Results], Table]] = {
    each.__name__: each for each in (scores, families, runs, speedups, growth)
}

if __name__ == "__main__":
    for page in PAGES:
        page.write_text(rendered(page.read_text()))
