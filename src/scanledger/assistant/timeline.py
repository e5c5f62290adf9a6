"""A conversation as its page tells it."""

import json
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from approvals.listing import with_status
from approvals.models import Request
from receipts import items
from scanledger.agents.calls import scoped_key
from scanledger.agents.receipts import page_of
from scanledger.agents.toolset import TOOLS
from scanledger.assistant import prompt
from scanledger.assistant.answers import BLANK, Facts, runs_in
from scanledger.assistant.models import ENDINGS, Author, Conversation, Ending, Message
from scanledger.assistant.transcript import Call, Transcript
from scanloop.records.outcomes import item_document
from scans.id_sets import as_uuid
from scans.models import Run

_LISTED = 10
_TRAIL = 6
_OWN_TITLES = {prompt.SUBMIT: "Give the answer", prompt.ASK: "Ask a question"}


@dataclass(frozen=True)
class Step:
    call: Call
    run: Run | None  # The scan that it waits for.

    @property
    def title(self) -> str:
        name = self.call.name
        return (
            TOOLS[name].title
            if name in TOOLS
            else _OWN_TITLES.get(name, "Call a tool that does not exist")
        )

    @property
    def draft(self) -> dict[str, Any] | None:
        draft = self.call.arguments.get("contract", self.call.arguments)
        return draft if isinstance(draft, dict) and isinstance(draft.get("rule"), str) else None

    @property
    def gist(self) -> str:
        document = self.call.document
        return next(
            (
                str(document[key])
                for key in ("error", "result", "status", "outcome", "showing")
                if key in document
            ),
            "",
        )

    @property
    def raw(self) -> str:
        given = json.dumps(self.call.arguments, indent=2, ensure_ascii=False)
        result = self.call.result["content"] if self.call.result else ""
        return f"{self.call.name} {given}\n\n{result}".strip()


@dataclass
class Answer:
    """Its figures are read from the receipts. Only `words` are the model's."""

    ending: str
    words: str
    cause: str
    runs: list[Run]  # The one that it rests on comes first.
    proposals: list[Request]
    matches: list[dict[str, Any]] = field(default_factory=list)
    trail: list[Step] = field(default_factory=list)

    @property
    def partial(self) -> str:
        return "" if self.ending in (Ending.ANSWERED, Ending.ASKED) else ENDINGS[self.ending]

    @property
    def others_incomplete(self) -> bool:
        return any(
            not run.finished_at or run.receipt.verdict.tone == "incomplete" for run in self.runs[1:]
        )

    @property
    def has_blanks(self) -> bool:
        return BLANK in self.words


class Timeline:
    def __init__(self, conversation: Conversation, user: Any) -> None:
        self._conversation = conversation
        self._user = user
        self._transcript = Transcript(conversation)
        self._facts = Facts(self._transcript, user)

    @property
    def tools_used(self) -> list[tuple[str, int]]:
        return Counter(
            call.name if call.name in (*TOOLS, *_OWN_TITLES) else "others"
            for call in self._transcript.calls()
        ).most_common()

    def parts(self) -> Iterator[tuple[str, Any]]:
        messages = self._transcript.messages
        since = 0
        for message, following in zip(messages, [*messages[1:], None], strict=True):
            if message.author == Author.PERSON:
                before = messages[message.number - 1].blocks[0]
                is_a_reply = message.number > 0 and before.get("ending") == Ending.ASKED
                if not is_a_reply:
                    since = message.number
                yield "person", message.said
            elif message.author == Author.ENDING:
                yield "answer", self._answer(message, since)
            elif message.author == Author.MODEL:
                is_the_answer = (
                    following
                    and following.author == Author.ENDING
                    and following.blocks[0]["words"] == message.text
                )
                if message.text.strip() and not is_the_answer:
                    yield "aside", self._facts.checked(message.text)
                calls = self._transcript.calls_in(message)
                yield from (
                    ("step", self._step(call))
                    for call in calls
                    if call.name not in _OWN_TITLES or call.refused
                )

    def _step(self, call: Call) -> Step:
        return Step(call, None if call.result else self._started_by(call))

    def _started_by(self, call: Call) -> Run | None:
        key = scoped_key(self._conversation.subject, call.arguments.get("idempotency_key"))
        return (
            Run.objects.visible_to(self._user)
            .filter(started_by=self._conversation.person_id, idempotency_key=key)
            .first()
        )

    def _answer(self, message: Message, since: int) -> Answer:
        [shown] = message.blocks
        calls = [
            call
            for one in self._transcript.messages[since : message.number]
            for call in self._transcript.calls_in(one)
        ]
        cited = Call("", {}, {"content": json.dumps({"receipt_id": shown.get("receipt_id")})})
        runs = runs_in([*calls, cited], self._user)[::-1]
        started = [self._started_by(call) for call in calls if not call.document.get("receipt_id")]
        runs += [run for run in started if run and run not in runs]
        runs.sort(key=lambda run: str(run.pk) != shown.get("receipt_id"))
        keys = (call.document.get("proposal_id") for call in calls)
        proposed = [as_uuid(key) for key in keys if key]
        proposals = list(
            with_status(Request.objects.visible_to(self._user).filter(pk__in=proposed))
        )
        # The figures in a question are choices, and not findings.
        words = (
            shown["words"]
            if shown["ending"] == Ending.ASKED
            else self._facts.checked(shown["words"])
        )
        answer = Answer(shown["ending"], words, shown.get("cause", ""), runs, proposals)
        if runs and runs[0].finished_at:
            receipt = runs[0].receipt
            named = [
                item
                for item_id in dict.fromkeys(shown.get("item_ids", ()))
                for item in items.with_id(item_id, [link.pk for link in receipt.chain()]).values()
                if item.outcome == "matched"
            ]
            listed = {
                item.item_id: item for item in (*named, *page_of(receipt, "matched", 0, _LISTED))
            }
            answer.matches = [item_document(receipt.tool_name, item) for item in listed.values()][
                : max(_LISTED, len(named))
            ]
        if answer.ending in (Ending.REPEATED, Ending.ERRORS):
            answer.trail = [Step(call, None) for call in calls[-_TRAIL:]]
        return answer
