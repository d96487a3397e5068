"""The user's own modules that a file imports, found without running it."""

import ast
import itertools
import sys
import sysconfig
from collections.abc import Iterator
from importlib.machinery import PathFinder
from pathlib import Path

_NOT_THE_USERS = (Path(sysconfig.get_path("stdlib")).resolve(), Path(__file__).resolve().parents[1])


def local_modules(file: Path) -> dict[str, Path]:
    """By the name under which each is first imported, directly or through another. Installed packages are left out."""
    found: dict[str, Path] = {}
    waiting = [file.resolve()]
    for importer in waiting:
        for name, path in _imported_by(importer, file.parent) if is_the_users(importer) else ():
            if is_the_users(path) and path not in waiting:
                found[name if name not in found else f"{name} ({len(found)})"] = path
                waiting.append(path)
    return found


def _imported_by(file: Path, home: Path) -> Iterator[tuple[str, Path]]:
    try:
        nodes = list(ast.walk(ast.parse(file.read_bytes())))
    except (OSError, SyntaxError, ValueError):  # importing it says what is wrong
        return
    for node in nodes:
        if isinstance(node, ast.Import):
            for alias in node.names:
                yield from _along(alias.name, [str(home), *sys.path], is_absolute=True)
        elif isinstance(node, ast.ImportFrom):
            folders = [str(folder) for folder in file.parents[node.level - 1 : node.level]]
            for alias in node.names:  # each may be a module itself
                name = ".".join(filter(None, [node.module, alias.name]))
                yield from _along(name, folders if node.level else [str(home), *sys.path], not node.level)


def _along(dotted: str, folders: list[str], is_absolute: bool) -> Iterator[tuple[str, Path]]:
    """The file of each package on the way to a module, and its own."""
    for name in itertools.accumulate(dotted.split("."), "{}.{}".format):
        loaded = getattr(sys.modules.get(name), "__spec__", None) if is_absolute else None
        if not (spec := PathFinder.find_spec(name.rpartition(".")[2], folders) or loaded):
            return
        if spec.origin and spec.origin.endswith(".py"):
            yield name, Path(spec.origin).resolve()
        if spec.origin:
            folders = list(spec.submodule_search_locations or [])
        else:  # a package with no __init__.py, which may lie in several folders
            folders = [str(Path(folder, name.rpartition(".")[2])) for folder in folders]


def is_the_users(path: Path) -> bool:
    return not ({"site-packages", "dist-packages"} & set(path.parts) or any(map(path.is_relative_to, _NOT_THE_USERS)))
