"""Any rule in English, for a reader who does not know the rule language.

The builder reads back only what its rows can say. This works on the syntax alone, so it also reads
an old rule that today's checks would refuse.
"""

from collections.abc import Mapping
from typing import Any

from lark import Token, Tree

from scanloop.rules.parser import Syntax, parse

_COMPARISONS = {
    "=": "is",
    "!=": "is not",
    "<>": "is not",
    "<": "is less than",
    "<=": "is at most",
    ">": "is more than",
    ">=": "is at least",
}
_OF_TIMES = {"<": "is before", "<=": "is not after", ">": "is after", ">=": "is not before"}
_SIGNS = {"+": "plus", "-": "minus", "*": "times", "/": "divided by"}
_TEXT_TESTS = {
    "contains": ("contains", "does not contain"),
    "starts": ("starts with", "does not start with"),
    "ends": ("ends with", "does not end with"),
    "matches": ("fits the pattern", "does not fit the pattern"),
}
_FUNCTIONS = {
    "year": "the year of {}",
    "month": "the month of {}",
    "day": "the day of the month of {}",
    "hour": "the hour of {}",
    "weekday": "the weekday of {} (1 is Monday, and 7 is Sunday)",
    "date": "the day of {}",
    "start_of_month": "the first day of the month of {}",
    "days_between": "the number of days from {} to {}",
    "abs": "{}, without its sign,",
    "round": "{} rounded to {} places",
    "mod": "the remainder of {} divided by {}",
    "lower": "{} (in small letters)",
    "upper": "{} in capitals",
    "trim": "{}",
    "length": "the length of {}",
    "left": "the first {1} characters of {0}",
    "right": "the last {1} characters of {0}",
    "replace": "{} with each {} replaced by {}",
    "extract": "the part of {} that fits the pattern {}",
    "text": "{} as text",
    "number": "{} as a number",
    "normalize": "the letters and digits of {}",
    "similarity": "the likeness, from 0 to 1, of {} and {}",
    "if": "(if {}, then {}, or else {})",
}
_TOTALS = {"sum": "total", "avg": "average", "min": "lowest", "max": "highest"}


def in_english(
    rule: str,
    lists: Mapping[str, str] | None = None,
    parameters: Mapping[str, str] | None = None,
    times: frozenset[str] = frozenset(),
) -> str:
    """A clause. `lists` and `parameters` give the words for each, and `times` names the dates.

    Raises Refusal if it is not a rule.
    """
    return _Prose(lists or {}, parameters or {}, times).condition(parse(rule), top=True)


def value_in_english(expression: str) -> str:
    return _Prose({}, {}, frozenset()).value(parse(expression))


def _bare(tree: Any) -> Any:
    return _bare(tree.children[0]) if isinstance(tree, Tree) and tree.data == "group" else tree


def _steps(name: Syntax) -> list[str]:
    return [str(step).strip('"') for step in name.children]


def _call_of(tree: Any) -> str:
    return str(tree.children[0]).lower() if tree.data == "call" else ""


