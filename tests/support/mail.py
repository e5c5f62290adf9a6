"""A real SMTP server on loopback."""

import asyncio
import ssl
import threading
from datetime import UTC, datetime, timedelta
from email import message_from_bytes, policy
from ipaddress import ip_address

import pytest
from aiosmtpd.controller import Controller
from cryptography import x509
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat

from scanledger.local.processes import free_port


class Mailbox:
    """A mail server's answers can be set ahead of time.

    `refusals` holds the answers to give in turn, by recipient, and `verdicts` those to whole mails.
    With `stalls` set, a mail is kept unanswered.
    """

    def __init__(self, **options):
        self.port = free_port()
        self.controller = Controller(
            self, hostname="127.0.0.1", port=self.port, server_hostname="test", **options
        )
        self.clear()

    def clear(self):
        self.mails, self.refusals, self.stalls = [], {}, threading.Event()
        self.verdicts = []

    def __enter__(self):
        self.controller.start()
        return self

    def __exit__(self, *_):
        self.controller.stop()

    async def handle_RCPT(self, server, session, envelope, address, options):
        answers = self.refusals.get(address)
        if answers:
            return answers.pop(0)
        envelope.rcpt_tos.append(address)
        return "250 OK"

    async def handle_DATA(self, server, session, envelope):
        mail = message_from_bytes(envelope.content.replace(b"\r\n", b"\n"), policy=policy.default)
        mail.recipients = envelope.rcpt_tos
        self.mails.append(mail)
        while self.stalls.is_set():
            await asyncio.sleep(0.05)
        return self.verdicts.pop(0) if self.verdicts else "250 OK"

    def to(self):
        return sorted(address for mail in self.mails for address in mail.recipients)


@pytest.fixture(scope="session")
def mail_server():
    with Mailbox() as mailbox:
        yield mailbox


@pytest.fixture
def mailbox(mail_server):
    mail_server.clear()
    yield mail_server
    mail_server.stalls.clear()


@pytest.fixture
def certificate(tmp_path):
    """A server's TLS context for 127.0.0.1, and the file of its self-signed certificate."""
    key, name = ec.generate_private_key(ec.SECP256R1()), x509.Name.from_rfc4514_string("CN=Sample")
    moment = datetime.now(UTC)
    builder = x509.CertificateBuilder(
        name, name, key.public_key(), 1, moment - timedelta(1), moment + timedelta(1)
    )
    builder = builder.add_extension(
        x509.SubjectAlternativeName([x509.IPAddress(ip_address("127.0.0.1"))]), False
    )
    private = key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption())
    file = tmp_path / "server.pem"
    file.write_bytes(builder.sign(key, SHA256()).public_bytes(Encoding.PEM) + private)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(file)
    return context, file
