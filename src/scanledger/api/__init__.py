"""The REST API: thin callers of the same services as the pages."""

from importlib.metadata import version

from ninja import NinjaAPI

from scanledger.api import (
    actions,
    approvals,
    audit,
    channels,
    contracts,
    definitions,
    erasures,
    files,
    findings,
    history,
    jobs,
    operations,
    pack_runs,
    packs,
    problems,
    receipts,
    related,
    retention,
    runs,
    schedules,
    tools,
)
from scanledger.api.protocol import Bearer, ExactParser, ExactRenderer

api = NinjaAPI(
    title="Scanledger",
    version=version("scanledger"),
    description=(
        "Bounded, read-only scans, with a receipt that accounts for every ID. "
        "Errors are RFC 9457 problems."
    ),
    urls_namespace="api",
    auth=Bearer(),
    parser=ExactParser(),
    renderer=ExactRenderer(),
    docs_url=None,  # The interactive page would load its scripts from a CDN.
)
problems.install(api)
for module in (
    tools,
    files,
    contracts,
    schedules,
    channels,
    packs,
    pack_runs,
    definitions,
    runs,
    history,
    receipts,
    related,
    findings,
    actions,
    approvals,
    audit,
    erasures,
    retention,
    jobs,
    operations,
):
    api.add_router("", module.router)
