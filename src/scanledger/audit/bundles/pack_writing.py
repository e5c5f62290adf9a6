"""The bundle of a pack's run: its signed result, its report, and the bundle of each receipt."""

from collections.abc import Iterator
from typing import ClassVar
from uuid import UUID

from django.core.exceptions import PermissionDenied
from django.utils import timezone

from receipts import ledger, signing, sizes
from receipts.evidence import snapshot
from receipts.models import Receipt
from scanbase.actors import Actor, Conflict
from scanbase.background.work import About, Progress, Work
from scanbase.tables.zipping import Member, zipped
from scanbase.web.downloads import File, file_name
from scanledger.audit.bundles.layout import ITEMS, PackManifest, receipt_folder, side_files
from scanledger.audit.bundles.ledger_files import Follower, ledger_files
from scanledger.audit.bundles.writing import contents, indented, keys_file, with_manifest
from scanledger.reports.writing import pack_run_page
from scans.models import PackRun
from scans.packs.evidence import entries_of, evidence_of
from scans.packs.results import result_for


class PackBundle(Work):
    kind: ClassVar[str] = "bundle.pack_run"

    run_id: UUID

    def _pack_run(self, actor: Actor) -> PackRun:
        return PackRun.objects.visible_to(actor.person).get(pk=self.run_id)

    def about(self, actor: Actor) -> About:
        run = self._pack_run(actor)
        tool_names = {name for link in receipts_of(actor, run) for name in link.tool_names}
        title = f"Bundle of “{run.title}”"
        return About(title, run.subject, sorted(tool_names), run.get_absolute_url())

    def run(self, actor: Actor, progress: Progress) -> File:
        run = self._pack_run(actor)
        name = file_name(run.title, str(run.pk)[:8], "bundle")
        return File(f"{name}.zip", "application/zip", pack_bundle(actor, run, progress))


def receipts_of(actor: Actor, pack_run: PackRun) -> list[Receipt]:
    """Those in its bundle. It refuses if the actor cannot have that."""
    actor.require("receipts.read")
    result = result_for(actor.person, pack_run)
    if result.hidden:
        raise PermissionDenied("A part of this run is hidden from you, and its bundle holds all.")
    if not pack_run.sealed_at:
        raise Conflict("The pack's run has not ended. Wait for it, or cancel it.")
    return [link for part in result.parts if part.receipt for link in part.receipt.chain()]


def pack_bundle(actor: Actor, pack_run: PackRun, progress: Progress) -> Iterator[bytes]:
    links = receipts_of(actor, pack_run)
    progress.total = sum(one.requested for one in sizes.with_sides(links))
    key = signing.current()
    ledger.note(actor, "bundle.exported", pack_run.subject)
    follower = Follower()
    with snapshot(), timezone.override("UTC"):
        own: list[Member] = [
            ("report.html", [pack_run_page(actor, pack_run).encode()]),
            ("signature.json", [pack_run.signature.encode()]),
            ("pack.json", [pack_run.version.json.encode()]),
            ("sign-offs.json", indented(evidence_of(pack_run).sign_offs)),
            keys_file(),
            *ledger_files(entries_of(pack_run), key, follower),
        ]
    manifest = PackManifest(pack_run=str(pack_run.pk), at=timezone.now(), files={})
    folders = {receipt_folder(str(link.public_id)): link for link in links}

    def members() -> Iterator[Member]:
        yield from with_manifest(own, manifest, key)
        for folder, link in folders.items():
            for name, pieces in contents(link, key, follower, progress).members:
                yield folder + name, pieces

    large = [
        folder + name
        for folder, link in folders.items()
        for name in (ITEMS, *(side_files(side)[1] for side in link.sides))
    ]
    return zipped(members(), large=large)
