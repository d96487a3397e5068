"""A user's table as it was written, so that it can be given back with more columns."""

import csv
import io
import json
import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from vsrl.support.errors import InputError
from vsrl.support.files import no_formula
from vsrl.support.spreadsheets import ExcelCell, csv_lines, place_of_header, shown, without_guard, xlsx_lines
from vsrl.support.tables import CSV_SUFFIXES, XLSX_SUFFIXES, read_table, split_sheet

WRITTEN_SUFFIXES = (".csv", ".tsv", ".xlsx", ".jsonl")
EXCEL_CHARACTERS, EXCEL_DIGITS = 32_767, 15  # that a cell holds

_ABSENT = object()  # the value of a key that a JSON row lacks
_MAY_RUN = re.compile(r"=|[-+@].*[(|!]", re.DOTALL)  # as opposed to "-5" or "@ann"

Row = dict[str, Any]


@dataclass(frozen=True)
class WholeTable:
    """`rows` are as `read_table` tidies them, by where each is. `lines` have their cells untouched, and blank lines."""

    rows: dict[str, Row]
    above: list[list[Any]]  # a title and notes
    names: list[Any]
    lines: dict[str, list[Any]]
    delimiter: str | None = None  # if it is a CSV file

    def check_writable(self, path: Path) -> None:
        if path.suffix.lower() not in WRITTEN_SUFFIXES:
            raise InputError(f"{path}: expected a name that ends in {', '.join(WRITTEN_SUFFIXES)}")
        for where, cells in self.lines.items() if path.suffix.lower() == ".xlsx" else ():
            if any(len(_as_text(cell)) > EXCEL_CHARACTERS for cell in cells):
                raise InputError(f"{where}: has a cell that is too long for Excel; write .csv or .jsonl")

    def free_names(self, wanted: Sequence[str]) -> list[str]:
        """With a number after each if the table has any of them, since its own columns are never replaced."""
        taken = {_as_text(name).strip().lower() for name in self.names}
        names, number = list(wanted), 1
        while taken.intersection(names):
            number += 1
            names = [f"{name}_{number}" for name in wanted]
        return names

    def records(self, added: dict[str, Row]) -> Iterator[Row]:
        """The rows in the order of `added`, each with its new cells."""
        names = [_as_text(name) for name in self.names]
        for where, new in added.items():
            cells = enumerate(zip(names, map(self._value, self.lines[where]), strict=True), start=1)
            kept = ((number, name, x) for number, (name, x) in cells if x is not _ABSENT and (name.strip() or x != ""))
            yield {name if name.strip() else f"column {number}": x for number, name, x in kept} | new

    def write(self, path: Path, added: dict[str, Row]) -> None:
        """`added` has the new cells of every row, in the order in which the rows are to stand."""
        match path.suffix.lower():
            case ".jsonl":
                with path.open("w", encoding="utf-8", errors="backslashreplace") as file:
                    file.writelines(f"{_as_json(row)}\n" for row in self.records(added))
            case ".xlsx":
                self._write_xlsx(path, added)
            case suffix:
                self._write_csv(path, added, "\t" if suffix == ".tsv" else self.delimiter or ",")

    def _grid(self, added: dict[str, Row]) -> Iterator[tuple[list[Any], list[Any]]]:
        """The old and the new cells of each line."""
        new_names = list(next(iter(added.values())))
        yield from ((cells, []) for cells in self.above)
        yield self.names, new_names
        in_order = iter(added.items())
        for where, cells in self.lines.items():
            if where in self.rows:
                moved, new = next(in_order)
                yield self.lines[moved], list(new.values())
            else:  # blank, or the header again
                yield cells, new_names if _filled_width(cells) else [""] * len(new_names)

    def _write_csv(self, path: Path, added: dict[str, Row], delimiter: str) -> None:
        def old_cell(cell: Any) -> str:
            """What was in a CSV file already is changed only if a spreadsheet could run it."""
            return cell if self.delimiter and not _MAY_RUN.match(cell) else no_formula(_as_text(cell))

        text = io.StringIO()
        csv.writer(text, delimiter=delimiter).writerows(
            [*map(old_cell, old), *(no_formula(_as_text(cell)) for cell in new)] for old, new in self._grid(added)
        )
        encoding = "ascii" if text.getvalue().isascii() else "utf-8-sig"  # with the mark by which Excel knows UTF-8
        path.write_bytes(text.getvalue().encode(encoding, errors="replace"))

    def _write_xlsx(self, path: Path, added: dict[str, Row]) -> None:
        import openpyxl  # slow to import

        book = openpyxl.Workbook(write_only=True)
        sheet = book.create_sheet()
        for old, new in self._grid(added):
            kept = (cell if isinstance(cell, ExcelCell) else self._value(cell) for cell in old)
            sheet.append([_excel_cell(sheet, cell) for cell in (*kept, *new)])
        book.save(path)

    def _value(self, cell: Any) -> Any:
        return without_guard(cell) if self.delimiter else shown(cell)


def read_whole_table(path: Path, expected: Collection[str]) -> WholeTable:
    rows = dict(read_table(path, expected))
    file, sheet = split_sheet(path)
    delimiter = None
    if file.suffix.lower() in CSV_SUFFIXES:
        delimiter, found = csv_lines(path, expected)
    elif file.suffix.lower() in XLSX_SUFFIXES:
        found = xlsx_lines(file, expected, sheet)
    else:
        names = list(dict.fromkeys(name for row in rows.values() for name in row))
        return WholeTable(rows, [], names, {at: [row.get(x, _ABSENT) for x in names] for at, row in rows.items()})
    lines = list(found)
    if not rows:
        return WholeTable({}, [], [], {})
    while not _filled_width(lines[-1][1]):  # a sheet may have a million rows that are only formatted
        lines.pop()
    top = place_of_header(lines, expected)
    width = max(_filled_width(cells) for _, cells in lines[top:])
    (_, names), *below = ((where, [*cells[:width], *[""] * (width - len(cells))]) for where, cells in lines[top:])
    above = [cells for _, cells in lines[:top] if not (cells and _as_text(cells[0]).lower().startswith("sep="))]
    return WholeTable(rows, above, names, dict(below), delimiter)


def _filled_width(cells: list[Any]) -> int:
    return max((number for number, cell in enumerate(cells, start=1) if _as_text(cell).strip()), default=0)


def _as_text(cell: Any) -> str:
    value = shown(cell)
    return "" if value is None or value is _ABSENT else value if isinstance(value, str) else _as_json(value)


def _as_json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, default=str)


def _excel_cell(sheet: Any, given: Any) -> Any:
    from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE, WriteOnlyCell

    value = given.value if isinstance(given, ExcelCell) else given
    is_number = isinstance(value, float) or (isinstance(value, int) and abs(value) < 10**EXCEL_DIGITS)
    if isinstance(value, str) or not (is_number or isinstance(given, ExcelCell)):
        text = _as_text(value).encode(errors="replace").decode()
        value = ILLEGAL_CHARACTERS_RE.sub(lambda match: f"_x{ord(match[0]):04X}_", text) or None
    cell = WriteOnlyCell(sheet, value)
    if isinstance(value, str):
        cell.data_type = "s"  # or a text that begins with "=" would be stored as a formula
    if isinstance(given, ExcelCell):
        cell.number_format = given.form
    return cell
