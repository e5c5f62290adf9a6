"""`./dev bench [NAME ...]`. The exit status is 1 if a target is missed."""

import sys
import tempfile
from pathlib import Path

from benchmarks import (
    agents,
    approvals,
    audit,
    crowd,
    joins,
    listing,
    load,
    packs,
    requests,
    results,
    retention,
    scaling,
    scans,
    speed,
    strains,
    tables,
)
from benchmarks.nginx import running_nginx
from benchmarks.product import running_product

BENCHMARKS = {
    "small": speed.small,
    "http": speed.http,
    "sql": speed.sql,
    "slow": scaling.slow,
    "scale": scaling.scale,
    "growth": speed.growth,
    "hung": strains.hung,
    "large": strains.large,
    "lists": strains.lists,
    "sealing": strains.sealing,
    "beside": crowd.beside,
    "browsing": crowd.browsing,
    "load": load.load,
    "table": tables.table,
    "listing": listing.listing,
    "joins": joins.joins,
    "pack": packs.pack,
    "results": results.results,
    "proposal": approvals.proposal,
    "propose": requests.propose,
    "exports": requests.exports,
    "retention": retention.retention,
    "agent": agents.agent,
    "audit": audit.audit,
}


def main(names: list[str]) -> int:
    unknown = set(names) - BENCHMARKS.keys()
    if unknown:
        raise SystemExit(
            f"There is no benchmark {unknown.pop()}. Choose from: {', '.join(BENCHMARKS)}."
        )
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        folder.chmod(0o711)  # Under root, PostgreSQL runs as another user.
        with running_nginx(folder) as source, running_product(folder) as product:
            scans.register_api(product, source)
            missed = [name for name in names or BENCHMARKS if not BENCHMARKS[name](product, source)]
    print(f"Targets missed: {', '.join(missed)}." if missed else "Every target is met.")
    return int(bool(missed))


sys.exit(main(sys.argv[1:]))
