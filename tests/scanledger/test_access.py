"""Holds every route to the table in tests/support/routes.py."""

from urllib.parse import parse_qsl, urlsplit

from django.db import transaction
from django.test import Client
from django.urls import get_resolver, resolve

from scanledger.api import api
from tests.support.api import Api
from tests.support.routes import VISITORS
from tests.support.servers import signed_in


def patterns_under(resolver, prefix=""):
    for one in resolver.url_patterns:
        route = prefix + str(one.pattern)
        yield from patterns_under(one, route) if hasattr(one, "url_patterns") else [route]


def test_every_route_is_in_the_table(filled):
    found = [(route.method, resolve(urlsplit(route.path).path).route) for route in filled.routes]
    assert set(patterns_under(get_resolver())) - {pattern for _, pattern in found} == set()
    operations = {
        (method.upper(), path[1:].replace("{", "<").replace("}", ">"))
        for path, methods in api.get_openapi_schema()["paths"].items()
        for method in methods
    }
    assert operations - set(found) == set()


def answer(client, route):
    """Whatever a POST changes is undone."""
    if route.method == "GET":
        reply = client.get(route.path)
    else:
        with transaction.atomic():
            if route.path.startswith("/api/"):
                reply = client.generic(
                    route.method, route.path, route.form or "{}", "application/json"
                )
            else:
                reply = client.post(
                    route.path, dict(parse_qsl(route.form)) | {"comment": "Checked."}
                )
            transaction.set_rollback(True)
    body = reply.getvalue()
    assert reply.status_code < 500
    assert reply.status_code != 405
    turned_away = reply.get("Location", "").startswith("/sign-in/") and route.path != "/sign-out/"
    return not (turned_away or reply.status_code in (401, 403, 404)), body


def test_each_visitor_may_do_just_what_the_table_says(filled):
    wrong = []
    for name in VISITORS.values():
        actor = filled.people.get(name)
        pages, program = (signed_in(actor), Api(actor).client) if actor else (Client(), Client())
        for route in filled.routes:
            allowed, body = answer(program if route.path.startswith("/api/") else pages, route)
            if allowed != (name in route.allowed):
                wrong.append(
                    f"{route.method} {route.path} {route.form}: "
                    f"{name} {'got in' if allowed else 'did not'}"
                )
            if name in ("outsider", "roleless", "signed out") and (
                b"Large accounts" in body or b"Account 8" in body
            ):
                wrong.append(f"{route.path} shows a limited tool's work to {name}")
    assert wrong == [], "\n".join(sorted(wrong))


def test_a_token_opens_no_page_and_a_sign_in_no_api_route(filled):
    operator = filled.people["operator"]
    assert Api(operator).client.get("/runs/")["Location"] == "/sign-in/?next=/runs/"
    assert signed_in(operator).get("/api/v1/tools").status_code == 401
