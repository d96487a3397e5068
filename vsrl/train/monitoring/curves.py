"""A run's log as a picture."""

import math
import re
from collections.abc import Iterator
from pathlib import Path
from statistics import fmean
from typing import Any, NamedTuple

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from vsrl.support import replacing

PANELS = {
    "Validation": r"validation/(?:family/)?((?<=family/).+|accuracy)",
    "Rewards": r"(reward)|rewards/(.+)/mean",
    "Accuracy by family": r"(accuracy)|accuracy/family/(.+)",
    "Accuracy by length": r"accuracy/length/(.+)",
    "Calls in an episode": r"calls/(.+)",
    "Shares": r"episodes/(invalid_turns|truncated|failed|used_tools)|groups/(no_signal)",
    "Entropy and KL": r"(entropy|kl)",
    "Curriculum": r"(stage)",
    "Loss": r"(loss)",
    "Seconds a step": r"seconds/(.+)",
}
UNSMOOTHED = ("Validation", "Curriculum")
OF_PARTS = ("Validation", "Accuracy by family", "Accuracy by length")  # their lines share out the episodes
COLUMNS, MOST_LINES = 4, 10
# One small batch often has no question that needs a given tool, which would then seem to have died out.
LEAST_EPISODES = 128

Entries = list[dict[str, Any]]


class Panel(NamedTuple):
    steps: list[int]
    lines: dict[str, np.ndarray]  # by label, a value for each step, or NaN
    episodes: float  # in a mean step, or 0 if the log does not say
    width: int  # the steps that make a point


def curves(entries: Entries) -> dict[str, dict[str, list[list[float]]]]:
    """By panel and by line: the steps of its points, and their values, which are moving means."""
    return {
        name: {label: _moving_means(panel.steps, values, panel.width) for label, values in panel.lines.items()}
        for name, panel in _panels(entries)
    }


def captions(entries: Entries) -> dict[str, str]:
    """By panel, what makes a point."""
    found = {}
    for name, panel in _panels(entries):
        steps = f"the mean of {panel.width} logged steps" if panel.width > 1 else "one logged step"
        episodes = f", with {panel.width * panel.episodes:,.0f} episodes{' in all' * (name in OF_PARTS)}"
        found[name] = f"A point is {steps}{episodes if panel.episodes else ''}."
    return found


def plot_curves(entries: Entries, title: str, path: Path) -> None:
    panels, notes = curves(entries), captions(entries)
    columns, rows = min(len(panels), COLUMNS) or 1, math.ceil(len(panels) / COLUMNS) or 1
    figure = Figure(figsize=(4 * columns, 3 * rows + 0.3), layout="constrained")
    figure.suptitle(f"{title}, by step")
    for number, (name, lines) in enumerate(panels.items(), start=1):
        axes = figure.add_subplot(rows, columns, number, title=name)
        for label, (steps, values) in lines.items():
            axes.plot(steps, values, marker="." if len(steps) < 15 else "", label=label.replace("$", r"\$").strip("_"))
        axes.set_xlabel(notes[name], fontsize="x-small")
        axes.xaxis.set_major_locator(MaxNLocator(6, integer=True))
        axes.legend(fontsize="small")
        axes.grid(alpha=0.3)
    with replacing(path) as staged:
        figure.savefig(staged, dpi=90)


def _panels(entries: Entries) -> Iterator[tuple[str, Panel]]:
    for name, pattern in PANELS.items():
        if logged := [(entry, figures) for entry in entries if (figures := _figures(entry, pattern))]:
            labels = list(dict.fromkeys(label for _, figures in logged for label in figures))[:MOST_LINES]
            lines = {label: np.array([figures.get(label, math.nan) for _, figures in logged]) for label in labels}
            count = "validation/count" if name == "Validation" else "episodes/count"
            episodes = fmean(entry.get(count) or 0 for entry, _ in logged)
            width = 1 if name in UNSMOOTHED else _width(len(logged), episodes)
            yield name, Panel([entry["step"] for entry, _ in logged], lines, episodes, width)


def _figures(entry: dict[str, Any], pattern: str) -> dict[str, float]:
    return {
        next(filter(None, match.groups())): value
        for key, value in entry.items()
        if isinstance(value, int | float) and math.isfinite(value) and (match := re.fullmatch(pattern, key))
    }


def _width(steps: int, episodes: float) -> int:
    if episodes:
        return min(max(math.ceil(LEAST_EPISODES / episodes), steps // 20), steps)
    return 1 if steps < 15 else min(steps // 6, 200)


def _moving_means(steps: list[int], values: np.ndarray, width: int) -> list[list[float]]:
    """Of the values that each window has. A family is missing from the steps that drew none of its questions."""
    places, sums, counts = (
        np.convolve(x, np.ones(width), "valid") for x in (steps, np.nan_to_num(values), ~np.isnan(values))
    )
    return [(places[counts > 0] / width).tolist(), (sums[counts > 0] / counts[counts > 0]).tolist()]
