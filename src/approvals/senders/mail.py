"""The `email` kind: one plain-text mail for each item, over SMTP."""

import asyncio
import re
import smtplib
import socket
import ssl
from collections.abc import Sequence
from contextlib import suppress
from email.charset import QP, Charset
from email.header import Header
from email.message import Message
from email.utils import formataddr, formatdate, getaddresses, parseaddr
from typing import Any, Literal

import pydantic
from django import forms
from pydantic import field_validator

from approvals.placeholders import PLACEHOLDER, Filler, HeldBack
from approvals.senders.base import (
    Arrived,
    Line,
    NotSent,
    Payload,
    Result,
    Sender,
    SenderConfig,
    Unknown,
)
from approvals.senders.explanations import safe_to_show
from approvals.senders.payload_forms import FixedKeysForm
from scanbase.web.forms import CODE
from scanbase.web.schema_fields import Lines
from scanloop.errors import Fault, Problems
from scanloop.net.guard import Address, Guard
from scanloop.records.documents import Document
from scanloop.records.values import one_line

PASSWORD = "password"
_NOT_SIGNED_IN = (530, 534, 535, 538)
# Enhanced codes (RFC 3463) for the sender's address, a sign-in, and a quota for the day. Many
# servers put off such a refusal until a recipient is named.
_ABOUT_THE_ACCOUNT = re.compile(r"5\.(1\.[78]|4\.5|7\.(8|9|1[0134]|57))\b")
_ABOUT_THE_SENDER = re.compile(
    r"sender address rejected|client host rejected|relay(ing| access) denied|unable to relay",
    re.IGNORECASE,
)
_CLOSING = 421  # A server may say it at any moment, so it is no verdict on a mail.
# One bare address.
# It leaves out quoting and source routes (% and !), which can send mail somewhere else.
_ADDRESS = re.compile(
    r"[\w#$&'*+/=^`{|}~-]+(\.[\w#$&'*+/=^`{|}~-]+)*@[A-Za-z0-9-]+(\.[A-Za-z0-9-]+)+", re.ASCII
)
_CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f]")
_TEXT = Charset("utf-8")
_TEXT.body_encoding = QP


def _is_address(text: str) -> bool:
    return len(text) <= 254 and bool(_ADDRESS.fullmatch(text))


def _fits_a_line(value: str) -> str:
    if _CONTROLS.search(value) or value.splitlines() != [value]:
        raise ValueError(
            "has a line break or a control character, so it cannot go in a mail's header"
        )
    return value


def _fits_a_body(value: str) -> str:
    value = value.replace("\r\n", "\n")
    if _CONTROLS.search(value):
        raise ValueError("has a control character, so it cannot go in a mail")
    return value


class MailTemplate(Document):
    to: str = pydantic.Field(min_length=1)
    subject: str = pydantic.Field(min_length=1)
    body: str = pydantic.Field(min_length=1)


class MailForm(FixedKeysForm):
    def fields(self) -> dict[str, forms.Field]:
        return {
            "to": forms.CharField(label="Recipient", widget=forms.TextInput(CODE)),
            "subject": forms.CharField(label="Subject"),
            "body": Lines(label="Text", widget=forms.Textarea({"rows": 6})),
        }


