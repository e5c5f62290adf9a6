"""Each retention period: what has passed it, and which places that leaves to erase."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from datetime import timedelta
from typing import Any, ClassVar

from django.db.models import Exists, F, OuterRef, Q, QuerySet
from django.db.models.functions import Coalesce, Now

from approvals.erasing import open_requests
from approvals.models import Request
from receipts.erasing import stages
from receipts.erasing.stages import STAGES, Stage
from receipts.models import Receipt
from receipts.proofs.erasures import Place
from scanbase.versioned import VersionedQuerySet
from scanledger.assistant.models import Conversation, Message
from scanledger.erasure.copies.base import Found
from scanledger.erasure.copies.conversations import ConversationCopy
from scanledger.erasure.copies.findings import FindingComments, Findings
from scanledger.erasure.copies.id_sets import IdSetCopy
from scanledger.erasure.copies.notes import Notes
from scanledger.erasure.copies.receipts import Wording
from scanledger.erasure.copies.requests import RequestCopy, receipt_of
from scanledger.erasure.copies.uploads import UploadCopy
from scanledger.erasure.models import Planned
from scanledger.erasure.policy import Policy
from scanledger.erasure.terms import quotes_a_value
from scanloop.contracts.tool import KeepDays
from scans.id_sets import as_uuid
from scans.models import (
    Finding,
    FindingChange,
    IdSet,
    NamedSet,
    RegisteredTool,
    Run,
    SavedContract,
    Upload,
)

_UUID = re.compile(r"[0-9a-f]{8}(?:-?[0-9a-f]{4}){3}-?[0-9a-f]{12}", re.IGNORECASE)


def _ago(days: int) -> Any:
    return Now() - timedelta(days=days)


class Limit:
    name: ClassVar[str]

    def __init__(self, policy: Policy) -> None:
        self.policy = policy

    def due(self) -> QuerySet[Any]:
        """All that has passed it, whether or not that has been erased."""
        raise NotImplementedError

    def days_for(self, thing: Any) -> int | None:
        raise NotImplementedError

    def places(self, thing: Any) -> Iterable[Found]:
        raise NotImplementedError


def periods_of_tools() -> dict[str, KeepDays]:
    """Of those whose newest version sets one."""
    near = RegisteredTool.objects.filter(versions__json__contains='"keep_days"').distinct()
    return {one.name: one.current.definition.keep_days for one in near.with_current()}


class _OfReceipts(Limit):
    """A side's records go by their own tool's periods."""

    name: ClassVar[Stage]

    def __init__(self, policy: Policy, of_tools: Mapping[str, KeepDays]) -> None:
        super().__init__(policy)
        self._default: int | None = getattr(policy.keep_days, self.name)
        given = {tool: getattr(days, self.name) for tool, days in of_tools.items()}
        self._own: dict[str, int] = {tool: days for tool, days in given.items() if days is not None}

    def passed(self) -> Q:
        """For rows that have a `tool_name` and an `ended_at`."""
        by_days = defaultdict(list)
        for tool, days in self._own.items():
            by_days[days].append(tool)
        passed = Q(pk__in=[])
        for days, tools in by_days.items():
            passed |= Q(tool_name__in=tools, ended_at__lte=_ago(days))
        if self._default is not None:
            passed |= Q(ended_at__lte=_ago(self._default)) & ~Q(tool_name__in=list(self._own))
        return passed

    def due(self) -> QuerySet[Receipt]:
        sealed = Receipt.with_sides.filter(Q(side_of=None) | Q(side_of__sealed_at__isnull=False))
        ended_at = Coalesce("side_of__sealed_at", "sealed_at")
        return sealed.alias(ended_at=ended_at).filter(self.passed())

    def days_for(self, thing: Receipt) -> int | None:
        return self._own.get(thing.tool_name, self._default)


class NonMatches(_OfReceipts):
    name = "values"

    def places(self, thing: Receipt) -> Iterator[Found]:
        return map(Found, stages.places_of(thing, "values"))


class Matches(_OfReceipts):
    """With their findings, and what the receipt quotes of them."""

    name = "matches"

    def places(self, thing: Receipt) -> Iterator[Found]:
        # Which records a match related to cannot be told once its own values are gone.
        is_all_due = thing.side_of and Planned.objects.filter(limit="values", key=thing.pk).exists()
        yield from map(Found, stages.places_of(thing, *(STAGES if is_all_due else ["matches"])))
        if thing.side_of:
            return
        yield from Wording.of_every_match(thing)
        its_runs = Q(pk=thing.public_id) | Q(side_of=thing.public_id)
        yield from Notes.among("run", its_runs, quotes_a_value)
        yield from Findings.last_read_in(thing)


class AfterMatches(Limit):
    """For what can be made from a receipt's matches even once their period has passed."""

    def __init__(self, matches: Matches) -> None:
        super().__init__(matches.policy)
        self._matches = matches


