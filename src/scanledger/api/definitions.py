"""What `scanledger apply` and `scanledger export` call."""

from dataclasses import asdict
from typing import Annotated, Any, Self

import pydantic
from django.http import HttpRequest
from ninja import Router, Schema

from scanledger.api.problems import PROBLEMS
from scanledger.api.protocol import Call
from scanledger.definitions import applying, exporting
from scanledger.definitions.documents import Kind
from scanledger.definitions.files import MAX_DOCUMENTS
from scanledger.definitions.schemas import file_schema
from scanloop.records.documents import Document

router = Router(tags=["Definitions"])

PathText = Annotated[str, pydantic.Field(max_length=4_000, pattern=r"^[^\x00]*$")]


class ApplyRequest(Document):
    documents: list[Any] = pydantic.Field(min_length=1, max_length=MAX_DOCUMENTS)
    files: list[PathText] = pydantic.Field(description="The file of each document.")
    set: PathText = pydantic.Field(description="What the files belong to, such as a repository.")
    covers: list[PathText] = pydantic.Field(["."], max_length=MAX_DOCUMENTS)
    environment: dict[str, pydantic.SecretStr] = pydantic.Field(
        {}, json_schema_extra={"writeOnly": True}
    )
    prune: bool = False
    dry_run: bool = False

    @pydantic.model_validator(mode="after")
    def _a_file_for_each(self) -> Self:
        if len(self.files) != len(self.documents):
            raise ValueError("Give one entry in files for each document.")
        return self


class ChangeReply(Schema):
    kind: Kind
    name: str
    status: applying.Status
    version: int
    before: dict[str, Any] | None
    after: dict[str, Any] | None
    notes: list[str]


class ApplyReply(Schema):
    changes: list[ChangeReply]


class ExportReply(Schema):
    documents: list[dict[str, Any]]
    hidden_packs: list[str]


@router.post("/definitions", response={200: ApplyReply, **PROBLEMS})
def apply_definitions(request: Call, body: ApplyRequest) -> dict[str, Any]:
    """Create or change each by its name, all or nothing. Each needs the role that its page does."""
    origin = applying.Origin(body.set, body.files, body.covers)
    values = {name: secret.get_secret_value() for name, secret in body.environment.items()}
    environment = {name: value for name, value in values.items() if value}
    made = applying.apply(
        request.auth, body.documents, origin, environment, prune=body.prune, dry_run=body.dry_run
    )
    return {"changes": list(map(asdict, made))}


@router.get("/definitions", response={200: ExportReply, **PROBLEMS})
def export_definitions(request: Call) -> dict[str, Any]:
    """All that are in use and that you may see, as the documents of files."""
    return exporting.export(request.auth)._asdict()


@router.get("/definitions.schema.json", response={200: dict[str, Any]}, auth=None)
def get_file_schema(request: HttpRequest) -> dict[str, Any]:
    """The JSON Schema of a file. It needs no token, so that an editor can fetch it."""
    return file_schema()
