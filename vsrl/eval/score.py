"""`vsrl score`: a report from saved episodes or another system's responses, with no model and no video."""

import contextlib
import logging
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ConfigDict, field_validator

from vsrl.envs import EnvSettings
from vsrl.envs.actions import Answer, parse_action, without_thinking
from vsrl.eval.options import ScoreOptions
from vsrl.eval.results import EPISODES, REPORT, SCORES, describe_tasks, rubric_for, write_results
from vsrl.records import Episode, Observation, Seconds, Step, Stop, Task, read_episodes, read_tasks
from vsrl.support import InputError, ToolError, read_json, read_jsonl, read_table, validate

OF_ANSWERS_ALONE = {"accuracy": 1.0, "overlap": 1.0}
_NO_ENVIRONMENT = EnvSettings().model_dump(mode="json", include={"max_frames"})

log = logging.getLogger(__name__)


class Response(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True, allow_inf_nan=False, str_strip_whitespace=True)

    id: str
    response: str | None
    span: tuple[Seconds, Seconds] | None = None

    @field_validator("response", mode="before")
    @classmethod
    def _as_text(cls, response: Any) -> Any:
        return Task.spell_out(response)

    @field_validator("span", mode="before")
    @classmethod
    def _from_a_cell(cls, span: Any) -> Any:
        return (span.strip("[]() ").split(",") if span.strip() else None) if isinstance(span, str) else span


def score(options: ScoreOptions) -> dict[str, Any]:
    path = options.predictions
    if not options.overwrite and any((options.output / name).exists() for name in (REPORT, EPISODES)):
        raise InputError(f"{options.output}: holds an evaluation; choose another --output, or pass --overwrite")
    tasks = read_tasks(options.tasks, need_answers=True, columns=options.columns) if options.tasks else []
    protocol: dict[str, Any] = {}
    seconds: dict[str, float] = {}
    if "steps" in next(read_table(path), ("", {}))[1]:
        rubric = rubric_for(options)
        episodes = read_episodes(path)
        protocol, seconds = _as_evaluated(path)
    elif tasks:
        rubric = rubric_for(options, OF_ANSWERS_ALONE)
        by_id = {task.id: task for task in tasks}
        responses = [validate(Response, row, where) for where, row in read_table(path)]
        _check_ids([each.id for each in responses], tasks, path)
        episodes = [_responded(by_id[each.id], each) for each in responses if each.id in by_id]
    else:
        raise InputError(f"{path}: holds no episodes, so --tasks is required")
    if options.tasks:
        episodes = _one_for_each(tasks, episodes, path)
        protocol |= describe_tasks(options.tasks)
    protocol |= options.model_dump(mode="json", include={"predictions", "rewards", "judge"})
    return write_results(options.output, episodes, protocol, rubric, seconds)


def _as_evaluated(path: Path) -> tuple[dict[str, Any], dict[str, float]]:
    """The protocol and the times of the evaluation that wrote these episodes, if one did."""
    if path.name != EPISODES or not all(path.with_name(name).exists() for name in (REPORT, SCORES)):
        return {}, {}
    seconds = {row["id"]: row["seconds"] for _, row in read_jsonl(path.with_name(SCORES)) if row["seconds"]}
    return read_json(path.with_name(REPORT))["protocol"], seconds


def _check_ids(ids: list[str], tasks: list[Task], path: Path) -> None:
    known = {task.id for task in tasks}
    seen = set()
    for id in ids:
        if id in seen:
            raise InputError(f"{path}: id: {id!r} is used twice")
        seen.add(id)
    if not seen & known:
        raise InputError(f"{path}: has none of the tasks' ids, such as {tasks[0].id!r}")
    if others := sorted(seen - known):
        log.warning(f"{path}: left out {len(others)} rows whose ids no task has, such as {others[0]!r}")


def _one_for_each(tasks: list[Task], episodes: list[Episode], path: Path) -> list[Episode]:
    """The labels are those of the task file, which may have been corrected since."""
    _check_ids([episode.task.id for episode in episodes], tasks, path)
    by_id = {episode.task.id: episode for episode in episodes}
    matched = []
    for task in tasks:
        episode = by_id.get(task.id) or _episode(task, stop=Stop.FAILED, failure=f"{path}: has no row for the task")
        files = episode.task.model_dump(include={"video", "image", "subtitles"})
        matched.append(episode.model_copy(update={"task": task.model_copy(update=files)}))
    return matched


def _responded(task: Task, row: Response) -> Episode:
    text = row.response or ""
    answer = without_thinking(text)
    with contextlib.suppress(ToolError):
        if isinstance(action := parse_action(text), Answer):
            answer = action.text
    if row.span:
        answer = f"{answer}\n[{max(row.span[0], 0):f}, {row.span[1]:f}]".strip()
    return _episode(task, steps=[Step(action=text)], stop=Stop.ANSWERED, answer=answer or None)


def _episode(task: Task, **values: Any) -> Episode:
    opening = Observation(text=task.text)
    return Episode(
        **{"task": task, "environment": _NO_ENVIRONMENT, "max_steps": 0, "opening": opening, "steps": ()} | values
    )
