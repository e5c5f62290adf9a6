"""A receiver's own words on a refusal, made safe to store and show."""

import html
import re
from collections.abc import Iterator
from typing import Any

from scanloop.records.jsondata import decode, find
from scanloop.records.values import one_line
from scanloop.secrets import Secrets

MAX_CHARACTERS = 200
# Where the common error formats keep their words: RFC 9457, OAuth, JSON:API, JSON-RPC and GraphQL.
_KEYS = ("error", "errors", "message", "error_description", "description", "title", "detail")
_TITLE = re.compile(r"<title[^<>]*>([^<]*)", re.IGNORECASE)
_TAG = re.compile(r"<[^<>]*>")


def safe_to_show(words: str, secrets: Secrets) -> str:
    """It is masked before it is cut, or the start of a secret could be left."""
    tidy = " ".join(secrets.mask(words).split())
    return one_line(secrets.mask(tidy), MAX_CHARACTERS)


def explanation_in(body: bytes, error_path: str | None, secrets: Secrets, *, whole: bool) -> str:
    """JSON is decoded first, since an escape would hide a secret from the mask.

    Without `whole`, only the keys that hold errors are read. The rest may be a record.
    """
    try:
        reply = decode(body)
    except ValueError:
        return safe_to_show(_text_of(body, secrets), secrets)
    words = list(_words(find(reply, error_path))) if error_path else []
    if isinstance(reply, dict) and not whole:
        reply = {key: reply.get(key) for key in _KEYS}
    words = words or list(_words(reply))
    return safe_to_show("; ".join(dict.fromkeys(words)), secrets)


def _text_of(body: bytes, secrets: Secrets) -> str:
    text = secrets.mask(body.decode(errors="replace")).strip()
    if "\0" in text or text.startswith(("{", '["', "[{")):
        return ""  # In another encoding, or in broken JSON, a secret could not be recognised.
    if not text.startswith("<"):
        return text
    title = _TITLE.search(text)
    return html.unescape(title[1] if title else _TAG.sub(" ", text))


def _words(value: Any) -> Iterator[str]:
    if isinstance(value, str) and value.strip():
        yield value
    elif isinstance(value, list):
        for element in value:
            yield from _words(element)
    elif isinstance(value, dict):
        usual = [word for key in _KEYS for word in _words(value.get(key))]
        if usual:
            yield from usual
            return
        for key, inner in value.items():
            yield from (f"{key}: {word}" for word in _words(inner))
