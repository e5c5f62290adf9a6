"""What PostgreSQL's types mean for a column: how an ID is compared with it, and how it is read."""

import re
from collections.abc import Callable, Sequence
from datetime import date
from typing import NamedTuple

import psycopg

from scanloop.readers.databases.base import Column
from scanloop.readers.databases.finding import NUMBER
from scanloop.readers.databases.postgres_session import Session, fetch

Test = Callable[[str], object]

_TYPE = """
    SELECT format('%I.%I', n.nspname, t.typname), t.typname, has_schema_privilege(n.oid, 'USAGE'),
        t.typarray <> 0 AND (t.typtype IN ('e', 'r', 'm') OR t.oid = 'cidr'::regtype OR EXISTS (
            SELECT FROM pg_opclass WHERE opcintype = t.oid AND opcdefault AND opcmethod IN (
                SELECT oid FROM pg_am WHERE amname IN ('btree', 'hash')))),
        (SELECT format('OPERATOR(%I.=)', n.nspname) FROM pg_operator
         WHERE oprname = '=' AND oprleft = t.oid AND oprright = t.oid AND oprnamespace = n.oid)
    FROM pg_type t JOIN pg_namespace n ON n.oid = t.typnamespace
    WHERE t.oid = $1::oid
"""
_ELEMENT = """
    WITH RECURSIVE element AS (
        SELECT oid, typbasetype FROM pg_type WHERE typarray = $1::oid
        UNION ALL SELECT t.oid, t.typbasetype FROM pg_type t JOIN element e ON t.oid = e.typbasetype
    )
    SELECT oid FROM element WHERE typbasetype = 0
"""
_INTEGER = re.compile(r"0|-?[1-9][0-9]{0,18}")
_UUID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_ANY_UUID = re.compile(r"(\{)?([0-9a-fA-F]{4}-?){7}[0-9a-fA-F]{4}(?(1)\})")
_RELATIVE_DAY = re.compile(r"now|today|tomorrow|yesterday", re.IGNORECASE)


def _always(text: str) -> bool:
    return True


def _never(text: str) -> bool:
    return False


def _is_integer(text: str) -> bool:
    if len(text) < 19 and text.isascii() and text.isdigit() and text[0] != "0":
        return True
    return bool(_INTEGER.fullmatch(text)) and -(2**63) <= int(text) < 2**63


def _is_number(text: str) -> bool:
    return bool(NUMBER.fullmatch(text)) or text in ("NaN", "Infinity", "-Infinity")


def _is_iso_date(text: str) -> bool:
    try:
        return date.fromisoformat(text).isoformat() == text
    except ValueError:
        return False


def _is_fixed_time(text: str) -> bool:
    return not _RELATIVE_DAY.search(text)


def _is_unpadded(text: str) -> bool:
    return not text.endswith(" ")


class IdType(NamedTuple):
    """How IDs are compared with one column."""

    key: str  # The expression to compare. An index on the column serves it.
    name: str  # The type that IDs are cast to.
    equals: str = "="
    possible: Test = _always  # Whether a text may stand for a value.
    plain: Test = _never  # Whether a possible text is the only spelling of its value in a row.
    parse: str | None = None  # For the server to check and respell the text `given`.
    is_time: bool = False

    def only_possible(self, texts: Sequence[str]) -> list[str]:
        return list(texts if self.possible is _always else filter(self.possible, texts))

    def all_plain(self, texts: Sequence[str]) -> bool:
        return self.plain is _always or all(map(self.plain, texts))


def built_in(oid: int) -> str | None:
    """The name of a type that the driver knows."""
    info = psycopg.postgres.types.get(oid)
    if info is None:
        return None
    return info.name if info.oid == oid else f"{info.name}[]"


async def id_type(session: Session, column: Column) -> IdType:
    name = built_in(column.kind)
    text = IdType(f"CAST({column.sql} AS text)", "text", plain=_always)
    loose = session.has_loose_collations
    match name:
        case "int2" | "int4" | "int8":
            return IdType(column.sql, "int8", possible=_is_integer, plain=_always)
        case "text" | "varchar" | "name" | '"char"':
            return text._replace(plain=_never) if loose else text
        case "bpchar":
            return IdType(column.sql, name, plain=_never if loose else _is_unpadded)
        case "uuid":
            return IdType(column.sql, name, possible=_ANY_UUID.fullmatch, plain=_UUID.fullmatch)
        case "numeric" | "float4" | "float8" | "oid":
            return _parsed(column, name)._replace(possible=_is_number)
        case "date" | "timestamp" | "timestamptz" | "time" | "timetz":
            plain = _is_iso_date if name == "date" else _never
            parsed = _parsed(column, name)
            return parsed._replace(possible=_is_fixed_time, plain=plain, is_time=True)

    async with session.transaction() as connection:
        [described] = await fetch(connection, _TYPE, [str(column.kind)])
    full_name, short_name, may_name_it, has_equality, operator = described
    if has_equality and may_name_it:
        return _parsed(column, full_name)._replace(equals=operator or "=")
    if short_name == "citext":  # The role may not use its operator, which is defined as this.
        return IdType(f'lower({text.key} COLLATE "default")', "text", parse="lower(given)")
    return text


def _parsed(column: Column, name: str) -> IdType:
    key = f"CAST({column.sql} AS {name})"  # A domain over an enum has no operators of its own.
    return IdType(key, name, parse=f"CAST(CAST(given AS {name}) AS text)")


async def readable_array(session: Session, oid: int) -> str | None:
    """For an array of a domain, an enum or an extension's type: one that the driver can read."""
    async with session.transaction() as connection:
        elements = await fetch(connection, _ELEMENT, [str(oid)])
    if not elements:
        return None
    return f"pg_catalog.{built_in(elements[0][0]) or 'text'}[]"
