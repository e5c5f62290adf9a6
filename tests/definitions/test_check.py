import json

import jsonschema
import pytest

from scanledger.cli import main
from scanledger.definitions.files import Files
from scanloop.contracts.presets import presets
from tests.definitions.conftest import over, save
from tests.support.commands import command

TOOL = {
    "name": "accounts",
    "kind": "http",
    "config": {"url": "https://example.com/{id}", "headers": {"Key": "{secret.key}"}},
    "secrets": {"key": {"env": "KEY"}},
    "fields": [{"name": "amount", "type": "number"}],
}
PACK = {"name": "All", "contracts": ["Over 7"], "schedule": "0 7 * * *"}


@pytest.fixture
def folder(tmp_path):
    save(tmp_path / "tool.yaml", tool=TOOL)
    save(tmp_path / "checks.yaml", contract=over(7), pack=PACK)
    return tmp_path


def test_it_needs_no_server_no_home_and_no_secret(folder, tmp_path_factory):
    home = tmp_path_factory.mktemp("empty") / "home"
    done = command(home, "check", folder)
    assert (done.returncode, done.stdout) == (0, "No fault in 3 definitions and 5 examples.\n")
    assert not home.exists()


@pytest.mark.parametrize(
    ("file", "old", "new", "words"),
    [
        ("checks", "rule: amount > 7", "rule: amout > 7", "contract.rule: "),
        ("checks", "rule: amount > 7", "rules: amount > 7", "Unknown key 'rules'"),
        ("checks", "tool: accounts", "tool: acounts", "Did you mean accounts?"),
        ("checks", "    - Over 7", "    - Over 8", "There is no contract 'Over 8'"),
        ("checks", "schedule: 0 7 * * *", "schedule: 0 77 * * *", "not a cron expression"),
        ("checks", "pack:", "pakc:", "Did you mean pack?"),
        ("tool", "type: number", "type: numbr", "tool.fields.0.type"),
        (
            "tool",
            "key:\n      env: KEY",
            "key: hunter2-the-secret",
            "Write a secret as {env: NAME}",
        ),
    ],
)
def test_a_fault_names_its_file_and_line(folder, capsys, file, old, new, words):
    path = folder / f"{file}.yaml"
    text = path.read_text()
    line = text[: text.index(old)].count("\n") + 1
    path.write_text(text.replace(old, new))
    assert main(["check", str(folder)]) == 2
    said = "".join(capsys.readouterr())
    assert said.startswith(f"{path}:{line}: "), said
    assert words in said
    assert "hunter2" not in said


def test_examples_are_run_and_a_schedule_needs_them_all(folder, capsys):
    save(folder / "checks.yaml", contract=over(7) | {"rule": "amount >= 7"})
    assert main(["check", str(folder)]) == 2
    assert "The example 'On it' expects not_matched" in capsys.readouterr().err
    save(folder / "checks.yaml", contract=over(7, examples=[]), pack=PACK)
    assert main(["check", str(folder)]) == 2
    assert "'Over 7' cannot run on a schedule" in capsys.readouterr().err


def test_the_schema_takes_what_check_takes_and_knows_each_kinds_settings(folder, capsys):
    main(["schema"])
    schema = json.loads(capsys.readouterr().out)
    jsonschema.Draft202012Validator.check_schema(schema)
    validator = jsonschema.Draft202012Validator(schema)
    related = over(7, related={"twins": {"on": ["amount"]}}, schedule={"cron": "0 7 * * *"})
    sound = [*Files([folder]).documents, {"contract": related}, [{"pack": PACK}]]
    for preset in presets().values():
        answers = {name: ask.example or ask.default or "a" for name, ask in preset.asks.items()}
        sound.append({"tool": json.loads(json.dumps(preset.filled(answers).definition()))})
    for document in sound:
        validator.validate(document)
    for wrong in ({"config": {"ulr": "x"}}, {"secrets": {"key": "typed in"}}, {"feilds": []}):
        assert not validator.is_valid({"tool": TOOL | wrong})
