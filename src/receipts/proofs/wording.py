"""The parts of a receipt that can quote a record, which it signs as one salted hash."""

from typing import Any

from receipts.proofs import sha256
from scanloop.records.values import canonical_json

FIRST_FORMAT = 4  # An earlier one signs them as they are.
_QUOTING = ("summary", "combined_summary", "notes", "gaps", "warnings", "parameters", "salt")


def signed_form(receipt: dict[str, Any]) -> dict[str, Any]:
    if receipt.get("format", 1) < FIRST_FORMAT:
        return receipt
    wording = {key: receipt[key] for key in _QUOTING if key in receipt}
    rest = {key: value for key, value in receipt.items() if key not in wording}
    if "sides" in receipt:
        sides = receipt["sides"]
        wording["sides"] = {name: side["gaps"] for name, side in sides.items()}
        rest["sides"] = {
            name: {key: value for key, value in side.items() if key != "gaps"}
            for name, side in sides.items()
        }
    return rest | {"wording_hash": sha256(canonical_json(wording))}
