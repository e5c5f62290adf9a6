"""Whatever a source sends is a typed value that can be stored, or a fault that says why not."""

import json
from decimal import Decimal
from urllib.parse import parse_qsl, unquote, urlsplit

from hypothesis import strategies as st

from scanloop.errors import Fault
from scanloop.net import templates
from scanloop.records.extraction import Extractor
from scanloop.records.fields import Field
from scanloop.records.jsondata import decode_reply, encode
from scanloop.records.values import hash_values, restore, stored
from scanloop.secrets import Secrets
from tests.fuzz import mutations
from tests.fuzz.refusals import assert_clear, refused

SECRETS = Secrets({"key": "sample key/4711"})
MOMENTS = [
    *(
        "2024-01-31",
        "20240131",
        "2024-W05-3",
        "31/01/2024",
        "31. 1. 2024",
        "Wed, 31st Jan 2024 9:00 pm GMT",
    ),
    *(
        "Sept 3, 2024 12:00:60",
        "2024-10-27 02:30",
        "0001-01-01T00:00+23:59",
        "9999-12-31T23:59:59.999999999-01",
    ),
    *(
        "0001-01-01 00:00",
        "9999-12-31 23:59",
        20240131,
        1706691600,
        "-62135596800",
        "253402300799999",
        "2024 31 +0100",
    ),
]
SPELLINGS = {
    "number": [
        "12.50",
        "-1,234.50",
        "1.234,5",
        "1 234",
        "1'234.5",
        "12,34,567",
        ",5",
        "\u22121e-7",
        "1e10000",
        7,
        0.1,
    ],
    "boolean": ["true", " No ", "1", 0, Decimal("1.0"), True],
    "text": ["a", 7, Decimal("7.0"), "sample key/4711"],
    "date": MOMENTS,
    "datetime": MOMENTS,
}
FORMATS = [
    None,
    None,
    None,
    None,
    "epoch",
    "epoch_ms",
    "%d/%m/%Y",
    "%Y%m%d",
    "%Y %j %z",
    "%G-W%V-%u",
    "%c",
]
PIECES = [*"0123456789" * 4, *"+-.,:/ eETZW", *mutations.TEXTS]
LINE = [
    {"name": "price", "type": "number"},
    {"name": "tag", "type": "text", "path": "tags.0", "optional": True},
]
FIELDS = [
    Field(name="name", type="text", path="buyer.name"),
    Field(name="paid", type="boolean", nullable=True),
    Field(name="due", type="date"),
    Field(name="seen", type="datetime", format="epoch"),
    Field.parse({"name": "lines", "type": "list", "fields": LINE}),
]
RECORD = {"buyer": {"name": "Zoë"}, "paid": None, "due": "2024-01-31", "seen": 1706691600}
RECORD["lines"] = [{"price": Decimal("2.50"), "tags": ["a"]}, {"price": "1,234.5"}]


def extracted(fields, record, secrets=None):
    values, fault = Extractor(fields, secrets).extract(record)
    assert hash_values(restore(stored(values), fields)) == hash_values(values), (
        "It does not survive being stored."
    )
    assert fault or len(values) == len(fields)
    return refused(fault) if fault else "answered"


def a_value(random):
    kind = random.choice(list(SPELLINGS))
    keys = {"decimal_mark": random.choice([None, ".", ","])} if kind == "number" else {}
    if kind.startswith("date"):
        keys = {
            "format": random.choice(FORMATS),
            "timezone": random.choice([None, "Europe/Paris", "Pacific/Apia"]),
        }
    raw = random.choice(SPELLINGS[kind]) if random.random() < 0.85 else mutations.any_json(random)
    if isinstance(raw, str):
        raw = mutations.several(
            random, lambda random, text: mutations.of_text(random, text, PIECES), raw
        )
    return Field(name="x", type=kind, **keys), raw, random.choice([None, SECRETS])


def test_numbers_dates_and_booleans(fuzz):
    fuzz(
        mutations.cases(a_value),
        lambda case: extracted([case[0]], {"x": case[1]}, case[2]),
        short=800,
        long=15_000,
    )


def a_reply(random):
    if random.random() < 0.6:
        return encode(mutations.several(random, mutations.of_json, RECORD))
    return mutations.several(random, mutations.of_bytes, encode(RECORD))


def test_replies(fuzz):
    def check(reply):
        try:
            record = decode_reply(reply)
        except Fault as fault:
            refused(fault)
            return "not JSON"
        assert record == json.loads(reply, parse_float=Decimal, parse_int=Decimal), (
            "Another parser disagrees."
        )
        return extracted(FIELDS, record)

    fuzz(
        mutations.cases(a_reply),
        check,
        short=400,
        long=8_000,
        reaches=("answered", "refused", "not JSON"),
    )


def test_an_id_stays_one_value_in_an_address_and_a_body(fuzz):
    url = templates.UrlTemplate(
        "https://source.invalid/accounts/{id}/latest?of={id}&key={secret.key}", SECRETS
    )
    body = templates.json_filler({"of": ["{id}", 1]}, SECRETS)

    def check(item_id):
        assert json.loads(encode(body(item_id, []))) == {"of": [item_id, 1]}
        try:
            parts = urlsplit(url.fill(item_id, []))
        except Fault as fault:
            return refused(fault)
        assert [unquote(step) for step in parts.path.split("/")] == [
            "",
            "accounts",
            item_id,
            "latest",
        ]
        assert ".." not in unquote(parts.path).replace("\\", "/").split("/")
        assert parse_qsl(parts.query) == [("of", item_id), ("key", SECRETS["key"])]
        return "answered"

    pieces = (
        st.sampled_from(["..", "/", "\\"])
        | st.sampled_from(mutations.TEXTS[1:])
        | st.text(min_size=1)
    )
    fuzz(st.lists(pieces, min_size=1, max_size=4).map("".join), check, short=150, long=2_000)


def test_an_address_that_is_accepted_has_one_host_for_every_id(fuzz):
    """Addresses are only parsed here."""
    valid = [
        "https://me:{secret.key}@source.invalid:8443/a/{id.0}/{id.1}?q={id}",
        "http://source.invalid/{id}",
    ]

    def check(url):
        try:
            origin = templates.check_url(url)
        except ValueError as error:
            assert_clear(str(error))
            return "refused"
        secrets = Secrets(dict.fromkeys(templates.REFERENCE.findall(url), "a/b@c"))
        filled = templates.UrlTemplate(url, secrets).fill("@other", ["@other"] * 100)
        assert templates.origin_of(filled) == origin
        return "answered"

    addresses = mutations.cases(
        lambda random: mutations.several(random, mutations.of_text, random.choice(valid))
    )
    fuzz(addresses, check, short=400, long=8_000)
