"""Requests to the real web server, whose replies are read only when a test wants them."""

import json
import os
from contextlib import closing
from http.client import HTTPConnection
from urllib.parse import urlsplit

import psycopg
from django.conf import settings

from scanbase.actors import COMMAND
from scanledger.accounts import tokens
from tests.support.servers import signed_in


def by_token(actor):
    return {
        "Authorization": f"Bearer {tokens.issue(COMMAND, actor.person, 'For a test')}",
        "Content-Type": "application/json",
        "Accept": "application/json, text/event-stream",
    }


def by_session(actor):
    return {"Cookie": f"sessionid={signed_in(actor).cookies['sessionid'].value}"}


def send(path, headers=None, body=None):
    connection = HTTPConnection(urlsplit(settings.SITE_URL).netloc, timeout=90)
    method = "GET" if body is None else "POST"
    connection.request(method, path, body and json.dumps(body), headers or {})
    return connection


def reply_to(connection):
    with closing(connection):
        reply = connection.getresponse()
        reply.text = reply.read().decode()
    return reply


def ask(*request):
    return reply_to(send(*request))


def tool_call(name, **arguments):
    params = {"name": name, "arguments": arguments}
    return {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}


def sessions(where):
    """How many of PostgreSQL's other sessions meet the condition."""
    with psycopg.connect(os.environ["DATABASE_URL"]) as own:
        query = f"SELECT FROM pg_stat_activity WHERE pid <> pg_backend_pid() AND {where}"
        return own.execute(query).rowcount
