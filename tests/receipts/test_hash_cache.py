import pytest

from receipts.models import CachedHashes
from scans.work.claims import claim
from scans.work.scanning import carry_out
from tests.support.scanning import register, scan, start, worked


@pytest.mark.parametrize("lost", ["none", "all"])
@pytest.mark.parametrize("limits", [{}, {"max_matches": 150}], ids=["whole", "cut"])
def test_the_digest_does_not_depend_on_the_hashes_that_were_kept(
    admin, operator, processes, lost, limits
):
    table = processes.home.path / "stretches.csv"
    table.write_text(
        "id,amount\n" + "".join(f"{n},{n if n % 50 else 'ten'}\n" for n in range(1, 501))
    )
    fields = [{"name": "amount", "type": "number"}]
    tool = {
        "name": "accounts",
        "kind": "table",
        "config": {"path": str(table), "id_column": "id"},
        "fields": fields,
    }
    register(admin, tool)
    run = start(operator, 500, limits=limits)
    carry_out(claim(run.pk))  # It parses the file.
    carry_out(claim(run.pk))
    assert CachedHashes.objects.exists()
    if lost == "all":
        CachedHashes.objects.all().delete()
    receipt, alone = worked(run), scan(tool, 500, limits=limits).findings
    assert (receipt.digest, receipt.counts, CachedHashes.objects.count()) == (
        alone.digest,
        alone.counts,
        0,
    )
