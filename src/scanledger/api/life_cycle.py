"""The routes that every kind has: archive, restore, rename and delete, and its versions."""

from collections.abc import Callable
from inspect import Parameter, signature
from typing import Any

from django.db import transaction
from django.http import Http404
from ninja import Router, Schema, Status

from scanbase.versioned import Versioned
from scanledger.api import versions
from scanledger.api.problems import PROBLEMS
from scanledger.api.protocol import Call
from scanledger.api.versions import IF_MATCH
from scanledger.lifecycle import changes
from scanledger.lifecycle.base import HasVersions, Managed
from scanledger.lifecycle.kinds import KINDS
from scanloop.records.documents import Document
from scanloop.records.times import instant


class NewName(Document):
    name: str


class VersionReply(Schema):
    version: int
    created_by: str
    created_at: str


class EffectReply(Schema):
    text: str


def find(request: Call, kind: str, key: object) -> Any:
    thing = None if "\0" in str(key) else KINDS[kind].find(request.auth.person, str(key))
    if thing is None:
        raise Http404
    return thing


class LifeCycle:
    """`path` has one parameter, such as /tools/{name}."""

    def __init__(
        self,
        router: Router,
        kind: str,
        path: str,
        schema: Any,
        reply: Callable[[Any, Call], Any],
        tag_of: Callable[[Any], object] | None = None,
    ) -> None:
        self._router = router
        self._kind = kind
        self._path = path
        self._schema = schema
        self._reply = reply
        self._tag_of = tag_of or _version_of
        self._key = path.partition("{")[2].partition("}")[0]

    def add_routes(self) -> None:
        managed = KINDS[self._kind]
        self._add("POST", "/archive", "archive", self._archive, managed.once_archived)
        self._add("POST", "/restore", "restore", self._restore, "Bring it back into use.")
        self._add(
            "DELETE", "", "delete", self._delete, "Only one that was never used.", {204: None}
        )
        effects = {200: list[EffectReply]}
        self._add(
            "GET",
            "/dependents",
            "dependents_of",
            self._dependents,
            "What archiving affects.",
            effects,
        )
        if managed.can_be_renamed:
            self._add("POST", "/rename", "rename", self._rename, managed.once_renamed)
        if issubclass(managed, HasVersions):
            listed = {200: list[VersionReply]}
            self._add(
                "GET", "/versions", "list_versions_of", self._versions, "Newest first.", listed
            )

    def _add(
        self,
        method: str,
        ending: str,
        verb: str,
        handler: Callable[..., Any],
        description: str,
        response: dict[int, Any] | None = None,
    ) -> None:
        def view(request: Call, **given: Any) -> Any:
            return handler(request, given.pop(self._key), **given)

        # Ninja reads the route's parameters from the signature.
        request, key, *rest = signature(handler).parameters.values()
        named = Parameter(self._key, key.kind, annotation=str)
        view.__signature__ = signature(handler).replace(parameters=[request, named, *rest])  # type: ignore[attr-defined]
        view.__name__ = f"{verb}_{self._kind}"
        self._router.add_api_operation(
            self._path + ending,
            [method],
            view,
            response={**(response or {200: self._schema}), **PROBLEMS},
            operation_id=view.__name__,
            description=description,
            exclude_unset=True,
        )

    def _managed(self, request: Call, key: str) -> Managed[Any]:
        return KINDS[self._kind](request.auth, find(request, self._kind, key))

    def _change(
        self, request: Call, key: str, if_match: str | None, change: Callable[[Managed[Any]], None]
    ) -> Managed[Any]:
        managed = self._managed(request, key)
        with transaction.atomic():
            changes.lock(managed)
            versions.require(if_match, self._tag_of(managed.thing))
            change(managed)
        return managed

    def _afresh(self, request: Call, managed: Managed[Any]) -> Any:
        return self._reply(find(request, self._kind, managed.key), request)

    def _archive(self, request: Call, key: str, if_match: str | None = IF_MATCH) -> Any:
        return self._afresh(request, self._change(request, key, if_match, changes.archive))

    def _restore(self, request: Call, key: str, if_match: str | None = IF_MATCH) -> Any:
        return self._afresh(request, self._change(request, key, if_match, changes.restore))

    def _rename(
        self, request: Call, key: str, body: NewName, if_match: str | None = IF_MATCH
    ) -> Any:
        managed = self._change(request, key, if_match, lambda one: changes.rename(one, body.name))
        return self._afresh(request, managed)

    def _delete(self, request: Call, key: str, if_match: str | None = IF_MATCH) -> Status[None]:
        self._change(request, key, if_match, changes.delete)
        return Status(204, None)

    def _dependents(self, request: Call, key: str) -> list[dict[str, str]]:
        managed = self._managed(request, key)
        managed.require_rights()
        return [{"text": one.text} for one in managed.dependents()]

    def _versions(self, request: Call, key: str) -> list[dict[str, Any]]:
        found = find(request, self._kind, key).versions.select_related("created_by").defer("json")
        return [
            {
                "version": one.number,
                "created_by": one.created_by.username,
                "created_at": instant(one.created_at),
            }
            for one in found.order_by("-number")
        ]


def _version_of(thing: Any) -> object:
    return thing.current.number if isinstance(thing, Versioned) else 1
