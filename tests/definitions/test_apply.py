import re
import subprocess

import pytest

from approvals.models import RegisteredAction
from receipts.models import LedgerEntry
from scanledger.followups.models import FollowUp
from scanledger.lifecycle import changes
from scanledger.lifecycle.contracts import ManagedContract
from scans import tools
from scans.models import PackSchedule, RegisteredTool, SavedContract, SavedPack, Schedule
from tests.definitions.conftest import over, save
from tests.support.acting import PAYLOAD, SIGNING_KEY, register_action, webhook
from tests.support.packs import pack_of, write
from tests.support.pages import fields_of, text_of
from tests.support.scanning import register
from tests.support.scheduling import scheduled
from tests.support.servers import signed_in

KEY = "a-secret-that-must-not-be-shown"


@pytest.fixture
def folder(tmp_path, source):
    save(tmp_path / "defs" / "tool.yaml", tool=source.tool())
    save(tmp_path / "defs" / "seven.yaml", contract=over(7))
    return tmp_path / "defs"


def changes_on_record():
    quiet = ("token.issued", "definitions.exported")
    return LedgerEntry.objects.exclude(action__in=quiet).count()


def in_use():
    return sorted(SavedContract.objects.in_use().values_list("name", flat=True))


def test_a_dry_run_shows_the_difference_and_changes_nothing(cli, folder):
    assert cli("apply", folder)[0] == 0
    save(folder / "seven.yaml", contract=over(7, goal="Now with a goal."))
    before = changes_on_record()
    status, said = cli("apply", folder, "--dry-run")
    assert (status, changes_on_record()) == (0, before)
    assert "~ contract Over 7: changed, version 2\n" in said
    assert "    +goal: Now with a goal.\n" in said
    assert said.endswith("Nothing was applied. It would give: 1 changed, 1 unchanged.\n")


def test_a_list_of_ids_makes_a_version_only_when_it_differs(cli, folder):
    inputs = [{"name": "owed", "type": "number"}]
    for owed, version in ((1, 1), (1, 1), (2, 2)):
        ids = [{"id": "007", "owed": owed}, {"id": 8, "owed": 3}]
        examples = [one | {"inputs": {"owed": 1}} for one in over(7)["examples"]]
        save(folder / "seven.yaml", contract=over(7, ids=ids, inputs=inputs, examples=examples))
        assert cli("apply", folder)[0] == 0
        assert SavedContract.objects.get().current.number == version


def test_a_secret_comes_from_the_environment_and_is_never_shown(
    cli, folder, source, tmp_path, monkeypatch
):
    tool = source.tool(
        {"headers": {"Key": "{secret.key}"}}, secrets={"key": {"env": "BILLING_KEY"}}
    )
    save(folder / "tool.yaml", tool=tool)
    status, said = cli("apply", folder)
    assert (status, "BILLING_KEY is not set" in said, in_use()) == (2, True, [])
    printed = []
    for value, outcome in ((KEY, "2 created"), (KEY, "2 unchanged"), (KEY + "2", "1 changed")):
        monkeypatch.setenv("BILLING_KEY", value)
        printed.append(cli("apply", folder)[1])
        assert outcome in printed[-1]
    registered = RegisteredTool.objects.get()
    assert registered.current.number == 1
    assert tools.with_secrets(registered.current).secret_values() == {"key": KEY + "2"}
    monkeypatch.delenv("BILLING_KEY")
    cli("export", tmp_path / "out")
    exported = (tmp_path / "out/tools/accounts.yaml").read_text()
    assert "env: BILLING_KEY" in exported
    assert KEY not in "".join([*printed, exported])
    assert "the stored secret is kept" in cli("apply", tmp_path / "out")[1]

    tool["config"]["url"] = "http://127.0.0.2:1/{id}"
    save(folder / "tool.yaml", tool=tool)
    status, said = cli("apply", folder)
    assert (status, "Changing the host clears the secrets" in said) == (2, True)


def test_it_needs_the_roles_that_the_pages_need(cli, folder, source, operator, reviewer):
    status, said = cli("apply", folder, who=operator)
    assert (status, in_use()) == (2, [])
    assert f"{folder / 'tool.yaml'}:1: tool: This needs the admin role" in said
    cli("apply", folder)
    save(folder / "eight.yaml", contract=over(8))
    assert "This needs the operator role" in cli("apply", folder, who=reviewer)[1]
    assert cli("apply", folder, who=operator)[0] == 0


