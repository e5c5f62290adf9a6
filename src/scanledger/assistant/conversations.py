"""Starting a conversation, going on with it, and bringing it to rest."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from zoneinfo import ZoneInfo

from django.core.exceptions import PermissionDenied
from django.db import transaction
from django.db.models.functions import Now
from django.utils import timezone

from receipts import ledger
from receipts.proofs import new_salt, sha256
from scanbase.actors import WORKER, Actor, Conflict
from scanbase.jobs import JobQueue
from scanledger.accounts.models import User
from scanledger.agents.toolset import Outcome
from scanledger.assistant import budgets, configuring, prompt
from scanledger.assistant.models import ENDINGS, Author, Configuration, Conversation, Ending
from scanledger.assistant.transcript import Transcript, result_of, text
from scanloop.errors import Refusal
from scanloop.records.values import one_line
from scans.work import waking

MAX_CHARACTERS = 20_000
MAX_AT_ONCE = 3
_GRACE_SECONDS = 30  # For a worker to take up a conversation whose time has run out.
TURNS = JobQueue(Conversation.objects.working(), timedelta(seconds=10), counts_tries=True)


def wake() -> None:
    waking.wake("assistant.turn")


@contextmanager
def locked(conversation: Conversation) -> Iterator[Conversation]:
    with transaction.atomic():
        yield Conversation.objects.select_for_update(no_key=True).get(pk=conversation.pk)


def _may_work(actor: Actor, words: str) -> str:
    actor.require("scans.operate")
    if not configuring.current():
        raise Conflict("The assistant is off. An administrator can turn it on.")
    words = words.strip()
    if not words:
        raise Refusal("Write something first.", "words")
    if len(words) > MAX_CHARACTERS:
        raise Refusal(
            f"Write at most {MAX_CHARACTERS:,} characters. Upload a long list as an ID set.",
            "words",
        )
    User.objects.select_for_update(no_key=True).get(pk=actor.person.pk)
    if Conversation.objects.working().filter(person=actor.person).count() >= MAX_AT_ONCE:
        raise Conflict(
            f"The assistant is working on {MAX_AT_ONCE} of your questions. Wait for one, or "
            "stop it."
        )
    return words


def _afford(conversation: Conversation, transcript: Transcript, advice: str) -> None:
    name = budgets.too_little_left(conversation, transcript)
    if name:
        noun = {"dollars": "cost", "seconds": "time"}.get(name, name)
        raise Conflict(f"The limit on {noun} leaves no room for another turn. {advice}")


@transaction.atomic
def start(actor: Actor, words: str, zone: str = "UTC") -> Conversation:
    words = _may_work(actor, words)
    now = timezone.now()
    setup = Configuration.objects.get().setup
    conversation = Conversation.objects.create(
        person=actor.person,
        title=one_line(" ".join(words.partition("\n")[0].split()), 120),
        document=setup.model_dump(),
        timezone=zone,
        system=prompt.system_prompt(setup, now.astimezone(ZoneInfo(zone)), zone),
        tools_json=json.dumps(prompt.tool_list(setup)),
        working_since=now,
        salt=new_salt(),
    )
    transcript = Transcript(conversation)
    transcript.add(Author.PERSON, [text(words)])
    _afford(conversation, transcript, "Ask an administrator to raise it.")
    wake()
    ledger.append(actor, "conversation.started", conversation.subject, model=setup.model)
    return conversation


def _require_owner(actor: Actor, conversation: Conversation) -> None:
    if actor.person.pk != conversation.person_id:
        raise PermissionDenied(
            "Only the person who began a conversation may add to it, or stop it."
        )


def go_on(actor: Actor, conversation: Conversation, words: str) -> None:
    """With the reply to its question, or with another question. The budget is the same one."""
    _require_owner(actor, conversation)
    with locked(conversation) as conversation:
        words = _may_work(actor, words)
        if not conversation.can_go_on:
            raise Conflict(
                "It has ended. Start a new conversation."
                if conversation.ending
                else "It is still working."
            )
        transcript = Transcript(conversation)
        if conversation.ending == Ending.ASKED:
            blocks = [result_of(use, Outcome(words, False)) for use in transcript.unanswered()]
        else:
            notes = [
                (use, "Shown." if use["name"] == prompt.SUBMIT else "Not run.")
                for use in transcript.unanswered()
            ]
            blocks = [*(result_of(use, Outcome(note, False)) for use, note in notes), text(words)]
        transcript.add(Author.PERSON, blocks)
        _afford(conversation, transcript, "Start a new conversation.")
        Conversation.objects.filter(pk=conversation.pk).update(
            ending=None, working_since=timezone.now(), due_at=Now()
        )
        wake()
        ledger.append(actor, "conversation.continued", conversation.subject)


def stop(actor: Actor, conversation: Conversation) -> None:
    """A scan that it has started goes on, and can be cancelled on its own page."""
    _require_owner(actor, conversation)
    with locked(conversation) as conversation:
        if not conversation.ending:
            rest(conversation, Ending.STOPPED, actor=actor)


def rest(
    conversation: Conversation,
    ending: str,
    words: str = "",
    *,
    actor: Actor = WORKER,
    **shown: object,
) -> None:
    """Call it under the lock.

    `words` are the model's, and `shown` is whatever else the page needs.
    """
    assert ending in ENDINGS
    transcript = Transcript(conversation)
    transcript.add(Author.ENDING, [{"type": "ending", "ending": ending, "words": words, **shown}])
    conversation.seconds_before = conversation.seconds
    conversation.ending = ending
    conversation.tries = 0
    conversation.save(update_fields=["seconds_before", "ending", "tries"])
    used = {
        "turns": conversation.turns,
        "tokens": conversation.tokens,
        "dollars": str(conversation.dollars),
    }
    contents = "\n".join(message.content for message in transcript.messages)
    so_far = sha256(conversation.salt + contents)
    ledger.append(
        actor,
        "conversation.rested",
        conversation.subject,
        ending=ending,
        **used,
        transcript_hash=so_far,
    )


def sweep() -> None:
    for due in TURNS.due():
        if due.seconds < due.setup.budget.seconds + budgets.SUMMARY_SECONDS + _GRACE_SECONDS:
            wake()
            continue
        with locked(due) as conversation:
            # A worker may have claimed it, or its user stopped it, before the lock was held.
            if not conversation.ending and conversation.due_at == due.due_at:
                rest(conversation, Ending.NO_WORKER)