class _Prose:
    def __init__(
        self, lists: Mapping[str, str], parameters: Mapping[str, str], times: frozenset[str]
    ) -> None:
        self._lists = lists
        self._parameters = parameters
        self._times = times

    def condition(self, tree: Any, *, top: bool = False) -> str:
        """Unless it is at the `top`, whatever could run into the words after it is in brackets."""
        tree = _bare(tree)
        parts = tree.children
        if tree.data in ("either", "both"):
            joint = " or " if tree.data == "either" else " and "
            words = joint.join(map(self.condition, parts))
        elif tree.data == "negation":
            return self._negation(_bare(parts[1]), top)
        elif _call_of(tree) in ("any", "all"):
            words = self._quantified(tree, "there is at least one of")
            top = top or (_call_of(tree) == "any" and parts[4] is None)
        else:
            return self._test(tree)
        return words if top else f"({words})"

    def _negation(self, inner: Any, top: bool) -> str:
        if _call_of(inner) == "any":
            words = self._quantified(inner, "there is none of")
            return words if top or inner.children[4] is None else f"({words})"
        if inner.data == "name":
            return f"{self.value(inner)} is false"
        return f"it is not so that ({self.condition(inner, top=True)})"

    def _quantified(self, call: Any, opening: str) -> str:
        if _call_of(call) == "any":
            return f"{opening} {self._elements(call)}"
        holds = self.condition(call.children[2].children[0], top=True)
        return f"for each of {self._elements(call)}, if there are any, {holds}"

    def _elements(self, call: Any) -> str:
        _, _, arguments, source, where = call.children
        name = ".".join(_steps(source or _bare(arguments.children[0])))
        words = self._lists.get(name, f"its {name}")
        return words if where is None else f"{words} for which {self.condition(where, top=True)}"

    def _test(self, tree: Any) -> str:
        parts = tree.children
        if tree.data == "comparison":
            is_time = self._is_time(parts[0]) or self._is_time(parts[2])
            verb = (_OF_TIMES.get(parts[1]) if is_time else None) or _COMPARISONS[parts[1]]
            return f"{self.value(parts[0])} {verb} {self.value(parts[2])}"
        if tree.data not in ("between", "membership", "null_test", "text_test"):
            return f"{self.value(tree)} is true"
        subject = self.value(parts[0])
        is_negated = parts[1] is not None
        if tree.data == "null_test":
            return f"{subject} {'has a value' if is_negated else 'has no value'}"
        if tree.data == "text_test":
            verb = _TEXT_TESTS[parts[2].lower().split()[0]][is_negated]
            return f"{subject} {verb} {self.value(parts[3])}"
        values = list(map(self.value, parts[2:]))
        verb = "is not" if is_negated else "is"
        if tree.data == "between":
            return f"{subject} {verb} from {values[0]} to {values[1]} inclusive"
        return f"{subject} {verb} one of {', '.join(values)}"

    def _is_time(self, tree: Any) -> bool:
        tree = _bare(tree)
        if tree.data == "name":
            return _steps(tree)[-1] in self._times or str(tree.children[0]) in ("today", "now")
        if tree.data == "arithmetic":
            return any(getattr(one, "data", "") == "duration" for one in tree.children)
        return tree.data == "typed_text" or _call_of(tree) in ("date", "start_of_month")

    def value(self, tree: Any) -> str:
        if isinstance(tree, Token):
            return _SIGNS[tree]
        parts = tree.children
        match tree.data:
            case "group":
                return f"({self.value(_bare(tree))})"
            case "arithmetic":
                return " ".join(map(self.value, parts))
            case "minus":
                return f"minus {self.value(parts[1])}"
            case "text" | "typed_text":
                text = parts[-1][1:-1].replace("''", "'")
                return f"“{text}”" if tree.data == "text" else text
            case "name":
                return self._name(_steps(tree))
            case "empty_call":
                return "this record's ID" if len(parts) > 1 else "the ID"
            case "call":
                return self._call(tree)
            case "null":
                return "no value"
            case "number" | "duration" | "boolean":
                return " ".join(parts).lower()
        return f"whether {self.condition(tree)}"

    def _name(self, steps: list[str]) -> str:
        *qualifiers, name = steps
        if qualifiers == ["param"]:
            return self._parameters.get(name, f"the parameter {name}")
        whose = {"this": "this record's ", "input": "the listed "}
        if qualifiers and qualifiers[0] in whose:
            return whose[qualifiers[0]] + ".".join(steps[1:])
        return self._lists.get(name, name) if not qualifiers else ".".join(steps)

    def _call(self, call: Any) -> str:
        name = _call_of(call)
        _, distinct, arguments, source, _ = call.children
        given = arguments.children
        if name in ("any", "all"):
            return f"whether {self.condition(call)}"
        if name == "count":
            each = f"different {self.value(given[0])} values among " if distinct else ""
            return f"(the number of {each}{self._elements(call)})"
        if name in _TOTALS and source:
            return f"(the {_TOTALS[name]} {self.value(given[0])} of {self._elements(call)})"
        if name == "abs" and _call_of(given[0]) == "days_between":
            first, second = map(self.value, given[0].children[2].children)
            return f"the number of days between {first} and {second}"
        values = list(map(self.value, given))
        if name == "if":
            values[0] = self.condition(given[0], top=True)
        if name == "coalesce":
            return f"({', or if that has no value, '.join(values)})"
        if name == "concat":
            return f"({' followed by '.join(values)})"
        words = _FUNCTIONS.get(name, "")
        if words.count("{") != len(values):
            return f"{name} of {' and '.join(values)}"
        return words.format(*values)
