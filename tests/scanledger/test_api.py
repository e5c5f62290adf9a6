import json
import uuid

import pytest
from django.http import Http404

from scanbase.actors import COMMAND
from scanledger.accounts import tokens
from scanledger.accounts.models import Token
from scans.models import Run
from tests.support.api import Api
from tests.support.scanning import contract, worked
from tests.support.servers import person, signed_in
from tests.support.sources import Reply


@pytest.fixture
def api(site, source):
    api = Api(person("both", "admin", "operator"))
    tool = source.tool(
        {"headers": {"X-Api-Key": "{secret.key}"}}, secrets={"key": "sample-api-key"}
    )
    reply = api.post("/tools", tool)
    assert (reply.status_code, "sample-api-key" in reply.text + api.get("/tools").text) == (
        201,
        False,
    )
    return api


def finish(api, reply):
    assert (reply.status_code, reply.json()["state"], reply.json()["receipt"]) == (
        202,
        "queued",
        None,
    )
    worked(Run.objects.get(pk=reply.json()["id"]))
    return api.get(f"/runs/{reply.json()['id']}?wait=5").json()


def test_from_a_contract_to_its_items(api, source):
    source.replies["2"] = (Reply(status=403), {"amount": 2})
    saved = api.post("/contracts", contract(30)).json()
    assert [one["id"] for one in api.get("/contracts").json()] == [saved["id"]]
    run = finish(
        api, api.post("/runs", {"contract_id": saved["id"], "as_of": "2026-03-02T10:00:00+01:00"})
    )
    receipt = run["receipt"]
    assert (run["state"], run["progress"]) == ("done", {"scanned": 30, "requested": 30})
    assert (receipt["as_of"], receipt["matched"], receipt["matches_omitted"]) == (
        "2026-03-02T09:00:00Z",
        23,
        3,
    )
    assert receipt["failures"][0]["code"] == "denied"
    assert api.get(f"/receipts/{receipt['id']}").json() == receipt

    first = api.get(f"/receipts/{receipt['id']}/items?outcome=matched&limit=20").json()
    rest = api.get(
        f"/receipts/{receipt['id']}/items?outcome=matched&cursor={first['next_cursor']}"
    ).json()
    assert [item["values"] for item in first["items"] + rest["items"]] == [
        {"amount": str(n)} for n in range(8, 31)
    ]
    assert rest["next_cursor"] is None

    retry = finish(api, api.post(f"/runs/{run['id']}/retry"))["receipt"]
    assert (retry["requested"], retry["next_safe_action"]) == (1, "none")
    assert (retry["combined"]["requested"], retry["combined"]["next_safe_action"]) == (30, "review")


def test_cancel(api):
    run = api.post("/runs", {"contract": contract()}).json()
    assert api.post(f"/runs/{run['id']}/retry").status_code == 409
    assert (
        finish(api, api.post(f"/runs/{run['id']}/cancel"))["receipt"]["stop_reason"] == "cancelled"
    )


def test_a_number_in_a_request_is_not_rounded(api):
    written = contract(
        [{"id": "1", "limit": "NUMBER"}],
        "amount > input.limit",
        inputs=[{"name": "limit", "type": "number"}],
    )
    body = json.dumps({"contract": written}).replace('"NUMBER"', "0.99999999999999999999")
    assert finish(api, api.post("/runs", body))["receipt"]["matched"] == 1


def test_an_idempotency_key_starts_one_run(api):
    replies = [api.post("/runs", {"contract": contract(n)}, Idempotency_Key="k") for n in (5, 5, 6)]
    assert [reply.status_code for reply in replies] == [202, 202, 409]
    assert replies[0].json()["id"] == replies[1].json()["id"] == str(Run.objects.get().pk)


def test_errors_are_problems_that_say_how_to_fix_the_call(api, source, auditor):
    for reply, status, words in [
        (Api(None).get("/tools"), 401, "Authorization: Bearer"),
        (signed_in(auditor).get("/api/v1/tools"), 401, "Authorization: Bearer"),
        (Api(auditor).post("/runs", {"contract": contract()}), 403, "the operator role"),
        (Api(auditor).post("/tools", source.tool()), 403, "the admin role"),
        (api.get(f"/receipts/{uuid.uuid4()}"), 404, "Use the id"),
        (api.get("/runs/nothing"), 404, "Use the id"),
        (api.get("/checkpoints"), 405, "takes POST"),
        (
            api.post("/runs", {"contract": contract(), "as_of": "9999-12-31T23:59:59Z"}),
            422,
            "1900 to 9000",
        ),
        (
            api.post("/runs", {"contract": contract(), "as_of": 5}),
            422,
            "Write a time with its zone",
        ),
        (api.post("/contracts", contract(limits={"deadline_seconds": True})), 422, "valid number"),
        (api.post("/contracts", contract(limits={"deadline_seconds": 1e-9})), 422, "0.001"),
        (api.get("/nothing"), 404, "openapi.json"),
        (api.post("/tools", source.tool()), 409, "Choose another name"),
        (api.post("/runs", "{"), 422, "not JSON"),
        (api.client.post("/api/v1/id-sets", b"1", "multipart/form-data"), 422, "with a boundary"),
        (api.get("/runs/nothing?" + "a=1&" * 20_001), 422, "query cannot be read"),
        (api.post("/runs", {}), 422, "contract"),
        (api.post("/contracts", contract(limit={})), 422, "Did you mean limits?"),
        (api.post("/contracts", contract(tool="acounts")), 422, "Did you mean accounts?"),
        (api.post("/contracts", contract(tool="\0")), 422, "NUL"),
        (api.get(f"/receipts/{uuid.uuid4()}/items?limit=1001"), 422, "1,000"),
    ]:
        assert (reply.status_code, reply["Content-Type"]) == (status, "application/problem+json"), (
            reply.text
        )
        assert words in reply.json()["detail"]


def test_a_token_is_stored_as_a_hash_and_can_be_revoked(auditor, operator):
    text = tokens.issue(COMMAND, auditor.person, "Reports")
    assert text not in str(Token.objects.values().get())
    with pytest.raises(Http404):
        tokens.revoke(operator, Token.objects.get().id)
    assert tokens.actor_for(text, "api").person == auditor.person
    tokens.revoke(auditor, Token.objects.get().id)
    assert tokens.actor_for(text, "api") is None


def test_the_openapi_document_describes_the_routes(api):
    document = api.get("/openapi.json").json()
    assert {
        "/api/v1/tools",
        "/api/v1/runs/{run_id}/retry",
        "/api/v1/receipts/{receipt_id}/items",
    } <= set(document["paths"])
    assert document["components"]["schemas"]["Contract"]["additionalProperties"] is False
