"""Each route gives what the OpenAPI document describes, or a problem that says what to change.

Three things keep a generated address from being called: no worker runs, `confined` points every
tool and action at the test's own source, and the server's guard refuses every connection.
"""

import itertools
from importlib import import_module
from random import Random
from typing import NamedTuple
from urllib.parse import quote, urlencode

import pytest
from hypothesis import strategies as st
from jsonschema import Draft202012Validator

from scanloop.files.layout import Layout
from scanloop.records.jsondata import encode
from tests.fuzz import documents, mutations
from tests.fuzz.refusals import assert_clear
from tests.fuzz.serving import form
from tests.fuzz.stock import Stock
from tests.fuzz.test_tables import LAYOUTS, delimited, json_lines, xlsx
from tests.support.acting import email, register_action

_KINDS = ("tools", "actions", "contracts", "runs", "proposals", "id-sets", "packs", "definitions")
_CREATING = [("POST", f"/api/v1/{kind}") for kind in _KINDS]


class Request(NamedTuple):
    method: str
    route: str
    ids: dict
    query: dict
    key: str | None
    body: object


def confined(body, source, folder):
    """Each generated address, host, command or file becomes one of the test's own."""
    if not isinstance(body, dict):
        return body
    if isinstance(body.get("url"), str):
        body = body | {"url": f"{source.url}/hook"}
    config = body.get("config")
    if not isinstance(config, dict):
        return body
    own = (
        source.url,
        source.url.replace("http://", "postgresql://me:{secret.key}@"),
        f"sqlite:///{folder}",
    )

    def pointed(key, value):
        if key in ("url", "token_url", "endpoint_url") and isinstance(value, str):
            return (
                value
                if value.startswith(tuple(f"{one}/" for one in own))
                else f"{source.url}/{{id}}"
            )
        if isinstance(value, dict):
            return {inner: pointed(inner, part) for inner, part in value.items()}
        return value

    config = {key: pointed(key, value) for key, value in config.items() if key != "server"}
    config |= {key: f"{folder}/accounts" for key in ("path", "root") if key in config}
    if body.get("kind") == "s3":
        config["endpoint_url"] = source.url
    if body.get("kind") == "email":
        config |= {"host": "127.0.0.1", "port": source.server_port}
    return body | {"config": config}


