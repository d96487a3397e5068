"""Users' functions, which settings name as text so that they can be stored."""

import functools
import hashlib
import importlib
import importlib.util
import inspect
import os
import re
import sys
import traceback
import types
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path
from typing import Any

from vsrl.support.errors import InputError
from vsrl.support.files import replacing
from vsrl.support.machine import data_folder
from vsrl.support.standalone import NotPortable, module_offering, standalone_source

UNSAVED = "unsaved-"  # begins the name of a function that only one process has

# The functions of the call in progress, which are used as they are and not loaded again.
_given: ContextVar[Mapping[str, Callable[..., Any]]] = ContextVar("given")


def import_function(name: str) -> Callable[..., Any]:
    """Load `file.py:function`, `package.module:function` or `package.module.function`."""
    if name in _given.get({}):
        return _given.get()[name]
    source, _, attribute = name.rpartition(":" if ":" in name else ".")
    if source.startswith(UNSAVED) or not source:
        raise InputError(f"cannot load {attribute}: name it as file.py:{attribute}, or give the function in Python")
    try:
        module = (
            _import_file(source, Path(source).read_bytes())
            if source.endswith(".py")
            else importlib.import_module(source)
        )
    except (FileNotFoundError, ModuleNotFoundError) as error:
        raise InputError(f"cannot load {name}: {error}") from error
    except KeyError as error:  # as a tool reads its key
        if f"environ[{error}]" not in "".join(traceback.format_exception(error)).replace('"', "'"):
            raise
        raise InputError(f"cannot load {name}: set the environment variable {error.args[0]}") from None
    function = getattr(module, attribute, None)
    if not callable(function):
        raise InputError(f"cannot load {name}: {source} has no function {attribute!r}")
    return function


@contextmanager
def naming_functions(options: dict[str, Any], must_save_tools: bool = False) -> Iterator[dict[str, Any]]:
    """The options as YAML would give them: each function is named, each path is text, and each tuple is a list."""
    given = dict(_given.get({}))

    def named(value: Any, option: str) -> Any:
        if isinstance(value, Mapping):
            return {named(key, option): named(each, option) for key, each in value.items()}
        if isinstance(value, list | tuple):
            return [named(each, option) for each in value]
        if not callable(value):
            return os.fspath(value) if isinstance(value, os.PathLike) else value
        name = _name_of(value, must_save_tools and option == "env")
        if given.setdefault(name, value) != value:
            raise InputError(f"{option}: two functions are called {name.rpartition(':')[2]!r}; rename one")
        return name

    values = {option: named(value, option) for option, value in options.items()}
    token = _given.set(given)
    try:
        yield values
    finally:
        _given.reset(token)


def file_of(name: str) -> tuple[str, str] | None:
    """The file of the user's function that has this name, and the function's own name. None for any other text."""
    if not (match := re.fullmatch(r"(.+\.py):(\w+)|([\w.]+)[:.](\w+)", name)):
        return None
    file = match[1] or getattr(sys.modules.get(match[3]), "__file__", None)
    if not file and ":" in name:  # a module that has not been imported yet
        with suppress(ImportError, ValueError):
            spec = importlib.util.find_spec(match[3])
            file = spec.origin if spec and spec.has_location else None
    return (file, match[2] or match[4]) if file else None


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


def _name_of(function: Callable[..., Any], must_save: bool) -> str:
    """One that no module offers, as in a notebook, is copied to a file of its own."""
    inner = getattr(function, "func", function)  # of a `functools.partial`
    name = getattr(inner, "__name__", type(inner).__name__).strip("<>")
    if module := module_offering(function):
        file = getattr(sys.modules[module], "__file__", None)
        is_lone_file = file and file.endswith(".py") and not sys.modules[module].__package__
        return f"{Path(str(file)).resolve()}:{name}" if is_lone_file else f"{module}:{name}"
    try:
        source = standalone_source(function)
    except NotPortable as cause:
        if must_save:
            raise InputError(
                f"tool {name}: cannot be saved with the policy, since {cause}; "
                f"put it in a file with what it uses, and name it as file.py:{name}"
            ) from None
        code = getattr(inspect.unwrap(inner), "__code__", None)
        constants = [each for each in code.co_consts if not inspect.iscode(each)] if code else []
        return f"{UNSAVED}{_digest(repr(code and (code.co_code, code.co_names, constants)))}:{name}"
    path = data_folder().resolve() / "functions" / _digest(source) / f"{name}.py"
    if not path.exists():
        with replacing(path) as staged:
            staged.write_text(source, encoding="utf-8")
    return f"{path}:{name}"


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:16]


@functools.cache
def _import_file(path: str, code: bytes) -> Any:
    """Cached by its code too, so that a file which is edited in a notebook's lifetime is loaded again."""
    module = sys.modules[f"vsrl_user_{len(sys.modules)}"] = types.ModuleType(f"vsrl_user_{len(sys.modules)}")
    module.__file__ = path
    if (folder := str(Path(path).absolute().parent)) not in sys.path:
        sys.path.append(folder)  # for the modules beside it, which come last and so hide no package
    exec(compile(code, path, "exec"), vars(module))
    return module
