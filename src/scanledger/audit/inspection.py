"""What an integrity check looks at: each entry of the ledger, and whatever that entry speaks of."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace

from django.db.models import Q
from django.urls import reverse

from approvals import proofs as request_proofs
from approvals.evidence import request_record, send_records
from approvals.models import Proposal, Request, Standing
from receipts import ledger, signing
from receipts.erasing.steps import count_of
from receipts.evidence import check_storage, evidence_of, snapshot, with_approvals
from receipts.models import LedgerEntry, Receipt, SigningKey
from receipts.proofs import Broken, envelopes
from receipts.proofs import receipt as receipt_proofs
from receipts.proofs.chain import Checkpoint, Mark
from receipts.proofs.erasures import APPLIED, Erasures
from receipts.proofs.items import Salted
from receipts.proofs.keys import Keyring
from scanbase.faults import DATABASE_LOST, log_unforeseen
from scanbase.jobs import LeaseLost
from scanledger.audit import comparing
from scanledger.audit.models import Check, KeptCheckpoint
from scanloop.records.values import quote
from scans.findings import history
from scans.models import PackRun, Run

MAX_FAULTS = 20


class Inspection:
    """It writes what it finds on `check`, and calls `heartbeat` during long work."""

    def __init__(self, check: Check, heartbeat: Callable[[], None]) -> None:
        self._check = check
        self._heartbeat = heartbeat
        self._keyring = Keyring()
        self._erased = comparing.Erased(self._keyring)
        for key in SigningKey.objects.order_by("pk"):
            with self._noting(url=reverse("keys")):
                if self._keyring.add(key.envelope) != key.fingerprint:
                    raise Broken(
                        f"Signing key {key.fingerprint} is not the key of that fingerprint."
                    )

    @contextmanager
    def _noting(self, about: str = "", url: str | None = None) -> Iterator[None]:
        """What cannot be checked has not passed."""
        try:
            yield
            return
        except Broken as broken:
            text = str(broken)
        except (*DATABASE_LOST, LeaseLost):
            raise
        except Exception as error:
            text = f"It could not be checked. {log_unforeseen(f'check:{self._check.pk}', error)}"
        fault = {"text": f"{about}: {text}" if about else text, "url": url}
        if fault in self._check.faults:
            return
        if len(self._check.faults) < MAX_FAULTS:
            self._check.faults.append(fault)
        else:
            self._check.more_faults += 1

    def entry(self, stored: LedgerEntry) -> None:
        """Give it each in turn."""
        check = self._check
        before = Mark(self._check.entries_done, self._check.last_hash)
        with self._noting(url=f"{reverse('ledger')}?near={stored.number}"):
            entry = stored.line.entry_after(before)
            if any(
                getattr(entry, name) != getattr(stored, name)
                for name in ("at", "actor", "action", "subject")
            ):
                raise Broken(
                    f"Ledger entry {stored.number} was changed: its columns do not say what "
                    "its text does."
                )
        if stored.has_text:
            with self._noting(url=f"{reverse('ledger')}?near={stored.number}"), snapshot():
                comparing.check_text(stored.line.entry(), self._erased)
        kind, _, name = stored.subject.partition(":")
        if stored.action == APPLIED:
            with self._noting(url=f"{reverse('ledger')}?near={stored.number}"):
                self._erased.among(Q(pk=stored.pk))
        elif stored.action == "receipt.sealed":
            self._receipt(name, stored.number)
        elif stored.action == "pack_run.sealed":
            url = f"{reverse('ledger')}?about={stored.subject}"
            with self._noting(f"Pack run {name}", url), snapshot():
                comparing.check_pack_run(name, self._keyring)
        elif stored.action in ("proposal.proposed", "standing.proposed"):
            self._request(stored.subject, name)
        elif kind in comparing.VERSIONS and stored.action in comparing.VERSIONS[kind][2]:
            with self._noting(), snapshot():
                comparing.check_version(kind, name, stored.line.entry(), self._erased)
        elif stored.action.startswith(history.ACTION_PREFIX):
            with self._noting(url=f"{reverse('ledger')}?near={stored.number}"), snapshot():
                comparing.check_finding_change(stored.line.entry(), self._erased)
        elif stored.action == "key.created" and name not in self._keyring.keys:
            with self._noting(url=reverse("keys")):
                raise Broken(f"The signing key of ledger entry {stored.number} is missing.")
        check.entries_done = stored.number
        check.last_hash = stored.hash

    def _receipt(self, public_id: str, number: int) -> None:
        receipt = None
        with self._noting():
            receipt = Receipt.objects.exclude(sealed_at=None).filter(public_id=public_id).first()
            if not receipt:
                raise Broken(
                    f"Receipt {public_id}, which ledger entry {number} sealed, is missing."
                )
        if receipt:
            with self._noting(
                f"Receipt {public_id} of {quote(receipt.title)}",
                f"{reverse('ledger')}?about={receipt.subject}",
            ):
                self._between_erasures(receipt)
            self._check.items_done = self._check.items_done + receipt.requested
            self._check.items_in_hand = 0

    def _between_erasures(self, receipt: Receipt) -> None:
        """No snapshot could last as long as this may. So it begins again if an erasure came."""
        contract = Run.objects.filter(receipt=receipt).values_list("contract_version__contract")
        subjects = [receipt.subject, *(f"contract:{key}" for (key,) in contract)]
        while True:
            steps = count_of(*subjects)
            try:
                return self._whole(Receipt.objects.get(pk=receipt.pk))
            except Broken:
                if count_of(*subjects) == steps:
                    raise

    def _whole(self, receipt: Receipt) -> None:
        evidence = evidence_of(receipt)
        evidence = replace(evidence, items=self._counted(evidence.items))
        checked = receipt_proofs.check(evidence, self._keyring, self._heartbeat)
        check_storage(receipt)
        comparing.check_run(receipt, evidence.entries)
        self._check.signed += evidence.signature is not None
        self._check.unsigned += evidence.signature is None
        self._check.erased += checked.erased
        self._check.not_replayed += checked.not_replayed

    def _counted(self, items: Iterable[Salted]) -> Iterator[Salted]:
        for count, item in enumerate(items, 1):
            if not count % 100:
                self._check.items_in_hand = count
                self._heartbeat()
            yield item

    def _request(self, subject: str, request_id: str) -> None:
        with (
            self._noting(
                subject.replace(":", " ").capitalize(), f"{reverse('ledger')}?about={subject}"
            ),
            snapshot(),
        ):
            request = Request.objects.filter(pk=request_id).first()
            if not request:
                raise Broken("It is missing.")
            entries = [one.line.entry() for one in with_approvals(Q(subject=subject))]
            erasures = Erasures(entries, self._keyring)
            request_proofs.check(
                request_record(request),
                list(send_records(request)),
                [entry for entry in entries if entry.subject == subject],
                erasures,
            )
            comparing.check_erased_sends(request, erasures)
            comparing.check_listing(request.specific)

    def ending(self) -> None:
        """What the entries alone cannot show: that the ledger is the one that was signed, and that
        it omits nothing.
        """
        vouched_for = signing.vouched_for()
        for name, mark in self._keyring.made_at.items():
            with self._noting(url=reverse("keys")):
                if name not in vouched_for:
                    raise Broken(
                        f"Signing key {name} was not made under this installation's secret key."
                    )
                ledger.check_signed(mark, f"signing key {name[:16]}")
        if self._check.checkpoint:
            with self._noting():
                self._checkpoint(self._check.checkpoint, "the checkpoint that you gave")
        with self._noting(url=reverse("keys")):
            for kept in KeptCheckpoint.objects.order_by("number").iterator():
                self._checkpoint(
                    kept.envelope, f"the checkpoint of {kept.made_at:%Y-%m-%d %H:%M} UTC"
                )
                self._heartbeat()
        for rows, key, action in (
            (Receipt.objects.exclude(sealed_at=None), "public_id", "receipt.sealed"),
            (PackRun.objects.exclude(sealed_at=None), "id", "pack_run.sealed"),
            (Proposal.objects.all(), "id", "proposal.proposed"),
            (Standing.objects.all(), "id", "standing.proposed"),
        ):
            with self._noting():
                comparing.check_recorded(rows, key, action)
        for kind, (model, _, actions) in comparing.VERSIONS.items():
            with self._noting(), snapshot():
                if model.objects.count() > LedgerEntry.objects.filter(action__in=actions).count():
                    article = "an" if kind == "action" else "a"
                    raise Broken(f"A version of {article} {kind} has no entry in the ledger.")

    def _checkpoint(self, text: str, name: str) -> None:
        what = name[0].upper() + name[1:]
        ledger.check_signed(
            envelopes.read(text, what).opened(Checkpoint, self._keyring.keys, what).ledger, name
        )
