"""The findings that people are working on."""

from collections.abc import Sequence
from typing import Any

from pydantic import Field

from scanledger.agents.calls import PREFIX, AgentTool, Answer, Caller, Offset
from scanledger.agents.lookup import pointer
from scanledger.agents.results import PAGE, Result, as_many_as_fit, showing, with_source_data
from scanloop.errors import Refusal
from scanloop.records.documents import Document
from scanloop.records.values import one_line
from scans.findings import lists
from scans.id_sets import as_uuid
from scans.models import Finding, Run, SavedContract
from scans.pages.finding_lists import with_parts


class GetFindings(Document):
    contract_id: str | None = Field(None, description="Leave it out for every contract.")
    state: lists.StateName = Field("open", description="Default open.")
    assignee: str | None = Field(None, max_length=150, description="A user's name.")
    offset: Offset = 0


def _row(finding: Finding) -> list[Any]:
    standing = finding.status_name if finding.is_open else finding.state_name
    return [
        one_line(finding.contract.name, 60),
        finding.item_id,
        finding.label and one_line(finding.label, 60),
        "Risk accepted" if finding.is_accepted else standing,
        finding.assignee and finding.assignee.username,
        finding.due_on,
    ]


def _get(caller: Caller, given: GetFindings) -> Answer:
    person = caller.actor.person
    contracts = SavedContract.objects.visible_to(person).in_use().filter(listed=True)
    if given.contract_id:
        contracts = contracts.filter(pk=as_uuid(given.contract_id))
        if not contracts.exists():
            unknown = f"There is no contract {given.contract_id!r:.80}."
            raise Refusal(f"{unknown} {pointer('contracts')}", "contract_id")
    found = Finding.objects.filter(lists.in_state(given.state), contract__in=contracts)
    if given.assignee:
        found = found.filter(assignee__username=given.assignee)
    total = found.count()
    page = list(with_parts(lists.ordered(found, ""))[given.offset : given.offset + PAGE])
    head: Result = {"columns": "contract, ID, name, status, assignee, due"} if page else {}
    unsure = contracts.count() - _with_a_complete_last_run(contracts)
    if unsure:
        head["warning"] = (
            f"INCOMPLETE: {unsure:,} of these contracts have not run, or their last run is "
            "incomplete. There may be more matches, and your answer must say so."
        )

    def build(some: Sequence[Finding]) -> Result:
        said = showing(f"{given.state} findings", len(some), total, given.offset)
        return with_source_data(head | {"showing": said}, findings=list(map(_row, some)))

    about = f"contract:{as_uuid(given.contract_id)}" if given.contract_id else None
    return Answer(as_many_as_fit(page, build), about)


def _with_a_complete_last_run(contracts: Any) -> int:
    counted = Run.objects.filter(contract_version__contract__in=contracts, changes__isnull=False)
    last = counted.newest_of_each().for_lists()
    return sum(run.receipt.verdict.tone != "incomplete" for run in last)


TOOL = AgentTool(
    f"{PREFIX}get_findings",
    "Get findings",
    "Returns up to 20 findings: the matches of saved contracts that people follow up, with who has "
    "each and when it is due. Use it to say what is open, overdue or accepted as of the last "
    f"scans. Do not use it to learn what matches now: {PREFIX}run_scan does that. "
    'Give any filters, as in {"state": "overdue", "assignee": "operator"}. '
    "It is read-only, and does not call the source.",
    GetFindings,
    _get,
)
