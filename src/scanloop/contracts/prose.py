"""A contract's rule in English, with its related lists and its parameters' values spelled out."""

from scanloop.contracts.contract import KeyPair, Related
from scanloop.contracts.judge import Judge
from scanloop.errors import Refusal
from scanloop.records.fields import walk
from scanloop.records.values import quote
from scanloop.rules.prose import in_english, value_in_english


def rule_in_english(judge: Judge) -> str:
    """Blank if the rule's language has since changed."""
    contract = judge.contract
    tools = [judge.tool, *judge.others.values()]
    fields = [
        *(one for tool in tools for one in tool.fields),
        *contract.inputs,
        *contract.parameters,
    ]
    times = frozenset(one.name for _, one in walk(fields) if one.type in ("date", "datetime"))
    values = {
        name: f"{quote(value)} (the setting “{name}”)" for name, value in judge.parameters.items()
    }
    try:
        lists = {name: _records(one) for name, one in contract.related.items()}
        return f"A record matches when {in_english(contract.rule, lists, values, times)}."
    except Refusal:
        return ""


def _records(related: Related) -> str:
    which = f"the records of {related.tool}" if related.tool else "the other records"
    return f"{which} with {' and '.join(map(_shared, related.pairs))}"


def _shared(pair: KeyPair) -> str:
    ours, theirs = (value_in_english(one).removeprefix("the ") for one in (pair.ours, pair.theirs))
    return f"the same {ours}" if ours == theirs else f"this record's {ours} as their {theirs}"
