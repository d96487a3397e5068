"""What every importer needs: checked rows, the files that they name, and notes of whatever was odd."""

import functools
import itertools
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path, PurePosixPath
from typing import Any, TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError

from vsrl.importers.options import ImportOptions
from vsrl.records import Episode, Task
from vsrl.records.choices import LETTERS
from vsrl.support import InputError, first_problem, read_table
from vsrl.video.folder import SUFFIXES, walk

USUAL_EXTRAS = ("subtitle", "subtitles", "frames", "images")


class Row(BaseModel):
    """The columns of a publisher's row that are used."""

    model_config = ConfigDict(coerce_numbers_to_str=True, str_strip_whitespace=True, allow_inf_nan=False)


SomeRow = TypeVar("SomeRow", bound=Row)


class Finder:
    """Files by the end of their path, so that a folder may be flat or as published."""

    def __init__(self, *folders: Path) -> None:
        self._by_stem: defaultdict[str, dict[Path, None]] = defaultdict(dict)
        for top in filter(Path.is_dir, dict.fromkeys(folder.resolve() for folder in folders)):
            for path in itertools.chain.from_iterable(files for _, files in walk(top)):
                self._by_stem[path.stem][path] = None

    def find(self, name: str, suffixes: set[str]) -> list[Path]:
        """The files that match best. A name with no suffix, or a file that was converted, may have any of these."""
        wanted = PurePosixPath(name.replace("\\", "/"))
        stem = wanted.stem if wanted.suffix.lower() in suffixes else wanted.name

        def fit(path: Path) -> tuple[int, bool]:
            same = map(str.__eq__, reversed(path.parent.parts), reversed(wanted.parent.parts))
            return sum(itertools.takewhile(bool, same)), path.name == wanted.name

        found = [path for path in self._by_stem.get(stem, ()) if path.suffix.lower() in suffixes]
        best = max(map(fit, found), default=None)
        return [path for path in found if fit(path) == best]


class PublishedFiles:
    def __init__(self, options: ImportOptions) -> None:
        for path in (options.annotations, options.extras):
            if path and not path.exists():
                raise InputError(f"{path}: no such file or folder")
        self.options, self.path = options, options.annotations
        self.videos = (options.videos or self.path.parent / "videos").resolve()
        self.notes: defaultdict[str, dict[str, None]] = defaultdict(dict)
        self.demonstrations: list[Episode] = []
        self.subtitles: dict[Path, str] = {}  # to be written
        self.number = 0  # of the row in hand, from 0
        self.where = str(self.path)
        self._videos = Finder(self.videos)
        self._ids: set[str] = set()

    def with_suffix(self, *suffixes: str) -> list[Path]:
        """The annotations, or those in their folder."""
        if not self.path.is_dir():
            return [self.path]
        return [x for x in sorted(self.path.iterdir()) if x.suffix.lower() in suffixes and not x.name.startswith(".")]

    def rows(self, kind: type[SomeRow], path: Path | None = None) -> Iterator[SomeRow]:
        """A malformed row is noted and left out, so that it costs no other."""
        columns = [field.alias or name for name, field in kind.model_fields.items()]
        for number, (where, row) in enumerate(read_table(path or self.path, columns)):
            self.number = number
            self.where = where
            try:
                yield kind.model_validate(row)
            except ValidationError as error:
                self.leave_out(first_problem(error))

    def leave_out(self, why: str) -> None:
        self.note("Malformed rows, which are left out", f"{self.where}: {why}")

    def note(self, kind: str, item: object) -> None:
        self.notes[kind][str(item)] = None

    def video(self, name: str, others: Sequence[str] = ()) -> str:
        """Where it is or, if it is missing, where it should be. `others` are folders whose files are other videos."""
        if not name:
            return ""  # which `task` refuses
        found = self._videos.find(name, SUFFIXES)
        found = [path for path in found if not set(path.relative_to(self.videos).parent.parts) & set(others)]
        expected = self.videos / (name if Path(name).suffix.lower() in SUFFIXES else f"{name}.mp4")
        if len(found) == 1 or expected in found:
            return str(found[0] if len(found) == 1 else expected)
        if found:
            self.note("Videos that several files match, so that their tasks will fail", name)
        else:
            self.note("Missing videos, whose tasks are kept and will fail", name)
        return str(expected)

    def extra(self, name: str, suffixes: set[str], kind: str) -> Path | None:
        """A file of subtitles, or a marked frame."""
        if len(found := self._extras.find(name, suffixes)) != 1:
            self.note(f"Missing {kind}; name their folder with --extras", name)
            return None
        return found[0]

    def choice(self, id: str, choices: Sequence[str], answer: int | str | None) -> dict[str, Any]:
        """The columns of a question with choices, whose answer is an index from 0, a choice's text, or withheld."""
        if isinstance(answer, int) and not 0 <= answer < len(choices):
            answer = f"number {answer}"
        if answer is None:
            self.note("Tasks whose answer is not published, which are played but not scored", id)
            return {"choices": choices, "unlabelled": "its answer is not published"}
        if isinstance(answer, str) and answer not in choices:
            self.note("Tasks whose answer equals no choice, which are played but not scored", id)
            return {"choices": choices, "unlabelled": f"its answer, {answer!r}, equals no choice"}
        index = answer if isinstance(answer, int) else choices.index(answer)
        if choices.count(choices[index]) > 1:
            self.note("Tasks whose answer is among the choices twice, where either is right", id)
        return {"choices": choices, "answer": LETTERS[index]}

    def task(self, id: str, **columns: Any) -> Task | None:
        if id in self._ids:
            self.leave_out(f"the id {id!r} is used twice")
            return None
        given = {name: value for name, value in columns.items() if value is not None}
        try:
            task = Task.model_validate({"id": id, **given, "benchmark": self.options.name})
        except ValidationError as error:
            self.leave_out(first_problem(error))
            return None
        self._ids.add(id)
        return task

    @functools.cached_property
    def _extras(self) -> Finder:
        near = (self.path.resolve().parent, self.path.resolve().parent.parent, self.videos.parent)
        usual = [self.videos, *(folder / name for folder in near for name in USUAL_EXTRAS)]
        return Finder(*([self.options.extras] if self.options.extras else usual))
