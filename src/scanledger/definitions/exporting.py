"""Stored definitions as the documents of files. They never hold a secret."""

import re
from typing import Any, NamedTuple

from approvals.models import RegisteredAction
from receipts import ledger
from receipts.proofs import sha256
from scanbase import credentials
from scanbase.actors import Actor
from scanledger.definitions.documents import Kind
from scanledger.definitions.schedules import document_of
from scanloop.records.documents import Document
from scanloop.records.jsondata import decode_stored, encode
from scans.models import PackSchedule, RegisteredTool, SavedContract, SavedPack, Schedule
from scans.packs.saving import written
from scans.portable import as_a_list

MAX_LISTED = 10_000  # A larger set of IDs is named by its ID.


class Exported(NamedTuple):
    documents: list[dict[Kind, Any]]
    hidden_packs: list[str]


def visible(actor: Actor, kind: Kind) -> Any:
    """Archived ones too."""
    person = actor.person
    if kind == "contract":
        return SavedContract.objects.visible_to(person).filter(listed=True)
    model: Any = {"tool": RegisteredTool, "action": RegisteredAction, "pack": SavedPack}[kind]
    return model.objects.visible_to(person)


def body_of(stored: Any) -> dict[str, Any]:
    """As JSON gives it."""
    if isinstance(stored, SavedContract):
        body = _contract(stored)
    elif isinstance(stored, SavedPack):
        body = written(stored.current).definition()
        for schedule in PackSchedule.objects.in_use().filter(pk=stored.pk):
            body["schedule"] = _without_defaults(schedule.timing)
    else:
        body = _endpoint(stored)
    return dict(decode_stored(encode(body)))


def _without_defaults(document: Document) -> dict[str, Any]:
    return document.model_dump(exclude_defaults=True)


def _contract(saved: SavedContract) -> dict[str, Any]:
    contract = saved.current.definition
    body = _without_defaults(contract)
    id_set = saved.current.id_set
    is_its_own = contract.ids.set and id_set and not hasattr(id_set, "named")
    if is_its_own and id_set and id_set.count <= MAX_LISTED:
        body["ids"] = as_a_list(id_set, contract.inputs) or body["ids"]
    for schedule in Schedule.objects.in_use().filter(pk=saved.pk):
        body["schedule"] = _without_defaults(document_of(schedule))
    return body


def _endpoint(stored: RegisteredTool | RegisteredAction) -> dict[str, Any]:
    body = _without_defaults(stored.current.definition)
    variables = (stored.applied or {}).get("secrets", {})
    secrets = {
        name: {"env": variables.get(name) or _variable_for(stored, name)}
        for name in credentials.names_held(stored)
    }
    return body | {"secrets": secrets} if secrets else body


def _variable_for(owner: RegisteredTool | RegisteredAction, secret: str) -> str:
    """The prefix keeps it from being one that is set for another purpose, such as GITHUB_TOKEN.

    The ending keeps two secrets from sharing it, such as b_key of a and key of a_b.
    """
    ending = sha256(f"{owner._meta.model_name} {owner.name} {secret}")[:6]
    return re.sub(r"\W", "_", f"SECRET_{owner.name}_{secret}_{ending}").upper()


def export(actor: Actor) -> Exported:
    """All that are in use, and that the actor may see whole."""
    actor.require("receipts.read")
    seen = set(visible(actor, "contract").values_list("pk", flat=True))
    packs = _in_use(actor, "pack")
    documents: list[dict[Kind, Any]] = [
        {kind: body_of(stored)}
        for kind in ("tool", "action", "contract")
        for stored in _in_use(actor, kind)
    ]
    documents += [{"pack": body_of(pack)} for pack in packs if seen.issuperset(pack.contract_ids)]
    ledger.note(actor, "definitions.exported", "definitions:all", count=len(documents))
    return Exported(documents, [one.name for one in packs if not seen.issuperset(one.contract_ids)])


def _in_use(actor: Actor, kind: Any) -> list[Any]:
    return list(visible(actor, kind).in_use().with_current().order_by("name"))
