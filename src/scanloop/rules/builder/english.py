"""A rule, read back in plain English."""

from scanloop.rules.builder.parts import QUANTIFIERS, Names, Part, Side, aggregate_words

_OPENINGS = {"all": "", "any": "either ", "none": "neither "}
_JOINTS = {"all": " and ", "any": " or ", "none": " nor "}
# Before 30 days ago is more than 30 days ago.
_SPANS = {"<": "more than", "<=": "at least", ">": "less than", ">=": "at most"}
_MIRRORED = {"<": ">", "<=": ">=", ">": "<", ">=": "<="}


def sentence(root: Part, names: Names) -> str:
    """The rows must make a rule."""
    return f"A record matches when {_group(root, names, top=True)}."


def _group(group: Part, names: Names, *, top: bool = False) -> str:
    # Without brackets, the conditions on a list's elements would run into what follows.
    clauses = [
        words
        for part in group.parts
        if (words := _part(part, names, last=top and len(group.parts) == 1))
    ]
    negated = group.mode in ("none", "not all")
    if len(clauses) < 2 and not (negated and clauses):
        return "".join(clauses)
    if group.mode == "not all" or len(clauses) == 1:
        return f"it is not so that ({' and '.join(clauses)})"
    words = _OPENINGS[group.mode] + _JOINTS[group.mode].join(clauses)
    return words if top else f"({words})"


def _part(part: Part, names: Names, *, last: bool = False) -> str:
    if part.form in ("", "group", "text"):
        text = "".join(side.value.strip() for side in part.sides)
        return _group(part, names) if part.form == "group" else text and f"“{text}” holds"
    subject = _spoken(part.names[0])
    if part.on_a_list:
        condition = _group(part, names.inside(part), top=True)
        if part.form in QUANTIFIERS:
            if not condition:
                return f"there are {'no ' * (part.form == 'none')}{subject}"
            words = f"for {QUANTIFIERS[part.form]} {subject}{', if there are any' * (part.form == 'all')}, {condition}"
            return words if last else f"({words})"
        each = f"{_spoken(part.names[1])} in " if part.names[1:] else ""
        subject = f"{aggregate_words(part.form, names.type_of(part))} {each}{subject}"
        subject += f" (those where {condition})" if condition else ""
    kind = names.type_of(part)
    if part.comparison in _SPANS and " " in (side := part.sides[0]).kind:
        sign = part.comparison if side.kind.endswith("ago") else _MIRRORED[part.comparison]
        beyond = " (or in the future)" if side.kind.endswith("ago") else " (or in the past)"
        return f"{subject} is {_SPANS[sign]} {_side(kind, side)}{beyond if sign in ('>', '>=') else ''}"
    if part.comparison in ("in", "not in"):
        values = ", ".join(
            _side(kind, Side(value=one.strip()))
            for one in part.sides[0].value.split(",")
            if one.strip()
        )
    else:
        values = " and ".join(_side(kind, side) for side in part.sides) + ", inclusive" * (
            len(part.sides) == 2
        )
    return f"{subject} {names.comparisons(part)[part.comparison]} {values}".strip()


def _spoken(name: str) -> str:
    return f"its own {name.removeprefix('input.')}" if name.startswith("input.") else name


def _side(kind: str, side: Side) -> str:
    if side.kind != "value":
        count = side.value.strip()
        span = f"{count} {side.kind.replace('s ', ' ', 1) if count == '1' else side.kind}"
        return span if " " in side.kind else _spoken(side.kind.removeprefix("field:"))
    if kind == "text":
        return f"“{side.value}”" if side.value else "empty text"
    return side.value.strip().replace("T", " ") + " UTC" * (kind == "datetime")
