"""Warnings.

A note says how something was read. A warning says that the answer may be wrong, and how to settle
that.
"""

from typing import Literal

import msgspec

WarningCode = Literal[
    "no_values",
    "all_missing",
    "null_words",
    "swallowed_rows",
    "short_rows",
    "two_readings",
    "hidden_rows",
    "compares_itself",
    "old_file",
    "old_ids",
    "changed_answers",
    "erased_records",
]

TITLES: dict[WarningCode, str] = {
    "no_values": "No record had any of the fields",
    "all_missing": "Every record was missing",
    "null_words": "Some text may stand for null",
    "swallowed_rows": "A quoted cell may hide rows",
    "short_rows": "The file may be cut short",
    "two_readings": "Some values have a second reading",
    "hidden_rows": "The source may hide rows",
    "compares_itself": "The rule compares a value with itself",
    "old_file": "The tool's file is old",
    "old_ids": "The list of IDs is old",
    "changed_answers": "Earlier answers no longer hold",
    "erased_records": "Erased records were not checked",
}


class ScanWarning(msgspec.Struct, frozen=True):
    """Its message goes on a receipt.

    So it must hold no secret, and nothing from outside the allowed fields.
    """

    code: WarningCode
    message: str

    @property
    def title(self) -> str:
        return TITLES.get(self.code, self.code)
