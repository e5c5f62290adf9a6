"""A conversation's messages: adding to them, and reading them as the model and the guards need."""

import json
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from scanledger.agents.toolset import Outcome
from scanledger.assistant.models import Author, Block, Conversation, Message
from scanledger.assistant.prompt import ASK

MAX_REPEATS = 3
MAX_ERRORS = 3


class Call(NamedTuple):
    name: str
    arguments: dict[str, Any]
    result: Block | None  # None until it has one.

    @property
    def refused(self) -> bool:
        return bool(self.result and self.result.get("is_error"))

    @property
    def document(self) -> dict[str, Any]:
        """The result of a question is the person's own words, and so never a document."""
        is_reply = self.name == ASK and not self.refused
        if self.result and not is_reply:
            with suppress(ValueError):
                found = json.loads(self.result["content"])
                if isinstance(found, dict):
                    return found
        return {}

    @property
    def signature(self) -> str:
        """A new idempotency key does not make a new call."""
        rest = {key: value for key, value in self.arguments.items() if key != "idempotency_key"}
        return json.dumps([self.name, rest], sort_keys=True)


def text(words: str) -> Block:
    return {"type": "text", "text": words}


def result_of(use: Block, outcome: Outcome) -> Block:
    return {
        "type": "tool_result",
        "tool_use_id": use["id"],
        "content": outcome.text,
        "is_error": outcome.is_error,
    }


class Transcript:
    def __init__(self, conversation: Conversation) -> None:
        self._conversation = conversation
        self.messages = list(conversation.messages.order_by("number"))

    def add(
        self, author: Author, blocks: Sequence[Block], stop_reason: str | None = None
    ) -> Message:
        """Call it under the conversation's lock."""
        number = len(self.messages)
        content = json.dumps(blocks)
        message = self._conversation.messages.create(
            number=number, author=author, content=content, stop_reason=stop_reason
        )
        self.messages.append(message)
        return message

    @property
    def sent(self) -> list[Message]:
        return [message for message in self.messages if message.author != Author.ENDING]

    def for_the_model(self) -> list[dict[str, Any]]:
        """Roles take turns, and no message is empty."""
        turns: list[dict[str, Any]] = []
        for message in self.sent:
            role = "assistant" if message.author == Author.MODEL else "user"
            blocks = [
                block
                for block in message.blocks
                if block["type"] != "text" or block["text"].strip()
            ]
            if turns and turns[-1]["role"] == role:
                turns[-1]["content"] += blocks
            elif blocks:
                turns.append({"role": role, "content": blocks})
        return turns

    def since_the_model(self) -> list[Message]:
        replies = [
            index for index, message in enumerate(self.sent) if message.author == Author.MODEL
        ]
        return self.sent[replies[-1] + 1 :] if replies else self.sent

    def unanswered(self) -> list[Block]:
        """The calls that the next message must give results for."""
        turns = self.for_the_model()
        last = turns[-1]["content"] if turns and turns[-1]["role"] == "assistant" else []
        return [block for block in last if block["type"] == "tool_use"]

    def calls_in(self, message: Message) -> list[Call]:
        following = next(
            (one for one in self.messages[message.number :] if one.of_type("tool_result")), None
        )
        results = (
            {one["tool_use_id"]: one for one in following.of_type("tool_result")}
            if following
            else {}
        )
        return [
            Call(use["name"], use["input"], results.get(use["id"]))
            for use in message.of_type("tool_use")
        ]

    def calls(self, since: int = 0) -> Iterator[Call]:
        for message in self.messages[since:]:
            yield from self.calls_in(message)

    @property
    def last_asked(self) -> int:
        """The number of the person's last message."""
        return max(message.number for message in self.messages if message.author == Author.PERSON)

    def repeats_itself(self) -> bool:
        counts = Counter(call.signature for call in self.calls(self.last_asked))
        return max(counts.values(), default=0) >= MAX_REPEATS

    def keeps_failing(self) -> bool:
        """Calls that fail together are one mistake, until the model has seen their errors and
        failed again.
        """
        streak: list[int] = []  # The message of each.
        for message in self.messages[self.last_asked :]:
            for call in self.calls_in(message):
                streak = [*streak, message.number] if call.refused else []
        return len(streak) > MAX_ERRORS and streak[0] != streak[-1]