def test_a_tool_that_breaks_an_unchanged_contract_is_refused(cli, folder, source):
    cli("apply", folder)
    fields = [{"name": "amount", "type": "number", "path": "balance"}]
    save(folder / "tool.yaml", tool=source.tool(fields=fields, label=None))
    status, said = cli("apply", folder)
    assert (status, RegisteredTool.objects.get().current.number) == (2, 1)
    assert f"{folder / 'seven.yaml'}:" in said
    assert "The example 'Above'" in said


def test_a_schedule_follows_its_file(cli, folder, receiver, monkeypatch, deployer):
    monkeypatch.setenv("SIGNING", SIGNING_KEY)
    save(folder / "act.yaml", action=webhook(receiver, secrets={"signing_key": {"env": "SIGNING"}}))
    propose = {"action": "notify", "reason": "They are large.", "payload": PAYLOAD}
    schedule = {"cron": "0 7 * * *", "notify": {"people": ["deployer"]}, "propose": propose}

    def applied(**changes):
        save(folder / "seven.yaml", contract=over(7, **changes))
        return cli("apply", folder)

    status, said = applied(schedule=schedule, examples=[])
    assert (status, "examples are not all confirmed" in said, in_use()) == (2, True, [])
    assert applied(schedule=schedule)[0] == 0
    assert FollowUp.objects.get().written_by == deployer.person
    before = changes_on_record()
    assert "3 unchanged" in applied(schedule=schedule)[1]
    assert changes_on_record() == before
    assert applied(schedule=schedule, examples=[])[0] == 2
    assert "+  paused: true" in applied(schedule=schedule | {"paused": True})[1]
    assert Schedule.objects.get().due_at is None
    assert "-schedule:" in applied()[1]
    assert Schedule.objects.get().archived_at
    applied(schedule="0 8 * * *")
    assert (Schedule.objects.in_use().get().due_at.hour, FollowUp.objects.get().action) == (8, None)
    assert SavedContract.objects.get().current.number == 1


def test_prune_archives_only_what_these_paths_made(cli, folder, tmp_path, deployer):
    save(folder / "eight.yaml", contract=over(8))
    cli("apply", folder)
    cli("apply", save(tmp_path / "other" / "defs" / "nine.yaml", contract=over(9)).parent)
    write(deployer, "By hand")
    (folder / "eight.yaml").unlink()
    cli("apply", folder)
    cli("apply", folder / "seven.yaml", "--prune")
    assert len(in_use()) == 4
    assert "- contract Over 8: archived" in cli("apply", folder, "--prune")[1]
    assert in_use() == ["By hand", "Over 7", "Over 9"]
    save(folder / "eight.yaml", contract=over(8))
    assert "+ contract Over 8: restored, version 1" in cli("apply", folder)[1]


def test_prune_leaves_nothing_in_the_files_broken(cli, folder):
    save(folder / "pack.yaml", pack={"name": "All", "contracts": ["Over 7"]})
    cli("apply", folder)
    (folder / "seven.yaml").unlink()
    status, said = cli("apply", folder, "--prune")
    assert (status, in_use()) == (2, ["Over 7"])
    assert said.startswith(f"{folder / 'pack.yaml'}:4: ")


def test_each_clone_of_a_repository_is_the_same_set(cli, source, tmp_path):
    remotes = ("git@example.com:team/checks.git", "https://ci:hunter2@example.com/team/checks")
    for number, remote in enumerate(remotes):
        clone = tmp_path / f"clone{number}"
        save(clone / "defs" / "all.yaml", tool=source.tool(), contract=over(number))
        subprocess.run(["git", "init", "-q", clone], check=True)
        subprocess.run(["git", "-C", clone, "remote", "add", "origin", remote], check=True)
        cli("apply", clone / "defs", "--prune")
    saved = SavedContract.objects.in_use().get()
    assert (saved.name, saved.applied_from) == (
        "Over 1",
        "defs/all.yaml in example.com/team/checks",
    )


