"""The ledger in plain sentences."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any, NamedTuple

from django.db.models import prefetch_related_objects
from django.template.defaultfilters import pluralize

from approvals.models.sends import STATES
from receipts import verdicts
from receipts.models import LedgerEntry
from receipts.proofs import sha256
from scanbase.web.downloads import FORMATS
from scanledger.audit.subjects import names_of, url_of
from scanloop.engine.receipt import Counts
from scanloop.records.erased import is_erased
from scanloop.records.values import quote
from scans.findings.history import ACTION_PREFIX
from scans.findings.words import phrase
from scans.id_sets import as_uuid
from scans.models import ChangeKind, SignOff

ROUTES = {
    "page": "Page",
    "api": "API",
    "mcp": "MCP",
    "assistant": "Assistant",
    "command": "Command line",
    "worker": "Worker",
    "schedule": "Schedule",
}
Detail = dict[str, Any]
_IT = "\0"  # Where the subject's name goes.


def _some(count: int, noun: str) -> str:
    return f"{count:,} {noun}{pluralize(count)}"


def _listed(names: Iterable[str]) -> str:
    return ", ".join(names) or "none"


def _ids(detail: Detail) -> str:
    ids = detail["item_ids"]
    return ", ".join(map(quote, ids[:3])) + (f" and {len(ids) - 3:,} more" if len(ids) > 3 else "")


def _id(detail: Detail) -> str:
    item_id = detail["item_id"]
    return (
        f"an ID that was {item_id[0].lower()}{item_id[1:]}"
        if is_erased(item_id)
        else quote(item_id)
    )


def _with_id(detail: Detail) -> str:
    return f" with the ID {_id(detail)}" if detail["item_id"] else ""


def _sealed(detail: Detail) -> str:
    verdict = verdicts.verdict(Counts.of(detail), detail["stop_reason"])
    which = f"a retry of {_IT}. Of its own IDs:" if detail.get("retry_of") else f"{_IT}."
    verb = "sealed and signed" if "statement_hash" in detail else "sealed"
    return f"{verb} the receipt of {which} {str(verdict)[:-1]}"


def _tried(detail: Detail) -> str:
    words = {"arrived": "arrived", "not_sent": "did not", "unknown": "got no clear answer"}
    results = ", ".join(
        f"{len(detail[key]):,} {text}" for key, text in words.items() if detail.get(key)
    )
    return f"tried {_some(detail['tries'], 'send')} of {_IT}{results and ': '}{results}"


def _delivered(detail: Detail) -> str:
    ended = (
        f"{detail[state]:,} {name.lower()}" for state, name in STATES.items() if detail.get(state)
    )
    return f"finished {_IT}: {_listed(ended)}"


def _secrets(kind: str, detail: Detail) -> str:
    if detail["names"]:
        return f"set secrets of the {kind} {_IT}: {_listed(detail['names'])}"
    return f"cleared secrets of the {kind} {_IT}, leaving {_listed(detail['held'])}"


def _token(detail: Detail) -> str:
    only = (
        f", for only {_listed([*detail['tools'], *detail['actions']])}"
        if detail.get("tools")
        else ""
    )
    kind = "read-only token" if detail.get("read_only") else "token"
    return f"issued the {kind} {_IT} to {detail['user']}{only}"


def _called(detail: Detail) -> str:
    tool = detail["tool"] or "a tool that does not exist"
    if detail["refused"]:
        return f"had an agent call {tool}, which was refused"
    return f"had an agent call {tool}{f' on {_IT}' if detail['about'] else ''}"


def _user(detail: Detail) -> str:
    groups = f" and the groups {_listed(detail['groups'])}" if detail.get("groups") else ""
    password = ", and set their password" if detail["password_set"] else ""
    identity = (
        f", with single sign-on as {detail['sso_identity']}" if detail.get("sso_identity") else ""
    )
    if detail.get("sso_cleared"):
        identity = ", ended their single sign-on"
    left = ""
    if detail.get("groups_left"):
        left = f", took them out of {_listed(detail['groups_left'])}"
    return f"gave {_IT} the roles {_listed(detail['roles'])}{groups}{identity}{left}{password}"


def _email(detail: Detail) -> str:
    verb = "cleared" if detail.get("cleared") else "changed"
    if detail.get("own", True):
        return f"{verb} their email address"
    return f"{verb} the email address of {_IT}"


def _taken_out(detail: Detail) -> str:
    return f", which took out {_listed(detail['taken_out'])}" if detail.get("taken_out") else ""


def _members(detail: Detail) -> str:
    return f"set the members of the group {_IT} to {_listed(detail['members'])}{_taken_out(detail)}"


def _revoked(detail: Detail) -> str:
    reasons = {
        None: "",
        "switched_off": ", since its user was switched off",
        "taken_over": ", which was made before a person took the account over",
    }
    return f"revoked the token {_IT}{reasons[detail.get('because')]}"


_FILTERS = {"q": "a search", "first": "the first {} rows", "sort": "an order by {}", "where": "{}"}


def _exported(detail: Detail) -> str:
    filters = ", ".join(
        _FILTERS.get(key, "{1} {0}").format(value, key) for key, value in detail["filters"].items()
    )
    narrowed = f", narrowed to {filters}" if filters else ""
    return f"exported a list of {_IT} as {FORMATS[detail['format']]}{narrowed}"


def _sampled(detail: Detail) -> str:
    seed = f"the {'given' if detail['seed_given'] else 'random'} seed {detail['seed']}"
    return f"drew a sample of {detail['size']:,} from the receipt of {_IT}, with {seed}"


def _approved(detail: Detail) -> str:
    knowing = ", knowing that the scan is incomplete" if detail.get("gaps_acknowledged") else ""
    return f"approved {_some(detail['items'], 'item')} of {_IT}{knowing}"


def _of_findings(kind: str, detail: Detail) -> str:
    return phrase(kind, detail, f"{_some(detail['count'], 'finding')} of {_IT}")


_ERASED = {
    "items": "the values of {item} of {it}",
    "wording": "{text} from the summary or notes of {it}",
    "findings": "the texts of {finding} of {it}",
    "comments": "{comment} on the findings of {it}",
    "request": "{text} among the payloads and comments of {it}",
    "sign_offs": "{comment} on the run of the pack {it}",
    "examples": "{text} among the examples of the contract {it}",
    "id_set": "{ID} from {it}",
    "upload": "all or part of {it}",
    "conversation": "{it}",
    "notes": "{text} among the notes of {it}",
    "ledger_texts": "{text} that stood beside entries of the ledger",
}


def _erased(detail: Detail) -> str:
    counted = {
        noun: _some(detail["count"], noun) for noun in ("item", "text", "finding", "comment", "ID")
    }
    because = {
        "request": "as a reviewer approved",
        "retention": f"after {_some(detail['days'] or 0, 'day')}",
        "contract": "since its contract keeps none for non-matches",
    }
    return (
        f"erased {_ERASED[detail['what']].format(**counted, it=_IT)}, {because[detail['because']]}"
    )


_PUT_AWAY = {
    "tool": "tool",
    "action": "action",
    "contract": "contract",
    "schedule": "schedule of",
    "pack": "pack",
    "pack_schedule": "schedule of the pack",
    "id_set": "ID set",
    "upload": "file",
}

# In a text, {it} is the subject, and any other name is in the entry's detail.
_SENTENCES: dict[str, str | Callable[[Detail], str]] = {
    "user.saved": _user,
    "user.email_set": _email,
    "user.daily_mail_set": lambda d: f"turned their daily mail {'on' if d['wanted'] else 'off'}",
    "user.password_set": "changed their password",
    "user.password_reset": "set the password of {it}",
    "user.invited": "cleared the password of {it}, and made a link to choose one",
    "user.switched_off": "switched {it} off",
    "user.switched_on": "switched {it} on",
    "user.totp_set_up": "set up an authenticator app",
    "user.totp_removed": "removed the authenticator app of {it}",
    "group.added": "added the group {it}",
    "group.members_set": _members,
    "group.removed": lambda detail: f"removed the group {_IT}{_taken_out(detail)}",
    "backup.made": "made a backup",
    "backup.restored": "restored the backup that was made at {made_at}",
    "token.issued": _token,
    "token.revoked": _revoked,
    "tool.registered": "registered the tool {it}",
    "tool.edited": "saved version {version} of the tool {it}",
    "tool.secrets_set": partial(_secrets, "tool"),
    "tool.tested": lambda detail: f"tested the tool {_IT}{_with_id(detail)}",
    "tool.explored": "asked a new {it} source what it holds",
    "tool.sampled": lambda detail: f"fetched a sample from a new {_IT} source{_with_id(detail)}",
    "tool.exported": "exported version {version} of the tool {it}",
    "action.registered": "registered the action {it}",
    "action.edited": "saved version {version} of the action {it}",
    "action.secrets_set": partial(_secrets, "action"),
    "channel.registered": "registered the channel {it}, at {host}",
    "channel.tested": "tested the channel {it}",
    "channel.removed": "removed the channel {it}",
    **{
        f"{kind}.{verb}": f"{verb} the {noun} {{it}}"
        for kind, noun in _PUT_AWAY.items()
        for verb in ("archived", "restored", "deleted")
    },
    **{
        f"{kind}.renamed": f"renamed the {noun} {{name}} to {{to}}"
        for kind, noun in _PUT_AWAY.items()
    },
    "file.uploaded": "uploaded {name}, of {size:,} bytes",
    "id_set.saved": "saved the ID set {it}, of {count:,}",
    "id_set.groups_set": lambda detail: (
        f"limited the ID set {_IT} to {_listed(detail['groups'])}"
        if detail["groups"]
        else f"opened the ID set {_IT} to every user"
    ),
    "contract.saved": "wrote the contract {it}",
    "contract.edited": "saved version {version} of the contract {it}",
    "contract.previewed": lambda detail: (
        f"previewed a contract on the tool {_IT}{_with_id(detail)}"
    ),
    "keys.sampled": "compared a sample of the keys of the tool {it} with those of {other}",
    "contract.exported": "exported version {version} of the contract {it}",
    "pack.saved": "wrote the pack {it}",
    "pack.edited": "saved version {version} of the pack {it}",
    "pack_run.started": lambda d: (
        f"started a {'retry' if d['retry_of'] else 'run'} of the pack {_IT}, version {d['version']}"
    ),
    "pack_run.cancelled": "cancelled the run of the pack {it}",
    "pack_run.sealed": "sealed and signed the run of the pack {it}: {summary}",
    "pack_run.signed_off": "signed off the run of the pack {it}",
    "definitions.applied": lambda d: (
        f"applied files, which changed {_some(d['changed'], 'definition')}"
    ),
    "definitions.exported": lambda d: f"exported {_some(d['count'], 'definition')}",
    "report.exported": "made a report of {it}",
    "schedule.saved": "scheduled {it} for {cron} in {timezone}",
    "schedule.paused": "paused the schedule of {it}",
    "schedule.resumed": "resumed the schedule of {it}",
    "schedule.missed": lambda detail: (
        f"found that the schedule of {_IT} missed {_some(detail['count'], 'run')}"
    ),
    "schedule.notices_set": lambda d: (
        f"chose who is told about {_IT}: {_listed([*d['people'], *d['channels']])}"
    ),
    "schedule.proposal_set": lambda d: (
        f"set the schedule of {_IT} to propose {d['action_name'] or 'nothing'}"
    ),
    "match.dismissed": lambda detail: f"dismissed {_ids(detail)} from the matches of {_IT}",
    "match.restored": lambda detail: f"restored {_ids(detail)} to the matches of {_IT}",
    **{ACTION_PREFIX + kind: partial(_of_findings, kind) for kind in ChangeKind.values},
    "run.started": lambda d: (
        f"started a {'retry' if d['retry_of'] else 'run'} of {_IT}, version {d['contract_version']}"
    ),
    "run.cancelled": "cancelled the run of {it}",
    "side.read": lambda detail: (
        f"read {detail['read']:,} of {_some(detail['requested'], 'record')} from {detail['tool']}, "
        f"to relate them in a run of {_IT}"
    ),
    "receipt.sealed": _sealed,
    "receipt.sampled": _sampled,
    "record.fetched": lambda detail: (
        f"fetched the live record of {_id(detail)}, from the receipt of {_IT}"
    ),
    "list.exported": _exported,
    "bundle.exported": "downloaded the bundle of {it}",
    "proposal.proposed": lambda detail: f"proposed {_IT}, with {_some(detail['items'], 'item')}",
    "proposal.edited": lambda detail: (
        f"edited {_IT}, which now has {_some(detail['items'], 'item')}"
    ),
    "proposal.struck": lambda detail: f"struck {_id(detail)} from {_IT}",
    "proposal.restored": lambda detail: f"restored {_id(detail)} to {_IT}",
    "proposal.approved": _approved,
    "proposal.returned": "sent {it} back to its proposer",
    "proposal.covered": lambda detail: (
        f"applied a standing approval to {_some(detail['items'], 'item')} of {_IT}"
    ),
    "proposal.uncovered": "could not apply a standing approval to {it}",
    "proposal.stopped": "stopped the sending of {it}",
    "proposal.tried": _tried,
    "proposal.answered_late": lambda d: (
        f"learnt too late to record it that {_IT} arrived for {_id(d)}"
    ),
    "proposal.delivered": _delivered,
    "proposal.arrived": lambda detail: f"found that {_IT} arrived for {_id(detail)}",
    "proposal.not_arrived": lambda detail: f"found that {_IT} did not arrive for {_id(detail)}",
    "proposal.resent": lambda detail: f"asked to send {_IT} again for {_id(detail)}",
    "proposal.rejected": "rejected {it}",
    "proposal.withdrawn": "withdrew {it}",
    "proposal.expired": "marked {it} as expired",
    "standing.proposed": "asked for a standing approval of {it}, up to {items:,} items",
    "standing.approved": "gave a standing approval of {it}, up to {items:,} items",
    "standing.rejected": "rejected a standing approval of {it}",
    "standing.withdrawn": "withdrew their request for a standing approval of {it}",
    "standing.expired": "marked a standing approval of {it} as expired",
    "standing.revoked": "revoked the standing approval of {it}",
    "agent.called": _called,
    "assistant.configured": lambda d: (
        f"set the assistant to {d['model']}, with {_listed([*d['tools'], *d['actions']])}"
    ),
    "assistant.turned_off": "turned the assistant off",
    "conversation.started": "began {it}",
    "conversation.continued": "went on with {it}",
    "conversation.exported": "downloaded the transcript of {it}",
    "conversation.rested": (
        "left {it} after {turns:,} turns and {tokens:,} tokens, with the reason {ending}"
    ),
    "erasure.searched": "searched every tool for a person",
    "erasure.asked": lambda d: (
        f"asked for {_IT}, of {_some(d['records'], 'record')} in {_some(d['places'], 'place')}"
    ),
    "erasure.approved": "approved {it}",
    "erasure.rejected": "rejected {it}",
    "erasure.withdrawn": "withdrew {it}",
    "erasure.expired": "marked {it} as expired",
    "erasure.stopped": "stopped {it}, which had become too broad",
    "erasure.applied": _erased,
    "erasure.done": lambda d: (
        f"finished {_IT}, with {_some(d['erased'], 'place')} erased "
        f"and {d['waiting'] + d['lasting']:,} kept"
    ),
    "erasure.restored": "applied {it} again, which {asked_by} asked for and {approved_by} approved",
    "erasure.exported": "saved the file of erasures",
    "retention.set": "set the installation's retention periods",
    "hold.placed": "placed a legal hold on {it}",
    "hold.released": "released a legal hold on {it}",
    "key.created": lambda d: (
        f"made the signing key {_IT}"
        + (f", in place of {d['replaces'][:16]}" if d["replaces"] else "")
    ),
    "key.confirmed": "vouched for the signing key {it}",
    "checkpoint.made": lambda d: (
        "took a checkpoint of the ledger"
        + (f", to be mailed to {d['mailed_to']}" if d["mailed_to"] else "")
    ),
    "checkpoint.subscribed": "asked for a checkpoint by mail each day",
    "checkpoint.unsubscribed": "stopped their checkpoints by mail",
    "check.started": "started integrity check {it}",
    "check.cancelled": "cancelled integrity check {it}",
    "check.finished": lambda detail: (
        f"finished integrity check {_IT}, with {_some(detail['faults'], 'fault')}"
    ),
}


class Told(NamedTuple):
    """A sentence, in parts, so that its subject can be a link."""

    entry: LedgerEntry
    who: str
    before: str
    name: str
    url: str | None
    after: str
    route: str

    def __str__(self) -> str:
        return f"{self.who} {self.before}{self.name}{self.after}"


def wording(entry: LedgerEntry) -> str:
    """Raises LookupError, TypeError or ValueError for an entry that Scanledger would not write."""
    sentence = _SENTENCES[entry.action]
    return (
        sentence(entry.detail)
        if callable(sentence)
        else sentence.format_map(entry.detail | {"it": _IT})
    )


def told(entries: Sequence[LedgerEntry]) -> list[Told]:
    tokens = [f"token:{entry.content['token']}" for entry in entries if entry.content.get("token")]
    prefetch_related_objects([entry for entry in entries if entry.has_text], "text")
    names = names_of([*map(_topic, entries), *tokens])
    comments = _sign_off_comments(entries)
    sentences = []
    for entry in entries:
        topic = _topic(entry)
        kind, _, key = topic.partition(":")
        try:
            before, named, after = f"{wording(entry)}.".partition(_IT)
        except (LookupError, TypeError, ValueError):
            before = f"left an entry {entry.action} about "
            named = _IT
            after = ", which cannot be read."
        if entry.number in comments:
            after = f"{after} Their comment: {comments[entry.number]}"
        name = names.get(topic) or (key[:16] if kind == "key" else entry.detail.get("name") or key)
        url = url_of(topic)
        route = ROUTES.get(str(entry.content.get("route")), "Unknown")
        token = entry.content.get("token")
        if token:
            route += f", token {names.get(f'token:{token}', token)}"
        who = entry.actor or (
            "Someone at the command line" if route == ROUTES["command"] else "Scanledger"
        )
        sentences.append(Told(entry, who, before, str(name) if named else "", url, after, route))
    return sentences


def _sign_off_comments(entries: Sequence[LedgerEntry]) -> dict[int, str]:
    """By entry. Its own text has only the comment's hash."""
    numbers = {
        entry.detail.get("text_hash"): entry
        for entry in entries
        if entry.action == "pack_run.signed_off"
    }
    runs = [as_uuid(entry.subject.partition(":")[2]) for entry in numbers.values()]
    made = {
        sha256(one.salt + one.comment): one for one in SignOff.objects.filter(pack_run__in=runs)
    }
    return {entry.number: made[key].comment for key, entry in numbers.items() if key in made}


def _topic(entry: LedgerEntry) -> str:
    """An agent's call is filed under its token, and speaks of what it touched."""
    return str(entry.detail.get("about") or entry.subject)
