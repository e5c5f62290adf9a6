"""Starter packs: several starters, from one set of answers about tools and fields."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, ClassVar, NamedTuple

from scanloop.contracts.contract import Contract, Severity
from scanloop.contracts.pack import Pack
from scanloop.contracts.starters.one_record import Dormant, OddPostings
from scanloop.contracts.starters.other_rows import Duplicates, Split
from scanloop.contracts.starters.other_source import Leavers, NotInOther
from scanloop.contracts.starters.questions import DATES, NUMBER, Key, Question, StateQuestion
from scanloop.contracts.starters.starter import Starter
from scanloop.contracts.tool import Tool
from scanloop.errors import Problem, Refusal

APPROVAL_LIMIT = 10_000


class Member(NamedTuple):
    title: str
    starter: type[Starter]
    answers: Mapping[str, Any]
    severity: Severity
    how_to_fix: str


class StarterPack(ABC):
    """Its questions are asked as a starter's are."""

    slug: ClassVar[str]
    title: ClassVar[str]
    blurb: ClassVar[str]
    questions: ClassVar[Sequence[Question]]
    tool_label: ClassVar[str]
    other_label: ClassVar[str]
    parameters: ClassVar[dict[str, Any]] = {}

    def __init__(self, tool: Tool, other: Tool | None, answers: Mapping[str, Any]) -> None:
        self.tool = tool
        self.other = other or tool
        self.answers = answers

    @abstractmethod
    def members(self) -> Iterator[Member]: ...

    def definitions(
        self, given: Mapping[str, Any], their_ids: Any = None
    ) -> tuple[Pack, list[Contract]]:
        """`given` is as for a starter. Its name is the pack's. Raises Refusal."""
        contracts = [self._contract(member, given, their_ids) for member in self.members()]
        names = [one.name for one in contracts]
        pack = {"name": given["name"], "goal": self.blurb, "parameters": self.parameters}
        return Pack.parse(pack | {"contracts": names}), contracts

    def _contract(self, member: Member, given: Mapping[str, Any], their_ids: Any) -> Contract:
        other = self.other if member.starter.other_label else None
        own = {
            "name": f"{given['name'][:150]}: {member.title}",
            "severity": member.severity,
            "how_to_fix": member.how_to_fix,
        }
        try:
            starter = member.starter(self.tool, other, member.answers)
            return starter.contract({**given, **own}, their_ids)
        except Refusal as refusal:
            problems = refusal.problems
            said = [Problem(key, f"For {member.title}: {message}") for key, message in problems]
            raise Refusal.of(said) from None


class AccountsPayable(StarterPack):
    slug = "accounts-payable"
    title = "Accounts payable"
    blurb = "Payments that were made twice, split under a limit, oddly posted, or to a stranger."
    tool_label = "Tool for the payments"
    other_label = "Tool for the list of suppliers"
    parameters = {"limit": APPROVAL_LIMIT}
    questions = (
        Question("key", "Supplier of a payment"),
        Key("their_key", "Same field in the list of suppliers", theirs=True),
        Question(
            "amount",
            "Amount",
            NUMBER,
            help=f"The approval limit starts at {APPROVAL_LIMIT:,}. Edit the pack to change it.",
        ),
        Question("date", "Date of payment", DATES),
        Question(
            "invoice", "Invoice number", help="To find one that is paid twice.", required=False
        ),
    )

    def members(self) -> Iterator[Member]:
        supplier = self.answers["key"]
        amount = self.answers["amount"]
        date = self.answers["date"]
        recover = "If it was paid twice, ask the supplier for a refund or a credit note."
        same_amount = {"same": [supplier, amount], "date": date}
        yield Member("same amount paid twice", Duplicates, same_amount, "high", recover)
        if self.answers.get("invoice"):
            same_invoice = {"same": [supplier, self.answers["invoice"]]}
            yield Member("same invoice paid twice", Duplicates, same_invoice, "high", recover)
        yield Member(
            "split under the approval limit",
            Split,
            {"same": [supplier], "amount": amount, "date": date},
            "medium",
            "If the parts are one purchase, have it approved as a whole.",
        )
        yield Member(
            "weekend or round-sum payments",
            OddPostings,
            {"date": date, "amount": amount},
            "low",
            "Compare the payment with its invoice and its approval.",
        )
        yield Member(
            "supplier not on the list",
            NotInOther,
            {"key": supplier, "their_key": self.answers["their_key"]},
            "high",
            "Have purchasing vet the supplier, and hold further payments until it has.",
        )


class AccessReview(StarterPack):
    slug = "access-review"
    title = "Access review"
    blurb = "Accounts of people who have left, accounts that nobody uses, and second accounts."
    tool_label = Leavers.tool_label
    other_label = Leavers.other_label
    questions = (
        Question("key", "Field that names an account's holder"),
        Key("their_key", "Same field in the staff list", theirs=True),
        *(one for one in Leavers.questions if isinstance(one, StateQuestion)),
        Question("date", "Last sign-in", DATES),
    )

    def members(self) -> Iterator[Member]:
        answers = self.answers
        yield Member(
            "leavers with access",
            Leavers,
            answers,
            "critical",
            "Switch the account off, and check what it has done since its holder left.",
        )
        still_open = {"open": answers.get("access"), "open_words": answers.get("access_words")}
        yield Member(
            "dormant accounts",
            Dormant,
            {"date": answers["date"], **still_open},
            "medium",
            "Ask its holder's manager whether it is needed. If not, switch it off.",
        )
        yield Member(
            "several accounts for one person",
            Duplicates,
            {"same": [answers["key"]]},
            "low",
            "Keep one account, or accept the risk with the reason for the other.",
        )


STARTER_PACKS: dict[str, type[StarterPack]] = {
    pack.slug: pack for pack in (AccountsPayable, AccessReview)
}
