"""How often each task was solved in rejection sampling, which tells GRPO where there is signal."""

import logging
from collections.abc import Iterable
from pathlib import Path

from pydantic import BaseModel, ConfigDict, Field

from vsrl.records import Task
from vsrl.records.matching import is_positional, what_it_asks
from vsrl.support import InputError, read_jsonl, validate, write_jsonl

PASS_RATES = "pass_rates.jsonl"

log = logging.getLogger(__name__)


class PassRate(BaseModel):
    model_config = ConfigDict(frozen=True, coerce_numbers_to_str=True)

    id: str
    asks: str | None = None  # by which a task is known if its table has no ids
    right: int = Field(ge=0)
    samples: int = Field(ge=0)  # those that failed are not counted


def read_pass_rates(path: Path) -> list[PassRate]:
    return [validate(PassRate, row, f"{path}, line {line}") for line, row in read_jsonl(path)]


def write_pass_rates(path: Path, rates: Iterable[PassRate]) -> None:
    write_jsonl(path, (rate.model_dump() for rate in rates))


def without_settled(tasks: list[Task], path: Path) -> list[Task]:
    """Leave out the tasks that were always or never solved. One that the file lacks is kept."""
    rates = read_pass_rates(path)
    knows_questions = all(rate.asks for rate in rates)

    def key(id: str, asks: str | None) -> str | None:
        return asks if knows_questions and is_positional(id) else id

    by_key = {key(rate.id, rate.asks): rate for rate in rates}
    own = [by_key.get(key(task.id, what_it_asks(task))) for task in tasks]
    if not any(own):
        raise InputError(f"{path}: has none of these tasks")
    is_settled = [rate and rate.samples > 1 and rate.right in (0, rate.samples) for rate in own]
    kept = [task for task, settled in zip(tasks, is_settled, strict=True) if not settled]
    if not kept:
        raise InputError(f"{path}: every task was always or never solved, so none is left to train on")
    log.info(f"Left out {len(tasks) - len(kept)} of {len(tasks)} tasks, which were always or never solved")
    return kept
