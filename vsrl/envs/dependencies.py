"""Works out what a job depends on. Files count by their content and not by their place, so anything can be moved."""

import hashlib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from vsrl.envs.settings import EnvSettings
from vsrl.records import Episode, Task
from vsrl.support import Settings
from vsrl.support.functions import file_of
from vsrl.support.output import Dependencies
from vsrl.video.frames import file_digest

_TABLES = ("tasks", "validation", "test", "demonstrations", "predictions", "pass_rates", "annotations", "tracks", "env")
_MODELS = ("model", "base_model", "teacher", "checker", "writer", "judge")
_NO_EFFECT = {"output", "overwrite", "shard", "shards", "trust_remote_code", "videos", "columns", "config"}


def dependencies(
    options: Settings,
    settings: EnvSettings | None = None,
    rows: Mapping[str, Sequence[Task | Episode]] = {},
    videos: Sequence[str] = (),
    free: frozenset[str] = frozenset(),
) -> Dependencies:
    """`rows` are what was read from each option's tables. A resumed job may have other values of the `free` options."""
    values = options.model_dump(mode="json", exclude={*_NO_EFFECT, *_TABLES, *free})
    extras = {name: values.pop(name) for name in options.model_extra or () if name in values}
    if options.model_extra is not None:  # as one setting, so that leaving one out is a change too
        values["the options of TRL"] = extras
    env = settings.model_dump(mode="json", exclude={"memory": {"folder"}}) if settings else {}
    values |= {f"env.{name}": value for name, value in env.items()}

    read = {f"the video {Path(video).name} ({number + 1})": video for number, video in enumerate(videos)}
    digests = {}
    for option, table in rows.items():
        content = hashlib.sha256()
        for row in table:
            content.update(row.with_paths(lambda path: Path(path).name).model_dump_json(exclude_defaults=True).encode())
        digests[f"the {option}"] = content.hexdigest()
        read |= _media([row if isinstance(row, Task) else row.task for row in table], option)
    for name in filter(values.get, _MODELS):
        if Path(values[name]).is_dir():
            weights = sorted(Path(values[name]).glob("*.safetensors"))
            read |= {f"the {name}'s {path.name}": str(path) for path in weights}
            values[name] = "a folder"
    values.pop("base_model", None)
    values = _with_code_in(read, values)
    digests |= {name: digest for name, path in read.items() if (digest := file_digest(path))}
    tables = [path for name in _TABLES for path in _paths(getattr(options, name, None))]
    return Dependencies(values, digests, [*tables, *map(Path, read.values())])


def video_entries(tasks: Sequence[Task], videos: set[str], option: str = "tasks") -> list[str]:
    """The names under which these videos have their digests."""
    return [name for name, path in _media(tasks, option).items() if path in videos]


def _media(tasks: Sequence[Task], option: str) -> dict[str, str]:
    firsts = {path: task.id for task in reversed(tasks) for path in (task.video, task.subtitles, task.image) if path}
    return {f"{Path(path).name}, of {id} in the {option}": path for path, id in firsts.items()}


def _paths(value: Any) -> list[Path]:
    return [each for each in (value if isinstance(value, list | dict) else [value]) if isinstance(each, Path)]


def _with_code_in(read: dict[str, str], value: Any) -> Any:
    """The value with each function named without its file, which is added to `read`."""
    if isinstance(value, dict):
        return {_with_code_in(read, key): _with_code_in(read, each) for key, each in value.items()}
    if isinstance(value, list):
        return [_with_code_in(read, each) for each in value]
    if isinstance(value, str) and (found := file_of(value)):
        read[f"the code of {found[1]}"] = found[0]
        return found[1]
    return value
