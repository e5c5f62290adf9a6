"""`scanledger erase`: on the server."""

import sys

import msgspec

from scanledger.cli.client import Client
from scanloop.records.jsondata import encode


def run(search: bool, reason: str | None, **wanted: object) -> int:
    client = Client()
    if search:
        reply = client.json("/erasures/search", wanted)
    else:
        reply = client.json("/erasures", wanted | {"reason": reason})
        print(f"Nothing is erased until a reviewer approves it: {reply['url']}", file=sys.stderr)
    print(msgspec.json.format(encode(reply)).decode())
    return 0
