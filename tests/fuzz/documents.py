"""Valid tools, actions and contracts that between them use every key, for the fuzzers to change."""

from tests.support.acting import SIGNING_KEY

LINE = [{"name": "price", "type": "number", "decimal_mark": ","}]
FIELDS = [
    {"name": "name", "type": "text", "description": "Who holds it"},
    {"name": "amount", "type": "number", "nullable": True},
    {
        "name": "due",
        "type": "date",
        "format": "%d/%m/%Y",
        "timezone": "Europe/Paris",
        "optional": True,
    },
    {"name": "lines", "type": "list", "path": "order.lines", "optional": True, "fields": LINE},
]


def tools(url, folder):
    def tool(kind, config, fields=FIELDS, **more):
        return {"name": "accounts", "kind": kind, "config": config, "fields": fields, **more}

    stored = [field | {"path": f"json.{field['name']}"} for field in FIELDS]
    query = {"url": url + "/all", "items_path": "data", "id_path": ["a", "b"], "next_path": "next"}
    http = {
        "url": url + "/{id}?k={secret.key}",
        "headers": {"X-Key": "{secret.key}"},
        "queries": {"all": query},
    }
    oauth = {"auth": "oauth2", "token_url": url + "/token", "client_id": "me", "scope": "read"}
    posted = {
        "url": url,
        "body": {"of": ["{id.0}"]},
        "record_path": "data.0",
        "error_path": "errors",
        "id_path": "id",
    }
    sql = {
        "query": "SELECT * FROM accounts",
        "id_column": ["a", "b"],
        "queries": {"late": "SELECT id FROM late"},
    }
    database = url.replace("http://", "postgresql://me:{secret.key}@") + "/books?sslmode=require"
    layout = {"sheet": "May", "header_row": 2, "delimiter": "tab", "encoding": "cp1250"}
    pattern, key = r"(?P<name>\w+) (?P<amount>\d+)", {"key": "sample key"}
    return [
        tool(
            "http",
            http,
            secrets=key,
            label="name",
            limits={"concurrency": 4, "calls_per_second": 20},
        ),
        tool(
            "http",
            posted | oauth,
            secrets={"client_secret": "sample"},
            description="One account.",
            groups=[],
        ),
        tool("http", {"url": url + "/{id}", "auth": "header", "key_name": "X-Key"}, secrets=key),
        tool("sql", sql | {"url": database}, secrets=key, reviewers_see_reply=True),
        tool("sql", sql | {"url": f"sqlite:///{folder}/books.db"}),
        tool("table", {"path": f"{folder}/accounts.csv", "id_column": "id", **layout}),
        tool(
            "log", {"path": f"{folder}/log", "pattern": pattern, "encoding": "utf-16"}, FIELDS[:2]
        ),
        tool("directory", {"root": str(folder), "glob": "**/*.json"}, stored),
        tool(
            "s3",
            {"bucket": "books", "prefix": "a/", "region": "eu-west-1", "endpoint_url": url},
            stored,
        ),
        tool(
            "mcp",
            {"url": url + "/mcp", "tool": "get", "arguments": {"id": "{id}"}, "pattern": pattern},
        ),
    ]


def actions(url, port):
    mail = {
        "host": "127.0.0.1",
        "port": port,
        "security": "none",
        "sender": "Billing <billing@example.com>",
    }
    http = {
        "url": url + "/{values.name}?of={id}",
        "method": "PUT",
        "headers": {"X-Of": "{id}"},
        "honours_key": True,
    }
    action = {"name": "notify", "effect": "irreversible", "approvers": 2, "expires_after_hours": 24}
    return [
        action
        | {
            "kind": "webhook",
            "config": {"url": url + "/{id}"},
            "secrets": {"signing_key": SIGNING_KEY},
        },
        action | {"kind": "http", "config": http | {"timeout_seconds": 5}},
        action | {"kind": "email", "config": mail},
    ]


def contracts():
    record = {
        "name": "Zoë",
        "amount": 9,
        "due": "31/01/2024",
        "order": {"lines": [{"price": "2,5"}]},
    }
    example = {
        "name": "Large",
        "record": record,
        "as_of": "2026-03-02T09:00:00Z",
        "expect": "matched",
    }
    limits = {"max_items": 5, "max_matches": 2, "max_consecutive_failures": 3}
    plain = {
        "name": "Large accounts",
        "tool": "accounts",
        "ids": {"range": [1, 10]},
        "rule": "amount > 7",
    }
    with_inputs = {
        "ids": {"list": [{"id": "A-1", "limit": "2.5", "by": "2024-01-31"}, {"id": 2, "limit": 3}]},
        "inputs": [
            {"name": "limit", "type": "number"},
            {"name": "by", "type": "date", "optional": True},
        ],
        "rule": "amount > input.limit",
        "examples": [example | {"inputs": {"limit": 8}}],
    }
    return [
        plain
        | {
            "goal": "Find them",
            "limits": limits | {"deadline_seconds": 60, "call_timeout_seconds": 1},
        },
        plain | with_inputs,
        plain
        | {
            "fields": ["name", "amount", "due", "lines.price"],
            "examples": [example],
            "timezone": "Asia/Tokyo",
        },
        plain
        | {
            "summary": {"totals": ["amount"], "group_by": "name", "order_by": "-amount"},
            "not_found": "match",
        },
        plain
        | {"examples": [{"name": "Raw", "response": '{"amount": 1}', "expect": "not_matched"}]},
        plain | {"ids": {"query": "all"}, "allow_empty": True},
    ]
