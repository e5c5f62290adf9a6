"""What is signed and hashed, and how it is checked. docs/reference/proofs.md defines the formats.

Nothing here needs Django, so that the server's integrity check and `scanledger verify` are the same
code.
"""

import hashlib
import secrets


class Broken(Exception):
    """Something does not verify. The message names it."""


def sha256(text: str | bytes) -> str:
    return hashlib.sha256(text.encode() if isinstance(text, str) else text).hexdigest()


def new_salt() -> str:
    """For a text's hash. Once the salt is erased, no guess at the text can be tested."""
    return secrets.token_hex(16)
