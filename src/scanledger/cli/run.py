"""`scanledger run`: a saved contract or pack, on the server."""

import sys
import time
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import urlencode
from uuid import uuid4

import msgspec

from receipts import verdicts
from scanledger.cli.client import Client
from scanledger.cli.files import Output
from scanledger.cli.junit import Case, junit_xml
from scanledger.cli.pairs import pairs_in
from scanloop.engine.receipt import Counts
from scanloop.errors import Refusal, shown, suggest
from scanloop.records.jsondata import encode

_STATUS = {"clean": 0, "matches": 1, "incomplete": 3}


class _Ended(NamedTuple):
    document: dict[str, Any]
    cases: list[Case]
    accepted: list[int]  # For each case, how many of its matches have their risk accepted.
    path: str


def run(
    name: str,
    kind: str | None,
    parameters: Sequence[str],
    junit_file: Path | None,
    report_file: Path | None,
    bundle_file: Path | None,
    accept_dismissed: bool,
) -> int:
    client = Client()
    given = pairs_in(parameters, "--param")
    kind, key = _find(client, name, kind)
    with ExitStack() as stack:
        junit = junit_file and Output(junit_file, "--junit", stack)
        report = report_file and Output(report_file, "--report", stack)
        bundle = bundle_file and Output(bundle_file, "--bundle", stack)
        ended = (
            _run_pack(client, key, given) if kind == "pack" else _run_one(client, name, key, given)
        )
        cases = (
            list(map(_accepting, ended.cases, ended.accepted)) if accept_dismissed else ended.cases
        )
        if junit:
            junit.write([junit_xml(name, cases, client.url)])
        if report:
            report.write([client.content(f"{ended.path}/report")])
        if bundle:
            bundle.write([client.content(f"{ended.path}/bundle")])
    print(msgspec.json.format(encode(ended.document)).decode())
    return max(_STATUS[case.verdict] for case in cases)


def _find(client: Client, name: str, kind: str | None) -> tuple[str, str]:
    kinds = [kind] if kind else ["contract", "pack"]
    query = urlencode({"name": name})
    found = [
        (one, row["id"])
        for one in kinds
        for row in client.json(f"/{one}s?{query}")
        if row["name"] == name
    ]
    if len(found) > 1:
        raise Refusal("A contract and a pack both have this name. Give --kind contract or pack.")
    if not found:
        advice = suggest(name, [row["name"] for one in kinds for row in client.json(f"/{one}s")])
        raise Refusal(f"No {' or '.join(kinds)} in use is called {shown(name)}. {advice}")
    return found[0]


def _wait(client: Client, path: str, started: dict[str, Any]) -> Any:
    """Ending the command does not end the run, so this says where it is."""
    print(f"Running: {client.url}{path}/", file=sys.stderr)
    run = started
    while run["state"] != "done":
        run = client.patiently(f"{path}?wait=30")
    return run


def _run_one(client: Client, name: str, key: str, given: dict[str, str]) -> _Ended:
    began = time.monotonic()
    started = client.json("/runs", {"contract_id": key, "parameters": given}, str(uuid4()))
    receipt = _wait(client, f"/runs/{started['id']}", started)["receipt"]
    counts = Counts.of(receipt | {"warning_count": len(receipt["warnings"])})
    verdict = verdicts.verdict(counts, receipt["stop_reason"])
    case = Case(name, verdict.tone, str(verdict), time.monotonic() - began, receipt)
    accepted = client.patiently(f"/findings?receipt_id={receipt['id']}&state=accepted&limit=1")
    return _Ended(receipt, [case], [accepted["total"]], f"/receipts/{receipt['id']}")


def _run_pack(client: Client, key: str, given: dict[str, str]) -> _Ended:
    started = client.json(f"/packs/{key}/runs", {"parameters": given}, str(uuid4()))
    path = f"/pack-runs/{started['id']}"
    result = _wait(client, path, started)
    parts = result["contracts"]
    cases = [
        Case(one["name"], one["verdict"], one["result"], float(one["seconds"] or 0), one["receipt"])
        for one in parts
    ]
    accepted = [one["accepted"] for one in parts]
    if result["hidden"]:  # The token's owner lost a tool while it ran.
        cases.append(Case("Hidden contracts", "incomplete", result["summary"]))
        accepted.append(0)
    return _Ended(result, cases, accepted, path)


def _accepting(case: Case, accepted: int) -> Case:
    """It never makes an incomplete scan pass."""
    if case.verdict != "matches" or not case.receipt or accepted < case.receipt["matched"]:
        return case
    return case._replace(verdict="clean", result=f"{case.result} Every match is an accepted risk.")
