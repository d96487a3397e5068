"""Settings from YAML files, and the functions and servers that they name."""

import difflib
import functools
import importlib
import importlib.util
import re
import sys
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any, TypeVar

import yaml
from pydantic import BaseModel, ConfigDict, ValidationError, model_validator

from vsrl.support.errors import InputError
from vsrl.support.files import read_text

Model = TypeVar("Model", bound=BaseModel)
_NAME_AT_URL = re.compile(r"(.*?)@(https?://.*)")


class Settings(BaseModel):
    """Options that refuse unknown keys. A field's docstring is its help on the command line."""

    model_config = ConfigDict(
        extra="forbid", frozen=True, use_attribute_docstrings=True, allow_inf_nan=False, coerce_numbers_to_str=True
    )

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, values: Any) -> Any:
        if isinstance(values, dict) and cls.model_config["extra"] == "forbid":
            for key in values:
                if key not in cls.model_fields:
                    raise ValueError(unknown("option", key, cls.model_fields))
        return values


def unknown(kind: str, name: object, known: Iterable[str]) -> str:
    """A message about a misspelt name, which suggests the nearest."""
    nearest = difflib.get_close_matches(str(name), list(known), n=1)
    return f"unknown {kind} {name!r}" + (f"; did you mean {nearest[0]!r}?" if nearest else "")


def first_few(items: Sequence[str], most: int = 10) -> str:
    """For a message about many things."""
    return "; ".join(items[:most]) + (f"; and {len(items) - most} more" if len(items) > most else "")


def validate(model: type[Model], values: Any, where: object) -> Model:
    try:
        return model.model_validate(values)
    except ValidationError as error:
        raise InputError(f"{where}: {first_problem(error)}") from error


def first_problem(error: ValidationError) -> str:
    problem = error.errors()[0]
    message = "is required" if problem["type"] == "missing" else problem["msg"].removeprefix("Value error, ")
    field = ".".join(map(str, problem["loc"]))
    return f"{field}: {message}" if field else message


class _UniqueKeyLoader(yaml.SafeLoader):
    """PyYAML would keep the last of two equal keys, and say nothing."""

    def compose_mapping_node(self, anchor: Any) -> yaml.MappingNode:
        node = super().compose_mapping_node(anchor)
        seen = set()
        for key, _ in node.value:
            if str(key.value) in seen:
                raise yaml.YAMLError(f"line {key.start_mark.line + 1} gives `{key.value}` twice")
            seen.add(str(key.value))
        return node


def read_yaml(path: Path) -> dict[str, Any]:
    try:
        values = yaml.load(read_text(path), _UniqueKeyLoader)
    except yaml.YAMLError as error:
        raise InputError(f"{path}: not valid YAML: {' '.join(str(error).split())}") from error
    if not isinstance(values, dict | None):
        raise InputError(f"{path}: expected lines of `key: value`")
    return values or {}


def anchor(name: str, folder: Path) -> str:
    """Make a `file.py:function` name independent of the working directory."""
    source, _, function = name.rpartition(":")
    return f"{(folder / source).resolve()}:{function}" if source.endswith(".py") else name


def anchor_all(value: Any, folder: Path) -> Any:
    """Anchor every function that a YAML file names, in a key or in a value."""
    if isinstance(value, dict):
        return {anchor_all(key, folder): anchor_all(each, folder) for key, each in value.items()}
    if isinstance(value, list):
        return [anchor_all(each, folder) for each in value]
    return anchor(value, folder) if isinstance(value, str) and re.fullmatch(r".+\.py:\w+", value) else value


def import_function(name: str) -> Callable[..., Any]:
    """Load `file.py:function`, `package.module:function` or `package.module.function`."""
    source, _, attribute = name.rpartition(":" if ":" in name else ".")
    try:
        module = _import_file(source) if source.endswith(".py") else importlib.import_module(source)
    except (FileNotFoundError, ModuleNotFoundError) as error:
        raise InputError(f"cannot load {name}: {error}") from error
    function = getattr(module, attribute, None)
    if not callable(function):
        raise InputError(f"cannot load {name}: {source} has no function {attribute!r}")
    return function


@functools.cache
def _import_file(path: str) -> Any:
    spec = importlib.util.spec_from_file_location(f"vsrl_user_{len(sys.modules)}", path)
    assert spec and spec.loader
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def split_endpoint(name: str) -> tuple[str, str] | None:
    """The model and the server's address, or None for a local model."""
    if "://" not in name:
        return None
    match = _NAME_AT_URL.fullmatch(name)
    if not match or not match[1]:
        raise InputError("name a model on a server as NAME@URL, such as my-model@http://localhost:8000/v1")
    if re.search("[@?]", match[2]):  # the name is written to reports and episodes
        raise InputError("a server's address cannot hold a password or a query; put the key in OPENAI_API_KEY")
    return match[1], match[2]
