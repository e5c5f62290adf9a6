"""The command line's client, with a server that is busy at first."""

import pytest

from scanledger.cli.client import PATIENCE_SECONDS, Client
from scanledger.cli.errors import Unanswered
from tests.support.sources import Reply


@pytest.fixture
def client(source, monkeypatch):
    monkeypatch.setenv("SCANLEDGER_URL", source.url)
    monkeypatch.setenv("SCANLEDGER_TOKEN", "a-token")
    return Client()


def busy(seconds):
    return Reply(status=503, body={"detail": "It is busy."}, headers={"Retry-After": str(seconds)})


@pytest.mark.parametrize(("body", "key"), [(None, None), ({}, "a key")])
def test_what_is_safe_to_repeat_is_sent_again(client, source, body, key):
    source.replies["runs"] = (busy(1), {"id": 7})
    assert client.json("/runs", body, key) == {"id": 7}
    assert len(source.calls) == 2


@pytest.mark.parametrize(("body", "seconds"), [({}, 1), (None, PATIENCE_SECONDS + 1)])
def test_a_post_with_no_key_or_too_long_a_pause_is_not(client, source, body, seconds):
    source.replies["runs"] = (busy(seconds), {"id": 7})
    with pytest.raises(Unanswered, match="It is busy"):
        client.json("/runs", body)
    assert len(source.calls) == 1
