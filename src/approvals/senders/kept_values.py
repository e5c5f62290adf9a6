"""The values that an action keeps from a reply, such as a ticket's key and address."""

from collections.abc import Mapping
from decimal import Decimal

from approvals.senders.base import Arrived
from scanloop.records.jsondata import decode, encode, find
from scanloop.records.values import one_line
from scanloop.secrets import Secrets

MAX_KEPT = 10
MAX_LENGTH = 2_000


def with_kept(
    result: Arrived, body: bytes | None, paths: Mapping[str, str], secrets: Secrets
) -> Arrived:
    """A value that is not there is named in the note. The send has arrived all the same."""
    try:
        reply = decode(body or b"")
    except ValueError:
        reply = None
    kept = {}
    for name, path in paths.items():
        value = find(reply, path)
        if isinstance(value, str | int | Decimal):
            text = value if isinstance(value, str) else encode(value).decode()
            kept[name] = one_line(secrets.mask(text), MAX_LENGTH)
    lacking = [name for name in paths if name not in kept]
    remark = f" Its reply has no value for {', '.join(lacking)}." if lacking else ""
    return Arrived(result.note + remark, kept or None)
