"""The data files that a user's code names, found without running it."""

import ast
import contextlib
import itertools
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

MOST_IN_A_FOLDER = 10_000

_WRITE_TO_THEMSELVES = {"write_text", "write_bytes", "touch", "mkdir", "unlink"}
_WRITE_TO_AN_ARGUMENT = {"save", "savez", "savefig", "imwrite", "to_csv", "to_json", "to_parquet", "makedirs"}
_WRITE_TO_AN_ARGUMENT |= {"FileHandler", "basicConfig", "Cache", "run", "Popen", "check_call", "system"}
_TAKE_A_FOLDER = {"Path", "join", "listdir", "scandir", "walk"}


def data_files(module: Path, options: Mapping[str, Any], output: Path | None) -> dict[str, Path]:
    """By the text that names each, in the code or in its options. What the code writes, as a log, is left out."""
    try:
        nodes = list(ast.walk(ast.parse(module.read_bytes())))
    except (OSError, SyntaxError, ValueError):  # importing it says what is wrong
        return {}
    written = _written(nodes)
    given = set(_texts({name: value for name, value in options.items() if name not in written}))
    texts = given | set(_texts([node.value for node in nodes if isinstance(node, ast.Constant)]))
    folders = given | {text for text in texts if "/" in text} | set(_parts_of_paths(nodes))
    too_wide = [module, Path.cwd(), Path(tempfile.gettempdir()), *([output] if output else [])]
    found = {}
    for text, home in itertools.product(sorted(texts - written), (Path.cwd(), module.parent)):
        with contextlib.suppress(OSError, ValueError, RuntimeError):  # most texts are no paths
            path = home / Path(text).expanduser()
            if path.is_file():
                found[text] = path
            elif text in folders and path.is_dir() and not _holds_any(path, too_wide):
                files = [each for each in _files_in(path) if each.name not in written]
                found |= {f"{text.rstrip('/')}/{each.relative_to(path).as_posix()}": each for each in files}
    return found


def _written(nodes: Sequence[ast.AST]) -> set[str]:
    """The texts and variables that go into a path which is written to."""
    words = {word for node in nodes if isinstance(node, ast.Call) for x in _targets(node) for word in _words(x)}
    values = [(node.targets[0], node.value) for node in nodes if isinstance(node, ast.Assign)]
    values += [(node.target, node.value) for node in nodes if isinstance(node, ast.AnnAssign) and node.value]
    while more := {word for name, value in values if ast.unparse(name) in words for word in _words(value)} - words:
        words |= more
    return words


def _targets(call: ast.Call) -> list[ast.expr]:
    name, arguments = _name_of(call), [*call.args, *(each.value for each in call.keywords)]
    owner = [call.func.value] if isinstance(call.func, ast.Attribute) else []
    if name == "open":
        modes = _texts([each.value for each in arguments if isinstance(each, ast.Constant)])
        writes = any(set(mode) <= set("rwaxbt+") and set(mode) & set("wax") for mode in modes)
        return [*owner, *arguments[:1]] if writes else []
    return owner if name in _WRITE_TO_THEMSELVES else arguments[:1] if name in _WRITE_TO_AN_ARGUMENT else []


def _parts_of_paths(nodes: Sequence[ast.AST]) -> Iterator[str]:
    """A bare word such as "videos" is taken for a folder only where it is used as one."""
    for node in nodes:
        if isinstance(node, ast.BinOp) and isinstance(node.op, ast.Div):
            yield from _words(node)
        elif isinstance(node, ast.Call) and _name_of(node) in _TAKE_A_FOLDER:
            yield from _texts([each.value for each in node.args if isinstance(each, ast.Constant)])


def _name_of(call: ast.Call) -> str:
    return getattr(call.func, "attr", None) or getattr(call.func, "id", "")


def _words(node: ast.AST) -> Iterator[str]:
    for part in ast.walk(node):
        if isinstance(part, ast.Name):
            yield part.id
        elif isinstance(part, ast.Constant) and isinstance(part.value, str):
            yield part.value


def _texts(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for each in value.values() if isinstance(value, dict) else value:
            yield from _texts(each)


def _holds_any(folder: Path, paths: Sequence[Path]) -> bool:
    return any(path.resolve().is_relative_to(folder.resolve()) for path in paths)


def _files_in(folder: Path) -> list[Path]:
    """None of a folder that is too large to read at each start."""
    paths = list(itertools.islice(folder.rglob("*"), MOST_IN_A_FOLDER + 1))
    files = [path for path in paths if path.is_file() and "__pycache__" not in path.parts]
    return sorted(files) if len(paths) <= MOST_IN_A_FOLDER else []
