"""Writes a function of a notebook or script as a module, with the imports, constants and helpers that it uses.

Source is kept rather than a pickle, so that it can be read before it is trusted, and runs under another Python.
"""

import ast
import builtins
import inspect
import itertools
import symtable
import sys
import textwrap
from collections.abc import Callable, Iterator
from types import ModuleType
from typing import Any

MAX_CONSTANT_CHARACTERS = 1_000_000


class NotPortable(Exception):
    """Why the function would not work in another process."""


def standalone_source(function: Callable[..., Any]) -> str:
    if not inspect.isfunction(inspect.unwrap(function)):
        raise NotPortable(f"it is a {type(function).__name__}, and not a plain function")
    statements: list[str] = []
    _define(function.__name__, function, {}, statements)
    return "\n\n".join(dict.fromkeys(statements)) + "\n"


def module_offering(value: Any) -> str | None:
    """The outermost one, since a package's inner modules may be private. None for what a script defines."""
    name, module = getattr(value, "__name__", None), getattr(value, "__module__", None)
    if not (isinstance(name, str) and isinstance(module, str)) or module in ("__main__", "__mp_main__"):
        return None
    packages = itertools.accumulate(module.split("."), "{}.{}".format)
    return next((each for each in packages if getattr(sys.modules.get(each), name, None) is value), None)


def _define(name: str, value: Any, defined: dict[str, Any], statements: list[str]) -> None:
    if name in defined:
        if defined[name] is not value:
            raise NotPortable(f"it uses two things that are called `{name}`")
        return
    defined[name] = value
    if isinstance(value, ModuleType):
        statements.append(f"import {name}" if name == value.__name__ else f"import {value.__name__} as {name}")
    elif module := module_offering(value):
        alias = "" if name == value.__name__ else f" as {name}"
        statements.append(f"from {module} import {value.__name__}{alias}")
    elif callable(value) and inspect.isfunction(inspect.unwrap(value)):
        _define_function(name, inspect.unwrap(value), defined, statements)
    elif _is_constant(value):
        statements.append(f"{name} = {value!r}")
    else:
        raise NotPortable(f"it uses `{name}`, which is a {type(value).__name__}")


def _define_function(name: str, function: Any, defined: dict[str, Any], statements: list[str]) -> None:
    if function.__code__.co_name != name:
        raise NotPortable(f"`{name}` is a lambda, or was defined under another name")
    try:
        source = textwrap.dedent(inspect.getsource(function)).strip()
        names = sorted(set(_outer_names(symtable.symtable(source, name, "exec"))))
    except (OSError, SyntaxError) as error:
        raise NotPortable(f"the source of `{name}` cannot be had ({error})") from error
    scope = {**function.__globals__, **inspect.getclosurevars(function).nonlocals}
    for used in names:
        if used in scope:
            _define(used, scope[used], defined, statements)
        elif used != name and not hasattr(builtins, used):
            raise NotPortable(f"it uses `{used}`, which cannot be found")
    # `import PIL.Image` binds only the name PIL.
    for dotted in (ast.unparse(node) for node in ast.walk(ast.parse(source)) if isinstance(node, ast.Attribute)):
        first, _, rest = dotted.partition(".")
        if isinstance(module := defined.get(first), ModuleType) and f"{module.__name__}.{rest}" in sys.modules:
            statements.append(f"import {module.__name__}.{rest}")
    statements.append(source)


def _outer_names(table: symtable.SymbolTable) -> Iterator[str]:
    yield from (symbol.get_name() for symbol in table.get_symbols() if symbol.is_global() and symbol.is_referenced())
    for child in table.get_children():
        yield from _outer_names(child)


def _is_constant(value: Any) -> bool:
    if type(value) not in (bool, int, float, str, bytes, tuple, list, set, dict, type(None)):
        return False
    try:
        return len(text := repr(value)) <= MAX_CONSTANT_CHARACTERS and ast.literal_eval(text) == value
    except (ValueError, SyntaxError):
        return False
