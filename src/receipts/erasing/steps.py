"""One step of an erasure: a change to one place, with its signed entry, in one transaction."""

from dataclasses import dataclass, field
from datetime import datetime
from uuid import UUID, uuid4

from django.utils import timezone

from receipts import ledger, signing
from receipts.models import AnyItem, ErasureStep, Receipt
from receipts.proofs import envelopes
from receipts.proofs.erasures import APPLIED, Authority, Erased, Place
from scanbase.actors import WORKER
from scanloop.records.erased import erased_words


def _now() -> datetime:
    return timezone.now().replace(microsecond=0)


@dataclass
class Step:
    """Call `begin`, make the change, and call `record` last in the transaction."""

    place: Place
    authority: Authority
    count: int = 0  # Of the things that it erased.
    changes: dict[str, tuple[str, str]] = field(default_factory=dict)
    outlines: dict[str, str] = field(default_factory=dict)
    at: datetime = field(default_factory=_now)
    id: UUID = field(default_factory=uuid4)
    has_begun: bool = False

    @property
    def words(self) -> str:
        return erased_words(self.at)

    def begin(self, count: int, part: Receipt | None = None, newly_erased: int = 0) -> None:
        """From here on, the triggers let this transaction erase."""
        self.count = count
        self.has_begun = True
        ErasureStep.objects.create(
            id=self.id, subject=self.place.subject, receipt=part, items=newly_erased
        )

    def changed(self, name: str, before: str, after: str) -> None:
        if before != after:
            self.changes[name] = (before, after)

    def record(self) -> None:
        """Nothing, if it found nothing to erase and so never began."""
        if not self.has_begun:
            return
        key = signing.current()
        statement = Erased(
            step=str(self.id),
            at=self.at,
            authority=self.authority,
            place=self.place,
            changes=self.changes,
            outlines=self.outlines,
            ledger=ledger.lock(),
        )
        ledger.append(
            WORKER,
            APPLIED,
            self.place.subject,
            step=str(self.id),
            what=self.place.kind,
            count=self.count,
            because=self.authority.kind,
            request=self.authority.request,
            days=self.authority.days,
            statement=envelopes.sign(statement, key).text(),
        )


def count_of(*subjects: str) -> int:
    """It grows with each step, so a long read can tell whether one came in between."""
    return ErasureStep.objects.filter(subject__in=subjects).count()


def prevents_a_retry(receipt: Receipt) -> bool:
    """A retry takes over its IDs and inputs, its summary's matches, and its sides' records."""
    chain = receipt.chain()
    steps = ErasureStep.objects.filter(subject__in=[link.subject for link in chain])
    if not steps.exists():
        return False
    of_note = AnyItem.objects.filter(receipt__in=chain).exclude(outcome="not_matched")
    return steps.exclude(receipt__in=chain).exists() or of_note.exclude(erased_at=None).exists()
