"""Writes the value of an Excel cell as its number format shows it."""

import datetime
import re
from decimal import ROUND_HALF_UP, Context, Decimal
from fractions import Fraction
from typing import Any

_LITERAL = r'"(?P<quoted>[^"]*)"|\\(?P<escaped>.)|\[\$(?P<currency>[^\]-]*)[^\]]*\]|[_*].|\[(?![hms]+\])[^\]]*\]'
_NUMBER_PART = re.compile(
    rf"{_LITERAL}|(?P<code>[#0?][#0?,]* +[#?]+/[#?\d]+|[#?]+/[#?\d]+|\.?[#0?][#0?,.]*(?:E[-+]0+)?)"
)
_TIME_PART = re.compile(rf"{_LITERAL}|(?P<code>AM/PM|A/P|\[[hms]+\]|y+|m+|d+|h+|s+(?:\.0+)?)", re.IGNORECASE)
_LOCAL_DATE = "mm-dd-yy"  # stands for the reader's own form of date, which the file does not hold
_EXACT = Context(prec=400, rounding=ROUND_HALF_UP)
_EPOCH = datetime.datetime(1899, 12, 30)


def as_shown(value: Any, form: str) -> Any:
    """A value with no format of its own stays a number. Excel shows ten digits of it."""
    sections = form.split(";")
    if isinstance(value, datetime.date | datetime.time | datetime.timedelta):
        return _time_as_shown(value, "yyyy-mm-dd" if form == _LOCAL_DATE else sections[0])
    if type(value) not in (int, float):
        return "" if value is None else value
    has_own_sign = value < 0 and len(sections) > 1
    section = sections[1] if has_own_sign else sections[0]
    codes = [part["code"] for part in _NUMBER_PART.finditer(section) if part["code"]]
    if not codes:
        plain = float(f"{value:.10g}") if value % 1 and abs(value) < 1e9 else value
        shown = _NUMBER_PART.sub(_literal, section)
        return plain if shown.lower() in ("", "general", "@") else re.sub("(?i)general|@", str(plain), shown)
    number = abs(Decimal(f"{value:.15g}")) * (100 if "%" in re.sub(_LITERAL, "", section) else 1)
    pieces = iter([_digits(number, codes[0])] if len(codes) == 1 else _spread(number, codes))
    shown = _NUMBER_PART.sub(lambda part: next(pieces) if part["code"] else _literal(part), section).strip()
    return f"-{shown}" if value < 0 and not has_own_sign and re.search("[1-9]", shown) else shown


def _literal(part: re.Match[str]) -> str:
    return part["quoted"] or part["escaped"] or part["currency"] or ""


def _digits(number: Decimal, code: str) -> str:
    if "/" in code:
        return _fraction(number, code)
    code, _, exponent = code.partition("E")
    number /= 1000 ** (len(code) - len(code.rstrip(",")))
    whole, _, places = code.rstrip(",").partition(".")
    if exponent:
        return f"{float(number):.{len(places)}E}"
    rounded = _EXACT.quantize(number, Decimal(10) ** -len(places))
    before, _, after = f"{rounded:{',' * (',' in whole)}f}".partition(".")
    after = after.rstrip("0").ljust(places.count("0"), "0")
    return before.zfill(whole.count("0")) + (f".{after}" if after else "")


def _spread(number: Decimal, codes: list[str]) -> list[str]:
    """Over several groups, as in 000-0000."""
    digits = f"{_EXACT.quantize(number, Decimal(1)):f}".zfill("".join(codes).count("0"))
    groups = []
    for code in reversed(codes[1:]):
        groups.append(digits[-len(code) :])
        digits = digits[: -len(code)]
    return [digits, *reversed(groups)]


def _fraction(number: Decimal, code: str) -> str:
    whole = int(number) if " " in code else 0
    below = code.partition("/")[2]
    if below.isdigit() and int(below):
        top, bottom = round((number - whole) * int(below)), int(below)
    else:
        top, bottom = Fraction(number - whole).limit_denominator(10 ** len(below) - 1).as_integer_ratio()
    if top in (0, bottom):
        return str(whole + top // bottom)
    return f"{whole or ''} {top}/{bottom}".strip()


def _time_as_shown(value: datetime.date | datetime.time | datetime.timedelta, form: str) -> str:
    if isinstance(value, datetime.timedelta):
        moment = _EPOCH + value
    elif isinstance(value, datetime.time):
        moment = datetime.datetime.combine(_EPOCH, value)
    else:
        moment = datetime.datetime.fromisoformat(value.isoformat())
    codes = [part["code"].lower() for part in _TIME_PART.finditer(form) if part["code"]]
    places = max((code.count("0") for code in codes), default=0)
    moment += datetime.timedelta(seconds=0.5 / 10**places)
    pieces = iter([_time_code(moment, codes, index) for index in range(len(codes))])
    return _TIME_PART.sub(lambda part: next(pieces) if part["code"] else _literal(part), form).strip()


def _time_code(moment: datetime.datetime, codes: list[str], index: int) -> str:
    """An `m` is a minute after an hour or before a second, and otherwise a month."""
    code = codes[index]
    if code.startswith("["):
        return str(int((moment - _EPOCH).total_seconds()) // {"h": 3600, "m": 60, "s": 1}[code[1]]).zfill(len(code) - 2)
    if code.startswith("a"):
        return ("AM" if moment.hour < 12 else "PM")[: len(code) // 2]
    if code.startswith("s"):
        seconds, point, places = code.partition(".")
        return f"{moment.second:0{len(seconds)}}{point}{f'{moment.microsecond:06}'[: len(places)]}"
    is_minute = "h" in "".join(codes[max(index - 1, 0) : index]) or "s" in "".join(codes[index + 1 : index + 2])
    hour = (moment.hour - 1) % 12 + 1 if {"am/pm", "a/p"} & set(codes) else moment.hour
    if code[0] == "y" or len(code) > 2:
        names = {"yy": "%y", "y": "%y", "mmm": "%b", "mmmm": "%B", "ddd": "%a", "dddd": "%A"}
        return moment.strftime(names.get(code, "%Y" if code[0] == "y" else "%b"))
    numbers = {"h": hour, "d": moment.day, "m": moment.minute if is_minute else moment.month}
    return str(numbers[code[0]]).zfill(len(code))
