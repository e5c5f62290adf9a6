"""One check as a report tells it."""

from dataclasses import dataclass
from functools import cached_property

from receipts.models import Receipt
from receipts.results import Results
from scanledger.reports.exceptions import Exceptions
from scanledger.reports.population import population_of
from scanloop.contracts.prose import rule_in_english
from scanloop.records.outcomes import Item

_MOST_FAILURES = 20


@dataclass
class Check:
    receipt: Receipt
    most: int  # Exceptions to list.

    @property
    def sentence(self) -> str:
        return rule_in_english(self.receipt.judge)

    @property
    def population(self) -> list[str]:
        return population_of(self.receipt)

    @cached_property
    def exceptions(self) -> Exceptions:
        return Exceptions(self.receipt.run.contract_version.contract, [self.receipt], self.most)

    @cached_property
    def failures(self) -> list[Item]:
        results = Results(self.receipt)
        return list(results.fetch(results.select(outcome="failed")[:_MOST_FAILURES]))

    @property
    def failures_left_out(self) -> int:
        return self.receipt.combined.failed - len(self.failures)

    @cached_property
    def totals(self) -> list[tuple[str, object]]:
        summary = Results(self.receipt).summary
        return list(summary["totals"].items()) if summary and self.receipt.combined.matched else []
