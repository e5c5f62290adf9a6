"""A pack's runs as one person may see them. What is hidden has no name, and no say in a verdict."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any
from uuid import UUID

from receipts.models import Receipt
from receipts.proofs.packs import pack_verdict
from receipts.verdicts import Verdict
from scans.models import PackPart, PackRun, Run, SavedContract


@dataclass(frozen=True)
class Part:
    contract_id: UUID
    name: str
    run: Run | None
    obstacle: str

    @property
    def receipt(self) -> Receipt | None:
        return self.run.receipt if self.run and self.run.finished_at else None

    @property
    def verdict(self) -> Verdict | None:
        """None while it runs."""
        if self.run is None:
            return Verdict("incomplete", "It could not start.", [self.obstacle])
        return self.receipt.verdict if self.receipt else None

    @property
    def state(self) -> str:
        return self.run.state if self.run else "could_not_start"


@dataclass(frozen=True)
class PackResult:
    run: PackRun
    parts: list[Part]
    hidden: int

    @property
    def size(self) -> int:
        return len(self.parts) + self.hidden

    @property
    def ended(self) -> int:
        return sum(part.verdict is not None for part in self.parts)

    @property
    def tones(self) -> Counter[str]:
        return Counter(part.verdict.tone for part in self.parts if part.verdict)

    @property
    def verdict(self) -> Verdict | None:
        if self.hidden or not self.run.sealed_at:
            return None
        return pack_verdict(part.verdict.tone for part in self.parts if part.verdict)

    @property
    def look(self) -> str:
        """The name of its icon and its colour."""
        if self.hidden:
            return "closed"
        return self.verdict.tone if self.verdict else "running"

    @property
    def summary(self) -> str:
        if self.hidden:
            are = "is" if self.hidden == 1 else "are"
            return (
                f"{self.hidden:,} of its {self.size:,} contracts {are} hidden from you, "
                "so you are given no verdict"
            )
        return str(self.verdict or f"{self.ended:,} of {self.size:,} have ended")

    @property
    def new_matches(self) -> int:
        """Of the runs that it started itself, and not those that a retry kept."""
        runs = (part.run for part in self.parts if part.run)
        own = [run for run in runs if run.pack_run_id == self.run.pk]
        return sum((run.changes or {}).get("new", 0) for run in own)


def results_for(user: Any, pack_runs: Sequence[PackRun]) -> list[PackResult]:
    """In the same number of queries, however many there are."""
    parts = list(PackPart.objects.filter(pack_run__in=pack_runs).order_by("position"))
    contracts = SavedContract.objects.visible_to(user).filter(
        pk__in={part.contract_id for part in parts}
    )
    seen = set(contracts.values_list("pk", flat=True))
    started = [part.run_id for part in parts if part.run_id]
    runs = Run.objects.visible_to(user).for_lists().in_bulk(started)
    shown = defaultdict(list)
    for part in parts:
        if part.contract_id in seen and (part.run_id is None or part.run_id in runs):
            run = runs.get(part.run_id)
            shown[part.pack_run_id].append(Part(part.contract_id, part.name, run, part.obstacle))
    sizes = Counter(part.pack_run_id for part in parts)
    return [PackResult(one, shown[one.pk], sizes[one.pk] - len(shown[one.pk])) for one in pack_runs]


def result_for(user: Any, pack_run: PackRun) -> PackResult:
    return results_for(user, [pack_run])[0]


def whole_result(pack_run: PackRun) -> PackResult:
    """For the system, from which nothing is hidden."""
    found = pack_run.parts.select_related("run__receipt").order_by("position")
    return PackResult(pack_run, [Part(p.contract_id, p.name, p.run, p.obstacle) for p in found], 0)


def replaced_by(user: Any, result: PackResult) -> list[Part]:
    """Those of earlier tries whose receipts have no say in it, as their contracts ran afresh."""
    run = result.run
    tries = PackRun.objects.filter(
        pack=run.pack_id, chain_began_at=run.chain_began_at, created_at__lt=run.created_at
    )
    counted = {link.pk for part in result.parts if part.receipt for link in part.receipt.chain()}
    replaced = []
    for earlier in results_for(user, list(tries.order_by("-created_at"))):
        for part in earlier.parts:
            if part.receipt and part.receipt.pk not in counted:
                replaced.append(part)
                counted.update(link.pk for link in part.receipt.chain())
    return replaced
