"""Files in a folder or a bucket, as records."""

from collections.abc import Sequence
from datetime import datetime
from pathlib import PurePosixPath
from typing import Any, TypeVar

from scanloop.errors import Fault
from scanloop.limits import MAX_RECORD_BYTES
from scanloop.readers.base import Access, Reader, ReaderConfig, Record, check_locations
from scanloop.records.fields import Field
from scanloop.records.jsondata import TooDeep, decode_file, encode, readable


class StoredFilesConfig(ReaderConfig):
    def query_names(self) -> list[str]:
        return ["all"]

    def check_fields(self, fields: Sequence[Field]) -> None:
        check_locations(fields, ["name", "extension", "size", "modified", "json"])


StoredFilesConfigT = TypeVar("StoredFilesConfigT", bound=StoredFilesConfig)


class StoredFilesReader(Reader[StoredFilesConfigT]):
    """A file's content is fetched only if an allowed field is inside it."""

    def __init__(self, config: StoredFilesConfigT, access: Access) -> None:
        super().__init__(config, access)
        self._needs_json = any(field.location.split(".")[0] == "json" for field in access.fields)

    def wants_content(self, size: int) -> bool:
        if self._needs_json and size > MAX_RECORD_BYTES:
            raise Fault(
                "too_large",
                "The file is larger than the limit of 5 MB, so its content was not read.",
            )
        return size <= MAX_RECORD_BYTES and (self._needs_json or self.access.keep_reply)

    def record(
        self, item_id: str, size: int, modified: datetime, content: bytes | None, version: str
    ) -> Record:
        path = PurePosixPath(item_id)
        data = {"name": path.name, "extension": path.suffix[1:], "size": size, "modified": modified}
        try:
            data |= {} if content is None else {"json": _parsed(content)}
        except Fault:
            if self._needs_json:
                raise
        # An optional field must not read as null from a file that holds no record at all.
        keys = [
            field.location.split(".")[1]
            for field in self.access.fields
            if field.location.startswith("json.")
        ]
        if type(data.get("json")) is not dict and not all(
            key.isdecimal() and type(data["json"]) is list for key in keys
        ):
            raise Fault("malformed", "The file is JSON, but not an object with these fields.")
        if self.access.keep_reply:
            self.last_reply = readable(encode(data))
        return Record(data, version)


def _parsed(content: bytes) -> Any:
    try:
        return decode_file(content)
    except ValueError as error:
        raise Fault(
            "too_large" if isinstance(error, TooDeep) else "malformed",
            f"The file is not JSON: {error}.",
        ) from None
