"""The installation's signing keys.

The database holds them encrypted under the secret key. So its owner can neither sign nor slip in a
key of their own.
"""

from collections.abc import Iterable

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from django.conf import settings
from django.db import transaction
from django.utils import timezone

from receipts import ledger
from receipts.models import SigningKey
from receipts.proofs.envelopes import fingerprint, sign
from receipts.proofs.keys import Introduction, pem
from scanbase.actors import WORKER, Actor
from scanloop.errors import Refusal
from scanloop.secrets import Vault


def _vault() -> Vault:
    return Vault(settings.SECRET_KEY, "signing keys")


def _decrypted(key: SigningKey) -> dict[str, str]:
    try:
        return _vault().decrypt(key.locked)
    except Refusal:
        return {}


def vouched_for() -> set[str]:
    """The fingerprints of the keys that whoever holds the secret key made, or confirmed."""
    decrypted = map(_decrypted, SigningKey.objects.all())
    return {content["fingerprint"] for content in decrypted if content}


def require_the_secret_key() -> None:
    if SigningKey.objects.exists() and not vouched_for():
        advice = (
            "Set the one that the servers use. "
            "If that is lost, run `scanledger key --rotate` under the new one."
        )
        raise Refusal(f"It is not the key of this database. {advice}", "SCANLEDGER_SECRET_KEY")


def _in_use() -> tuple[SigningKey, Ed25519PrivateKey] | None:
    for key in SigningKey.objects.filter(retired_at=None).order_by("-pk"):
        private = _decrypted(key).get("private")
        if private:
            return key, Ed25519PrivateKey.from_private_bytes(bytes.fromhex(private))
    return None


def current() -> Ed25519PrivateKey:
    """It is made when first needed.

    It is made again if the secret key has changed, since a run must still get its receipt.
    """
    found = _in_use()
    if found:
        return found[1]
    with transaction.atomic():
        ledger.lock()
        found = _in_use()
        return found[1] if found else _make(WORKER, None)


@transaction.atomic
def rotate(actor: Actor) -> str:
    """The old key introduces the new one, and its private half is then erased.

    Gives the new fingerprint.
    """
    actor.require_or_command("audit.rotate_keys")
    ledger.lock()
    old, signer = _in_use() or (None, None)
    if old:
        _retire(old)
    return fingerprint(_make(actor, signer).public_key())


@transaction.atomic
def confirm(actor: Actor, fingerprints: Iterable[str]) -> list[str]:
    """Vouch for keys that were made under a secret key that has been lost.

    Gives those that needed it.
    """
    keys = SigningKey.objects.filter(fingerprint__in=set(fingerprints) - vouched_for())
    found = list(keys.order_by("pk"))
    for key in found:
        _retire(key)
        ledger.append(actor, "key.confirmed", f"key:{key.fingerprint}")
    return [key.fingerprint for key in found]


def _retire(key: SigningKey) -> None:
    key.locked = _vault().encrypt({"fingerprint": key.fingerprint})
    key.retired_at = key.retired_at or timezone.now()
    key.save()


def _make(actor: Actor, earlier: Ed25519PrivateKey | None) -> Ed25519PrivateKey:
    key = Ed25519PrivateKey.generate()
    name = fingerprint(key.public_key())
    introduction = Introduction(
        public_key=pem(key.public_key()), at=timezone.now(), ledger=ledger.head()
    )
    SigningKey.objects.create(
        fingerprint=name,
        introduction=sign(introduction, earlier or key).text(),
        locked=_vault().encrypt({"fingerprint": name, "private": key.private_bytes_raw().hex()}),
    )
    ledger.append(
        actor, "key.created", f"key:{name}", replaces=earlier and fingerprint(earlier.public_key())
    )
    return key


def public_keys() -> str:
    """As PEM, newest first. A key that nobody has vouched for is left out."""
    current()
    keys = SigningKey.objects.filter(fingerprint__in=vouched_for()).order_by("-pk")
    return "".join(key.statement.public_key for key in keys)
