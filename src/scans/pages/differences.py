"""The difference between two versions of a contract."""

import re
from difflib import SequenceMatcher
from typing import Any

from scanloop.contracts.contract import Example
from scanloop.records.fields import walk
from scanloop.records.jsondata import encode
from scanloop.records.values import quote
from scans import id_sets
from scans.models import ContractVersion
from scans.pages.contract_form import MISSING_MEANS

MAX_COMPARED = 200_000


def _facts(version: ContractVersion) -> dict[str, str]:
    contract = version.definition
    ids = (
        f"the saved query {contract.ids.query}"
        if version.id_set is None
        else f"{version.id_set.count:,} IDs"
    )
    facts = {
        "Name": contract.name,
        "Goal": contract.goal,
        "Tool": contract.tool,
        "Rule": contract.rule,
        "IDs": ids + ", which may list nothing" * contract.allow_empty,
        "Inputs": "\n".join(
            f"{name}: {', '.join(map(str, one.model_dump(exclude={'name', 'fields'}, exclude_defaults=True).values()))}"
            for name, one in walk(contract.inputs)
        ),
        "Allowed fields": "just what the rule reads"
        if contract.fields is None
        else ", ".join(contract.fields),
        "A missing record": MISSING_MEANS[contract.not_found],
        "Time zone": contract.timezone,
        "Expected warnings": ", ".join(contract.expected_warnings) or "none",
        "Greatest age of the data": f"{age:g} days"
        if (age := contract.max_data_age_days)
        else "any",
        "Summary": "\n".join(f"{key}: {value}" for key, value in (contract.summary or ()) if value),
    }
    titles = type(contract.limits).model_fields
    return facts | {
        titles[key].title or key: "none" if value is None else f"{value:.12g}"
        for key, value in contract.limits
    }


def differences(before: ContractVersion, after: ContractVersion) -> list[dict[str, Any]]:
    old = _facts(before)
    new = _facts(after)
    rows = [
        {"title": title, **_marked(old[title], new[title])}
        for title in old
        if old[title] != new[title]
    ]
    examples = [list(map(_example, one.definition.examples)) for one in (before, after)]
    if examples[0] != examples[1]:
        gone, come = (
            [(text, True) for text in own if text not in other]
            for own, other in (examples, examples[::-1])
        )
        rows.append({"title": "Examples", "old": gone, "new": come})
    sets = [before.id_set, after.id_set]
    if sets[0] and sets[1] and sets[0] != sets[1]:
        if max(sets[0].count, sets[1].count) > MAX_COMPARED:
            return [
                *rows,
                {
                    "title": "Which IDs",
                    "old": [],
                    "new": [("Another set, too large to compare.", True)],
                },
            ]
        was, now = (
            {entry.item_id: entry.inputs for entry in id_sets.every_entry(one)}
            for one in sets
            if one
        )
        changed = [item_id for item_id in now if item_id in was and was[item_id] != now[item_id]]
        removed = _listed("removed", [item_id for item_id in was if item_id not in now])
        added = _listed("added", [item_id for item_id in now if item_id not in was]) + _listed(
            "with other inputs", changed
        )
        rows += [{"title": "Which IDs", "old": removed, "new": added}] if removed or added else []
    return rows


def _example(example: Example) -> str:
    given = example.model_dump(exclude={"name", "expect"}, exclude_defaults=True)
    return f"{example.name}: {example.expect}, {encode(given).decode()}\n"


def _listed(what: str, ids: list[str]) -> list[tuple[str, bool]]:
    return (
        [
            (
                f"{len(ids):,} {what}: "
                f"{', '.join(map(quote, ids[:20]))}{' and others' * (len(ids) > 20)}\n",
                True,
            )
        ]
        if ids
        else []
    )


def _marked(old: str, new: str) -> dict[str, list[tuple[str, bool]]]:
    """Each text in pieces, with whether the piece differs."""
    a, b = (re.findall(r"\w+|\s+|.", text) for text in (old, new))
    steps = SequenceMatcher(None, a, b).get_opcodes()
    return {
        "old": [("".join(a[i:j]), step != "equal") for step, i, j, _, _ in steps if i < j],
        "new": [("".join(b[i:j]), step != "equal") for step, _, _, i, j in steps if i < j],
    }
