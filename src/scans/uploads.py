"""Uploaded files. They are kept in PostgreSQL, so that workers need no shared disk."""

import hashlib
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from datetime import timedelta
from functools import partial
from typing import IO, Any
from uuid import UUID

from django.conf import settings
from django.core.exceptions import PermissionDenied, ValidationError
from django.db import connection, transaction
from django.db.models.functions import Now

from receipts import ledger
from receipts.ledger import Erasable
from scanbase.actors import Actor
from scanloop.contracts.tool import Tool
from scanloop.errors import Fault, Refusal
from scanloop.files.opening import Source
from scanloop.limits import MAX_UPLOAD_BYTES
from scanloop.net.guard import Guard
from scanloop.records.erased import erased_words
from scanloop.records.values import one_line
from scanloop.records.warnings import ScanWarning
from scans.models import Upload, UploadPart

PART_BYTES = 2 * 1024 * 1024
UNUSED_FOR = timedelta(days=1)
_GONE = (
    "There is no such upload. "
    "One that nothing uses is deleted after a day, so upload the file again."
)


class TooLarge(Refusal):
    pass


def check_size(size: int) -> None:
    if size > MAX_UPLOAD_BYTES:
        raise TooLarge(
            f"The file is larger than the limit of {MAX_UPLOAD_BYTES >> 20} MB. Split it.", "file"
        )


@transaction.atomic
def store(actor: Actor, name: str, content: IO[bytes]) -> Upload:
    if not (actor.person and actor.person.has_perm("scans.operate")):
        actor.require("scans.register_tools")
    size = content.seek(0, 2)
    check_size(size)
    delete_unused()
    upload = Upload(name=one_line(name, 255), uploaded_by=actor.person)
    write_parts(upload, content)
    ledger.append(
        actor,
        "file.uploaded",
        upload.subject,
        name=Erasable(upload.name),
        size=size,
        sha256=Erasable(upload.sha256),
    )
    return upload


def write_parts(upload: Upload, content: IO[bytes]) -> None:
    """It saves the upload too. Call it inside a transaction."""
    content.seek(0)
    digest = hashlib.sha256()
    for number, part in enumerate(iter(partial(content.read, PART_BYTES), b"")):
        digest.update(part)
        UploadPart.objects.create(upload_id=upload.id, number=number, content=part)
    upload.size = content.tell()
    upload.sha256 = digest.hexdigest()
    upload.save()


def delete_unused() -> list[UUID]:
    """Call it inside a transaction. It gives their keys."""
    old = Upload.objects.filter(kept=False, uploaded_at__lt=Now() - UNUSED_FOR)
    unused = list(old.select_for_update(skip_locked=True).values_list("pk", flat=True))
    if unused:
        UploadPart.objects.filter(upload__in=unused).delete()
        Upload.objects.filter(pk__in=unused).delete()
    return unused


def find(upload_id: str | None) -> Upload | None:
    try:
        return Upload.objects.filter(pk=upload_id).first() if upload_id else None
    except ValidationError:
        return None


def require_own(person: Any, upload_id: str) -> None:
    """Another's upload may be private, or have columns that its own tool does not show."""
    upload = find(upload_id)
    if upload and upload.uploaded_by_id != person.pk:
        raise PermissionDenied("Another person uploaded that file. Upload your own copy.")


def keep(upload_id: str, key: str) -> None:
    if not (find(upload_id) and Upload.objects.filter(pk=upload_id).update(kept=True)):
        raise Refusal(_GONE, key)


def ids_in(tool: Tool) -> list[str]:
    return [] if tool.obstacle else tool.settings.upload_ids()


def about_erased_lines(upload_ids: Iterable[str]) -> list[ScanWarning]:
    if not any(upload and upload.erased_lines for upload in map(find, upload_ids)):
        return []
    message = (
        "An erasure took some rows out of an uploaded file, so they were not checked. "
        "Upload a new file, or expect this warning in the contract."
    )
    return [ScanWarning("erased_records", message)]


@contextmanager
def opened(upload_id: str) -> Iterator[Source]:
    upload = find(upload_id)
    if upload is None:
        raise Fault("unreachable", _GONE)
    if upload.erased_at:
        advice = "this file can no longer be read. Upload a new one."
        raise Fault("unreachable", f"{erased_words(upload.erased_at)}, {advice}")
    unchanged = upload.parts.filter(upload__sha256=upload.sha256)
    with tempfile.NamedTemporaryFile() as copy:
        for number in range(-(-upload.size // PART_BYTES)):
            part = unchanged.filter(number=number).values_list("content", flat=True).first()
            if part is None:
                raise Fault("unreachable", "An erasure changed the file as it was read. Try again.")
            copy.write(part)
        copy.flush()
        yield Source(copy.file, f"sha256:{upload.sha256}", upload.uploaded_at, upload.name)


@contextmanager
def _opened_on_a_readers_thread(upload_id: str) -> Iterator[Source]:
    with ExitStack() as stack:
        try:
            source = stack.enter_context(opened(upload_id))
        finally:
            connection.close()  # Nothing else would give this thread's connection back to the pool.
        yield source


def guard() -> Guard:
    """What read tools may reach on this server."""
    return replace(settings.GUARD, uploads=_opened_on_a_readers_thread)
