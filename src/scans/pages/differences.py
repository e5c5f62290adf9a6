"""The difference between two versions of a contract."""

import re
from difflib import SequenceMatcher
from typing import Any

from scanloop.contracts.contract import Example, Related
from scanloop.records.fields import Field, walk
from scanloop.records.jsondata import encode
from scanloop.records.values import quote
from scans import id_sets
from scans.models import ContractVersion, IdSet
from scans.pages.contract_form import MISSING_MEANS

MAX_COMPARED = 200_000


def _facts(version: ContractVersion) -> dict[str, str]:
    contract = version.definition
    ids = f"the saved query {contract.ids.query}"
    if version.id_set:
        ids = f"{version.id_set.count:,} IDs"
    if contract.allow_empty:
        ids += ", which may list nothing"
    allowed = "just what the rule reads" if contract.fields is None else ", ".join(contract.fields)
    age = contract.max_data_age_days
    facts = {
        "Name": contract.name,
        "Goal": contract.goal,
        "Tool": contract.tool,
        "Rule": contract.rule,
        "IDs": ids,
        "Inputs": "\n".join(_input(name, field) for name, field in walk(contract.inputs)),
        "Parameters": "\n".join(_input(one.name, one) for one in contract.parameters),
        "Related lists": "\n".join(map(_related, contract.related.items())),
        "Allowed fields": allowed,
        "A missing record": MISSING_MEANS[contract.not_found],
        "Severity": contract.severity,
        "Owner": contract.owner or "nobody",
        "How to fix a match": contract.how_to_fix,
        "Accepting a risk": "needs a second person"
        if contract.accepting_needs_review
        else "needs one person",
        "Values of non-matches": "kept" if contract.keep_non_matches else "not kept",
        "Time zone": contract.timezone,
        "Expected warnings": ", ".join(contract.expected_warnings) or "none",
        "Greatest age of the data": f"{age:g} days" if age else "any",
        "Summary": "\n".join(f"{key}: {value}" for key, value in (contract.summary or ()) if value),
    }
    titles = type(contract.limits).model_fields
    return facts | {
        titles[key].title or key: "none" if value is None else f"{value:.12g}"
        for key, value in contract.limits
    }


def _input(name: str, field: Field) -> str:
    settings = field.model_dump(exclude={"name", "fields"}, exclude_defaults=True)
    return f"{name}: {', '.join(map(str, settings.values()))}"


def _related(named: tuple[str, Related]) -> str:
    name, related = named
    keys = ", ".join(f"{pair.ours} = {pair.theirs}" for pair in related.pairs)
    settings = related.model_dump(exclude={"tool", "on"}, exclude_defaults=True)
    rest = "".join(f"; {key}: {encode(value).decode()}" for key, value in settings.items())
    return f"{name}: {related.tool or 'the other items'} on {keys}{rest}"


def differences(before: ContractVersion, after: ContractVersion) -> list[dict[str, Any]]:
    old = _facts(before)
    new = _facts(after)
    rows = [
        {"title": title, **_marked(old[title], new[title])}
        for title in old
        if old[title] != new[title]
    ]
    old_examples = [_example(one) for one in before.definition.examples]
    new_examples = [_example(one) for one in after.definition.examples]
    if old_examples != new_examples:
        gone = [(text, True) for text in old_examples if text not in new_examples]
        come = [(text, True) for text in new_examples if text not in old_examples]
        rows.append({"title": "Examples", "old": gone, "new": come})
    if before.id_set and after.id_set and before.id_set != after.id_set:
        changes = _changed_ids(before.id_set, after.id_set)
        if changes["old"] or changes["new"]:
            rows.append({"title": "Which IDs", **changes})
    return rows


def _changed_ids(before: IdSet, after: IdSet) -> dict[str, list[tuple[str, bool]]]:
    if max(before.count, after.count) > MAX_COMPARED:
        return {"old": [], "new": [("Another set, too large to compare.", True)]}
    was = {entry.item_id: entry.inputs for entry in id_sets.every_entry(before)}
    now = {entry.item_id: entry.inputs for entry in id_sets.every_entry(after)}
    removed = [item_id for item_id in was if item_id not in now]
    added = [item_id for item_id in now if item_id not in was]
    changed = [item_id for item_id in now if item_id in was and was[item_id] != now[item_id]]
    return {
        "old": _listed("removed", removed),
        "new": _listed("added", added) + _listed("with other inputs", changed),
    }


def _example(example: Example) -> str:
    given = example.model_dump(exclude={"name", "expect"}, exclude_defaults=True)
    return f"{example.name}: {example.expect}, {encode(given).decode()}\n"


def _listed(what: str, ids: list[str]) -> list[tuple[str, bool]]:
    if not ids:
        return []
    shown = ", ".join(map(quote, ids[:20]))
    if len(ids) > 20:
        shown += " and others"
    return [(f"{len(ids):,} {what}: {shown}\n", True)]


def _marked(old: str, new: str) -> dict[str, list[tuple[str, bool]]]:
    """Each text in pieces, with whether the piece differs."""
    a, b = (re.findall(r"\w+|\s+|.", text) for text in (old, new))
    steps = SequenceMatcher(None, a, b).get_opcodes()
    return {
        "old": [("".join(a[i:j]), step != "equal") for step, i, j, _, _ in steps if i < j],
        "new": [("".join(b[i:j]), step != "equal") for step, _, _, i, j in steps if i < j],
    }
