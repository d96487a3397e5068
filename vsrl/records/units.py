"""Times are seconds, and boxes are fractions of the upright picture."""

import datetime
import re
from collections.abc import Sequence
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator

_CLOCK = re.compile(r"(?:(\d{1,4}):)?(\d{1,4}):([0-5]\d(?:[.,]\d+)?)")
_DECIMAL_COMMA = re.compile(r"([-+]?\d{1,12}),(\d{1,20})")
_WITH_UNIT = re.compile(r"([-+]?[\d.,]+) ?(?:s|secs?|seconds?)")

_NUMBER = r"\d{1,9}(?:\.\d{1,20})?"
_MARKED_TIME = rf"(?:(?:\d{{1,4}}:){{1,2}}[0-5]\d(?:\.\d{{1,20}})?|{_NUMBER} ?(?:s|secs?|seconds?))"
_TIME = rf"(?:{_MARKED_TIME}|{_NUMBER})"
# As in `[12, 15]` and `12s to 15s`, which can be nothing else.
WRITTEN_SPAN = rf"\[ ?{_TIME} ?, ?{_TIME} ?\]|(?<![\w.:]){_TIME} ?(?:-|\u2013|to) ?{_MARKED_TIME}"


def format_seconds(seconds: float) -> str:
    """From an hour on, as `1:02:03.5`. `read_seconds` reads both forms."""
    minutes, hundredths = divmod(round(float(f"{seconds:.2f}") * 100), 6000)
    if minutes < 60:
        return f"{seconds:.2f}".rstrip("0").rstrip(".") + "s"
    return f"{minutes // 60}:{minutes % 60:02}:{hundredths / 100:05.2f}".rstrip("0").rstrip(".")


def format_span(start: float, end: float) -> str:
    return "-".join(dict.fromkeys(map(format_seconds, (start, end))))


def read_seconds(value: Any) -> Any:
    """Let `12s`, `01:30` and `1:02:03.5` stand for numbers of seconds."""
    if isinstance(value, bool):
        raise ValueError("should be a number of seconds")
    if isinstance(value, datetime.timedelta):  # Parquet has types of its own for times
        return value.total_seconds()
    if isinstance(value, datetime.time):
        value = value.isoformat()
    if isinstance(value, str):
        if clock := _CLOCK.fullmatch(value.strip()):
            return int(clock[1] or 0) * 3600 + int(clock[2]) * 60 + float(clock[3].replace(",", "."))
        if with_unit := _WITH_UNIT.fullmatch(value.strip()):
            value = with_unit[1]
    return read_number(value)


def read_number(value: Any) -> Any:
    """Let a comma stand for the decimal point, as spreadsheets write it in much of the world."""
    if not (isinstance(value, str) and (match := _DECIMAL_COMMA.fullmatch(value.strip()))):
        return value
    if len(match[2]) == 3 and 0 < abs(int(match[1])) < 1000:
        raise ValueError(f"{value!r} may be {match[1]}.{match[2]} or {match[1]}{match[2]}; write it as one of those")
    return f"{match[1]}.{match[2]}"


def from_thousandths(numbers: Sequence[float]) -> list[float]:
    """The Qwen models give a box in whole numbers from 0 to 1000. Any other is left as it is."""
    is_scaled = len(numbers) == 4 and max(numbers) > 1 and all(each % 1 == 0 and each <= 1000 for each in numbers)
    return [each / 1000 if is_scaled else each for each in numbers]


def check_box(box: tuple[float, float, float, float]) -> tuple[float, float, float, float]:
    x0, y0, x1, y1 = box
    if not (0 <= x0 < x1 <= 1 and 0 <= y0 < y1 <= 1):
        raise ValueError("a box is [x0, y0, x1, y1] from 0 to 1, with x0 < x1 and y0 < y1")
    return box


Number = Annotated[float, BeforeValidator(read_number)]
Seconds = Annotated[float, BeforeValidator(read_seconds)]
Box = Annotated[tuple[float, float, float, float], AfterValidator(check_box)]