class MailConfig(SenderConfig):
    host: str = pydantic.Field(title="SMTP server", examples=["smtp.example.com"])
    port: int = pydantic.Field(587, ge=1, le=65535, title="Port")
    security: Literal["starttls", "tls", "none"] = pydantic.Field(
        "starttls",
        title="Encryption",
        description="Usually starttls on port 587, or tls on port 465.",
    )
    username: str | None = pydantic.Field(
        None,
        title="User name",
        description="If the server needs one, also give a secret called password.",
    )
    sender: str = pydantic.Field(
        title="Sender", examples=["Billing <billing@example.com>"], max_length=300
    )
    timeout_seconds: float = pydantic.Field(30, gt=0, le=120, title="Timeout, in seconds")

    @field_validator("host")
    @classmethod
    def _bare_host(cls, host: str) -> str:
        if not re.fullmatch(r"[\w.-]{1,253}|[0-9a-fA-F.]*(:[0-9a-fA-F.]*){2,7}", host, re.ASCII):
            raise ValueError("Give only the server's name, such as smtp.example.com.")
        return host

    @field_validator("sender")
    @classmethod
    def _one_sender(cls, sender: str) -> str:
        if not (
            sender.isprintable()
            and len(getaddresses([sender])) == 1
            and _is_address(parseaddr(sender)[1])
        ):
            raise ValueError(
                "Give one address, as in billing@example.com or Billing <billing@example.com>."
            )
        return sender

    def destinations(self) -> set[str]:
        return {f"{self.security}://{self.host}:{self.port}"}

    def secret_names(self) -> set[str]:
        return {PASSWORD} if self.username else set()

    def check_reach(self, guard: Guard) -> None:
        guard.check_literal(self.host)

    def check_template(self, template: dict[str, Any]) -> None:
        problems = Problems()
        with problems.noting():
            MailTemplate.parse(template, "payload")
        texts = {key: text for key, text in template.items() if isinstance(text, str) and text}
        to = texts.get("to")
        if to and not (PLACEHOLDER.search(to) or _is_address(to.strip())):
            problems.add("Give one address, or a placeholder such as {values.email}.", "payload.to")
        for key, fits in (("subject", _fits_a_line), ("body", _fits_a_body)):
            try:
                if key in texts:
                    fits(texts[key])
            except ValueError as error:
                problems.add(f"This {error}.", f"payload.{key}")
        problems.refuse_if_any()

    def compose(self, template: dict[str, Any], fill: Filler) -> Payload:
        to = fill.text(template["to"]).strip()
        if not _is_address(to):
            raise HeldBack(f"The recipient {one_line(to, 80)!r} is not one plain address.")
        subject = fill.text(template["subject"], _fits_a_line)
        body = fill.text(template["body"], _fits_a_body)
        return {"from": self.sender, "to": to, "subject": subject.strip(), "text": body}


def _message(payload: Payload, key: str) -> bytes:
    name, sender = parseaddr(payload["from"])
    subject = payload["subject"]
    message = Message()
    message["From"] = formataddr((name, sender))
    message["To"] = payload["to"]
    message["Date"] = formatdate()
    # Text that looks like an encoded word is itself encoded,
    # or the reader's program would decode it.
    plain = subject.isascii() and "=?" not in subject and len(subject) < 70
    if not plain:
        subject = Header(subject, "utf-8", header_name="Subject")
    message["Subject"] = subject
    message["Message-ID"] = f"<{key}@{sender.rpartition('@')[2]}>"
    message["Auto-Submitted"] = "auto-generated"
    message.set_payload(payload["text"], _TEXT)
    return message.as_bytes(policy=message.policy.clone(linesep="\r\n", mangle_from_=False))


class _Pinned(smtplib.SMTP):
    """Connects to an address that the guard passed, and checks the certificate against the name."""

    def __init__(self, config: MailConfig, addresses: Sequence[Address]) -> None:
        self._config = config
        self._addresses = addresses
        domain = parseaddr(config.sender)[1].rpartition("@")[2]
        super().__init__(config.host, config.port, domain, config.timeout_seconds)

    def _get_socket(self, host: str, port: int, timeout: float) -> socket.socket:
        for address in self._addresses[:-1]:
            with suppress(OSError):
                return self._connect_to(address)
        return self._connect_to(self._addresses[-1])

    def _connect_to(self, address: Address) -> socket.socket:
        config = self._config
        plain = socket.create_connection((str(address), config.port), config.timeout_seconds)
        if config.security != "tls":
            return plain
        return ssl.create_default_context().wrap_socket(plain, server_hostname=config.host)


def _expect_ok(code: int, text: bytes) -> None:
    if code not in (250, 251):
        raise smtplib.SMTPResponseException(code, text)