class Requests(AfterMatches):
    name = "requests"

    def due(self) -> QuerySet[Request]:
        due = self._matches.due()
        made_from = Q(proposal__receipt__in=due) | Q(standing__example__receipt__in=due)
        return Request.objects.filter(made_from, ~Exists(open_requests().filter(pk=OuterRef("pk"))))

    def days_for(self, thing: Request) -> int | None:
        return self._matches.days_for(receipt_of(thing))

    def places(self, thing: Request) -> list[Found]:
        return [RequestCopy.whole(thing)]


class LateComments(AfterMatches):
    """Any other comment on a finding goes with the receipt that last read the finding."""

    name = "comments"

    def due(self) -> QuerySet[FindingChange]:
        written = FindingChange.objects.exclude(text="").annotate(
            tool_name=F("contract__tool__name")
        )
        return written.alias(ended_at=F("at")).filter(self._matches.passed())

    def days_for(self, thing: Any) -> int | None:
        return self._matches.days_for(thing)

    def places(self, thing: FindingChange) -> Iterable[Found]:
        late = Finding.objects.filter(pk__in=thing.findings, receipt__in=self._matches.due())
        return FindingComments.of(thing) if late.exists() else ()


def _named_in(definitions: VersionedQuerySet[Any]) -> set[Any]:
    """The keys that their newest versions hold."""
    texts = (one.current.json for one in definitions.with_current())
    return {as_uuid(key) for text in texts for key in _UUID.findall(text)}


class IdSets(Limit):
    name = "id_sets"

    def days_for(self, thing: Any = None) -> int | None:
        return self.policy.id_set_days

    def due(self) -> QuerySet[IdSet]:
        days = self.days_for()
        if days is None:
            return IdSet.objects.none()
        contracts = SavedContract.objects.in_use().filter(listed=True)
        in_use = _named_in(contracts) | {one.current.id_set_id for one in contracts.with_current()}
        recent = Run.with_sides.filter(id_set=OuterRef("pk"), created_at__gt=_ago(days))
        stored = IdSet.objects.filter(first=None, count__gt=0)
        old = stored.filter(~Exists(recent), made_at__lte=_ago(days))
        return old.exclude(pk__in=list(filter(None, in_use)))

    def places(self, thing: IdSet) -> Iterator[Found]:
        yield Found(Place(IdSetCopy.kind, thing.subject))
        yield from Notes.among("id_set", Q(pk=thing.pk), quotes_a_value)
        for upload in Upload.objects.filter(
            pk__in=NamedSet.objects.filter(pk=thing.pk).values("upload")
        ):
            yield Found(Place(UploadCopy.kind, upload.subject))


class Uploads(Limit):
    name = "uploads"

    def days_for(self, thing: Any = None) -> int | None:
        return self.policy.upload_days

    def due(self) -> QuerySet[Upload]:
        days = self.days_for()
        if days is None:
            return Upload.objects.none()
        in_a_set = NamedSet.objects.filter(upload=OuterRef("pk"), id_set__erased_at=None)
        old = Upload.objects.filter(~Exists(in_a_set), kept=True, uploaded_at__lte=_ago(days))
        return old.exclude(pk__in=_named_in(RegisteredTool.objects.in_use()))

    def places(self, thing: Upload) -> list[Found]:
        return [Found(Place(UploadCopy.kind, thing.subject))]


class Conversations(Limit):
    name = "conversations"

    def days_for(self, thing: Any = None) -> int | None:
        return self.policy.conversation_days

    def due(self) -> QuerySet[Conversation]:
        days = self.days_for()
        if days is None:
            return Conversation.objects.none()
        recent = Message.objects.filter(conversation=OuterRef("pk"), at__gt=_ago(days))
        return Conversation.objects.filter(~Exists(recent)).exclude(ending=None)

    def places(self, thing: Conversation) -> list[Found]:
        return [Found(Place(ConversationCopy.kind, thing.subject))]


def limits_under(policy: Policy, of_tools: Mapping[str, KeepDays]) -> dict[str, Limit]:
    matches = Matches(policy, of_tools)
    every = (
        NonMatches(policy, of_tools),
        matches,
        Requests(matches),
        LateComments(matches),
        IdSets(policy),
        Uploads(policy),
        Conversations(policy),
    )
    return {one.name: one for one in every}
