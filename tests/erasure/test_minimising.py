"""A contract that keeps no values of its non-matches."""

import threading

from django.db import connection

from receipts.erasing import items as erasing
from receipts.models import LedgerEntry
from scanledger.erasure import holds
from scanloop.contracts.contract import Contract
from scans import impact, runs
from tests.support.auditing import files_of
from tests.support.erasing import NON_MATCHES, WHOLE, erased_ids, swept
from tests.support.packs import write
from tests.support.pages import fields_of
from tests.support.scanning import contract, register, start, worked
from tests.support.servers import signed_in


def test_a_contract_can_keep_no_values_of_non_matches(source, admin, operator, verify):
    register(admin, source.tool())
    usual = worked(start(operator, **WHOLE))
    saved = write(operator, "Large", keep_non_matches=False, **WHOLE)
    receipt = worked(runs.start(operator, saved, usual.as_of))
    assert (erased_ids(receipt), receipt.digest) == (NON_MATCHES, usual.digest)
    assert "its contract keeps no values" in verify(files_of(admin, receipt))[1]
    edited = Contract.parse(contract(rule="amount > 2", **WHOLE))
    tried = impact.of_edit(operator, saved, edited)
    assert (tried.untold, tried.total) == (7, 0)
    form = fields_of(signed_in(operator).get(f"/contracts/{saved.pk}/edit/"))
    assert form["forget_non_matches"] == ["on"]

    hold = holds.place(admin, str(saved.pk), "Case 12.")
    held = worked(runs.start(operator, saved))
    swept()
    assert erased_ids(held) == []
    holds.release(admin, hold)
    swept()
    assert erased_ids(held) == NON_MATCHES


def test_a_hold_cannot_slip_in_before_the_erasures_of_a_sealing(
    source, admin, operator, monkeypatch
):
    register(admin, source.tool())
    saved = write(operator, "Large", keep_non_matches=False)
    other = threading.Thread(
        target=lambda: (holds.place(admin, str(saved.pk), "Late."), connection.close())
    )
    erase = erasing.erase

    def overtaken(part, step):
        other.start()
        other.join(1)
        erase(part, step)

    monkeypatch.setattr(erasing, "erase", overtaken)
    worked(runs.start(operator, saved))
    other.join(20)
    entries = LedgerEntry.objects.filter(action__in=["hold.placed", "erasure.applied"])
    assert [one.action for one in entries.order_by("number")] == ["erasure.applied", "hold.placed"]


def test_findings_still_close_when_no_non_match_is_kept(source, admin, operator):
    register(admin, source.tool())
    saved = write(operator, "Large", keep_non_matches=False)
    worked(runs.start(operator, saved))
    source.default = lambda call: {"name": "Paid", "amount": 0}
    worked(runs.start(operator, saved))
    assert set(saved.findings.values_list("state", flat=True)) == {"resolved"}
