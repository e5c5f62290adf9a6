import base64
import hashlib
import json
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from cryptography.hazmat.primitives.serialization import load_pem_public_key
from django.core.exceptions import PermissionDenied
from securesystemslib.dsse import Envelope
from securesystemslib.exceptions import VerificationError
from securesystemslib.signer import SSlibKey

from approvals import proposals, standings
from receipts import signing
from receipts.models import SigningKey
from receipts.proofs.keys import pem
from scans import runs
from tests.support.acting import approve, delivered, propose
from tests.support.api import Api
from tests.support.auditing import content, files_of, unzipped, zip_up, zipped
from tests.support.scanning import worked
from tests.support.sources import Reply


@pytest.fixture
def files(story, auditor):
    return unzipped(content(Api(auditor).get(f"/receipts/{story.receipt.public_id}/bundle")))


def test_it_verifies_with_no_server_and_says_whether_the_signer_is_confirmed(
    story, files, auditor, tmp_path
):
    (tmp_path / "keys.pem").write_bytes(Api(auditor).get("/keys").content)
    words = [
        Path(sys.executable).with_name("scanledger"),
        "verify",
        zip_up(tmp_path / "bundle.zip", files),
    ]
    alone = subprocess.check_output(words, env={}, text=True)
    assert "3 matched in 9 of 12. 1 could not be checked. 2 were not scanned." in alone
    assert "requests (1), decisions (3) and sends (2)" in alone
    assert f"Signer: {story.receipt.signer}\nThe signer is unconfirmed" in alone
    assert "The signer is a key in" in subprocess.check_output(
        [*words, "--key", tmp_path / "keys.pem"], env={}, text=True
    )


def test_securesystemslib_verifies_each_envelope(story, files):
    key = SSlibKey.from_crypto(
        load_pem_public_key(signing.public_keys().encode()), story.receipt.signer
    )
    for name in ("signature.json", "checkpoint.json", "manifest.json", "keys.jsonl"):
        envelope = Envelope.from_dict(json.loads(files[name]))
        assert envelope.verify([key], 1) == {key.keyid: key}
        envelope.payload += b" "
        with pytest.raises(VerificationError):
            envelope.verify([key], 1)


def test_the_hash_of_the_items_is_as_the_docs_define_it(files):
    def hashed(value):
        return hashlib.sha256(json.dumps(value, separators=(",", ":"), ensure_ascii=False).encode())

    hashes = []
    for item in map(json.loads, files["items.jsonl"].splitlines()):
        quoting = [item.get(key) for key in ("salt", "inputs", "values", "label", "source_version")]
        quoting.append(item.get("evidence", item.get("reason")))
        content = base64.b64encode(hashed(quoting).digest()[:16]).decode()
        rest = [item.get(key) for key in ("position", "item_id", "outcome", "code", "read_at")]
        rest += [item.get("missing", False), item.get("borderline", False)]
        hashes.append(hashed([content, rest]).digest())
    statement = json.loads(base64.b64decode(json.loads(files["signature.json"])["payload"]))
    assert statement["items_hash"] == hashlib.sha256(b"".join(hashes)).hexdigest()
    assert files["items.tags"] == b"".join(one[:4] for one in hashes)
    receipt = json.loads(files["receipt.json"])
    apart = ("combined_summary", "gaps", "notes", "parameters", "salt", "summary", "warnings")
    wording = {key: receipt.pop(key) for key in apart if key in receipt}
    text = json.dumps(wording, separators=(",", ":"), sort_keys=True)
    wording_hash = hashlib.sha256(text.encode()).hexdigest()
    assert statement["receipt"] == receipt | {"wording_hash": wording_hash}


def replacing(old, new):
    def change(data):
        assert old in data
        return data.replace(old, new)

    return change


def lines(pick):
    return lambda data: b"".join(pick(data.splitlines(keepends=True)))


@pytest.mark.parametrize(
    ("name", "change", "named"),
    [
        (
            "items.jsonl",
            replacing(b'"amount":"4"', b'"amount":"40"'),
            "Item 4, '4', has values that were changed",
        ),
        (
            "items.jsonl",
            replacing(b'"9","outcome":"matched"', b'"9","outcome":"not_matched"'),
            "Item 9, '9', is rec",
        ),
        ("items.jsonl", replacing(b'"v1"', b'"v2"'), "Item 3, '3', is not as it was signed"),
        (
            "items.jsonl",
            lines(lambda each: each[:4] + each[5:]),
            "Item 5 of 12, after '4', is missing",
        ),
        (
            "items.jsonl",
            lines(lambda each: each + each[-1:]),
            "Item 12, '12', does not belong here",
        ),
        ("items.jsonl", lambda data: data[:-9], "Line 12 of items.jsonl is malformed"),
        (
            "receipt.json",
            replacing(b'"truncated": true', b'"truncated": false'),
            '"truncated" is false, but was signed',
        ),
        (
            "contract.json",
            replacing(b"> 7", b"> 7.5"),
            "Its contract is not the one that was signed",
        ),
        (
            "signature.json",
            replacing(b'"payload":"eyJ', b'"payload":"eyK'),
            "Its signature was changed after",
        ),
        ("signature.json", None, "Its signature is missing"),
        ("ledger.jsonl", lines(lambda each: each[::-1]), "is missing or out of place"),
        ("ledger.jsonl", lines(lambda each: each[:2] + each[3:]), "is missing or out of place"),
        ("ledger.jsonl", lines(lambda each: each[:-2]), "is missing or out of place"),
        (
            "ledger.jsonl",
            replacing(b"reviewer", b"operator"),
            "was changed: it does not give its hash",
        ),
        ("requests/ID.json", replacing(b"Checked.", b"Not checked."), "Decision 3 is not the one"),
        (
            "requests/ID.sends.jsonl",
            replacing(b'"state":"struck"', b'"state":"sent"'),
            "'9' is recorded as sent, but",
        ),
        (
            "requests/ID.json",
            replacing(b'"header": {', b'"header": {}, "was": {'),
            ".json was changed after",
        ),
        (
            "receipt.json",
            lambda data: b'{"a":' + b"[" * 99_000,
            "receipt.json is malformed: it is nested too deep.",
        ),
        (
            "index.html",
            replacing(b"could not be checked", b"was fine"),
            "index.html was changed after",
        ),
        ("readme.txt", lambda data: b"All is well.", "readme.txt was added after"),
        ("tool.json", None, "tool.json is missing"),
        ("manifest.json", None, "It is not a bundle"),
    ],
)
def test_a_change_to_a_bundle_is_named(story, files, verify, name, change, named):
    name = name.replace("ID", str(story.pk))
    data = files.pop(name, b"")
    status, said = verify(files | {name: change(data)} if change else files)
    assert status == 1
    assert named in said


