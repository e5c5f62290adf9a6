"""Holding what the model says to what the receipts say."""

import re
from collections.abc import Iterable
from decimal import Decimal
from typing import Any

from receipts.models import Receipt
from receipts.results import Results
from scanledger.agents.toolset import TOOLS
from scanledger.assistant.models import Author
from scanledger.assistant.prompt import Submission
from scanledger.assistant.transcript import Call, Transcript
from scanloop.errors import Refusal
from scanloop.records.values import quote
from scans.id_sets import as_uuid
from scans.models import Run

BLANK = "[unconfirmed]"
_WORD = re.compile(r"\w(?:[\w.,:/-]*\w)?")
_NUMBER = re.compile(r"(\d{1,3}(?:,\d{3})+|\d+)(\.\d+)?(?:-[a-z]+|st|nd|rd|th)?", re.ASCII)
_DATE = re.compile(r"\b(\d{4})-(\d\d)-(\d\d)")
_LIST_MARK = re.compile(r"\d\d?[.)] ")
# What follows a number that is given as a count of items.
_OF = r"(?: (?:out )?of (?:the )?[\d,]+)"
_MATCHES = re.compile(rf"{_OF}?(?: (?!not\b|days?\b|and\b)[a-z]+){{0,2}} match", re.IGNORECASE)
_OF_A_TOTAL = re.compile(_OF, re.IGNORECASE)


def runs_in(calls: Iterable[Call], user: Any) -> list[Run]:
    """Those that the calls started or read, newest last. A retry stands for the runs before it."""
    given = (call.document.get("receipt_id") for call in calls)
    keys = list(dict.fromkeys(key for key in given if isinstance(key, str)))
    found = (
        Run.objects.visible_to(user)
        .filter(pk__in=map(as_uuid, keys))
        .select_related("receipt")
        .order_by("created_at")
    )
    retried = {link.pk for run in found if run.finished_at for link in run.receipt.chain()[:-1]}
    return [run for run in found if run.receipt_id not in retried]


def check_submission(submission: Submission, transcript: Transcript, user: Any) -> Run | None:
    """Gives the run that it rests on. Raises Refusal if its figures are not that receipt's."""
    known = {str(run.pk): run for run in runs_in(transcript.calls(), user)}
    if not submission.receipt_id:
        if submission.matched or submission.complete or submission.item_ids:
            raise Refusal(
                "With no receipt, nothing is known: give matched 0, complete false and no item_ids."
            )
        return None
    run = known.get(submission.receipt_id)
    if not run:
        choices = ", ".join(list(known)[-3:]) or "none, so run a scan or leave it empty"
        raise Refusal(
            f"Give the newest receipt of a scan in this conversation: {choices}.", "receipt_id"
        )
    receipt = run.receipt
    facts = (
        receipt.combined.matched,
        bool(run.finished_at) and receipt.verdict.tone != "incomplete",
    )
    if (submission.matched, submission.complete) != facts:
        said = f"matched is {facts[0]} and complete is {str(facts[1]).lower()}"
        raise Refusal(f"The receipt says otherwise: {said}. Correct these, and the answer.")
    for item_id in submission.item_ids:
        if "\0" in item_id or not any(
            link.rows.with_id(item_id).filter(outcome="matched").exists()
            for link in receipt.chain()
        ):
            raise Refusal(
                f"{quote(item_id)} is not a match on that receipt. Leave it out.", "item_ids"
            )
    return run


def _strings(value: Any) -> Iterable[str]:
    if isinstance(value, dict | list):
        for inner in value.values() if isinstance(value, dict) else value:
            yield from _strings(inner)
    else:
        yield str(value)


def _value(word: str) -> Decimal | None:
    found = _NUMBER.fullmatch(word)
    return Decimal(found[1].replace(",", "") + (found[2] or "")) if found else None


class Facts:
    """The figures and IDs that a conversation has from its tools and its user."""

    def __init__(self, transcript: Transcript, user: Any) -> None:
        calls = [
            call
            for call in transcript.calls()
            if call.name in TOOLS and call.result and not call.refused
        ]
        drafts = [call.arguments.get("contract") or call.arguments for call in calls]
        found = [
            call.document | {"name": ""} for call in calls
        ]  # A scan's name is the model's own text.
        texts = [*_strings(found), *(str(draft.get("rule", "")) for draft in drafts)]
        texts += [
            message.said for message in transcript.messages if message.author == Author.PERSON
        ]
        self._words = {word.casefold() for text in texts for word in _WORD.findall(text)}
        dates = [date for text in texts for date in _DATE.findall(text)]
        self._words |= {"-".join(date) for date in dates}
        self._numbers = {
            _value(word) for word in (*self._words, *(part for date in dates for part in date))
        } - {None}
        self._matched: set[int] = set()
        self._counts: set[int] = set()
        for run in runs_in(calls, user):
            for link in run.receipt.chain() if run.finished_at else ():
                self._learn(link)

    def _learn(self, receipt: Receipt) -> None:
        groups = {group["count"] for group in (Results(receipt).summary or {}).get("groups", ())}
        self._matched |= {receipt.combined.matched, *groups}
        counts = receipt.combined.document() | {
            "answered": receipt.combined.matched + receipt.combined.not_matched
        }
        self._counts |= groups | {count for count in counts.values() if type(count) is int}

    def checked(self, text: str) -> str:
        """With each figure or ID that has no such source blanked out.

        Words with no digit cannot be checked.
        """

        def judged(found: re.Match[str]) -> str:
            word = found[0]
            start = found.start()
            end = found.end()
            if not any(map(str.isdigit, word)) or (
                text[start - 1 : start] in ("", "\n") and _LIST_MARK.match(text, start)
            ):
                return word
            number = _value(word)
            is_total = re.search(r"\d (out )?of (the )?$", text[max(0, start - 14) : start])
            if number is not None and (
                is_total or _OF_A_TOTAL.match(text, end) or _MATCHES.match(text, end)
            ):
                allowed = (
                    self._matched if _MATCHES.match(text, end) and not is_total else self._counts
                )
                return word if number in allowed else BLANK
            return (
                word
                if word.casefold() in self._words or number in self._numbers | self._counts
                else BLANK
            )

        return _WORD.sub(judged, text)
