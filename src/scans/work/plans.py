"""The plan by which a worker reads for a run."""

from scanloop.contracts.plan import Plan
from scans import tools
from scans.models import Run


def plan_of(run: Run) -> Plan:
    receipt = run.receipt
    return Plan(
        tools.with_secrets(run.tool_version),
        receipt.contract,
        receipt.as_of,
        parameters=receipt.parameter_values,
        reading=receipt.judge.fields if run.side_of_id else None,
    )
