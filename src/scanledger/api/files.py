from typing import IO, Any, cast
from uuid import UUID

from ninja import File, Form, Router, Schema, Status, UploadedFile

from scanbase.archiving import Archivable
from scanledger.api.life_cycle import LifeCycle, find
from scanledger.api.problems import PROBLEMS
from scanledger.api.protocol import Bearer, Call
from scanledger.api.versions import shelf
from scanloop.errors import Refusal, suggest
from scanloop.files.layout import Layout
from scanloop.files.opening import Source
from scanloop.records.documents import Document
from scans import drops, named_sets, set_groups, uploads
from scans.models import NamedSet, Upload

router = Router(tags=["Files"], exclude_unset=True)


class IdSetReply(Schema):
    id: UUID
    name: str
    count: int
    duplicates: int
    input_columns: list[str]
    notes: list[str]
    groups: list[str]
    archived: bool = False
    erased: bool = False


class SetGroups(Document):
    groups: list[str]


class UploadReply(Schema):
    id: UUID
    name: str
    size: int
    sha256: str
    archived: bool = False


def _reply(named: NamedSet) -> dict[str, Any]:
    counts = {key: getattr(named.id_set, key) for key in ("id", "count", "duplicates", "notes")}
    return counts | {
        "name": named.name,
        "input_columns": named.input_columns,
        "groups": named.groups,
        **_if_archived(named),
        **({"erased": True} if named.id_set.erased_at else {}),
    }


def _upload(upload: Upload) -> dict[str, Any]:
    about = {key: getattr(upload, key) for key in ("id", "name", "size", "sha256")}
    return about | _if_archived(upload)


def _if_archived(thing: Archivable) -> dict[str, bool]:
    return {"archived": True} if thing.archived_at else {}


@router.post("/id-sets", response={201: IdSetReply, **PROBLEMS}, auth=Bearer("scans.operate"))
def upload_ids(
    request: Call,
    file: File[UploadedFile],
    column: Form[str] = "",
    name: Form[str] = "",
    sheet: Form[str] = "",
    header_row: Form[int | None] = None,
    delimiter: Form[str] = "",
    encoding: Form[str] = "",
    quote: Form[str] = "",
    backslash_escapes: Form[bool] = False,
    footer_rows: Form[int | None] = None,
    items_path: Form[str] = "",
    input_columns: Form[list[str]] = [],  # noqa: B006
    groups: Form[list[str]] = [],  # noqa: B006
) -> Status[Any]:
    """Freeze the IDs of a table. A contract's inputs can read its other columns.

    To store only some of those, send input_columns once for each. To store none, send it empty.
    To limit the set to groups, send groups once for each.
    """
    given = {
        "sheet": sheet,
        "header_row": header_row,
        "delimiter": delimiter,
        "encoding": encoding,
        "quote": quote,
        "backslash_escapes": backslash_escapes,
        "footer_rows": footer_rows,
        "items_path": items_path,
    }
    known = ["column", "name", "input_columns", "groups", *given]
    for key in request.POST.keys() - known:
        raise Refusal(f"Unknown key {key!r:.80}. {suggest(key, known)}")
    uploads.check_size(file.size or 0)
    layout = Layout.parse({key: value for key, value in given.items() if value != ""})
    source = Source(cast(IO[bytes], file.file), "")
    chosen = [one for one in input_columns if one.strip()]
    named = named_sets.create(
        request.auth,
        name or file.name or "",
        source,
        column or None,
        layout,
        input_columns=chosen if "input_columns" in request.POST else None,
        groups=list(filter(None, groups)),
    )
    return Status(201, _reply(named))


@router.get("/id-sets", response={200: list[IdSetReply], **PROBLEMS})
def list_id_sets(request: Call, archived: bool = False) -> list[dict[str, Any]]:
    """The sets that were pasted or uploaded, newest first."""
    found = shelf(NamedSet.objects.visible_to(request.auth.person), archived)
    return [_reply(named) for named in found.with_groups().order_by("-created_at")]


@router.get("/id-sets/{set_id}", response={200: IdSetReply, **PROBLEMS})
def get_id_set(request: Call, set_id: UUID) -> dict[str, Any]:
    return _reply(find(request, "id_set", set_id))


@router.put("/id-sets/{set_id}/groups", response={200: IdSetReply, **PROBLEMS})
def set_groups_of_id_set(request: Call, set_id: UUID, body: SetGroups) -> dict[str, Any]:
    """They apply to all that has come of the set. With none, it is open to every user."""
    named = find(request, "id_set", set_id)
    set_groups.change(request.auth, named, body.groups)
    return _reply(named)


@router.post(
    "/uploads",
    response={201: UploadReply, **PROBLEMS},
    auth=Bearer("scans.register_tools", unless=drops.may_drop),
)
def upload_file(request: Call, file: File[UploadedFile]) -> Status[Any]:
    """Store a file for a table, log or SQLite tool, whose config then gives this id as upload."""
    upload = uploads.store(request.auth, file.name or "", cast(IO[bytes], file.file))
    return Status(201, _upload(upload))


@router.get("/uploads", response={200: list[UploadReply], **PROBLEMS})
def list_uploads(request: Call, archived: bool = False) -> list[dict[str, Any]]:
    """Your own, or everyone's for an administrator, newest first. No route gives their bytes."""
    found = shelf(Upload.objects.visible_to(request.auth.person), archived)
    return [_upload(upload) for upload in found.order_by("-uploaded_at")]


@router.get("/uploads/{upload_id}", response={200: UploadReply, **PROBLEMS})
def get_upload(request: Call, upload_id: UUID) -> dict[str, Any]:
    return _upload(find(request, "upload", upload_id))


LifeCycle(
    router, "id_set", "/id-sets/{set_id}", IdSetReply, lambda one, _: _reply(one)
).add_routes()
LifeCycle(
    router, "upload", "/uploads/{upload_id}", UploadReply, lambda one, _: _upload(one)
).add_routes()
