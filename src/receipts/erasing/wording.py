"""Erasing what a receipt itself quotes: in its summary, its remarks and its parameters."""

from collections.abc import Iterator
from typing import Any

import msgspec

from receipts import signing
from receipts.documents import whole_receipt
from receipts.erasing.paths import blank, text_at
from receipts.erasing.steps import Step
from receipts.models import Receipt, Signature
from receipts.proofs import Broken, envelopes, new_salt, sha256
from receipts.proofs.erasures import WORDING, Path
from receipts.proofs.receipt import STATEMENT, Sealed
from receipts.proofs.wording import FIRST_FORMAT, signed_form
from scanloop.records.jsondata import decode_stored, encode
from scanloop.records.values import canonical_json

SUMMARIES = {"summary": "summary_json", "combined_summary": "chain_summary_json"}
_REMARKS = ("gaps", "notes", "warnings")


def document_of(receipt: Receipt) -> dict[str, Any]:
    """A copy. A place's paths lead into this."""
    texts = {key: getattr(receipt, column) for key, column in SUMMARIES.items()}
    joins = receipt.joins.values_list("name", "doubts") if receipt.sides else ()
    return {
        **{key: text and decode_stored(text) for key, text in texts.items()},
        **_remarks_of(receipt),
        "parameters": receipt.parameters,
        "sides": {name: _remarks_of(side) for name, side in receipt.sides.items()},
        "joins": {name: decode_stored(doubts) for name, doubts in joins},
    }


def _remarks_of(part: Receipt) -> dict[str, Any]:
    return dict(msgspec.to_builtins({key: getattr(part, key) for key in _REMARKS}))


def remark_paths(document: dict[str, Any]) -> Iterator[Path]:
    """To each sentence."""
    yield from sentence_paths(document, [])
    for name, side in document["sides"].items():
        yield from sentence_paths(side, ["sides", name])
    for name, doubts in document["joins"].items():
        if doubts["gap"]:
            yield ["joins", name, "gap"]
        for index in range(len(doubts["first"])):
            yield ["joins", name, "first", index, 1]


def sentence_paths(remarks: dict[str, Any], start: Path) -> Iterator[Path]:
    """For anything that has gaps, notes or warnings. A warning keeps its code."""
    for key in _REMARKS:
        for index in range(len(remarks.get(key, ()))):
            yield [*start, key, index, *(["message"] if key == "warnings" else [])]


def summary_entries(document: dict[str, Any], kind: str) -> Iterator[tuple[Path, dict[str, Any]]]:
    """`kind` is groups or top."""
    for key in SUMMARIES:
        for index, entry in enumerate((document[key] or {}).get(kind, ())):
            yield [key, kind, index], entry


def summary_paths(document: dict[str, Any]) -> Iterator[Path]:
    """To each value and label that a match gave it."""
    for path, _ in summary_entries(document, "groups"):
        yield [*path, "value"]
    for path, _ in summary_entries(document, "top"):
        yield from ([*path, "label"], [*path, "value"])


def erase(receipt: Receipt, step: Step) -> None:
    """Raises Broken if it would have to sign again what is no longer as it was signed."""
    document = document_of(receipt)
    paths = [path for path in step.place.paths if text_at(document, path) is not None]
    if not paths:
        return
    before = whole_receipt(receipt)
    step.begin(len(paths))
    blank(document, paths, step.words)
    _store(receipt, document)
    after = whole_receipt(Receipt.objects.get(pk=receipt.pk))
    if receipt.format >= FIRST_FORMAT:
        step.changed(WORDING, *(signed_form(one)["wording_hash"] for one in (before, after)))
    elif before != after:
        _sign_again(receipt, before, after, step)


def _store(receipt: Receipt, document: dict[str, Any]) -> None:
    parameters = canonical_json(document["parameters"]).decode() if receipt.parameters else None
    summaries = {
        column: document[key] and encode(document[key]).decode()
        for key, column in SUMMARIES.items()
    }
    Receipt.objects.filter(pk=receipt.pk).update(
        **summaries,
        **{key: document[key] for key in _REMARKS},
        parameters_json=parameters,
        salt=receipt.salt and new_salt(),
    )
    for name, side in receipt.sides.items():
        remarks = document["sides"][name]
        Receipt.with_sides.filter(pk=side.pk).update(**remarks, parameters_json=parameters)
    for name, doubts in document["joins"].items():
        receipt.joins.filter(name=name).update(doubts=encode(doubts).decode())


def _sign_again(
    receipt: Receipt, before: dict[str, Any], after: dict[str, Any], step: Step
) -> None:
    """The signature of an older format holds the very text that is erased."""
    for signature in Signature.objects.filter(receipt=receipt):
        old = envelopes.read(signature.envelope, "Its signature")
        statement = old.unchecked(Sealed, "Its signature")
        if canonical_json(statement.receipt) != canonical_json(before):
            raise Broken("It is not as it was signed.")
        new = envelopes.sign(msgspec.structs.replace(statement, receipt=after), signing.current())
        Signature.objects.filter(pk=signature.pk).update(envelope=new.text())
        step.changed(STATEMENT, sha256(old.payload), sha256(new.payload))
