"""Refuses the name of a missing file, before a command spends seconds on importing its code."""

import re
from collections.abc import Collection
from pathlib import Path
from typing import Any

from vsrl.records.paths import split_rate
from vsrl.support import InputError, Settings
from vsrl.support.model_files import check_model_folder
from vsrl.support.tables import DATASETS, split_sheet

WRITTEN = ("output", "picture")  # any other path is read
MODELS = ("model", "base_model", "judge", "teacher", "checker", "writer")
FUNCTIONS = ("rewards", "advantages", "loss")


def check_inputs(options: Settings, may_be_missing: Collection[str] = ()) -> None:
    unread = {*WRITTEN, *may_be_missing, *(["videos"] if getattr(options, "no_video", False) else [])}
    for name in type(options).model_fields:
        if name not in unread:
            value = getattr(options, name)
            for each in value if isinstance(value, list | dict) else [value]:
                _check(name, each)


def _check(option: str, value: Any) -> None:
    if isinstance(value, Path) and not str(value).startswith(DATASETS):
        _check_exists(split_rate(str(split_sheet(value)[0]))[0])
    elif value and option in MODELS:
        check_model_folder(value)
    elif value and option in FUNCTIONS and (function := re.fullmatch(r"(.+\.py):\w+", value)):
        _check_exists(Path(function[1]))


def _check_exists(path: Path) -> None:
    try:
        path.stat()
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from error
