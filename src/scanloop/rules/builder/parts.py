"""The parts of a built rule, and what each may be, given the type of its field."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from scanloop.records.fields import Field

Choices = dict[str, str]  # What is stored, and its words.

MODES = {"all": "all", "any": "any", "none": "none", "not all": "not all"}
QUANTIFIERS = {"any": "at least one of the", "none": "none of the", "all": "every one of the"}
AGGREGATES = {
    "count": "the number of",
    "sum": "the sum of",
    "min": "the lowest",
    "max": "the highest",
}

_EQUALITY = {"=": "is", "!=": "is not"}
_MEMBERSHIP = {"in": "is one of", "not in": "is not one of"}
_RANGE = {"between": "is between", "not between": "is not between"}
_NULLS = {"is null": "has no value", "is not null": "has a value"}
_TIMES = {"<": "is before", "<=": "is on or before", ">": "is after", ">=": "is on or after"}
_COMPARISONS: dict[str, Choices] = {
    "number": {
        ">": "is more than",
        ">=": "is at least",
        "<": "is less than",
        "<=": "is at most",
        **_EQUALITY,
        **_RANGE,
        **_MEMBERSHIP,
    },
    "text": {
        **_EQUALITY,
        **_MEMBERSHIP,
        "contains": "contains",
        "not contains": "does not contain",
        "starts with": "starts with",
        "ends with": "ends with",
        "matches": "matches the pattern",
    },
    "boolean": {"= true": "is true", "= false": "is false"},
    "date": {**_TIMES, **_EQUALITY, **_RANGE},
    "datetime": {
        **{sign: words.replace("on or", "at or") for sign, words in _TIMES.items()},
        **_RANGE,
    },
}
_UNITS = {"date": ("days", "weeks"), "datetime": ("minutes", "hours", "days", "weeks")}
_LITERALS = {
    "number": "the number",
    "text": "the text",
    "date": "the date",
    "datetime": "the time, in UTC",
}


@dataclass
class Side:
    """What a subject is compared with.

    That is `value`, `today`, `days ago`, `days from now` and so on, or `field:NAME`.
    """

    kind: str = "value"
    value: str = ""


@dataclass
class Part:
    """`subject` is one of `Names.subjects()`, or `group`, or empty for a row not yet filled in.

    `parts` are those of a group, or the conditions on a list's elements.
    """

    subject: str = ""
    comparison: str = ""
    sides: list[Side] = field(default_factory=list)
    mode: str = "all"
    parts: list["Part"] = field(default_factory=list)
    key: str = ""  # For a form, which must know a row again after others have come and gone.

    @property
    def form(self) -> str:
        """`field`, `text`, `group`, a quantifier or an aggregate."""
        return self.subject.partition(":")[0]

    @property
    def names(self) -> list[str]:
        """The field; or the list, and for some aggregates the field inside it."""
        return self.subject.split(":")[1:]

    @property
    def on_a_list(self) -> bool:
        return self.form in QUANTIFIERS or self.form in AGGREGATES


def side_count(comparison: str) -> int:
    if comparison in ("", "= true", "= false", *_NULLS):
        return 0
    return 2 if comparison in _RANGE else 1


class Names:
    """The fields that can be named at one place in a rule.

    Inside a list, its elements' come first.
    """

    def __init__(self, fields: Sequence[Field], inputs: Sequence[Field] = ()) -> None:
        self.fields = {one.name: one for one in fields} | {
            f"input.{one.name}": one for one in inputs
        }

    def inside(self, part: Part) -> "Names":
        inner = Names(self.fields[part.names[0]].fields if part.on_a_list else ())
        inner.fields |= {name: one for name, one in self.fields.items() if name not in inner.fields}
        return inner

    def subjects(self) -> dict[str, Choices]:
        """Under headings."""
        single = {f"field:{name}": name for name, one in self.fields.items() if one.type != "list"}
        offered = {"Fields": single}
        for name, one in self.fields.items():
            if one.type == "list":
                choices = {
                    f"{form}:{name}": f"{words} {name}" for form, words in QUANTIFIERS.items()
                }
                choices[f"count:{name}"] = f"{AGGREGATES['count']} {name}"
                for inner in one.fields:
                    forms = {
                        "number": ("sum", "min", "max"),
                        "date": ("min", "max"),
                        "datetime": ("min", "max"),
                    }
                    for form in forms.get(inner.type, ()):
                        choices[f"{form}:{name}:{inner.name}"] = (
                            f"{aggregate_words(form, inner.type)} {inner.name} in {name}"
                        )
                offered[f"The list {name}"] = choices | (
                    {f"field:{name}": f"{name} itself"} if one.takes_null else {}
                )
        return offered | {"Other": {"text": "a condition written as text"}}

    def offers(self, subject: str) -> bool:
        return any(subject in choices for choices in self.subjects().values())

    def type_of(self, part: Part) -> str:
        """Empty where the subject is not compared with anything."""
        if part.form in ("count", "sum"):
            return "number"
        names = self.inside(part) if part.form in AGGREGATES else self
        return names.fields[part.names[-1]].type if part.form in ("field", "min", "max") else ""

    def comparisons(self, part: Part) -> Choices:
        kind = self.type_of(part)
        may_be_null = part.form in ("min", "max") or (
            part.form == "field" and self.fields[part.names[0]].takes_null
        )
        return _COMPARISONS.get(kind, {}) | (_NULLS if may_be_null else {})

    def side_kinds(self, part: Part) -> Choices:
        kind = self.type_of(part)
        if part.comparison in _MEMBERSHIP:
            return {"value": "these, with commas between"}
        kinds = {"value": _LITERALS.get(kind, "")}
        if kind in _UNITS:
            present = "today" if kind == "date" else "now"
            spans = [f"{unit} {way}" for way in ("ago", "from now") for unit in _UNITS[kind]]
            kinds = {span: span for span in spans} | {present: present} | kinds
        alike = [
            name
            for name, one in self.fields.items()
            if one.type == kind and f"field:{name}" != part.subject
        ]
        return kinds | {f"field:{name}": name for name in alike if part.comparison != "matches"}

    def fit(self, part: Part) -> bool:
        """Replace each choice that is not on offer with the first that is.

        True if none had to be.
        """
        before = (part.subject, part.comparison, [side.kind for side in part.sides])
        lost = any(
            side.kind.startswith("field:") and side.kind[6:] not in self.fields
            for side in part.sides
        )
        if part.subject != "group" and (lost or not self.offers(part.subject)):
            part.subject = ""
        comparisons = self.comparisons(part)
        part.comparison = (
            part.comparison if part.comparison in comparisons else next(iter(comparisons), "")
        )
        count = 1 if part.form == "text" else side_count(part.comparison)
        part.sides = [*part.sides, Side(""), Side("")][:count]
        kinds = self.side_kinds(part)
        for side in part.sides:
            side.kind = side.kind if side.kind in kinds else next(iter(kinds))
        part.mode = part.mode if part.mode in MODES else "all"
        part.parts = part.parts if part.subject == "group" or part.on_a_list else []
        for inner in part.parts:
            self.inside(part).fit(inner)
        return before == (part.subject, part.comparison, [side.kind for side in part.sides])


def aggregate_words(form: str, kind: str) -> str:
    return (
        AGGREGATES[form] if kind == "number" else {"min": "the earliest", "max": "the latest"}[form]
    )
