"""Finds the keys and passwords in a tool's code, and has its exported copy read them from the environment instead."""

import ast
import os
import re
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from typing import Any

SHORTEST_KEY = 8  # `key="time"` is no secret
SMALLEST_PIN = 1000

_SURELY_NAMED = re.compile(r"(^|_)(pass(word|wd|phrase)|secrets?|credentials?|(api|access|secret|private)_?keys?)$")
_PERHAPS_NAMED = re.compile(r"(^|_)(keys?|tokens?|pass|pwd?|auth|authorization|bearer|cookie|dsn|webhook(_url)?)$")
_NAMED_AS_A_HASH = re.compile(r"(^|_)(revision|commit|sha\d*|md5|hash|digest|checksum)$")
_KNOWN_FORM = re.compile(
    r"(?<![\w-])(?:sk-|hf_|gh[pousr]_|github_pat_|xox[abp]-|AKIA|AIza|eyJ)(?=[\w.-]*[A-Z\d])[\w.-]{16,}"
    r"|-----BEGIN [A-Z ]*PRIVATE KEY|://[^/\s:@{]*:[^/\s@{]+@|[?&](?:api_?key|key|\w*token|secret|sig)=[\w%.-]{8,}"
    r"|\b(?:Bearer|Basic) (?=\S*[\d=_-])[\w.+/=-]{8,}"
)
# A long run in which letters and digits alternate, or a UUID. The name of a model has hyphens sooner.
_RANDOM = re.compile(r"(?=(?:[A-Za-z]*\d+[A-Za-z]){3})[A-Za-z\d]{20,}|[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12}")


def is_secret(name: str, value: object) -> bool:
    """By the name that the value is given, or by its own form."""
    name = re.sub(r"\W+|(?<=[a-z])(?=[A-Z])", "_", name).lower()
    text = value.decode("latin-1") if isinstance(value, bytes) else value
    if not (isinstance(text, str) and text):
        return False
    could_be_key = len(text) >= SHORTEST_KEY and not re.search(r"^<.*>$|\s", text)
    if _SURELY_NAMED.search(name) or (could_be_key and _PERHAPS_NAMED.search(name)):
        return True
    return holds_a_key(text) or bool(_RANDOM.search(text) and not _NAMED_AS_A_HASH.search(name))


def holds_a_key(text: str) -> bool:
    """One of a well-known form, or one that this process has in its environment."""
    own = (value for name, value in os.environ.items() if re.search(r"(API_?KEY|_TOKEN|SECRET\w*|PASSWORD)$", name))
    return bool(_KNOWN_FORM.search(text)) or any(len(value) >= SHORTEST_KEY and value in text for value in own)


def secret_settings(value: Any, name: str = "") -> Iterator[str]:
    """The names of the secrets among nested settings."""
    if isinstance(value, dict):
        for key, each in value.items():
            yield from secret_settings(each, str(key))
    elif isinstance(value, list):
        for each in value:
            yield from secret_settings(each, name)
    elif is_secret(name, value):
        yield name


def without_secrets(source: str, shared: Collection[str], secrets: dict[str, str | bytes]) -> str:
    """Each secret is added to `secrets`, by the variable that the code now reads. `shared` names constants to leave."""
    tree = _Withholder(shared, secrets).visit(ast.parse(source))
    if ast.dump(tree) != ast.dump(ast.parse(source)):
        first = next(number for number, each in enumerate(tree.body) if not _must_come_first(each))
        tree.body[first:first] = ast.parse("from os import environ as _environ").body
    elif not any(holds_a_key(comment) or _RANDOM.search(comment) for comment in re.findall(r"#.*", source)):
        return source
    return ast.unparse(tree) + "\n"  # without its comments


@contextmanager
def in_environment(secrets: dict[str, str | bytes]) -> Iterator[None]:
    added = {name: os.fsdecode(secret) for name, secret in secrets.items() if name not in os.environ}
    os.environ.update(added)
    try:
        yield
    finally:
        for name in added:
            del os.environ[name]


