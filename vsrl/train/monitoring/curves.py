"""A run's log as a picture."""

import math
import re
from pathlib import Path
from typing import Any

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
COLUMNS, MOST_LINES = 4, 10


def curves(entries: list[dict[str, Any]]) -> dict[str, dict[str, list[list[float]]]]:
    """By panel and by line: its steps, and its values. Long lines are moving means."""
    return {
        name: {
            label: [_smoothed(each, exact=name == "Curriculum").tolist() for each in np.transpose(points)]
            for label, points in list(lines.items())[:MOST_LINES]
        }
        for name, pattern in PANELS.items()
        if (lines := _lines(entries, pattern))
    }


def plot_curves(entries: list[dict[str, Any]], title: str, path: Path) -> None:
    panels = curves(entries)
    columns, rows = min(len(panels), COLUMNS) or 1, math.ceil(len(panels) / COLUMNS) or 1
    figure = Figure(figsize=(4 * columns, 3 * rows + 0.3), layout="constrained")
    figure.suptitle(f"{title}, by step (long curves are moving means)")
    for number, (name, lines) in enumerate(panels.items(), start=1):
        axes = figure.add_subplot(rows, columns, number, title=name)
        for label, (steps, values) in lines.items():
            axes.plot(steps, values, marker="." if len(steps) < 15 else "", label=label.replace("$", r"\$").strip("_"))
        axes.xaxis.set_major_locator(MaxNLocator(6, integer=True))
        axes.legend(fontsize="small")
        axes.grid(alpha=0.3)
    with replacing(path) as draft:
        figure.savefig(draft, dpi=90)


def _lines(entries: list[dict[str, Any]], pattern: str) -> dict[str, list[tuple[int, float]]]:
    lines: dict[str, list[tuple[int, float]]] = {}
    for entry in entries:
        for key, value in entry.items():
            if isinstance(value, int | float) and math.isfinite(value) and (match := re.fullmatch(pattern, key)):
                lines.setdefault(next(filter(None, match.groups())), []).append((entry["step"], value))
    return lines


def _smoothed(values: np.ndarray, exact: bool) -> np.ndarray:
    width = 1 if exact or len(values) < 15 else min(len(values) // 6, 200)
    return np.convolve(values, np.ones(width) / width, "valid")
