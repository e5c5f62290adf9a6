from datetime import UTC, datetime

import pytest

from scanloop.contracts.examples.kinds import Drafter, what_is_lacking
from scanloop.contracts.plan import Plan
from scanloop.contracts.shared_values import check_values
from scanloop.contracts.starters.packs import AccessReview, AccountsPayable
from scanloop.contracts.tool import Tool

ALL = {"query": "all"}
TYPES = {"who": "text", "ref": "text", "amount": "number", "day": "date", "on": "boolean"}


def tool(name, nullable):
    fields = [
        {"name": f"{key}_", "type": kind, "nullable": nullable} for key, kind in TYPES.items()
    ]
    return Tool.parse(
        {"name": name, "kind": "table", "config": {"path": "/a.csv"}, "fields": fields}
    )


@pytest.mark.parametrize("nullable", [False, True])
@pytest.mark.parametrize(
    ("starter", "answers", "size"),
    [
        (AccountsPayable, {"amount": "amount_", "invoice": "ref_"}, 5),
        (AccountsPayable, {"amount": "amount_"}, 4),
        (AccessReview, {"access": "on_:is true", "left": "day_:has passed"}, 3),
        (AccessReview, {"access": "ref_:is one of", "access_words": "active"}, 3),
    ],
)
def test_a_starter_pack_can_go_on_a_schedule_as_it_is(starter, answers, size, nullable):
    ours, theirs = tool("ours", nullable), tool("theirs", nullable)
    answered = starter(
        ours, theirs, {"key": "who_", "their_key": "who_", "date": "day_", **answers}
    )
    pack, contracts = answered.definitions({"name": "Mine", "ids": ALL}, ALL)
    now = datetime.now(UTC)
    assert pack.contracts == [one.name for one in contracts]
    assert len(contracts) == size
    check_values(contracts, pack.parameters, now, whole=True)
    for contract in contracts:
        plan = Plan(ours, contract, now, others={"theirs": theirs})
        plan.check_examples()
        assert what_is_lacking(Drafter(plan)) is None
