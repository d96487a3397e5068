"""What a trainer gives back."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from vsrl.support import read_jsonl

LOG = "log.jsonl"


@dataclass(frozen=True)
class Run:
    """`history` has the logged rows, one a step. From `learn`, `summary` has the report of each policy, by name."""

    output: Path
    history: list[dict[str, Any]] = field(default_factory=list, repr=False)
    summary: dict[str, dict[str, Any]] = field(default_factory=dict, repr=False)


def read_history(folder: Path) -> list[dict[str, Any]]:
    """Without the trainer's closing row, which is of the whole run and not of a step."""
    return [row for _, row in read_jsonl(folder / LOG) if "train_runtime" not in row]
