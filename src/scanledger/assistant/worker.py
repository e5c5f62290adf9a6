"""One turn: a request to the model, and the calls that its reply asks for.

A turn is a leased job. One that is taken over after a crash finds the reply stored, and makes the
same calls with the same idempotency keys.
"""

import asyncio
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import contextmanager, suppress
from datetime import timedelta
from functools import partial
from typing import Any, NoReturn, TypeVar

from django.db import connection
from django.db.models import F

from scanbase.actors import Actor, Narrowing
from scanbase.faults import DATABASE_LOST, log_unforeseen
from scanbase.jobs import Lease, LeaseLost
from scanledger.accounts.models import User
from scanledger.agents import toolset
from scanledger.agents.calls import Caller
from scanledger.agents.toolset import Outcome, refused
from scanledger.assistant import answers, budgets, configuring, conversations, messages_api, prompt
from scanledger.assistant.messages_api import NoReply
from scanledger.assistant.models import Author, Block, Configuration, Conversation, Ending, Message
from scanledger.assistant.transcript import Transcript, result_of, text
from scanloop.errors import Refusal
from scanloop.records.values import one_line

T = TypeVar("T")

AT_ONCE = 4  # Calls, in one turn.
MAX_CALLS = 12  # In one turn.
MAX_TRIES = 4
REQUEST_SECONDS = 180
_OVERRUN_SECONDS = 2
_FINAL = ("refusal", "model_context_window_exceeded", "schema_enforcement_failed", "max_tokens")


class _AtRest(Exception):
    """This turn has brought the conversation to rest."""


def take_turn() -> bool:
    """False if no conversation is due."""
    lease = conversations.TURNS.claim()
    if lease is None:
        return False
    turn = _Turn(lease)
    with suppress(_AtRest, LeaseLost):
        try:
            turn.take()
        except (_AtRest, LeaseLost, *DATABASE_LOST):
            raise
        except Refusal as refusal:
            turn.rest(Ending.FAULT, cause=refusal.problems[0].message)
        except Exception as error:
            turn.rest(Ending.FAULT, cause=log_unforeseen(lease.job.subject, error))
    return True


