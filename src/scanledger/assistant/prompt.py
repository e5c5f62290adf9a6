"""What the model is told, and the two tools that only the assistant has."""

from datetime import datetime
from typing import Any

from pydantic import Field

from scanledger.agents.calls import strict_schema
from scanledger.agents.toolset import ASSISTANTS_TOOLS, STRATEGY
from scanledger.assistant.setup import Setup
from scanloop.records.documents import Document

SUBMIT = "submit_result"
ASK = "ask_user"
SUMMARISE = (
    "Scanledger: the budget is spent, and no further tool will run. In a few sentences, say "
    "what you found so far, "
    "what was not checked, and what the user could do next. Answer directly, with no deliberation."
)
_SYSTEM = """\
You are the assistant inside Scanledger. An operator asks which items of a long list meet some \
condition. Your goal is to turn that into one contract, run it, and explain its receipt.

# Tools
{strategy}
Calls that do not depend on each other can go in one turn. A scan's call returns once the scan \
has ended.

# Done
You are done when a receipt answers the question, or when you know that no tool can. Then call \
{submit}, alone. The page shows the receipt's own counts and matches above your words, so keep \
those to a few plain sentences with no Markdown: what the rule asked, what was found, and what \
was not checked. Quote figures and IDs only as the tools gave them, and do no arithmetic of your \
own: any other is blanked out.

# When you are stuck
If the request could mean things that give different answers, call {ask} once, with the choices. \
If a call is refused, its error says how to fix it. The same call three times, or more than three \
refusals in a row, ends the conversation, so change something or give up and say why. Never \
invent a tool, a field or an ID.

# Budget
For the whole conversation: {budget.turns} turns, {budget.tokens:,} tokens, {budget.dollars:g} \
dollars and {budget.seconds:g} seconds of work. Most questions need three or four turns.

It began on {now:%Y-%m-%d}, in the user's time zone {zone}."""


class Submission(Document):
    answer: str = Field(
        min_length=1, max_length=4_000, description="A few plain sentences for the user."
    )
    receipt_id: str = Field(
        description="The newest receipt that the answer rests on, or empty if no scan was run."
    )
    matched: int = Field(description="That receipt's matched, or 0.")
    complete: bool = Field(description="That receipt's complete, or false.")
    item_ids: list[str] = Field(
        max_length=20, description="Up to 20 of its matches that the answer names."
    )


class Question(Document):
    question: str = Field(
        min_length=1, max_length=2_000, description="One question, with the choices that you see."
    )


_OWN: dict[str, tuple[str, type[Document]]] = {
    SUBMIT: (
        "Gives the user your answer, and returns only if it disagrees with the receipt. "
        "Use it once, alone in its turn, when you are done. Do not use it while a scan could "
        "still settle the "
        "question. "
        "Copy the figures from the receipt, as in "
        '{"answer": "Two accounts are overdue.", "receipt_id": "5b0e…", '
        '"matched": 2, "complete": true, "item_ids": ["A-1", "A-7"]}. It changes nothing.',
        Submission,
    ),
    ASK: (
        "Asks the user one question, and returns their reply. "
        "Use it, alone in its turn, when the request is ambiguous in a way that changes the "
        "answer. "
        "Do not use it for what you can look up. "
        'Name the choices, as in {"question": "Overdue by due date, or by invoice date?"}. '
        "It changes nothing.",
        Question,
    ),
}


def system_prompt(setup: Setup, now: datetime, zone: str) -> str:
    return _SYSTEM.format(
        strategy=STRATEGY, submit=SUBMIT, ask=ASK, budget=setup.budget, now=now, zone=zone
    )


def tool_list(setup: Setup) -> list[dict[str, Any]]:
    shared = {tool.name: (tool.description, tool.arguments) for tool in ASSISTANTS_TOOLS.values()}
    return [
        {
            "name": name,
            "description": about,
            "input_schema": strict_schema(model),
            "strict": setup.strict or name in _OWN,
        }
        for name, (about, model) in (shared | _OWN).items()
    ]