class MailSender(Sender[MailConfig]):
    title = "Email"
    blurb = "A plain-text mail for each item, through an SMTP server."
    config_model = MailConfig
    payload_form = MailForm
    payload_help = "An object with the text keys to, subject and body."

    @classmethod
    def preview(cls, payload: Payload) -> list[Line]:
        return [
            Line("From:", payload["from"]),
            Line("To:", payload["to"]),
            Line("Subject:", payload["subject"]),
            Line(),
            Line(text=payload["text"]),
        ]

    async def send(self, payload: Payload, key: str) -> Result:
        try:
            addresses = await self.guard.addresses(self.config.host)
        except Fault as fault:
            return NotSent(fault.reason, fault.retryable)
        return await asyncio.to_thread(self._send, addresses[:3], payload, _message(payload, key))

    def _send(self, addresses: Sequence[Address], payload: Payload, message: bytes) -> Result:
        server = None
        named_a_recipient = False
        handing_over = False
        try:
            server = _Pinned(self.config, addresses)
            self._greet(server)
            _expect_ok(*server.mail(parseaddr(payload["from"])[1]))
            named_a_recipient = True
            _expect_ok(*server.rcpt(payload["to"]))
            handing_over = True
            return self._verdict(*server.data(message))
        except smtplib.SMTPResponseException as error:
            # SMTPDataError refuses the command. Any other is for an answer too long to read.
            if handing_over and not isinstance(error, smtplib.SMTPDataError):
                return Unknown("The mail was handed over, and the answer could not be read.")
            return self._refused(error.smtp_code, error.smtp_error, named_a_recipient)
        except ssl.SSLCertVerificationError:
            return NotSent(f"The TLS certificate of {self.config.host} is not trusted.")
        except (smtplib.SMTPNotSupportedError, UnicodeError):
            return NotSent(
                "The mail server does not take this encryption or sign-in. "
                "Check the action's settings."
            )
        except OSError:
            if handing_over:
                return Unknown("The mail was handed over, and the server did not answer.")
            return NotSent(
                f"Could not talk to {self.config.host} on port {self.config.port}.", retryable=True
            )
        finally:
            if server:
                with suppress(OSError):
                    server.putcmd("quit")
                server.close()

    def _greet(self, server: smtplib.SMTP) -> None:
        if self.config.security == "starttls":
            server.starttls(context=ssl.create_default_context())
        server.ehlo_or_helo_if_needed()
        if self.config.username:
            # As AUTH PLAIN encodes it, since a server may quote the command that it refuses.
            self.secrets.hide(f"\0{self.config.username}\0{self.secrets[PASSWORD]}")
            server.login(self.config.username, self.secrets[PASSWORD])

    def _verdict(self, code: int, text: bytes) -> Result:
        """Of the answer to the whole mail."""
        if code == 250:
            return Arrived("The mail server accepted it.")
        if 400 <= code < 600 and code != _CLOSING:
            return self._refused(code, text, named_a_recipient=True)
        return Unknown(self._note(code, text))

    def _refused(self, code: int, text: bytes | str, named_a_recipient: bool) -> NotSent:
        """One that concerns the whole account fails no item: delivery waits for a cure."""
        note = self._note(code, text)
        is_about_the_account = (
            not named_a_recipient
            or code in _NOT_SIGNED_IN
            or _ABOUT_THE_ACCOUNT.search(note)
            or _ABOUT_THE_SENDER.search(note)
        )
        if code >= 500 and is_about_the_account:
            advice = "That concerns the whole account. An administrator should check the action."
            return NotSent(f"{note} {advice}", retryable=True)
        return NotSent(note, retryable=400 <= code < 500)

    def _note(self, code: int, text: bytes | str) -> str:
        words = text.decode(errors="replace") if isinstance(text, bytes) else text
        return f"The mail server answered {code}: {safe_to_show(words, self.secrets)}"
