import json

import pytest

from receipts import signing
from scanbase.background.work import Progress
from scanledger.audit.bundles.pack_writing import pack_bundle
from scans.packs import running, sign_offs
from tests.support.auditing import content, files_of, unzipped
from tests.support.packs import ended, pack_of, run_pack, write
from tests.support.recording import faults
from tests.support.scanning import register
from tests.support.servers import past_the_triggers, signed_in
from tests.support.sources import Reply


@pytest.fixture
def result(source, admin, operator, reviewer):
    """A retry, which is signed off."""
    register(admin, source.tool())
    source.replies["7"] = Reply(status=403)
    pack = pack_of(operator, write(operator, "Clean", 5), write(operator, "Large", 10))
    first = run_pack(operator, pack)
    del source.replies["7"]
    result = ended(running.retry(operator, first.run))
    sign_offs.sign_off(reviewer, result.run, "Looked at.")
    return result


@pytest.fixture
def files(result, auditor):
    return unzipped(b"".join(pack_bundle(auditor, result.run, Progress())))


def without(files, receipt):
    return {name: data for name, data in files.items() if str(receipt.public_id) not in name}


def test_it_verifies_whole_with_its_key_and_the_ledger(result, files, auditor, verify):
    ledger = content(signed_in(auditor).get("/audit/ledger/?list_export=jsonl"))
    status, said = verify(files, key=signing.public_keys(), ledger=ledger)
    assert status == 0, said
    assert "1 clean, 1 with matches, as of" in said
    assert "Signed off by reviewer: Looked at." in said
    report = files["report.html"].decode()
    for link in (link for part in result.parts for link in part.receipt.chain()):
        assert link.digest in said
        assert link.digest in report
    assert said.split("Its digest is ")[1][:71] in report


def test_a_receipt_that_is_left_out_is_noticed(result, files, verify):
    retry = result.parts[1].receipt
    for receipt in (result.parts[0].receipt, retry, retry.retry_of):
        status, said = verify(without(files, receipt))
        assert (status, f"Receipt {receipt.public_id}, of " in said) == (1, True)
        assert "is missing" in said


def test_a_receipt_cannot_be_swapped_for_a_cleaner_one(result, files, auditor, verify):
    clean, large = (part.receipt for part in result.parts)
    swapped = without(files, large) | {
        f"receipts/{large.public_id}/{name}": data
        for name, data in files_of(auditor, clean).items()
    }
    status, said = verify(swapped)
    assert (status, "holds another receipt" in said) == (1, True)


def test_a_change_to_any_file_is_noticed(files, verify):
    for name, data in files.items():
        changed = data[:-2] + b"0" + data[-1:] if data else b"0"
        assert verify(files | {name: changed})[0] == 1, name
    assert verify(files | {"receipts/extra/items.jsonl": b""})[0] == 1
    [one] = json.loads(files["sign-offs.json"])
    status, said = verify(files | {"sign-offs.json": json.dumps([one | {"comment": "No."}])})
    assert (status, "sign-offs are not those" in said) == (1, True)


@pytest.mark.rewrites_history
@pytest.mark.parametrize(
    ("statement", "fault"),
    [
        ("DELETE FROM scans_packpart WHERE name = 'Large'", "results are not those"),
        ("UPDATE scans_signoff SET comment = 'Other.'", "sign-offs are not those"),
        ("UPDATE scans_packrun SET as_of = '2020-01-01'", "not the run that was signed"),
        ("UPDATE scans_packversion SET json = json || ' '", "is not what ledger entry"),
    ],
)
def test_the_integrity_check_covers_packs(result, statement, fault):
    with past_the_triggers() as database:
        database.execute(statement)
    assert any(fault in text for text in faults())
