"""Whether a conversation can afford to go on."""

import json
import math

from django.utils import timezone

from scanledger.agents.results import MAX_BYTES
from scanledger.assistant import prompt
from scanledger.assistant.models import Conversation
from scanledger.assistant.setup import Prices, Setup
from scanledger.assistant.transcript import Transcript
from scanloop.errors import Problems

REPLY_TOKENS = 8_000
SUMMARY_TOKENS = 1_500  # What is kept back for a summary. It gets more if more is left.
SUMMARY_SECONDS = 120
_A_QUESTION = 500  # Bytes.
_BYTES_A_TOKEN = 2  # Fewer than is usual, so that an estimate is high.


def spent(conversation: Conversation) -> str | None:
    """The name of a budget that is used up."""
    budget = conversation.setup.budget.model_dump().items()
    return next((name for name, most in budget if getattr(conversation, name) >= most), None)


def _request_tokens(conversation: Conversation, transcript: Transcript) -> int:
    new = sum(len(message.content) for message in transcript.since_the_model())
    fixed = len(conversation.system) + len(conversation.tools_json)
    return (conversation.context_tokens or fixed // _BYTES_A_TOKEN) + new // _BYTES_A_TOKEN


def summary_tokens(conversation: Conversation, transcript: Transcript) -> int:
    """Thinking counts toward this, so the summary may use all that is left, up to a whole reply.

    Thinking cannot be turned off instead: some models refuse that.
    """
    budget = conversation.setup.budget
    prices = conversation.setup.prices
    request = _request_tokens(conversation, transcript)
    by_tokens = budget.tokens - conversation.tokens - request
    left = (budget.dollars - float(conversation.dollars)) * 10**6
    by_cost = (left - request * max(prices.input, prices.cache_write)) / prices.output
    return max(SUMMARY_TOKENS, min(REPLY_TOKENS, by_tokens, int(by_cost)))


def _needs(prices: Prices, request: int) -> dict[str, float]:
    """Of each budget, for one turn and then a summary."""
    read = 2 * request + REPLY_TOKENS + MAX_BYTES // _BYTES_A_TOKEN
    written = REPLY_TOKENS + SUMMARY_TOKENS
    cost = (read * max(prices.input, prices.cache_write) + written * prices.output) / 10**6
    return {"turns": 2, "tokens": read + written, "dollars": cost}


def require_one_turn(setup: Setup) -> None:
    """Or no conversation could begin."""
    fixed = prompt.system_prompt(setup, timezone.now(), "UTC") + json.dumps(prompt.tool_list(setup))
    needs = _needs(setup.prices, (len(fixed) + _A_QUESTION) // _BYTES_A_TOKEN)
    problems = Problems()
    for name, need in needs.items():
        if need > getattr(setup.budget, name):
            least = f"{math.ceil(need * 100) / 100:,.2f}".removesuffix(".00")
            problems.add(f"One turn could take {least}. Allow at least that.", f"budget.{name}")
    problems.refuse_if_any()


def too_little_left(conversation: Conversation, transcript: Transcript) -> str | None:
    """The name of a budget with no room for another turn and then a summary, at their dearest."""
    name = spent(conversation)
    if name:
        return name
    budget = conversation.setup.budget
    needs = _needs(conversation.setup.prices, _request_tokens(conversation, transcript))
    return next(
        (
            name
            for name, need in needs.items()
            if float(getattr(conversation, name)) + need > getattr(budget, name)
        ),
        None,
    )


def room_for_results(conversation: Conversation) -> int:
    """How many results of the largest size the summary could still afford to read."""
    budget = conversation.setup.budget
    prices = conversation.setup.prices
    read = budget.tokens - conversation.tokens - SUMMARY_TOKENS
    dearest = max(prices.input, prices.cache_write)
    if dearest:
        left = (
            budget.dollars - float(conversation.dollars)
        ) * 10**6 - SUMMARY_TOKENS * prices.output
        read = min(read, int(left / dearest))
    return (read - conversation.context_tokens) // (MAX_BYTES // _BYTES_A_TOKEN)
