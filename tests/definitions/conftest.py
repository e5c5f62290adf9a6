import pytest

from scanbase.actors import COMMAND
from scanledger.accounts import tokens
from scanledger.cli import main
from scanledger.definitions.yaml_text import as_yaml
from tests.support.scanning import contract
from tests.support.servers import person


def examples(limit):
    """Enough for `amount > limit` to run on a schedule."""
    cases = {"Above": (limit + 1, "matched"), "On it": (limit, "not_matched")}
    cases["Below"] = (limit - 1, "not_matched")
    return [
        *({"name": n, "record": {"amount": a}, "expect": e} for n, (a, e) in cases.items()),
        {"name": "Missing", "record": {}, "expect": "failed"},
        {"name": "Malformed", "response": "<html>", "expect": "failed"},
    ]


def over(limit, name=None, ids=10, **changes):
    name = name or f"Over {limit}"
    return contract(ids, f"amount > {limit}", name=name, **{"examples": examples(limit), **changes})


def save(path, **documents):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("---\n".join(as_yaml({kind: body}) for kind, body in documents.items()))
    return path


@pytest.fixture
def deployer(site):
    return person("deployer", "admin", "operator")


@pytest.fixture
def cli(web, deployer, monkeypatch, capsys):
    """The command, in this process, against the real web server."""

    def cli(*words, who=deployer):
        monkeypatch.setenv("SCANLEDGER_TOKEN", tokens.issue(COMMAND, who.person, "CI"))
        return main(list(map(str, words))), "".join(capsys.readouterr())

    return cli
