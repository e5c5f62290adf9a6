"""Signs that a file was cut short. A missing last line break is not one: whole files end so."""

import re
from collections.abc import Collection

from scanloop.records.warnings import ScanWarning

RECENT = 1_000  # How many rows above the last are compared with it.
FEW = 3  # So many rows show a habit of a program, such as two decimals.
MANY = 20  # So many show one that could be chance, such as a length.

_DIGITS = str.maketrans("012345678", "9" * 9)
_DECIMAL = re.compile(r"9[.,]9+")
_MOMENT = re.compile(r"9-99-99.*|9/99/99.*|9\.99\.9999.*|9:99.*")
_CLOSERS = "\"')]}>"


def cut_short(where: str, sign: str) -> ScanWarning:
    return ScanWarning(
        "short_rows",
        f"{where} is the last, and {sign}. The file may have been cut off there, and more lost. "
        "Export or copy it again. If it is whole, expect this warning in the contract.",
    )


def half_a_break(where: str) -> ScanWarning:
    return cut_short(where, "ends with half of a line break")


def looks_unfinished(last: str, earlier: Collection[str]) -> bool:
    """Whether the text that ends a file breaks off from what the rows above have in its place."""
    distinct = set(earlier)
    if len(earlier) < FEW or last in distinct:
        return False
    are_many = len(earlier) >= MANY
    if not last:
        return are_many
    filled = distinct - {""}
    repeat = len(filled) <= len(earlier) / 2 and (
        are_many or len(filled) == 1 or not last.isdigit()
    )
    if repeat and any(one.startswith(last) for one in filled):
        return True
    if sum(map(bool, earlier)) < FEW:
        return False
    endings = {one[-1] for one in filled}
    if len(endings) == 1 and endings <= set(_CLOSERS) and last[-1] not in endings:
        return True
    forms = set(map(_form, filled))
    if len(forms) == 1:
        [form] = forms
        # Only a zero at the end shows that decimals are padded: 5.25 and 6.75 may be followed by a
        # whole 8.5.
        is_fixed = _MOMENT.fullmatch(form) or (
            _DECIMAL.fullmatch(form) and (are_many or "0" in endings)
        )
        if is_fixed and form != _form(last) and form.startswith(_form(last)):
            return True
    lengths = set(map(len, filled))
    return sum(map(bool, earlier)) >= MANY and len(lengths) == 1 and len(last) < min(lengths)


def _form(text: str) -> str:
    """Each digit is a 9, and the first number is one digit: -1200.50 is 9.99."""
    return re.sub("^9+", "9", text.translate(_DIGITS).lstrip("+-"))