def test_a_bundle_as_people_pass_it_on(files, verify, tmp_path):
    rezipped = {f"bundle/{name}": data for name, data in files.items()} | {
        "__MACOSX/bundle/._tool.json": b"\0"
    }
    assert verify(rezipped)[0] == 0
    with zipfile.ZipFile(tmp_path / "bundle.zip") as archive:
        archive.extractall(tmp_path / "unpacked")
    assert (
        verify(
            tmp_path / "unpacked", key=signing.public_keys().replace("\n", "\r\n").encode("utf-16")
        )[0]
        == 0
    )
    cut = tmp_path / "cut.zip"
    cut.write_bytes((tmp_path / "bundle.zip").read_bytes()[:-50])
    for path, named in ((cut, "not a whole one"), (tmp_path / "none.zip", "No such file")):
        status, said = verify(path)
        assert (status, named in said) == (1, True)
    cut.write_bytes(zipped(files, zipfile.ZIP_LZMA))
    assert "Unpack it, and give the folder" in verify(cut)[1]
    assert verify(files, key="not a key")[0] == 1
    with (
        zipfile.ZipFile(tmp_path / "bundle.zip", "a") as archive,
        pytest.warns(UserWarning, match="Duplicate"),
    ):
        archive.writestr("index.html", "Another")
    assert "holds index.html twice" in verify(tmp_path / "bundle.zip")[1]


def test_rotation_keeps_old_signatures_and_old_key_files_good(
    scan_now, admin, operator, auditor, verify
):
    old, first = scan_now(), signing.public_keys()
    before = files_of(auditor, old)
    with pytest.raises(PermissionDenied):
        signing.rotate(operator)
    signing.rotate(admin)
    newest, new = signing.rotate(admin), scan_now()
    assert newest == new.signer != old.signer
    for files in (before, files_of(auditor, old), files_of(auditor, new)):
        assert [verify(files, key=keys)[0] for keys in (first, signing.public_keys())] == [0, 0]
    status, said = verify(before, key=pem(Ed25519PrivateKey.generate().public_key()))
    assert (status, "not a key that you gave" in said) == (1, True)
    assert ["private" in signing._decrypted(key) for key in SigningKey.objects.order_by("pk")] == [
        False,
        False,
        True,
    ]


def test_a_standing_approval_is_in_the_bundle_of_what_it_covered(
    proposal, operator, reviewer, auditor, verify
):
    proposals.withdraw(operator, proposal, "Only an example.")
    standing = approve(reviewer, standings.ask(operator, proposal, "It runs daily.", 10, 30))
    receipt = worked(runs.start(operator, proposal.receipt.run.contract_version.contract))
    delivered(propose(operator, receipt, proposal.action))
    files = files_of(auditor, receipt)
    assert (
        json.loads(files[f"requests/{standing.pk}.json"])["decisions"][-1]["person"] == "reviewer"
    )
    assert "requests (2), decisions (4) and sends (3)" in verify(files)[1]


def test_a_retry_says_what_the_whole_chain_found(source, scan_now, operator, auditor, verify):
    source.replies["2"] = (Reply(status=403), {"name": "<script>", "amount": 2})
    status, said = verify(files_of(auditor, worked(runs.retry(operator, scan_now().run))))
    assert (status, "With the runs before it: 3 of 10 matched." in said) == (0, True)


def test_it_holds_no_secret_no_markup_and_no_entry_about_anything_else(
    source, scan_now, auditor, live_story
):
    source.replies["9"] = {"name": "<script>alert(1)</script>", "amount": 9}
    receipt = scan_now()
    files = files_of(auditor, receipt)
    assert b"&lt;script&gt;" in files["index.html"]
    assert b"<script>" not in files["index.html"]
    actions = [
        json.loads(json.loads(line)["body"])["action"]
        for line in files["ledger.jsonl"].splitlines()
    ]
    assert actions == [
        "tool.registered",
        "contract.saved",
        "run.started",
        "receipt.sealed",
        "bundle.exported",
    ]
    assert not any(b"whsec_" in data for data in files_of(auditor, live_story.receipt).values())
    assert str(receipt.public_id).encode() in files["index.html"]
