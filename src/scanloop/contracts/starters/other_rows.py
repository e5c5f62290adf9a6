"""Starters that compare each record with the others of its scan."""

from decimal import Decimal
from typing import Any

from scanloop.contracts.related.key_rows import KeyRow
from scanloop.contracts.starters.questions import DATES, NUMBER, ManyFields, Question
from scanloop.contracts.starters.samples import Day, Sample
from scanloop.contracts.starters.starter import Starter, all_of, number

WINDOW = 7


class _AmongRows(Starter):
    """It asks which fields must be the `same`, and for a `date` that may narrow the others down."""

    def keys(self) -> list[KeyRow]:
        return [KeyRow(name, name) for name in self.answers["same"]]

    def parameters(self) -> list[dict[str, Any]]:
        if not self.chosen("date"):
            return []
        return [number("days", "How many days apart two records may be.", WINDOW)]

    @property
    def has_a_key(self) -> str:
        return f"{self.partners} is not null" if self.may_lack_a_key else ""

    @property
    def nearby(self) -> str:
        date = self.field("date")
        return date and f"abs(days_between({date}, this.{date})) <= param.days"

    @property
    def in_common(self) -> str:
        window = f", and whose {self.chosen('date')} dates are close" if self.chosen("date") else ""
        return f"the same {' and '.join(self.answers['same'])}{window}"


class Duplicates(_AmongRows):
    slug = "duplicates"
    title = "Duplicates"
    blurb = "Records that repeat another, such as an invoice that was paid twice."
    questions = (
        ManyFields(
            "same",
            "Fields that a duplicate repeats",
            help="Text is compared without letter case, or spaces at its ends.",
        ),
        Question(
            "date",
            "Date",
            DATES,
            help=f"Choose one to count only repeats within {WINDOW} days. A run can change that.",
            required=False,
        ),
    )

    def goal(self) -> str:
        return f"Find records that have {self.in_common}."

    def rule(self) -> str:
        where = self.nearby and f" where {self.nearby}"
        return all_of(self.has_a_key, f"any({self.partners}{where})")

    def samples(self) -> list[Sample]:
        def repeated(days_before: int) -> tuple[dict[str, Any], list[dict[str, Any]]]:
            return self.values(date=Day(0)), [self.values(date=Day(-days_before))]

        samples = [
            Sample("A record that is repeated", "matched", *repeated(2)),
            Sample("A record that stands alone", "not_matched"),
        ]
        if self.chosen("date"):
            samples += [
                Sample("A repeat on the last day that counts", "matched", *repeated(WINDOW)),
                Sample("A repeat a month earlier", "not_matched", *repeated(30)),
            ]
        return samples


class Split(_AmongRows):
    slug = "split"
    title = "Split under a limit"
    blurb = "Payments that each stay under an approval limit, and together reach it."
    questions = (
        ManyFields("same", "Fields that the parts share", help="Such as the supplier."),
        Question("amount", "Amount", NUMBER, help="You give the limit when you run it."),
        Question(
            "date",
            "Date",
            DATES,
            help=f"Choose one to add up only parts within {WINDOW} days. A run can change that.",
            required=False,
        ),
    )

    def goal(self) -> str:
        return f"Find amounts under the limit that reach it with others that have {self.in_common}."

    def parameters(self) -> list[dict[str, Any]]:
        return [number("limit", "The amount from which approval is needed."), *super().parameters()]

    def rule(self) -> str:
        amount = self.field("amount")
        under = f"{amount} < param.limit"
        others = f"sum({amount} from {self.partners} where {all_of(under, self.nearby)})"
        return all_of(self.has_a_key, f"{amount} > 0", under, f"{amount} + {others} >= param.limit")

    def samples(self) -> list[Sample]:
        def part(amount: int, day: int = 0) -> dict[str, Any]:
            return self.values(amount=Decimal(amount), date=Day(day))

        samples = [
            Sample("Two parts that pass the limit", "matched", part(700), [part(600, -1)]),
            Sample("Two parts that stay under it", "not_matched", part(300), [part(200, -1)]),
            Sample("Two parts that exactly reach it", "matched", part(600), [part(400, -1)]),
            Sample("One payment above the limit", "not_matched", part(1500), [part(600, -1)]),
        ]
        if self.chosen("date"):
            far = Sample("Two parts a month apart", "not_matched", part(700), [part(600, -30)])
            samples.append(far)
        return samples
