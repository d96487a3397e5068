"""The one way in which every command resumes, reuses and overwrites its output.

A folder's `.vsrl/` records, for each job, which files it wrote and what they depend on. Nothing else is ever replaced
or deleted, and work is reused only if all that it depends on is the same.
"""

import contextlib
import glob
import json
import os
import shutil
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple, Self

from filelock import FileLock, Timeout
from pydantic import TypeAdapter, ValidationError

from vsrl.support.errors import AlreadyFinished, InputError
from vsrl.support.files import read_json, watchers, write_json
from vsrl.support.release import VERSION

UNREADABLE = "unreadable"  # in place of a digest


class Dependencies(NamedTuple):
    settings: dict[str, Any] = {}
    digests: dict[str, str] = {}  # by what each is of
    files: Collection[Path] = ()  # all that the job reads
    unchecked: Sequence[str] = ()  # what it depends on that has no digest. Finished work is then never reused


@dataclass(eq=False)
class Output:
    """Making one checks the folder. Within `with`, the job has the folder, and each file that it writes is recorded."""

    folder: Path
    job: str
    names: Sequence[str]  # patterns of all that it may write. The first file is written last, and marks it as finished
    overwrite: bool
    depends: Dependencies = field(default_factory=Dependencies)
    reuses: bool = False  # a finished job with the same dependencies is no error
    partial: str = ""  # a pattern of the files that a resume goes on from, besides those in `scratch`
    shard: tuple[int, int] = (0, 1)
    released: dict[str, Any] | None = None  # the settings of work that the first release, which kept no record, left
    tries_again: bool = False  # the job makes up for a file that it could not read, so a mended one is no change

    def __post_init__(self) -> None:
        self.scratch = self.folder / f".unfinished-{self.job}"  # it stays until nothing is left to try again
        self._records = self.folder / ".vsrl" / self.job
        self.alone = FileLock(self._records / "all.lock")  # for what shards must not do at once
        self._written: set[str] = set()
        self._check()

    @property
    def is_finished(self) -> bool:
        return any(self.folder.glob(self.names[0])) and not self.scratch.exists()

    def __enter__(self) -> Self:
        self._records.mkdir(parents=True, exist_ok=True)
        with self.alone, contextlib.ExitStack() as undo:
            own = self._records / "{}-of-{}.lock".format(*self.shard)
            running = set(self._records.glob("*-of-*.lock"))
            try:
                for other in running - set(self._records.glob(f"*-of-{self.shard[1]}.*")):  # of another sharding
                    FileLock(other).acquire(timeout=0).lock.release()
                undo.enter_context(FileLock(own, timeout=0))
            except Timeout:
                raise self._busy() from None
            starts_again = self._check()
            self._note(self._written - self._recorded())
            if starts_again:
                self.clear()
            if self.depends.settings:
                self.record()
            watchers.append(self._claim)
            undo.callback(watchers.remove, self._claim)
            self._undo = undo.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._undo.close()

    def record(self, without: Collection[str] = ()) -> None:
        """`without` the digests of videos that failed, so that mended ones are no change."""
        digests = self.depends.digests | dict.fromkeys(without, UNREADABLE)
        record = {"settings": self.depends.settings, "digests": digests, "release": VERSION}
        write_json(self._records / "record.json", record)

    @contextlib.contextmanager
    def staging(self) -> Iterator[Path]:
        """A folder to `publish`, which can be filled before the job begins. What a kill left in it is deleted."""
        staged = self._records / "draft"
        self._records.mkdir(parents=True, exist_ok=True)
        with contextlib.ExitStack() as undo:
            try:
                undo.enter_context(FileLock(self._records / "draft.lock", timeout=0))
            except Timeout:
                raise self._busy() from None
            shutil.rmtree(staged, ignore_errors=True)
            undo.callback(shutil.rmtree, staged, ignore_errors=True)
            yield staged

    def publish(self, staged: Path, target: Path) -> None:
        """Move in a folder that a library wrote. A new one appears whole, and in an old one the mark comes last."""
        files = [path.relative_to(staged) for path in staged.rglob("*") if not path.is_dir()]
        for watcher in reversed(watchers):
            watcher([target / name for name in files])
        if not target.exists():
            staged.rename(target)
            return
        for name in sorted(files, key=lambda name: name.match(self.names[0])):
            (target / name).parent.mkdir(parents=True, exist_ok=True)
            (staged / name).replace(target / name)
        shutil.rmtree(staged)

    def clear(self, part: Path | None = None) -> None:
        """Delete what this job wrote, or only what it wrote in a part of the folder. The marks go first."""
        recorded = [self.folder / name for name in self._recorded()]
        doomed = [path for path in recorded if path.is_relative_to(part or self.folder)]
        for path in sorted(doomed, key=lambda path: not path.match(self.names[0])):
            path.unlink(missing_ok=True)
        folders = {each for path in doomed for each in path.parents if self.folder in each.parents}
        for each in sorted(folders, reverse=True):
            with contextlib.suppress(OSError):  # it holds something else
                each.rmdir()
        if part is None:
            self._written = set()
            for journal in self._records.glob("*.files"):
                journal.unlink()
            self.finish()

    def move(self, part: Path, target: Path) -> None:
        """Rename a file or a folder, as far as this job wrote it. After a kill, it can be called again."""
        recorded = [self.folder / name for name in self._recorded()]
        moves = {x: target / x.relative_to(part) for x in recorded if x.is_relative_to(part) and x.exists()}
        self._claim(list(moves.values()))
        for old, new in moves.items():
            new.parent.mkdir(parents=True, exist_ok=True)
            old.replace(new)
        self.clear(part)

    def finish(self) -> None:
        shutil.rmtree(self.scratch, ignore_errors=True)

    def _check(self) -> bool:
        """Whether what the folder holds is to be cleared."""
        record = self._records / "record.json"
        present = {path for name in self.names for path in self.folder.glob(name) if not path.is_dir()}
        present_names = {path.relative_to(self.folder).as_posix() for path in present}
        self._written = self._recorded()
        if not self._written and not record.exists() and self.released is not None:
            self._written = present_names
        replaced = {(self.folder / name).resolve() for name in self._written | present_names}
        if inputs := [path for path in self.depends.files if path.resolve() in replaced]:
            raise InputError(f"{inputs[0]}: is an input, and would be replaced; choose another --output")
        if foreign := sorted(present_names - self._written):
            raise self._in_the_way(self.folder / foreign[0])

        before = read_json(record) if record.exists() else {"settings": self.released or {}, "digests": {}}
        is_finished = self.is_finished
        change = self._change(before) if self.depends.settings else None
        if is_finished and self.reuses and self.depends.unchecked:
            change = change or f"{self.depends.unchecked[0]}, which may have changed since"
        is_begun = any(self.scratch.glob("*")) or bool(self.partial and any(self.folder.glob(self.partial)))
        if not self.overwrite and change and (is_begun or is_finished):
            raise InputError(f"{self.folder}: holds work with {change}; restore that, or pass --overwrite")
        if not self.overwrite and is_finished and not self.reuses:
            error = InputError if self.depends.unchecked else AlreadyFinished
            raise error(f"{min(self.folder.glob(self.names[0]))} exists; choose another --output, or pass --overwrite")
        return bool(change) or (self.overwrite and is_finished)

    def _change(self, before: dict[str, Any]) -> str | None:
        """What the recorded work had, if it is not known to be the same.

        Another release recorded other things. Its checkpoints resume if all that both know of is the same, but none
        of its results is given as today's.
        """
        settings, digests = json.loads(json.dumps(self.depends.settings)), self.depends.digests
        for name in [name for name in settings if name in before["settings"]]:
            if not _is_same(before["settings"][name], settings[name]):
                return f"{name} = {before['settings'][name]}"
        for name in [name for name in digests if name in before["digests"]]:
            was = before["digests"][name]
            if was != digests[name] and not (self.tries_again and was == UNREADABLE):
                return (
                    f"{name}, which cannot be read now" if digests[name] == UNREADABLE else f"another version of {name}"
                )
        if before.get("release") != VERSION:
            return "another release of vsrl" if self.reuses else None
        then, now = [*before["settings"], *before["digests"]], [*settings, *digests]
        if added := set(now) - set(then):
            return f"no record of {min(added, key=now.index)}"
        return min(set(then) - set(now), key=then.index, default=None)

    def _claim(self, paths: list[Path]) -> None:
        """Before files are written, so that a kill leaves none unrecorded."""
        names = {Path(os.path.relpath(path.parent.resolve() / path.name, self.folder.resolve())) for path in paths}
        private = ("..", ".vsrl", self.scratch.name)
        new = {name.as_posix() for name in names if name.parts[0] not in private and ".vsrl" not in name.parts}
        new -= self._written
        taken = {name for name in new if os.path.lexists(self.folder / name)}
        if taken and watchers[-1] == self._claim and (foreign := taken - self._recorded()):
            raise self._in_the_way(self.folder / min(foreign))
        self._note(new)

    def _note(self, names: set[str]) -> None:
        if names:
            with (self._records / f"{self.shard[0]}.files").open("a", encoding="utf-8") as journal:
                journal.write("".join(f"\n{json.dumps(name)}" for name in names))
            self._written |= names

    def _recorded(self) -> set[str]:
        lines = (line for path in self._records.glob("*.files") for line in path.read_text("utf-8").split("\n"))
        names = (json.loads(line) for line in lines if len(line) > 1 and line.endswith('"'))  # a kill may cut the last
        return {name for name in names if not Path(name).is_absolute() and ".." not in Path(name).parts}

    def _busy(self) -> InputError:
        return InputError(f"{self.folder}: another copy of the command is at work here; wait for it")

    def _in_the_way(self, path: Path) -> InputError:
        return InputError(
            f"{path}: is in the way, and this command did not write it; move it, or choose another --output"
        )


