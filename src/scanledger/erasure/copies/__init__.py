"""Each kind of place that can hold a copy of a record's values: finding it, and erasing it."""

from scanledger.erasure.copies.base import Copy
from scanledger.erasure.copies.conversations import ConversationCopy
from scanledger.erasure.copies.examples import Examples
from scanledger.erasure.copies.findings import FindingComments, Findings
from scanledger.erasure.copies.id_sets import IdSetCopy
from scanledger.erasure.copies.lasting import Definitions, OldEntries
from scanledger.erasure.copies.notes import LedgerTexts, Notes
from scanledger.erasure.copies.receipts import Items, Wording
from scanledger.erasure.copies.requests import RequestCopy
from scanledger.erasure.copies.sign_offs import SignOffs
from scanledger.erasure.copies.uploads import UploadCopy

KINDS: dict[str, type[Copy]] = {
    one.kind: one
    for one in (
        Items,
        Wording,
        Findings,
        FindingComments,
        RequestCopy,
        SignOffs,
        Examples,
        IdSetCopy,
        UploadCopy,
        ConversationCopy,
        Notes,
        LedgerTexts,
        Definitions,
        OldEntries,
    )
}
