"""The secrets of a read tool or an action: encrypted, and only for their own host."""

from typing import Any, Protocol, TypeVar

from django.conf import settings

from scanloop.errors import Fault, Problem, Refusal
from scanloop.net.endpoint import Endpoint
from scanloop.secrets import Vault

E = TypeVar("E", bound=Endpoint)
_CONFIRM = "If it is meant to stay, confirm that the new secrets are for it too."


class Keeper(Protocol):
    locked_secrets: Any

    @property
    def current(self) -> Any:
        """Its newest version, whose `definition` is an Endpoint."""

    def save(self) -> None: ...


def with_kept(endpoint: E, keeper: Keeper | None = None) -> E:
    """Secrets that are not given again are kept, unless they would now go to another host."""
    values = endpoint.secret_values()
    optional = endpoint.settings.optional_secrets()
    lacking = [name for name in endpoint.secret_names() if name not in values]
    wanted = set(lacking)
    if not optional & values.keys():  # Optional ones belong together.
        wanted.update(optional)
    if keeper and keeper.locked_secrets and wanted:
        if _same_hosts(endpoint, keeper):
            stored = _vault().decrypt(keeper.locked_secrets)
            values |= {name: value for name, value in stored.items() if name in wanted}
        elif lacking:
            raise Refusal(
                f"Changing the host clears the secrets. Enter again: {', '.join(lacking)}.",
                endpoint.settings.key_of(lacking[0]),
            )
    return endpoint.with_secrets(values)


def refuse_hosts_left_behind(endpoint: Endpoint, keeper: Keeper) -> None:
    """A secret that comes with a move was given for the new host.

    Only a person can say that it is for others too.
    """
    if not endpoint.secrets:
        return
    hosts = endpoint.settings.hosts_by_key()
    before = keeper.current.definition.settings.hosts_by_key()
    moved_to = {host for key, host in hosts.items() if before.get(key, host) != host}
    left_behind = [
        key for key, host in hosts.items() if host in before.values() and host not in moved_to
    ]
    if not (moved_to and left_behind):
        return
    if not are_held(endpoint, keeper):
        key = left_behind[0]
        message = (
            f"This address is still on {hosts[key]}, so the new secrets would go there too. "
            "Change it."
        )
        raise Refusal.of([Problem(f"config.{key}", message), Problem("shares_secrets", _CONFIRM)])


def check_reach(endpoint: Endpoint) -> None:
    try:
        endpoint.settings.check_reach(settings.GUARD)
    except Fault as fault:
        raise Refusal(fault.reason, "config") from None


def check_and_encrypt(endpoint: Endpoint, keeper: Keeper | None = None) -> str:
    """Gives what to store."""
    endpoint = with_kept(endpoint, keeper)
    endpoint.check()
    check_reach(endpoint)
    return _vault().encrypt(endpoint.secret_values())


def update(endpoint: Endpoint, keeper: Keeper) -> dict[str, list[str]] | None:
    """Stores the secrets of an edit.

    If they have changed, it gives the detail for the ledger's entry.
    """
    encrypted = check_and_encrypt(endpoint, keeper)
    if not endpoint.secrets and _same_secrets(encrypted, keeper.locked_secrets):
        return None
    keeper.locked_secrets = encrypted
    keeper.save()
    return {"names": sorted(endpoint.secrets), "held": sorted(_vault().decrypt(encrypted))}


def names_held(keeper: Keeper) -> list[str]:
    return sorted(_vault().decrypt(keeper.locked_secrets))


def are_held(endpoint: Endpoint, keeper: Keeper) -> bool:
    """Whether the secrets that it gives are the stored ones.

    Ask only for someone who may set them, or this would let others try guesses.
    """
    return endpoint.secret_values().items() <= _vault().decrypt(keeper.locked_secrets).items()


def _same_secrets(encrypted: str, before: str) -> bool:
    if not encrypted:
        return not before
    # Anything that was kept has just been decrypted, so this cannot fail where the edit would not.
    return _vault().decrypt(encrypted) == _vault().decrypt(before)


def decrypt(endpoint: E, keeper: Keeper) -> E:
    """A version with its secrets. Give a keeper that has just been loaded.

    Its secrets were then read before its newest version is, so an edit in between is seen as a
    change of host.
    """
    takes_secrets = endpoint.secret_names() or endpoint.settings.optional_secrets()
    if takes_secrets and not _same_hosts(endpoint, keeper):
        raise Refusal(
            "The tool's host was changed during the run, which cleared its secrets. Retry."
        )
    endpoint = endpoint.with_secrets(_vault().decrypt(keeper.locked_secrets))
    endpoint.check()
    return endpoint


def _same_hosts(endpoint: Endpoint, keeper: Keeper) -> bool:
    return bool(
        endpoint.settings.destinations() <= keeper.current.definition.settings.destinations()
    )


def _vault() -> Vault:
    return Vault(settings.SECRET_KEY)