def output_file(path: Path, depends: Dependencies, is_released: bool = False) -> Output:
    """For one file, which the same command writes anew each time."""
    inputs = Dependencies(files=depends.files)
    released: dict[str, Any] | None = {} if is_released else None
    return Output(path.parent, path.name, [glob.escape(path.name)], False, inputs, reuses=True, released=released)


def _is_same(one: Any, other: Any) -> bool:
    """A flag gives as text what a file or a program gives as a number, where only TRL knows the option's type."""
    if isinstance(one, dict) and isinstance(other, dict):
        return one.keys() == other.keys() and all(_is_same(one[key], other[key]) for key in one)
    if isinstance(one, list) and isinstance(other, list):
        return len(one) == len(other) and all(map(_is_same, one, other))
    for text, value in ((one, other), (other, one)):
        if isinstance(text, str) and isinstance(value, int | float):
            with contextlib.suppress(ValidationError):
                return TypeAdapter(bool if isinstance(value, bool) else float).validate_python(text) == value
    return one == other


def released_json(path: Path, key: str = "vsrl_format") -> dict[str, Any] | None:
    """The file's content, if vsrl wrote it and it has this key."""
    with contextlib.suppress(OSError, ValueError, RecursionError):
        content = json.loads(path.read_bytes())
        return content if isinstance(content, dict) and {"vsrl_format", key} <= content.keys() else None
    return None
