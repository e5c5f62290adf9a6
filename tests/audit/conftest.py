import pytest

from tests.support.acting import approve, delivered, propose, strike
from tests.support.sources import Reply


@pytest.fixture
def story(source, scan_now, operator, reviewer, action):
    """A proposal that was sent for 8 and 10, with 9 struck. In its scan, 2 failed and 11 and 12 were not reached."""
    source.replies["2"] = Reply(status=403)
    source.replies["3"] = Reply({"name": "Third", "amount": 3}, headers={"ETag": "v1"})
    receipt = scan_now(12, limits={"max_items": 10}, summary={"totals": ["amount"]})
    strike(reviewer, proposal := propose(operator, receipt, action), "9")
    delivered(proposal := approve(reviewer, proposal, gaps_acknowledged=True))
    return proposal
