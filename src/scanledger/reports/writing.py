"""The three reports. Each is recorded in the ledger."""

from datetime import UTC, date, datetime, time, timedelta
from typing import Any, NamedTuple
from zoneinfo import ZoneInfo

from django.http import HttpResponse
from django.template.loader import render_to_string
from django.utils import timezone
from django.utils.http import content_disposition_header

from receipts import ledger
from receipts.models import Receipt
from receipts.proofs import envelopes, sha256
from receipts.proofs.packs import pack_verdict
from scanbase.actors import Actor, Conflict
from scanbase.web.downloads import file_name
from scanledger.reports.attendance import attendance_of
from scanledger.reports.checks import Check
from scanledger.reports.exceptions import Exceptions
from scanloop.errors import Refusal
from scans.models import PackRun, Run, SavedContract
from scans.packs.results import replaced_by, result_for

MOST_IN_A_PACK = 50  # Exceptions listed for each check.
MOST_ALONE = 500
MAX_RUNS = 2_000
POLICY = "default-src 'none'; style-src 'unsafe-inline'; frame-ancestors 'none'"


class Report(NamedTuple):
    name: str
    html: str

    def response(self, *, download: bool = True) -> HttpResponse:
        disposition = content_disposition_header(download, f"{self.name}.html") or ""
        headers = {"Content-Disposition": disposition, "Content-Security-Policy": POLICY}
        return HttpResponse(self.html, headers=headers)


def _render(template: str, actor: Actor, **context: Any) -> str:
    made = {"made_at": timezone.now(), "made_by": actor.person.username}
    return render_to_string(f"reports/{template}.html", context | made)


def of_receipt(actor: Actor, receipt: Receipt) -> Report:
    actor.require("receipts.read")
    ledger.note(actor, "report.exported", receipt.subject)
    html = _render(
        "receipt",
        actor,
        title=receipt.title,
        check=Check(receipt, MOST_ALONE),
        receipts=receipt.chain(),
    )
    return Report(file_name(receipt.title, str(receipt.public_id)[:8], "report"), html)


def of_pack_run(actor: Actor, pack_run: PackRun) -> Report:
    actor.require("receipts.read")
    if not pack_run.sealed_at:
        raise Conflict("The pack's run has not ended. Wait for it, or cancel it.")
    ledger.note(actor, "report.exported", pack_run.subject)
    name = file_name(pack_run.title, str(pack_run.pk)[:8], "report")
    return Report(name, pack_run_page(actor, pack_run))


def pack_run_page(actor: Actor, pack_run: PackRun) -> str:
    result = result_for(actor.person, pack_run)
    parts = [(part, part.receipt and Check(part.receipt, MOST_IN_A_PACK)) for part in result.parts]
    signature = envelopes.read(pack_run.signature, "Its signature")
    sign_offs = pack_run.sign_offs.select_related("person").order_by("pk")
    return _render(
        "pack",
        actor,
        title=pack_run.title,
        result=result,
        parts=parts,
        replaced=replaced_by(actor.person, result),
        sign_offs=[] if result.hidden else sign_offs,
        receipts=[link for _, check in parts if check for link in check.receipt.chain()],
        statement_hash=sha256(signature.payload),
        signer=signature.signer,
    )


def of_period(actor: Actor, saved: SavedContract, first: date, last: date, zone: str) -> Report:
    """The runs that began on these days. Each is taken with its retries."""
    actor.require("receipts.read")
    start, end = _bounds(first, last, zone)
    began = Run.objects.visible_to(actor.person).filter(
        contract_version__contract=saved, chain_began_at__gte=start, chain_began_at__lt=end
    )
    ended = began.exclude(finished_at=None).select_related("receipt", "contract_version")
    if ended.filter(receipt__retry_of=None).count() > MAX_RUNS:
        raise Refusal(
            f"That period has more than {MAX_RUNS:,} runs. Choose a shorter one.", "first"
        )
    in_order = ended.order_by("chain_began_at", "created_at")
    runs = list({run.receipt.chain()[0].pk: run for run in in_order}.values())
    ledger.note(actor, "report.exported", saved.subject, first=str(first), last=str(last))
    receipts = [run.receipt for run in runs]
    last_of_each = {run.contract_version.number: run.receipt for run in runs}
    attendance = attendance_of(actor.person, saved, start, end)
    verdict = pack_verdict(one.verdict.tone for one in receipts) if receipts else None
    has_missed = any(one.missed for one in attendance)
    with timezone.override(zone):
        html = _render(
            "period",
            actor,
            title=saved.name,
            first=first,
            last=last,
            zone=zone,
            is_over=end <= timezone.now(),
            runs=runs,
            unfinished=began.active().count(),
            verdict=verdict,
            tone="incomplete" if has_missed or not verdict else verdict.tone,
            attendance=attendance,
            has_missed=has_missed,
            has_other_values=len({one.parameters_json for one in receipts}) > 1,
            versions=[(number, Check(one, 0)) for number, one in sorted(last_of_each.items())],
            exceptions=Exceptions(saved, receipts, MOST_ALONE),
            receipts=[link for one in receipts for link in one.chain()],
        )
    return Report(file_name(saved.name, str(first), str(last), "report"), html)


def _bounds(first: date, last: date, zone: str) -> tuple[datetime, datetime]:
    if not date(2000, 1, 1) <= first <= last <= date(2999, 12, 31):
        raise Refusal("Give a first day and a later or equal last day, from 2000 to 2999.", "first")
    start = datetime.combine(first, time(), ZoneInfo(zone))
    end = datetime.combine(last + timedelta(days=1), time(), ZoneInfo(zone))
    return start.astimezone(UTC), end.astimezone(UTC)
