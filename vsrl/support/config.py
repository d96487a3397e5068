"""Checked settings, from YAML files or from Python."""

import difflib
import re
import reprlib
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Annotated, Any, TypeVar

import yaml
from pydantic import BaseModel, BeforeValidator, ConfigDict, ValidationError, model_validator

from vsrl.support.errors import InputError
from vsrl.support.files import checked_depth, read_text, too_deep

Model = TypeVar("Model", bound=BaseModel)
Paths = Annotated[list[Path], BeforeValidator(lambda paths: [paths] if isinstance(paths, str | Path) else paths)]
_NAME_AT_URL = re.compile(r"(.*?)@(https?://.*)")
_WITH_SECRET = re.compile(r"[@?]|[#&](?:api_?)?key=|[#&]key_variable=(?![A-Z_][A-Z0-9_]*(?:&|$))")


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
    if problem["type"] == "path_type":
        message = f"expected a path, not {reprlib.repr(problem['input'])}"
    # The branches of a union are named by their types, as in `dict[str,any]`.
    field = ".".join(str(part) for part in problem["loc"] if "[" not in str(part))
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
        values = checked_depth(yaml.load(read_text(path), _UniqueKeyLoader), path)
    except RecursionError:
        raise too_deep(path) from None
    except yaml.YAMLError as error:
        raise InputError(f"{path}: not valid YAML: {' '.join(str(error).split())}") from error
    if not isinstance(values, dict | None):
        raise InputError(f"{path}: expected lines of `key: value`")
    return values or {}


def split_endpoint(name: str) -> tuple[str, str] | None:
    """The model and the server's address, or None for a local model."""
    if "://" not in name:
        return None
    match = _NAME_AT_URL.fullmatch(name)
    if not match or not match[1]:
        raise InputError("name a model on a server as NAME@URL, such as my-model@http://localhost:8000/v1")
    if _WITH_SECRET.search(match[2]):  # the name is written to reports and episodes
        raise InputError(
            "a server's address cannot hold a key, a password or a query; put the key in an environment variable, "
            "and name that in capitals, as in NAME@URL#key_variable=MY_KEY"
        )
    return match[1], match[2]
