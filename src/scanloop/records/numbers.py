"""Exact decimals: reading them as people spell them, and writing them plainly."""

import re
from array import array
from decimal import (
    MAX_EMAX,
    MAX_PREC,
    MIN_EMIN,
    ROUND_HALF_UP,
    Context,
    Decimal,
    Inexact,
    Overflow,
    Underflow,
)
from typing import Any

from scanloop.limits import MAX_EXPONENT, MAX_PRODUCT_DIGITS

EXACT = Context(prec=MAX_PREC, Emax=MAX_EMAX, Emin=MIN_EMIN, rounding=ROUND_HALF_UP)
DIVISION = Context(prec=34, Emax=MAX_EMAX, Emin=MIN_EMIN, rounding=ROUND_HALF_UP)
# Past their bounds, both raise Inexact or a subclass of it.
_BOUNDS: dict[str, Any] = {"Emax": MAX_PRODUCT_DIGITS - 1, "Emin": -MAX_PRODUCT_DIGITS}
PRODUCT = Context(prec=MAX_PRODUCT_DIGITS, traps=[Inexact, Overflow, Underflow], **_BOUNDS)
QUOTIENT = Context(prec=34, rounding=ROUND_HALF_UP, traps=[Overflow, Underflow], **_BOUNDS)

_PLAIN = re.compile(r"[+-]?(?:\d+(?:\.\d*)?|\.\d+)(?:[eE][+-]?\d{1,9})?", re.ASCII)
_SIMPLE = re.compile(r"-?[0-9]+(?:\.[0-9]+)?").fullmatch
_SAME_MARK = str.maketrans(
    {"\u2212": "-", "\u00a0": " ", "\u202f": " ", "\u2009": " ", "\u2019": "'"}
)


def _spelling(mark: str, other: str) -> re.Pattern[str]:
    western = rf"[1-9]\d{{0,2}}(?P<gap>[{other} '])\d{{3}}(?:(?P=gap)\d{{3}})*"
    indian = rf"[1-9]\d?(?:[{other}]\d\d)+[{other}]\d{{3}}"
    return re.compile(
        rf"(?P<sign>[+-]?)(?P<whole>{western}|{indian}|\d+|(?=[{mark}]))"
        rf"(?:[{mark}](?P<fraction>\d+))?(?P<exponent>[eE][+-]?\d{{1,9}})?",
        re.ASCII,
    )


_SPELLINGS = {".": _spelling(".", ","), ",": _spelling(",", ".")}


def read_number(raw: object, decimal_mark: str | None = None) -> Decimal:
    """Raises ValueError, with the rest of a sentence that begins with the value."""
    if type(raw) is int or (type(raw) is str and decimal_mark != "," and _SIMPLE(raw)):
        return Decimal(raw)
    if type(raw) is Decimal:
        number = raw
    elif type(raw) is float:
        number = Decimal(repr(raw))
    elif type(raw) is str:
        number = _from_text(raw.strip(), decimal_mark)
    else:
        raise ValueError("is not a number")
    if not number.is_finite():
        raise ValueError("is not a finite number")
    if abs(number.adjusted()) > MAX_EXPONENT and "E" in str(number):
        raise ValueError(f"has an exponent past the limit of {MAX_EXPONENT:,}")
    return number


def read_simple_numbers(
    raws: list[Any], kinds: set[type], decimal_mark: str | None
) -> list[Decimal] | None:
    """As `read_number` would, if each is a whole number or is spelled in the plainest way."""
    if kinds == {Decimal} and all(map(_SIMPLE, map(str, raws))):
        return raws
    is_text = kinds == {str} and decimal_mark != ","
    if kinds == {int} or (is_text and all(map(_SIMPLE, raws))):
        return list(map(Decimal, raws))
    return None


def _from_text(text: str, decimal_mark: str | None) -> Decimal:
    if decimal_mark != "," and _PLAIN.fullmatch(text):
        return Decimal(text)
    text = text.translate(_SAME_MARK)
    if decimal_mark is None and _PLAIN.fullmatch(text):
        return Decimal(text)
    readings = set()
    for mark in decimal_mark or ".,":
        found = _SPELLINGS[mark].fullmatch(text)
        if found:
            whole = re.sub(r"\D", "", found["whole"]) or "0"
            fraction = found["fraction"] or ""
            readings.add(Decimal(f"{found['sign']}{whole}.{fraction}{found['exponent'] or ''}"))
    if len(readings) > 1:
        raise ValueError("has two readings. Set the field's decimal_mark to settle it")
    if not readings:
        if decimal_mark:
            raise ValueError(f"is not a number with {decimal_mark!r} as its decimal_mark")
        raise ValueError("is not a number")
    return readings.pop()


def read_typed_number(text: str) -> Decimal:
    """As a person types it into a page, where 10,000 is ten thousand. Raises ValueError."""
    return read_number(text, "." if "." in marks_that_fit(text.strip()) else None)


def marks_that_fit(text: str) -> str:
    """The decimal marks under which it is a number.

    Empty if it holds neither a point nor a comma.
    """
    text = text.translate(_SAME_MARK)
    if "." not in text and "," not in text:
        return ""
    return "".join(mark for mark in ".," if _SPELLINGS[mark].fullmatch(text))


def plain(number: Decimal) -> str:
    """With no exponent, and the decimal places that the source gave."""
    text = str(number)
    return format(number, "f") if "E" in text else text


def shortest(number: Decimal) -> str:
    """The one spelling that equal numbers share."""
    return trimmed(plain(number))


def trimmed(text: str) -> str:
    """From what `plain` gives, to what `shortest` does."""
    if "." in text:
        text = text.rstrip("0").rstrip(".")
    return "0" if text == "-0" else text


def shortest_float32(value: float) -> float:
    """A 4-byte float has been widened, so that 0.1 is 0.10000000149. This gives 0.1 again."""
    narrow = array("f", [value])
    rounded = (float(f"{value:.{digits}g}") for digits in range(1, 10))
    return next((one for one in rounded if array("f", [one]) == narrow), value)
