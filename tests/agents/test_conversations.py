import json
import threading
from datetime import timedelta

import pytest
from django.core.exceptions import PermissionDenied
from django.db import OperationalError
from django.utils import timezone

from receipts.models import LedgerEntry, Receipt
from scanbase.actors import Conflict
from scanledger.assistant import configuring, conversations, worker
from scanledger.assistant.models import Configuration, Conversation
from scanledger.assistant.transcript import Transcript
from tests.support.model import KEY, says
from tests.support.pages import fields_of
from tests.support.scanning import register
from tests.support.servers import eventually, person, signed_in
from tests.support.talking import at_rest, scan, submits, turn_on

pytestmark = pytest.mark.usefixtures("workers")


@pytest.fixture
def begun(model, source, admin, operator):
    register(admin, source.tool())
    turn_on(admin)
    return conversations.start(operator, "Which are large?")


def test_it_is_off_until_it_has_a_key_and_a_model_and_the_key_is_never_shown(admin, operator):
    with pytest.raises(Conflict, match="is off"):
        conversations.start(operator, "Which are large?")
    client = signed_in(admin)
    form = fields_of(client.get("/assistant/settings/"))
    for given in (
        {"model": "sample"},
        {"key": KEY},
        {"key": KEY, "model": "sample", "budget.turns": "1"},
    ):
        reply = client.post("/assistant/settings/", form | given)
        assert (reply.status_code, KEY in reply.text, Configuration.objects.exists()) == (
            422,
            False,
            False,
        )
    client.post("/assistant/settings/", form | {"key": KEY, "model": "sample"})
    page = client.get("/assistant/settings/")
    client.post("/assistant/settings/", fields_of(page) | {"model": "other"})
    stored = Configuration.objects.get()
    assert (stored.setup.model, stored.setup.tools, configuring.key_of(stored)) == (
        "other",
        [],
        KEY,
    )
    assert KEY not in page.text + stored.locked_key + "".join(
        LedgerEntry.objects.values_list("body", flat=True)
    )
    assert signed_in(operator).post("/assistant/settings/", {"off": ""}).status_code == 403


def test_a_conversation_is_its_owners_and_an_auditors_to_read(
    begun, model, admin, auditor, operator
):
    model.begin(says(scan()), submits("<script>Three</script> match."))
    url = at_rest(begun).get_absolute_url()
    assert {
        signed_in(other).get(url + rest).status_code
        for other in (admin, person("two", "operator"))
        for rest in ("", "transcript/")
    } == {404}
    assert "&lt;script&gt;Three" in signed_in(auditor).get(url).text
    with pytest.raises(PermissionDenied):
        conversations.go_on(person("three", "operator", "auditor"), begun, "More.")
    kept = signed_in(operator).get(f"{url}transcript/").json()
    assert [one["author"] for one in kept["messages"]] == [
        "person",
        "model",
        "tools",
        "model",
        "ending",
    ]
    assert kept["summary"]["tools_used"] == {"scanledger_run_scan": 1, "submit_result": 1}
    assert (
        kept["summary"]["ending"],
        kept["summary"]["turns"],
        kept["summary"]["budget"]["turns"],
    ) == (
        "answered",
        2,
        20,
    )


def test_a_turn_that_is_taken_over_asks_and_scans_nothing_twice(begun, model, monkeypatch):
    def lose_the_database(self, author, *more):
        if author == "tools":
            raise OperationalError
        return add(self, author, *more)

    add = Transcript.add
    model.begin(says(scan()), submits("Three match."))
    with monkeypatch.context() as patch:
        patch.setattr(Transcript, "add", lose_the_database)
        with pytest.raises(OperationalError):
            worker.take_turn()
    assert not worker.take_turn()
    assert (at_rest(begun).ending, len(model.requests), Receipt.objects.count()) == (
        "answered",
        2,
        1,
    )


def test_stopping_it_runs_nothing_more_and_still_counts_the_reply(begun, model, operator):
    model.begin(says(scan(), delay=1))
    thread = threading.Thread(target=worker.take_turn)
    thread.start()
    eventually(lambda: model.requests)
    conversations.stop(operator, begun)
    thread.join()
    eventually(lambda: Conversation.objects.get().turns)
    assert (Conversation.objects.get().ending, Receipt.objects.count()) == ("stopped", 0)
    with pytest.raises(Conflict, match="It has ended"):
        conversations.go_on(operator, begun, "More.")


def test_a_change_of_settings_can_only_narrow_one_that_is_under_way(begun, model, admin):
    model.begin(says(scan()), says(scan(11)))
    turn_on(admin, model="another", tools=[])
    worker.take_turn()
    configuring.turn_off(admin)
    assert (at_rest(begun).ending, model.requests[0]["model"], Receipt.objects.count()) == (
        "not_allowed",
        "sample-model",
        0,
    )
    assert (
        "There is no tool"
        in json.loads(Transcript(begun).messages[2].blocks[0]["content"])["error"]
    )


@pytest.mark.rewrites_history
def test_one_that_no_worker_takes_up_ends(begun):
    Conversation.objects.update(working_since=timezone.now() - timedelta(hours=1))
    conversations.sweep()
    assert Conversation.objects.get().ending == "no_worker"


def test_limits_on_what_can_be_asked(begun, admin, operator):
    client = signed_in(operator)
    for words in (" ", "x" * (conversations.MAX_CHARACTERS + 1), "\0"):
        assert client.post("/assistant/", {"words": words}).status_code == 422
    assert [client.post("/assistant/", {"words": "More?"}).status_code for _ in range(3)] == [
        302,
        302,
        422,
    ]
    turn_on(admin, budget={"dollars": 0.45})
    with pytest.raises(Conflict, match="The limit on cost leaves no room"):
        conversations.start(person("two", "operator"), "Which are large? " * 200)
