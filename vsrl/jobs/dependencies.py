"""Works out what a job depends on. Files count by their content and not by their place, so anything can be moved."""

import functools
import hashlib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from vsrl.envs.settings import EnvSettings
from vsrl.jobs.output import UNREADABLE, Dependencies
from vsrl.records import Episode, Task
from vsrl.support import Settings, split_endpoint
from vsrl.support.data_files import data_files
from vsrl.support.functions import UNSAVED, file_of
from vsrl.support.local_modules import is_the_users, local_modules
from vsrl.support.model_files import base_named_in, config_of, files_in
from vsrl.video.frames import file_digest

_TABLES = ("tasks", "validation", "test", "demonstrations", "predictions", "pass_rates", "annotations", "tracks", "env")
_MODELS = ("model", "teacher", "checker", "writer", "judge")
_TOOLS_THAT_ASK = {
    "detector": {"detect", "count", "track", "objects", "objects_between"},
    "embedder": {"detect", "count", "track", "search", "find", "locate", "scene"},
    "observer": {"describe", "inspect", "find", "captions"},
}
_NO_EFFECT = {"output", "overwrite", "shard", "shards", "trust_remote_code", "videos", "columns", "config"}
_NO_EFFECT |= {"base_model"}  # the base counts by its files, wherever it is
_MOST_BYTES_READ = 2**26  # of a data file. A larger one is sampled, as a video is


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
    if not env.get("frames_as_video"):  # with no such key, frames are pictures too
        env.pop("frames_as_video", None)
    values |= {f"env.{name}": value for name, value in env.items()}

    read = {f"the video {Path(video).name} ({number + 1})": video for number, video in enumerate(videos)}
    digests = {}
    for option, table in rows.items():
        content = hashlib.sha256()
        for row in table:
            content.update(row.with_paths(lambda path: Path(path).name).model_dump_json(exclude_defaults=True).encode())
        digests[f"the {option}"] = content.hexdigest()
        tasks = [row if isinstance(row, Task) else row.task for row in table]
        if tasks:
            digests[f"the files of each row in the {option}"] = _files_of_rows(tasks)
        read |= _media(tasks, option)

    models = {role: values[role] for role in _MODELS if values.get(role)}
    values |= {role: "a folder" for role, name in models.items() if Path(name).is_dir()}
    for role, tools in _TOOLS_THAT_ASK.items():
        if settings and tools & settings.tools.keys():
            models[role] = getattr(settings.perception, role)
    unchecked = ["a model on a server"] if any(map(split_endpoint, models.values())) else []
    for role, name in models.items():
        _add_model(f"the {role}", name, read, digests)
    data = _data_of(values, getattr(options, "output", None))
    values = _with_code_in(read, unchecked, values)
    digests |= {name: _whole_digest(path) for name, path in data.items()}
    digests |= {name: file_digest(path) or UNREADABLE for name, path in read.items()}
    tables = [path for name in _TABLES for path in _paths(getattr(options, name, None))]
    return Dependencies(values, digests, [*tables, *map(Path, read.values())], unchecked)


def video_entries(tasks: Sequence[Task], videos: set[str], option: str = "tasks") -> list[str]:
    """The names under which these videos have their digests."""
    return [name for name, path in _media(tasks, option).items() if path in videos]


def _media(tasks: Sequence[Task], option: str) -> dict[str, str]:
    firsts = {path: task.id for task in reversed(tasks) for path in (task.video, task.subtitles, task.image) if path}
    return {f"{Path(path).name}, of {id} in the {option}": path for path, id in firsts.items()}


def _files_of_rows(tasks: Sequence[Task]) -> str:
    """Which rows share which file. A table's digest has only last names, and `_media` only each file's first row."""
    numbers: dict[str | None, int] = {}
    paths = (path for task in tasks for path in (task.video, task.subtitles, task.image))
    return hashlib.sha256(repr([numbers.setdefault(path, len(numbers)) for path in paths]).encode()).hexdigest()


def _add_model(role: str, name: str, read: dict[str, str], digests: dict[str, str], is_base: bool = False) -> None:
    """A folder counts by its files, a Hub model by its commit, and an adapter by its base too."""
    if split_endpoint(name):
        return
    config = config_of(name)
    if Path(name).is_dir():
        read |= {f"{role}'s {path.name}": str(path) for path in files_in(Path(name))}
    else:
        digests[f"{role} {name}"] = config.parent.name if config else UNREADABLE
    if config and not is_base and (base := base_named_in(config)):
        _add_model(f"{role}'s base", base, read, digests, is_base=True)


def _paths(value: Any) -> list[Path]:
    return [each for each in (value if isinstance(value, list | dict) else [value]) if isinstance(each, Path)]


def _data_of(value: Any, output: Path | None, options: Any = None) -> dict[str, Path]:
    """The files that the user's functions name. A tool's options stand beside its name."""
    if isinstance(value, dict):
        parts = [part for key, each in value.items() for part in (_data_of(key, output, each), _data_of(each, output))]
    elif isinstance(value, list):
        parts = [_data_of(each, output) for each in value]
    elif isinstance(value, str) and (found := file_of(value)) and is_the_users(file := Path(found[0]).resolve()):
        named = data_files(file, options if isinstance(options, dict) else {}, output)
        for module in local_modules(file).values():
            named |= data_files(module, {}, output)
        return {f"{name}, which {found[1]} reads": path for name, path in named.items()}
    else:
        parts = []
    return {name: path for part in parts for name, path in part.items()}


def _whole_digest(path: Path) -> str:
    """An edit to a table may keep its size, and a sample of the file would then miss it."""
    try:
        is_huge = path.stat().st_size > _MOST_BYTES_READ
        return (file_digest(str(path)) or UNREADABLE) if is_huge else hashlib.sha256(path.read_bytes()).hexdigest()
    except OSError:
        return UNREADABLE


def _with_code_in(read: dict[str, str], unchecked: list[str], value: Any) -> Any:
    """The value with each function named without its file, which is added to `read` with the modules it imports."""
    without_files = functools.partial(_with_code_in, read, unchecked)
    if isinstance(value, dict):
        return {without_files(key): without_files(each) for key, each in value.items()}
    if isinstance(value, list):
        return list(map(without_files, value))
    if isinstance(value, str) and value.startswith(UNSAVED):
        unchecked.append(f"the objects that {value.rpartition(':')[2]} uses")
    if isinstance(value, str) and (found := file_of(value)):
        file, function = found
        read[f"the code of {function}"] = file
        read |= {f"{name}, which {function} imports": str(path) for name, path in local_modules(Path(file)).items()}
        return function
    return value
