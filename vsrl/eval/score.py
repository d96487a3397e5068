"""`vsrl score`: a report from saved episodes or another system's responses, with no model and no video."""

import logging
from collections import Counter, defaultdict
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ConfigDict, field_validator

from vsrl.envs import EnvSettings, EnvSetup, RunningEpisode, load_settings
from vsrl.eval.options import ScoreOptions
from vsrl.eval.results import EPISODES, REPORT, SCORES, describe_tasks, output_of, rubric_for, write_results
from vsrl.jobs.dependencies import dependencies
from vsrl.records import Episode, Observation, Seconds, Stop, Task, read_episodes, read_tasks
from vsrl.records.matching import is_positional, match_tasks
from vsrl.records.paths import video_exists
from vsrl.rewards.rubric import WEIGHTS
from vsrl.support import InputError, read_json, read_jsonl, read_table, validate

RESPONSE_COLUMNS = ("id", "response")
OF_ANSWERS_ALONE = {"accuracy": 1.0, "overlap": 1.0}
_NO_ENVIRONMENT = EnvSettings().model_dump(mode="json", include={"max_frames"})

log = logging.getLogger(__name__)


class Response(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True, allow_inf_nan=False, str_strip_whitespace=True)

    id: str | None = None
    question: str | None = None
    video: str | None = None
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
    settings = load_settings(options.env)
    output = output_of(options, dependencies(options, settings if options.env else None), None)
    tasks = read_tasks(options.tasks, options.videos, True, options.columns) if options.tasks else []
    protocol: dict[str, Any] = {}
    seconds: dict[str, float] = {}
    if {"steps", "opening"} <= next(read_table(path, RESPONSE_COLUMNS), ("", {}))[1].keys():
        usual = WEIGHTS
        episodes = read_episodes(path, options.videos)
        protocol, seconds = _as_evaluated(path)
    elif tasks:
        usual = OF_ANSWERS_ALONE
        episodes = _read_responses(path, tasks, EnvSetup(settings, no_video=True))
    else:
        raise InputError(f"{path}: holds no episodes, so --tasks is required")
    if options.tasks:
        episodes, seconds = _one_for_each(tasks, episodes, seconds, path)
        protocol |= describe_tasks(options.tasks)
    rubric = rubric_for(options, [episode.task for episode in episodes], usual)
    protocol |= options.model_dump(mode="json", include={"predictions", "rewards", "judge"})
    with output:
        report = write_results(options.output, episodes, protocol, rubric, seconds)
        if report["not_judged"]:  # so that the same command may try again
            output.scratch.mkdir(exist_ok=True)
        else:
            output.finish()
    return report


def _read_responses(path: Path, tasks: list[Task], setup: EnvSetup) -> list[Episode]:
    """A row names its task by its id or, if the tasks have none, by its question."""
    by_id = {task.id: task for task in tasks}
    by_question = defaultdict(list)  # under each end of the video's path, from none of it to all
    for task in tasks:
        parts = Path(task.video).parts
        for start in range(len(parts) + 1):
            by_question[task.question, parts[start:]].append(task)
    episodes = []
    for where, cells in read_table(path, RESPONSE_COLUMNS):
        row = validate(Response, {name.strip().lower(): cell for name, cell in cells.items()}, where)
        if row.question and (not row.id or is_positional(row.id)):
            fits = by_question[row.question, Path((row.video or "").replace("\\", "/")).parts]
            if len(fits) != 1:
                raise InputError(
                    f"{where}: {len(fits)} tasks ask its question; give it a `video`, or both files an `id`"
                )
            task = fits[0]
        elif not row.id:
            raise InputError(f"{where}: id: is required, unless the row has its `question`")
        else:
            task = by_id.get(row.id) or Task(id=row.id, video="unknown", question="unknown")
        episodes.append(_responded(setup, task, row))
    return episodes


def _as_evaluated(path: Path) -> tuple[dict[str, Any], dict[str, float]]:
    """The protocol and the times of the evaluation that wrote these episodes, if one did."""
    if path.name != EPISODES or not all(path.with_name(name).exists() for name in (REPORT, SCORES)):
        return {}, {}
    seconds = {row["id"]: row["seconds"] for _, row in read_jsonl(path.with_name(SCORES)) if row["seconds"]}
    return read_json(path.with_name(REPORT))["protocol"], seconds


def _one_for_each(
    tasks: list[Task], episodes: list[Episode], seconds: dict[str, float], path: Path
) -> tuple[list[Episode], dict[str, float]]:
    """The labels are those of the task file, which may have been corrected since."""
    if twice := [id for id, count in Counter(episode.task.id for episode in episodes).items() if count > 1]:
        raise InputError(f"{path}: id: {twice[0]!r} is used twice")
    new_ids = match_tasks([episode.task for episode in episodes], tasks)
    if not new_ids:
        raise InputError(f"{path}: has none of the tasks' ids, such as {tasks[0].id!r}")
    if others := [episode.task.id for episode in episodes if episode.task.id not in new_ids]:
        log.warning(f"{path}: left out {len(others)} rows that fit no task, such as {others[0]!r}")
    by_id = {new_ids.get(episode.task.id): episode for episode in episodes}
    matched = []
    for task in tasks:
        episode = by_id.get(task.id) or _episode(task, stop=Stop.FAILED, failure=f"{path}: has no row for the task")
        files = episode.task.model_dump(include={"video", "image", "subtitles"})
        matched.append(episode.with_task(task if video_exists(task.video) else task.model_copy(update=files)))
    return matched, {new_ids[id]: each for id, each in seconds.items() if id in new_ids}


def _responded(setup: EnvSetup, task: Task, row: Response) -> Episode:
    """The response is played as an episode's last turn, so that it is read as one."""
    running = RunningEpisode(setup, task.model_copy(update={"subtitles": None}), max_steps=0)
    step = running.step(row.response or "")
    answer = running.answer or ""
    if row.span:
        answer = f"{answer}\n[{max(row.span[0], 0):f}, {row.span[1]:f}]".strip()
    return _episode(task, steps=[step], stop=Stop.ANSWERED, answer=answer or None)


def _episode(task: Task, **values: Any) -> Episode:
    opening = Observation(text=task.text)
    return Episode(
        **{"task": task, "environment": _NO_ENVIRONMENT, "max_steps": 0, "opening": opening, "steps": ()} | values
    )
