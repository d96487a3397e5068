"""A class of options as a command line, on which flags override `--config`."""

import argparse
import re
import typing
from pathlib import Path
from typing import Any, NoReturn

import yaml
from pydantic.fields import FieldInfo

from vsrl.api.commands import read_config
from vsrl.support import InputError, Settings, unknown, validate


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise InputError(message)


def parse_options(
    command: str, summary: str, options: type[Settings], positional: tuple[str, ...], arguments: list[str]
) -> Settings:
    takes_trl_options = options.model_config["extra"] == "allow"
    parser = _Parser(
        f"vsrl {command}",
        description=summary,
        epilog="Other flags go to TRL's trainer, as in --learning_rate 1e-4." if takes_trl_options else None,
        argument_default=argparse.SUPPRESS,
        allow_abbrev=False,
    )
    parser.add_argument("--config", type=Path, metavar="YAML", help="A file of these options. Flags override it.")
    for name, field in options.model_fields.items():
        if field.description is None:  # a section that only a file can give
            continue
        if name in positional:
            nargs = _flag(field)["nargs"] if field.is_required() else "*"
            parser.add_argument(name, metavar=name.upper(), nargs=nargs, help=field.description)
        else:
            parser.add_argument(f"--{name.replace('_', '-')}", **_flag(field))
    known, others = parser.parse_known_args(list(map(_with_dashes, arguments)))
    flags = vars(known) | _other_flags(others)
    if not takes_trl_options:
        for name in flags.keys() - options.model_fields.keys() - {"config"}:
            raise InputError(unknown("flag", _with_dashes(f"--{name}"), parser._option_string_actions))
    config = flags.pop("config", None)
    values = read_config(config)
    for name in flags:  # removed first, so that a flag also wins over another name for its option
        values.pop(name, None)
    for name, field in options.model_fields.items():
        if typing.get_origin(field.annotation) is dict and name in flags:
            flags[name] = dict(_pair(each, typing.get_args(field.annotation)[0]) for each in flags[name])
        elif isinstance(flags.get(name), str) and flags[name][:1] == "{" and _takes_mapping(field):
            flags[name] = _value(flags[name])
        elif flags.get(name) == "null" and type(None) in typing.get_args(field.annotation):
            flags[name] = None  # to undo what the file sets
    return validate(options, values | flags, config or "options")


def _pair(word: str, kind_of_key: type) -> tuple[str, Any]:
    """`key=value`, or a key alone, which weighs 1. A file's own name may hold that sign."""
    if kind_of_key is Path:
        weighted = re.fullmatch(r"(.+)=([-+.\deE]+)", word)
        return (weighted[1], weighted[2]) if weighted and not Path(word).exists() else (word, 1)
    key, _, value = word.partition("=")
    return key, value or 1


def _flag(field: FieldInfo) -> dict[str, Any]:
    default = field.default if isinstance(field.default, list | dict) else [field.default]
    note = "Required." if field.is_required() else f"Default: {' '.join(map(str, default))}."
    has_default = field.default not in (None, [], {}) and field.default is not False
    help = f"{field.description} {note if has_default else ''}"
    if field.annotation in (bool, bool | None):
        return {"action": "store_true" if field.default is False else argparse.BooleanOptionalAction, "help": help}
    kinds = {typing.get_origin(each) for each in (field.annotation, *typing.get_args(field.annotation))}
    takes_several = list in kinds or typing.get_origin(field.annotation) is dict
    return {"nargs": "+" if takes_several else None, "metavar": "X", "help": help}


def _takes_mapping(field: FieldInfo) -> bool:
    kinds = [typing.get_origin(each) or each for each in typing.get_args(field.annotation)]
    return any(isinstance(kind, type) and issubclass(kind, Settings | dict) for kind in kinds)


def _with_dashes(argument: str) -> str:
    name, equals, value = argument.partition("=")
    return name.replace("_", "-") + equals + value if name.startswith("--") and " " not in name else argument


def _other_flags(arguments: list[str]) -> dict[str, Any]:
    words: dict[str, list[str]] = {}
    name = None
    for argument in arguments:
        if argument.startswith("--"):
            flag, equals, value = argument[2:].partition("=")
            words[name := flag.replace("-", "_")] = [value] if equals else []
        elif name is None:
            raise InputError(f"unexpected argument {argument!r}; put quotes around text with spaces")
        else:
            words[name].append(argument)
    return {name: _value(values[0]) if len(values) == 1 else values or True for name, values in words.items()}


def _value(word: str) -> Any:
    """Left as text for the option's own type to read, unless it is a mapping, a list or null."""
    try:
        return yaml.safe_load(word) if word[:1] in ("{", "[") or word == "null" else word
    except yaml.YAMLError as error:
        raise InputError(f"{word!r} is not valid JSON or YAML") from error