def test_its_page_names_its_file_and_an_edit_is_warned_and_undone(cli, folder, deployer):
    cli("apply", folder)
    saved = SavedContract.objects.get()
    client = signed_in(deployer)
    assert f"comes from {folder / 'seven.yaml'}" in text_of(client.get(saved.get_absolute_url()))
    assert "tool.yaml" in text_of(client.get("/tools/accounts/"))
    url = f"/contracts/{saved.pk}/edit/"
    typed = fields_of(client.get(url)) | {"goal": "By hand."}
    warned = client.post(url, typed)
    assert "The next apply will undo this." in text_of(warned)
    client.post(url, typed | {"confirmed": warned.context["form"].consequences_mark})
    assert "-goal: By hand." in cli("apply", folder)[1]
    assert saved.versions.count() == 3


def test_an_export_of_what_was_made_by_hand_applies_with_no_change(
    cli, source, receiver, deployer, tmp_path
):
    register(deployer, source.tool({"headers": {"Key": "{secret.key}"}}, secrets={"key": KEY}))
    register_action(deployer, webhook(receiver))
    since = [{"name": "since", "type": "date", "default": "2026-01-01"}]
    saved = scheduled(deployer, ["1", "007", "no"], people=[deployer.person], parameters=since)
    gone = write(deployer, "Large/accounts")
    write(deployer, "Large/Accounts")
    pack_of(deployer, saved, gone, parameters={"since": {"relative": "yesterday"}})
    changes.archive(ManagedContract(deployer, gone))
    models = (RegisteredTool, RegisteredAction, SavedContract, SavedPack)
    before = [one.current.number for model in models for one in model.objects.order_by("pk")]
    for _ in range(2):
        status, said = cli("export", tmp_path / "out")
        assert (status, said.splitlines()[0]) == (0, f"Wrote 5 files to {tmp_path / 'out'}.")
        assert "names 'Large/accounts', which is archived" in said
        assert cli("apply", tmp_path / "out")[1].endswith("Applied: 5 unchanged.\n")
    assert before == [
        one.current.number for model in models for one in model.objects.order_by("pk")
    ]
    assert not PackSchedule.objects.exists()
    save(tmp_path / "out" / "mine.yaml", contract=over(1))
    assert "holds other files of definitions" in cli("export", tmp_path / "out")[1]


def test_a_named_set_outside_git_is_pruned_only_under_the_given_paths(cli, folder):
    cli("apply", folder)
    for name in "ab":
        save(folder / name / "one.yaml", contract=over(ord(name)))
    cli("apply", folder / "a", folder / "b", "--set", "mine")
    cli("apply", folder / "a", "--set", "mine", "--prune")
    assert not SavedContract.objects.exclude(archived_at=None).exists()


def test_it_says_when_a_secret_goes_to_a_new_host(cli, tmp_path, source, monkeypatch):
    tool = source.tool({"headers": {"Key": "{secret.key}"}}, secrets={"key": {"env": "KEY"}})
    monkeypatch.setenv("KEY", KEY)
    cli("apply", save(tmp_path / "tool.yaml", tool=tool))
    tool["config"]["url"] = "https://other.example/{id}"
    said = cli("apply", save(tmp_path / "tool.yaml", tool=tool), "--dry-run")
    assert "Its secrets go to a new host: https://other.example:443." in str(said)


def test_no_two_exported_secrets_share_a_variable(cli, tmp_path, source, deployer):
    for name, secret in (("a", "b_key"), ("a_b", "key")):
        headers = {"headers": {"Key": f"{{secret.{secret}}}"}}
        register(deployer, source.tool(headers, name=name, secrets={secret: KEY}))
    cli("export", tmp_path / "out")
    text = "".join(file.read_text() for file in (tmp_path / "out" / "tools").iterdir())
    assert len(set(re.findall(r"SECRET_\w+", text))) == 2


def test_files_stay_prunable_when_their_repository_gains_a_remote(cli, folder):
    subprocess.run(["git", "init", "-q", folder.parent], check=True)
    extra = save(folder / "extra.yaml", contract=over(99))
    cli("apply", folder, "--prune")
    remote = ["remote", "add", "origin", "https://git.example/checks.git"]
    subprocess.run(["git", "-C", folder, *remote], check=True)
    cli("apply", folder, "--prune")
    extra.unlink()
    assert "1 archived" in cli("apply", folder, "--prune")[1]


def test_what_a_file_still_names_is_not_pruned(cli, folder):
    cli("apply", folder)
    (folder / "tool.yaml").unlink()
    status, said = cli("apply", folder, "--prune")
    assert status == 2
    assert "The tool 'accounts' is no longer in the files, and would be archived." in said
