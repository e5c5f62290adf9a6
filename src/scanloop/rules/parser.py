"""Rule text to a syntax tree, with errors that give the position and the fix."""

import re
from functools import cache

from lark import Lark, Token, Tree, UnexpectedInput, UnexpectedToken

from scanloop.errors import Refusal
from scanloop.limits import MAX_NESTING, MAX_RULE_LENGTH

Syntax = Tree[Token]

# Habits from other languages, by the text at the place where parsing stopped.
_FIXES = (
    (r"&", "Write and."),
    (r"\|", "Write or."),
    (r"!(?!=)", "Write not, or != for 'is not equal to'."),
    (r"[\u2018\u2019\u201c\u201d`]", "Put text in straight single quotes, as in 'active'."),
    (
        r"'(?:[^']|'')*$",
        "Close the text with a single quote. Inside text, write a quote twice: 'it''s'.",
    ),
    (r",\d{3}", "Write numbers with no thousands separator, as in 10000."),
    (r"[$£€%]", "Write numbers with no unit, as in 100."),
    (r"i?like\b", "Write contains, starts with, ends with or matches."),
    (r"(starts|ends)\b", "Write starts with, or ends with."),
    (r";", "Remove the semicolon."),
)
_NESTING = {"group", "call", "negation", "minus"}
_MAX_TREE_DEPTH = 3 * MAX_NESTING + 8  # Keeps every recursive walk well inside Python's stack.


class RuleError(Refusal):
    def __init__(self, rule: str, position: int, advice: str) -> None:
        self.line = rule.count("\n", 0, position) + 1
        self.column = position - rule.rfind("\n", 0, position)
        self.position = position
        place = f"column {self.column}"
        if "\n" in rule.strip():
            place = f"line {self.line}, {place}"
        super().__init__(f"At {place}: {advice}", "rule")


@cache
def _parser() -> Lark:
    return Lark.open("grammar.lark", rel_to=__file__, parser="lalr", propagate_positions=True)


def parse(rule: str) -> Syntax:
    if len(rule) > MAX_RULE_LENGTH:
        raise Refusal(
            f"The rule has {len(rule):,} characters. The limit is {MAX_RULE_LENGTH:,}.", "rule"
        )
    if not rule.strip():
        raise Refusal("Write a rule, such as amount > 100.", "rule")
    try:
        tree = _parser().parse(rule)
    except UnexpectedInput as error:
        raise _explain(rule, error) from None
    _check_nesting(rule, tree)
    return tree


def _explain(rule: str, error: UnexpectedInput) -> RuleError:
    expected = error.expected if isinstance(error, UnexpectedToken) else set()
    if isinstance(error, UnexpectedToken) and error.token.type == "$END":
        fix = "Add a field or a value." if "NUMBER" in expected else "Finish the condition."
        if "NUMBER" not in expected and rule.count("(") > rule.count(")"):
            fix = "Close the parenthesis."
        return RuleError(rule, len(rule.rstrip()), f"the rule ends too soon. {fix}")
    position = error.pos_in_stream or 0
    rest = rule[position:]
    fix = next((fix for pattern, fix in _FIXES if re.match(pattern, rest, re.IGNORECASE)), "")
    if not fix and rest[0] in "=<>":
        fix = (
            "Compare two things at a time, with =, !=, <, <=, > or >=. "
            "For a range, write x between 1 and 5."
        )
    elif not fix and "NULL" in expected and "NUMBER" not in expected:
        fix = "After is, write null or not null. To compare, write =."
    elif not fix and "NUMBER" in expected:
        fix = "Put a field or a value here."
    elif not fix:
        fix = (
            "Compare with an operator such as = or >, join conditions with and or or, "
            "and pair each parenthesis."
        )
    return RuleError(rule, position, f"{rest.split(maxsplit=1)[0]:.30} does not belong here. {fix}")


def _check_nesting(rule: str, tree: Syntax) -> None:
    waiting = [(tree, 0, 0)]
    while waiting:
        node, nesting, depth = waiting.pop()
        nesting += node.data in _NESTING
        if nesting > MAX_NESTING or depth > _MAX_TREE_DEPTH:
            advice = (
                f"the rule is nested deeper than the limit of {MAX_NESTING} levels. Flatten it."
            )
            raise RuleError(rule, node.meta.start_pos, advice)
        waiting += [
            (child, nesting, depth + 1) for child in node.children if isinstance(child, Tree)
        ]
