"""Numbers with their units."""

import functools
import unicodedata
from decimal import Decimal
from typing import Any, NamedTuple

SECOND = "second"
_COMMON = {"s": SECOND, "sec": SECOND, "secs": SECOND, "second": SECOND, "seconds": SECOND, "mins": "minute"}
_COMMON |= {"%": "percent", "°": "degree", "°c": "degree_Celsius", "°f": "degree_Fahrenheit", "kmh": "km/h"}
_COMMON |= {"sekunde": SECOND, "sekunden": SECOND, "minuten": "minute", "stunde": "hour", "stunden": "hour"}
_COMMON |= {"秒": SECOND, "秒钟": SECOND, "分钟": "minute", "小时": "hour", "米": "meter"}
_CURRENCIES = {"dollar": "$", "usd": "$", "euro": "€", "eur": "€", "gbp": "£", "yen": "¥", "chf": "¤chf", "rm": "¤rm"}
_SECONDS_IN = {"millisecond": Decimal("0.001"), SECOND: Decimal(1), "minute": Decimal(60), "hour": Decimal(3600)}
_MEASURED = ("second", "meter", "liter", "gram", "meter/second", "kelvin", "degree")
# Pint knows each of these as a unit, but after a number they seldom are one.
_ORDINARY_WORDS = {"a", "am", "as", "at", "in", "pm", "us", "pa", "b", "c", "d", "k", "t", "u", "e", "x", "count"}
_ORDINARY_WORDS |= {"cup", "pin", "hand", "point", "turn", "circle", "cycle", "bag", "chain", "link", "rod", "stone"}
_ORDINARY_WORDS |= {"barrel", "shot", "dot", "pixel", "grain", "shake", "bit", "gill", "peck", "slug", "fifth"}


class Amount(NamedTuple):
    value: Decimal
    unit: str = ""

    @property
    def is_time(self) -> bool:
        return self.unit in _SECONDS_IN

    @property
    def is_money(self) -> bool:
        return self.unit != "" and unicodedata.category(self.unit[0]) == "Sc"

    def joined(self, shorter: "Amount") -> "Amount | None":
        """As in "1 minute 30 seconds". None for any other pair."""
        is_one_time = (self.unit, shorter.unit) in {("hour", "minute"), ("hour", SECOND), ("minute", SECOND)}
        return Amount((self.value_in(shorter.unit) or 0) + shorter.value, shorter.unit) if is_one_time else None

    def normal(self) -> "Amount":
        """With a time in seconds."""
        return Amount(self.value * _SECONDS_IN[self.unit], SECOND) if self.is_time else self

    def value_in(self, unit: str) -> Decimal | None:
        """None if the two do not measure the same thing."""
        if unit == self.unit:
            return self.value
        if self.is_time and unit in _SECONDS_IN:
            return self.normal().value / _SECONDS_IN[unit]
        if not all(each[:1].isalpha() and each != "percent" for each in (unit, self.unit)):  # bare, or money
            return None
        quantity = _registry().Quantity(float(self.value), self.unit)
        return Decimal(f"{quantity.m_as(unit):.12g}") if quantity.is_compatible_with(unit) else None

    def __str__(self) -> str:
        return f"{self.value.normalize() + 0:f} {self.unit}".strip()


@functools.lru_cache(4096)
def unit_named(word: str) -> str | None:
    """An area or a volume is named as in `m2` or `feet3`."""
    word = word.casefold()
    if word[:-1].isalpha() and word.endswith(("2", "3")):
        length = unit_named(word[:-1])
        return f"{length}**{word[-1]}" if length and Amount(Decimal(1), length).value_in("meter") else None
    singular = word.removesuffix("s") if len(word) > 3 else word
    if known := _COMMON.get(word) or _CURRENCIES.get(singular):
        return known
    if len(word) == 1 and unicodedata.category(word) == "Sc":
        return word
    if singular in _ORDINARY_WORDS or not word.replace("/", "").isalpha() or not word.isascii() or len(word) > 24:
        return None
    registry = _registry()
    parts = [registry.parse_unit_name(part) for part in word.split("/")]
    if not all(parts):
        return None
    name = "/".join(prefix + unit for (prefix, unit, _), *_ in parts)
    is_offset = len(parts) > 1 and "degree_" in name
    return name if not is_offset and any(registry.Unit(name).is_compatible_with(x) for x in _MEASURED) else None


@functools.cache
def _registry() -> Any:
    import pint  # slow to import

    return pint.UnitRegistry()
