"""What keeps a small text: whatever keeps the thing that it is about."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from uuid import UUID

from django.core.exceptions import ObjectDoesNotExist

from receipts.proofs.erasures import Place
from scanledger.erasure.copies.base import Copy, Kept, held_by
from scanledger.erasure.copies.id_sets import IdSetCopy
from scanledger.erasure.copies.receipts import Wording
from scanledger.erasure.copies.requests import RequestCopy
from scanledger.erasure.copies.uploads import UploadCopy
from scans.id_sets import as_uuid
from scans.models import Hold, PackRun

_COPIES: dict[str, type[Copy]] = {
    "receipt": Wording,
    "proposal": RequestCopy,
    "standing": RequestCopy,
    "id_set": IdSetCopy,
    "upload": UploadCopy,
}


def _on_contract(key: UUID) -> Iterator[Kept]:
    return held_by(Hold.objects.in_force().filter(contract=key))


def _on_pack_run(key: UUID) -> Iterator[Kept]:
    yield from held_by(Hold.objects.in_force().filter(pack_run=key))
    if PackRun.objects.filter(pk=key, sealed_at=None).exists():
        yield Kept("The pack's run has not ended.", is_in_use=True)


_OTHERS: dict[str, Callable[[UUID], Iterable[Kept]]] = {
    "contract": _on_contract,
    "pack_run": _on_pack_run,
}


def claims_about(subject: str) -> list[Kept]:
    kind, _, text = subject.partition(":")
    key = as_uuid(text)
    if key and kind in _OTHERS:
        return list(_OTHERS[kind](key))
    if key and kind in _COPIES:
        copy = _COPIES[kind]
        with suppress(ObjectDoesNotExist):
            return list(copy(Place(copy.kind, subject)).claims())
    return []