class _Turn:
    def __init__(self, lease: Lease[Conversation]) -> None:
        self._lease = lease
        self._conversation = lease.job
        self._transcript = Transcript(lease.job)

    def take(self) -> None:
        self._actor()
        if self._conversation.tries > MAX_TRIES:
            self.rest(Ending.FAULT, cause="Its worker kept stopping.")
        last: Message | None = self._transcript.sent[-1]
        if last and (
            last.author != Author.MODEL
            or (last.stop_reason == "pause_turn" and not self._transcript.unanswered())
        ):
            last = self._ask_the_model()
        if last:
            self._act_on(last)
            self._hand_back(0, tries=0)

    @contextmanager
    def _writing(self, **changes: Any) -> Iterator[None]:
        with self._lease.writing(**changes):
            yield
        self._conversation.refresh_from_db()

    def _hand_back(self, seconds: float, **changes: object) -> None:
        self._lease.release(timedelta(seconds=seconds), **changes)
        conversations.wake()

    def rest(self, ending: str, words: str = "", **shown: Any) -> NoReturn:
        with self._lease.writing():
            current = Conversation.objects.get(pk=self._conversation.pk)
            conversations.rest(current, ending, words, **shown)
        raise _AtRest

    def _actor(self) -> Actor:
        """With the tools that were opted in at the start, and still are."""
        person = User.objects.get(pk=self._conversation.person_id)
        now = configuring.current()
        then = self._conversation.setup
        if not (now and person.has_perm("scans.operate")):
            self.rest(Ending.NOT_ALLOWED)
        person.narrowing = Narrowing(
            False, {*then.tools} & {*now.setup.tools}, {*then.actions} & {*now.setup.actions}
        )
        return Actor(person, "assistant", via="the assistant")

    def _together(self, jobs: Sequence[Callable[[], T]], seconds: float) -> list["Future[T]"]:
        """On threads, while this one keeps the lease. What has not begun by the end never does."""
        pool = ThreadPoolExecutor(AT_ONCE)
        give_up = time.monotonic() + seconds + _OVERRUN_SECONDS
        try:
            futures = [pool.submit(job) for job in jobs]
            while wait(futures, timeout=0.5).not_done and time.monotonic() < give_up:
                with self._writing():
                    pass
                connection.close()
        finally:
            pool.shutdown(wait=False, cancel_futures=True)
        return futures

    def _ask_the_model(self) -> Message | None:
        """None if it is to be tried again."""
        conversation = self._conversation
        transcript = self._transcript
        if not conversation.winding_up:
            short = budgets.too_little_left(conversation, transcript)
            if short:
                with self._writing(winding_up=short):
                    transcript.add(Author.NOTICE, [text(prompt.SUMMARISE)])
        most = budgets.REPLY_TOKENS
        seconds = min(conversation.seconds_left, REQUEST_SECONDS)
        if conversation.winding_up:
            most = budgets.summary_tokens(conversation, transcript)
            seconds = budgets.SUMMARY_SECONDS
        key = configuring.key_of(Configuration.objects.get())
        request = partial(
            messages_api.ask, key, conversation, transcript.for_the_model(), most, seconds
        )
        [future] = self._together(
            [lambda: self._counted(asyncio.run(request(no_tools=bool(conversation.winding_up))))],
            seconds,
        )
        reply = future.result() if future.done() else NoReply("It gave no reply in time.", True)
        if isinstance(reply, NoReply):
            self._without_a_reply(reply)
            return None
        with self._writing(context_tokens=sum(reply.usage.counters().values())):
            return transcript.add(
                Author.MODEL, reply.content, reply.stop_reason and one_line(reply.stop_reason, 100)
            )

    def _counted(self, reply: messages_api.Reply | NoReply) -> messages_api.Reply | NoReply:
        """A reply costs money even if the conversation was stopped while it came."""
        if not isinstance(reply, NoReply):
            added = {
                name: F(name) + count
                for name, count in {"turns": 1, **reply.usage.counters()}.items()
            }
            try:
                Conversation.objects.filter(pk=self._conversation.pk).update(**added)
            finally:
                connection.close()
        return reply

    def _without_a_reply(self, failure: NoReply) -> None:
        conversation = self._conversation
        if conversation.winding_up:
            self.rest(conversation.winding_up, cause=f"The model gave no summary. {failure.reason}")
        if not conversation.seconds_left:
            return self._hand_back(0, tries=0)
        pause = (
            2 ** (conversation.tries - 1) if failure.retry_after is None else failure.retry_after
        )
        if (
            not failure.retryable
            or conversation.tries >= MAX_TRIES
            or pause > conversation.seconds_left
        ):
            self.rest(Ending.MODEL_ERROR, cause=failure.reason)
        return self._hand_back(pause)

    def _act_on(self, reply: Message) -> None:
        uses = self._transcript.unanswered()
        reason = reply.stop_reason
        budget = self._conversation.winding_up
        if budget:
            self._close_with(reply, budget)
        if reason in ("end_turn", "stop_sequence"):
            self.rest(Ending.ANSWERED, reply.text)
        if reason == "pause_turn" and not uses:
            return
        if reason in ("max_tokens", "pause_turn") and uses:  # The last call's input may be cut.
            outcomes = [
                refused("Not run, since your reply was cut off. Make fewer or shorter calls.")
            ] * len(uses)
        elif reason == "tool_use" and uses:
            outcomes = self._call(uses)
        else:
            self.rest(
                reason if reason in _FINAL else Ending.UNKNOWN_STOP,
                reply.text if reason == "max_tokens" else "",
            )
        with self._writing():
            self._transcript.add(Author.TOOLS, list(map(result_of, uses, outcomes)))
        if self._transcript.keeps_failing() and not budgets.spent(self._conversation):
            self.rest(Ending.ERRORS)

    def _close_with(self, summary: Message, budget: str) -> NoReturn:
        usable = summary.stop_reason in ("end_turn", "stop_sequence", "tool_use", "max_tokens")
        if not (usable and summary.text.strip()):
            self.rest(budget, cause="The model gave no summary.")
        cut_off = summary.stop_reason == "max_tokens"
        self.rest(budget, summary.text, cause="The model's summary was cut off." if cut_off else "")

    def _call(self, uses: Sequence[Block]) -> list[Outcome]:
        if len(uses) == 1 and uses[0]["name"] in (prompt.SUBMIT, prompt.ASK):
            try:
                self._turn_to_the_user(uses[0])
            except Refusal as refusal:
                problem = refused(str(refusal))
            if self._transcript.repeats_itself():
                self.rest(Ending.REPEATED)
            return [problem]
        if self._transcript.repeats_itself():
            self.rest(Ending.REPEATED)
        actor = self._actor()
        conversation = self._conversation

        def call(number: int, use: Block) -> Outcome:
            if use["name"] in (prompt.SUBMIT, prompt.ASK):
                return refused("Call this alone, once you have seen the other results.")
            if number >= MAX_CALLS:
                return refused(
                    f"Not run. A turn may make {MAX_CALLS} calls. To check many items, run a scan."
                )
            if budgets.spent(conversation) or number >= budgets.room_for_results(conversation):
                return refused("Not run, since the budget has no room for it.")
            caller = Caller(
                actor, conversation.subject, conversation.seconds_left, conversation.timezone
            )
            return toolset.call(caller, use["name"], use["input"])

        futures = self._together(
            [partial(call, *one) for one in enumerate(uses)], conversation.seconds_left
        )
        late = refused("The time was up before this call ended.")
        return [
            future.result() if future.done() and not future.cancelled() else late
            for future in futures
        ]

    def _turn_to_the_user(self, use: Block) -> NoReturn:
        """It brings the conversation to rest, or raises Refusal."""
        if use["name"] == prompt.ASK:
            question = prompt.Question.parse(use["input"]).question
            self.rest(
                budgets.too_little_left(self._conversation, self._transcript) or Ending.ASKED,
                question,
            )
        submission = prompt.Submission.parse(use["input"])
        run = answers.check_submission(submission, self._transcript, self._actor().person)
        self.rest(
            Ending.ANSWERED,
            submission.answer,
            receipt_id=run and str(run.pk),
            item_ids=submission.item_ids,
        )
