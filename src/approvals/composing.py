"""From matches and a template to each exact payload. Nothing here is stored."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from approvals.grouping import Grouping, as_json, values_of_group
from approvals.models import ActionVersion, Request, Send, SendState
from approvals.models.sends import key_of
from approvals.placeholders import (
    OF_A_GROUP,
    PLACEHOLDER,
    Filler,
    HeldBack,
    check_names,
    names_for,
    names_in,
    values_of,
)
from receipts.models import Receipt
from receipts.proofs import sha256
from scanloop.errors import Problems, Refusal, suggest
from scanloop.net.templates import strings_in
from scanloop.records.jsondata import encode
from scanloop.records.outcomes import Matched
from scanloop.secrets import REFERENCE

MAX_TEMPLATE_BYTES = 20_000
MAX_PAYLOAD_BYTES = 64 * 1024
MAX_TOTAL_BYTES = 100 * 1024 * 1024
MAX_IN_A_MESSAGE = 1_000


class Composer:
    """Raises Refusal, with all that does not fit the receipt in the template or the action."""

    def __init__(
        self,
        receipt: Receipt,
        version: ActionVersion,
        template: dict[str, Any],
        grouping: Grouping | None = None,
    ) -> None:
        self.receipt = receipt
        self.version = version
        self.template = template
        self.template_json = encode(template).decode()
        self.grouping = grouping
        self.grouping_json = as_json(grouping)
        self._config = version.definition.settings
        self._parameters = receipt.parameters
        if len(self.template_json) > MAX_TEMPLATE_BYTES:
            raise Refusal(
                f"The template is longer than the limit of {MAX_TEMPLATE_BYTES:,} characters.",
                "payload",
            )
        self._used = names_in([*self._config.templates(), *strings_in(template)])
        self._check()

    @classmethod
    def of(cls, request: Request, receipt: Receipt) -> "Composer":
        return cls(receipt, request.action_version, request.template, request.grouping)

    def _check(self) -> None:
        problems = Problems()
        known = names_for(self.receipt.judge)
        if REFERENCE.search(self.template_json + self.grouping_json):
            problems.add(
                "A payload cannot hold a secret. Only the action's address and headers can.",
                "payload",
            )
        if any(map(PLACEHOLDER.search, _keys_in(self.template))):
            problems.add("A placeholder can fill a value, but not a name. Move it.", "payload")
        with problems.noting():
            self._config.check_template(self.template)
        if self.grouping:
            self._check_grouping(self.grouping, known, problems)
            known += OF_A_GROUP
        with problems.noting():
            check_names(self._config.templates(), known, "The action", "action")
        for key, part in self.template.items():
            with problems.noting():
                check_names(strings_in(part), known, "The payload", f"payload.{key}")
        problems.refuse_if_any()

    def _check_grouping(self, grouping: Grouping, known: list[str], problems: Problems) -> None:
        choices = groupable(known)
        if grouping.by not in choices:
            advice = suggest(grouping.by, choices)
            problems.add(f"This receipt holds no {grouping.by!r:.80}. {advice}", "group.by")
        with problems.noting():
            check_names([grouping.line], known, "The line", "group.line")
        if "items" not in self._used:
            problems.add(
                "Put {items} in the payload, where a group's items are listed.", "group.by"
            )

    def _values(self, item: Matched) -> dict[str, Any]:
        return values_of(self.receipt.tool_name, item, self._parameters)

    def _payload(self, values: dict[str, Any]) -> str:
        """Raises HeldBack."""
        payload = encode(self._config.compose(self.template, Filler(values)))
        if len(payload) > MAX_PAYLOAD_BYTES:
            raise HeldBack(f"Its payload is larger than the limit of {MAX_PAYLOAD_BYTES >> 10} kB.")
        return payload.decode()

    def would_send_the_same(self, send: Send, approved: Matched, now: Matched) -> bool:
        """Whether the item as it is now leaves its approved message the same. Raises HeldBack."""
        if self.grouping is None:
            return self._payload(self._values(now)) == send.payload
        used = {*self._used, self.grouping.by, *names_in([self.grouping.line])}
        before = self._values(approved)
        after = self._values(now)
        return all(before.get(name) == after.get(name) for name in used)

    @property
    def mark(self) -> str:
        """It changes with anything but the items that would change a payload."""
        return sha256(f"{self.version.pk} {self.template_json}{self.grouping_json}")

    def draft(self, matches: Iterable[Matched]) -> list[Send]:
        """One for each match, in the same order. It keeps no match once it has gone through it."""
        sends: list[Send] = []

        def pair(item: Matched) -> tuple[Send, dict[str, Any]]:
            sends.append(self._blank(item))
            return sends[-1], self._values(item)

        pairs = map(pair, matches)
        size = 0
        for send in self._grouped(self.grouping, pairs) if self.grouping else self._alone(pairs):
            size += len(send.payload or "")
            if size > MAX_TOTAL_BYTES:
                raise Refusal(
                    f"The payloads pass the limit of {MAX_TOTAL_BYTES >> 20} MB in all. "
                    "Choose fewer items."
                )
        return sends

    def _blank(self, item: Matched) -> Send:
        return Send(
            action_id=self.version.action_id,
            position=item.position,
            label=item.label,
            item_id=item.item_id,
            item_key=key_of(item.item_id),
            state=SendState.PROPOSED,
            group_size=1,
        )

    def _alone(self, pairs: Iterator[tuple[Send, dict[str, Any]]]) -> Iterator[Send]:
        """Fills each in, and gives it."""
        for send, values in pairs:
            try:
                send.payload = self._payload(values)
            except HeldBack as cause:
                _hold(send, cause)
            yield send

    def _grouped(
        self, grouping: Grouping, pairs: Iterator[tuple[Send, dict[str, Any]]]
    ) -> Iterator[Send]:
        """Fills each in, and gives the first of each group."""
        groups = defaultdict(list)
        for send, values in pairs:
            try:
                line = grouping.line_for(values)
                send.group_value = grouping.value_for(values)
                used = {name: values[name] for name in self._used if name in values}
                groups[send.group_value].append((send, used, line))
            except HeldBack as cause:
                _hold(send, cause)
        for members in groups.values():
            sends, every_values, lines = zip(*members, strict=True)
            try:
                self._join(sends, self._message(every_values, lines))
            except HeldBack as cause:
                for send in sends:
                    _hold(send, cause)
            yield sends[0]

    def _message(self, members: Sequence[dict[str, Any]], lines: Sequence[str]) -> str:
        if len(members) > MAX_IN_A_MESSAGE:
            raise HeldBack(
                f"Its group has more than the {MAX_IN_A_MESSAGE:,} that a message lists."
            )
        return self._payload(values_of_group(members, lines, self._used))

    @staticmethod
    def _join(sends: Sequence[Send], payload: str) -> None:
        """The first carries the message. The others name it, so the hash covers who is in which."""
        lead, *others = sends
        lead.payload = payload
        lead.group_size = len(sends)
        for send in others:
            send.lead_id = lead.pk
            send.payload = encode({"listed_with": lead.item_id}).decode()


def groupable(names: list[str]) -> list[str]:
    return [name for name in names if name.startswith(("values.", "inputs."))]


def _hold(send: Send, cause: HeldBack) -> None:
    send.state = SendState.HELD
    send.note = str(cause)


def _keys_in(value: Any) -> Iterator[str]:
    if isinstance(value, dict):
        yield from value
        yield from _keys_in(list(value.values()))
    elif isinstance(value, list):
        for inner in value:
            yield from _keys_in(inner)
