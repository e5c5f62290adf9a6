"""Any text is a rule that judges every record, or is refused."""

import re
from datetime import UTC, date, datetime
from decimal import Decimal

from scanloop.errors import Refusal
from scanloop.records.fields import Field
from scanloop.rules import Clock, Rule, Vocabulary
from scanloop.rules.builder import Names, from_text, sentence, to_text
from scanloop.rules.columns import in_doubt
from tests.fuzz import mutations
from tests.fuzz.refusals import refused

CLOCK = Clock(datetime(2026, 3, 2, 9, tzinfo=UTC), date(2026, 3, 2))
VALUES = {
    "number": [*map(Decimal, ["0", "-0.0", "1", "2.50", "-7", "1e10000", "1e-10000", "9" * 60])],
    "text": ["", "a", "it's", "e\u0301", "İ", "\0", "😀" * 200],
    "boolean": [True, False],
    "date": [date.min, CLOCK.today, date.max],
    "datetime": [datetime.min.replace(tzinfo=UTC), CLOCK.now, datetime.max.replace(tzinfo=UTC)],
}
LITERALS = {
    "number": [
        "0",
        "1",
        "2.50",
        ".5",
        "007",
        "-7",
        "9" * 200,
        "0." + "0" * 200 + "1",
        "input.number",
    ],
    "text": ["''", "'a'", "'it''s'", "'é'", "' a, b '", "'a\nb'", "'\0'", "'a and b'"],
    "boolean": ["true", "FALSE"],
    "date": [
        "today",
        "date '0001-01-01'",
        "date '9999-12-31'",
        "date '2026-W10-1'",
        "date '20260302'",
    ],
    "datetime": ["now", "datetime '0001-01-01T00:00Z'", "datetime '9999-12-31 23:59:59.9+01:00'"],
}
PATTERNS = ["'^a+$'", "'(a*)*b'", r"'\pL{3}'", "'(?i)İ'", r"'\C'", "''", "'(?P<a>.)'", "'a{1000}'"]
SPANS = ["0", "1", "30", "1.5", "-2", "3000000", "999999999", "-999999999.5", "9" * 30]
SINGLES = [Field(name=kind, type=kind, nullable=True) for kind in VALUES]
TAGS = Field(name="tags", type="list", nullable=True, fields=SINGLES[:2])
FIELDS = [*SINGLES, Field(name="lines", type="list", nullable=True, fields=[*SINGLES[::2], TAGS])]
INPUTS = SINGLES[:1]
NAMES = Names(FIELDS, INPUTS)
WORDS = (
    "not and or between in is null from where distinct ( ) , . - * = < "
    "lines tags input days any count round"
)


def expression(random, kind, depth, lists=("lines",)):
    """Well typed, in every form of the grammar."""
    if depth <= 0 or random.random() < 0.1:
        return random.choice(
            [kind, kind, f'"{kind.upper()}"', *random.choices(LITERALS[kind], k=3)]
        )
    ordered = random.choice(["number", "number", "text", "date", "datetime"])
    forms = {
        "boolean": [
            *(
                "<boolean> and <boolean>",
                "(<boolean> or <boolean> or <boolean>)",
                "not (<boolean>)",
            ),
            *(
                f"<{ordered}> {sign} <{ordered}>"
                for sign in random.sample(["=", "<>", "!=", "<", "<=", ">", ">="], 3)
            ),
            f"<{ordered}> NOT between <{ordered}> and <{ordered}>",
            f"<{ordered}> NOT in (<{ordered}>, <{ordered}>)",
            *(f"<{ordered}> is NOT null", "LIST is NOT null", "(<boolean>) = (<boolean>)"),
            f"<text> NOT {random.choice(['contains', 'starts with', 'ends  with'])} <text>",
            f"<text> NOT matches {random.choice(PATTERNS)}",
            *("any(LIST where [boolean])", "all([boolean] from LIST WHERE)"),
        ],
        "number": [
            *(f"<number> {sign} <number>" for sign in "+-*/"),
            *(
                "-(<number>)",
                "abs(<number>)",
                "length(<text>)",
                f"round(<number>, {random.choice([0, 2, -99, 100])})",
            ),
            *(
                "count(LIST WHERE)",
                f"count(distinct [{ordered}] from LIST)",
                "sum([number] from LIST WHERE)",
            ),
        ],
        "text": ["lower(<text>)"],
        "date": [
            f"<date> {random.choice('+-')} {random.choice(SPANS)} {random.choice(['days', 'week'])}"
        ],
        "datetime": [
            f"<datetime> {random.choice('+-')} {random.choice(SPANS)} "
            f"{random.choice(['days', 'minutes'])}"
        ],
    }[kind] + [f"coalesce(<{kind}>, <{kind}>)"]
    forms += (
        [] if kind == "boolean" else [f"{random.choice(['min', 'max'])}([{kind}] from LIST WHERE)"]
    )
    form = (
        random.choice(forms)
        .replace("LIST", random.choice(lists))
        .replace("NOT", random.choice(["", "not"]))
    )
    return re.sub(
        r"([<\[])([a-z]{4,})[>\]]",
        lambda hole: expression(
            random,
            hole[2],
            depth - random.randint(1, 2),
            lists if hole[1] == "<" else ("lines", "tags", "tags"),
        ),
        form.replace("WHERE", random.choice(["", "where [boolean]"])),
    )


def record(random, fields):
    def value(field):
        if field.fields:
            return [record(random, field.fields) for _ in range(random.choice([0, 1, 2, 5]))]
        return random.choice(VALUES[field.type])

    return {field.name: None if random.random() < 0.15 else value(field) for field in fields}


def another_word(random, text):
    words = re.findall(r"'[^']*'|\w+|\S", text) or [""]
    words[random.randrange(len(words))] = random.choice(
        ["", random.choice(words), random.choice(WORDS.split())]
    )
    return " ".join(words)


def a_case(random):
    text = expression(random, "boolean", random.randint(1, 6))
    text = mutations.several(
        random, random.choice([another_word, mutations.of_text]), text, (0, 0, 1, 1, 2)
    )
    return text, [(record(random, FIELDS), record(random, INPUTS)) for _ in range(4)]


def check(case):
    text, records = case
    try:
        rule = Rule(text, Vocabulary(FIELDS, INPUTS))
    except Refusal as refusal:
        return refused(refusal)
    assert rule.canonical()
    rows = from_text(text, NAMES)
    assert sentence(rows, NAMES).startswith("A record matches when ")
    rewritten = Rule(to_text(rows, NAMES), Vocabulary(FIELDS, INPUTS))
    frames = [
        {name: [one[side][name] for one in records] for name in records[0][side]} for side in (1, 0)
    ]
    doubted = range(len(records))
    if not rule.walks_lists:
        doubted = in_doubt(rule.root, frames, len(records), CLOCK)
    for index, (values, inputs) in enumerate(records):
        assert index in doubted or rule.decide(values, inputs, CLOCK) == (False, False)
        answer, _ = rule.decide(values, inputs, CLOCK)
        assert rewritten.decide(values, inputs, CLOCK)[0] is answer, (
            "The builder changed its meaning."
        )
        if answer is not False:
            assert (
                0
                < len((rule.evidence if answer else rule.why_unknown)(values, inputs, CLOCK))
                <= 400
            )
    return {True: "matched", False: "not matched", None: "unknown"}[answer]


def test_rules(fuzz):
    reaches = ("matched", "not matched", "unknown", "refused")
    fuzz(mutations.cases(a_case), check, short=500, long=8_000, reaches=reaches)