def with_literals(source: str) -> list[str]:
    """The names of a module's constants and functions that hold any text or long number, other than a docstring."""
    statements = [each for each in ast.parse(source).body if _holds_a_literal(each)]
    return [getattr(each, "name", None) or ast.unparse(each).partition(" = ")[0] for each in statements]


def _holds_a_literal(node: ast.AST) -> bool:
    match node:
        case ast.Subscript(ast.Name("_environ")):
            return False
        case ast.FunctionDef() if ast.get_docstring(node) is not None:
            return any(_holds_a_literal(part) for part in ast.iter_child_nodes(node) if part is not node.body[0])
        case ast.Constant(value):
            return isinstance(value, str | bytes) or (isinstance(value, int) and value >= SMALLEST_PIN)
    return any(map(_holds_a_literal, ast.iter_child_nodes(node)))


def _must_come_first(statement: ast.stmt) -> bool:
    is_docstring = isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Constant)
    return is_docstring or (isinstance(statement, ast.ImportFrom) and statement.module == "__future__")


class _Withholder(ast.NodeTransformer):
    def __init__(self, shared: Collection[str], secrets: dict[str, str | bytes]) -> None:
        self._secrets = secrets
        self._shared = shared
        self._names: dict[ast.AST, str] = {}

    def visit(self, node: ast.AST) -> Any:
        if self._names.get(node) in self._shared or (isinstance(node, ast.stmt) and _must_come_first(node)):
            return node
        self._names |= dict(_named_parts(node, self._names.get(node, "")))
        return super().visit(node)

    def visit_Constant(self, node: ast.Constant) -> ast.expr:
        name = self._names.get(node, "")
        if not (isinstance(node.value, str | bytes) and is_secret(name, node.value)):
            return node
        stem = variable = re.sub(r"\W+", "_", name, flags=re.ASCII).strip("_").upper() or "TOOL_SECRET"
        while self._secrets.setdefault(variable, node.value) != node.value:
            variable = f"{stem}_{len(self._secrets)}"
        encoding = ".encode()" if isinstance(node.value, bytes) else ""
        return ast.parse(f"_environ[{variable!r}]{encoding}", mode="eval").body

    def visit_JoinedStr(self, node: ast.JoinedStr) -> ast.expr:
        self.generic_visit(node)
        plain = ast.Constant | ast.FormattedValue
        node.values = [each if isinstance(each, plain) else ast.FormattedValue(each, -1, None) for each in node.values]
        return node


def _named_parts(node: ast.AST, name: str) -> Iterator[tuple[ast.AST, str]]:
    """The values within a node, each with the name that the code gives it."""
    match node:
        case ast.Assign([target, *_], value) | ast.AnnAssign(target, _, ast.expr() as value):
            key = target.slice if isinstance(target, ast.Subscript) else target
            yield value, ast.unparse(key).strip("'")
        case ast.keyword(str(argument), value):
            yield value, argument
        case ast.Dict(keys, values):
            for entry, value in zip(keys, values, strict=True):
                has_own_name = isinstance(entry, ast.Constant) and not _SURELY_NAMED.search(name.lower())
                yield value, ast.unparse(entry).strip("'") if entry and has_own_name else name
        case ast.List(items) | ast.Tuple(items) | ast.Set(items):
            yield from ((item, name) for item in items)
        case ast.Call(ast.Attribute(_, "get" | "getenv" | "setdefault"), [ast.Constant(str(variable)), default]):
            yield default, variable
        case ast.arguments(args=arguments, defaults=defaults, kwonlyargs=keywords, kw_defaults=others):
            pairs = [*zip(arguments[::-1], defaults[::-1], strict=False), *zip(keywords, others, strict=True)]
            yield from ((value, argument.arg) for argument, value in pairs if value)
