"""What the ledger says of one receipt: its start, its sealing, and its erasures since."""

from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import Any, NamedTuple

from receipts.proofs import Broken
from receipts.proofs.chain import Entry
from receipts.proofs.erasures import ITEMS, WORDING, Erased, Erasures, Path
from receipts.proofs.keys import Keyring
from scanloop.contracts.judge import Judge


class History(NamedTuple):
    started: Entry
    sealed: Entry
    erasures: Erasures

    def now(self, name: str, recorded: str) -> str:
        return self.erasures.now(self.sealed.subject, name, recorded)

    def contract_now(self, recorded: str) -> str:
        run = self.started.detail
        name = version_name(run.get("contract_version"))
        return self.erasures.now(f"contract:{run.get('contract')}", name, recorded)

    def of_items(self, side: str) -> list[Erased]:
        every = self.erasures.of(self.sealed.subject, ITEMS)
        return [one for one in every if one.place.key == side]

    @property
    def erased_paths(self) -> list[Path]:
        every = self.erasures.of(self.sealed.subject, WORDING)
        return [path for one in every for path in one.place.paths]


def version_name(number: object) -> str:
    """What an erasure calls the hash of a contract's version."""
    return f"version {number}"


def history_of(receipt_id: str, entries: Sequence[Entry], keyring: Keyring) -> History:
    subject = f"receipt:{receipt_id}"
    own = {entry.action: entry for entry in entries if entry.subject == subject}
    for action in ("run.started", "receipt.sealed"):
        if action not in own:
            raise Broken(f"The ledger has no entry {action} for it.")
    return History(own["run.started"], own["receipt.sealed"], Erasures(entries, keyring))


def check_authorities(receipt: dict[str, Any], judge: Judge, history: History) -> None:
    """An erasure that no person approved must have been due."""
    sealed_at = datetime.fromisoformat(receipt["sealed_at"]).replace(microsecond=0)
    for one in history.erasures.of(history.sealed.subject, ITEMS):
        authority = one.authority
        if authority.kind == "contract" and judge.contract.keep_non_matches:
            raise Broken("Values were erased as its contract asks, but it asks for no such thing.")
        is_early = one.at < sealed_at + timedelta(authority.days or 0)
        # After a restore, a run that the backup caught halfway has been sealed anew.
        if authority.kind == "retention" and is_early and not authority.restored:
            raise Broken(f"Values were erased before their {authority.days} days had passed.")