class Site:
    """An installation that holds one of everything."""

    def __init__(self, caller, stock, source, folder):
        self.caller, self.source, self.folder, self.numbers = (
            caller,
            source,
            folder,
            itertools.count(),
        )
        self.document = caller.get("/openapi.json").json()
        self.routes = {
            (method.upper(), path)
            for path, methods in self.document["paths"].items()
            for method in methods
        }
        self.answered = set()
        self.stock = stock

    def send(self, request):
        path = request.route.format_map(
            {name: quote(str(one), safe="") for name, one in request.ids.items()}
        )
        never_ends = request.ids.get("run_id") == self.stock.waiting
        query = {
            key: value for key, value in request.query.items() if not (key == "wait" and never_ends)
        }
        operation = self.document["paths"][request.route][request.method.lower()]
        if "requestBody" not in operation:
            body, headers = None, {}
        elif "multipart/form-data" in operation["requestBody"]["content"] and isinstance(
            request.body, dict
        ):
            body, headers = form(request.body)
        else:
            body, headers = (
                encode(self._with_new_name(confined(request.body, self.source, self.folder))),
                {},
            )
        headers |= (
            {} if request.key is None else {"Idempotency-Key": quote(request.key, safe=" ").strip()}
        )
        return operation, self.caller.call(
            request.method, f"{path}?{urlencode(query, True)}", body, headers
        )

    def _with_new_name(self, body):
        if isinstance(body, dict) and body.get("name") in ("accounts", "notify", "Large accounts"):
            return body | {"name": f"{body['name']}{next(self.numbers)}"}
        return body

    def check(self, request):
        operation, answer = self.send(request)
        described = operation["responses"].get(str(answer.status))
        assert described, (
            f"{answer.status} {request.route} is not in the document: {answer.body[:300]}"
        )
        content = described.get("content", {})
        if answer.status >= 400:
            assert answer.kind == "application/problem+json"
            for message in [one["message"] for one in answer.json().get("errors", [])] or [
                answer.json()["detail"]
            ]:
                assert_clear(message)
        else:
            kinds = {kind.partition(";")[0] for kind in content}
            is_any_file = "application/octet-stream" in kinds
            assert answer.kind.partition(";")[0] in kinds or is_any_file or answer.status == 204
            self.answered.add((request.method, request.route))
        schema = content.get("application/json", {}).get("schema")
        if schema:
            Draft202012Validator(schema | {"components": self.document["components"]}).validate(
                answer.json()
            )
        return "refused" if answer.status >= 400 else "answered"

    def valid(self, random, method, route):
        ids = self.stock.ids(random, route)
        has_body = "requestBody" in self.document["paths"][route][method.lower()]
        body = self.stock.body(random, route, ids) if has_body else None
        if method == "POST" and route.endswith(("/id-sets", "/uploads")):
            body = {
                "file": ("ids.csv", random.choice([delimited, delimited, json_lines, xlsx])(random))
            }
            body |= (
                {"column": "id", "name": "Some IDs", **random.choice(LAYOUTS)}
                if "id-sets" in route
                else {}
            )
        query = {"item_id": "8"} if route.endswith("/partners") else {}
        if route.endswith("{contract_id}/report"):
            query = {"first": "2026-01-01", "last": "2026-01-31"}
        return Request(method, route, ids, query, None, body)

    def changed(self, random):
        """A valid request with a fault or two, which gets past the schema to the services."""
        request = self.valid(random, *random.choice(sorted(self.routes) + _CREATING * 12))
        operation, body = (
            self.document["paths"][request.route][request.method.lower()],
            request.body,
        )
        words = [
            *map(str, mutations.NUMBERS),
            *mutations.TEXTS,
            *["matched", "failed", "xlsx", "jsonl", "1", "2"] * 9,
        ]
        names = [one["name"] for one in operation.get("parameters", ()) if one["in"] == "query"]
        if body and "file" in body:
            name, content = body["file"]
            body = body | {"file": (mutations.of_text(random, name), content)}
            if random.random() < 0.3:
                body[random.choice(["column", "name", *Layout.model_fields])] = random.choice(words)
        elif body:
            body = mutations.several(random, mutations.of_json, body)
        query = {name: random.choice(words) for name in names if random.random() < 0.4}
        return request._replace(
            query=query, key=random.choice(words) if random.random() < 0.2 else None, body=body
        )

    def generated(self):
        """What Schemathesis makes of the document, valid and not.

        Most IDs in paths are then swapped for real ones.
        """

        def request(case, random):
            ids = dict(case.path_parameters or {})
            if random.random() < 0.8:
                ids |= self.stock.ids(random, case.path)
            body, key = case.body, (case.headers or {}).get("Idempotency-Key")
            if (
                isinstance(body, dict)
                and case.media_type == "multipart/form-data"
                and "file" in body
            ):
                body = body | {"file": ("file", getattr(body["file"], "data", b"1\n2\n"))}
            body = body if isinstance(body, dict | list | str | int | float) else None
            return Request(
                case.method.upper(), case.path, ids, dict(case.query or {}), key and str(key), body
            )

        schemathesis = import_module("schemathesis")
        operations = [
            found.ok()
            for found in schemathesis.openapi.from_dict(self.document).get_all_operations()
        ]
        assert {(one.method.upper(), one.path) for one in operations} == self.routes
        cases = [
            one.as_strategy(generation_mode=mode)
            for one in operations
            for mode in schemathesis.GenerationMode
            if mode.name == "POSITIVE" or one.body or one.path_parameters or one.query
        ]
        return st.builds(request, st.one_of(cases), st.randoms(use_true_random=True))


@pytest.fixture
def api(caller, source, scan_now, operator, action, mailbox, processes):
    register_action(caller.actor, email(mailbox))
    twins = {"twins": {"on": ["name"]}}
    receipt = scan_now(12, limits={"max_items": 10}, related=twins)
    stock = Stock(caller, receipt, action, source, processes.home.path)
    source.calls.clear()
    tool = documents.tools(source.url, processes.home.path)[-1] | {"name": "fenced"}
    assert "This server is fenced in." in caller.post("/tools", tool).json()["detail"]
    yield Site(caller, stock, source, processes.home.path)
    assert source.calls == []


@pytest.mark.long  # Turning the document into strategies takes seconds.
def test_generated_requests(api, fuzz):
    fuzz(api.generated(), api.check, short=0, long=1_000)


def test_changed_requests(api, fuzz):
    fuzz(mutations.cases(api.changed), api.check, short=120, long=2_000)
    for route in sorted(api.routes - api.answered):  # Those that chance left out.
        for seed in range(5):
            api.check(api.valid(Random(seed), *route))
    assert api.routes - api.answered == set()
