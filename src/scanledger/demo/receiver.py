"""A sample mailbox and webhook receiver on loopback, with one page that shows what has arrived."""

import json
import os
import sys
from datetime import UTC, datetime
from email import message_from_bytes, policy
from html import escape
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

from aiosmtpd.controller import Controller
from standardwebhooks.webhooks import Webhook, WebhookVerificationError

_PAGE = """<!doctype html><html lang="en"><meta charset="utf-8"><meta name="viewport" \
content="width=device-width">
<meta name="color-scheme" content="light dark"><title>Sample receiver</title>
<style>body {{ max-width: 46rem; margin: 2rem auto; padding: 0 1rem; font: 15px/1.5 \
system-ui, sans-serif }}
article {{ margin: 1rem 0; padding: 0 1rem; border: 1px solid #8886; border-radius: 8px }}
h2 {{ font-size: 1rem }} pre {{ white-space: pre-wrap; overflow-wrap: anywhere }}</style>
<main><h1>Sample receiver</h1><p>The mail and webhooks that the demo has sent, newest \
first. None leaves this machine.
<a href="/">Reload</a></p>{}</main></html>"""


def _log() -> Path:
    return Path(os.environ["ARRIVALS_FILE"])


def _keep(title: str, text: str) -> None:
    with _log().open("a") as log:
        log.write(json.dumps([f"{datetime.now(UTC):%d %b %H:%M:%S} UTC", title, text]) + "\n")


class Mailbox:
    async def handle_DATA(self, server: Any, session: Any, envelope: Any) -> str:
        mail = message_from_bytes(envelope.content, policy=policy.default)
        _keep(f"Mail to {mail['To']}", f"Subject: {mail['Subject']}\n\n{mail.get_content()}")
        return "250 OK"


class Handler(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        try:
            Webhook(os.environ["SIGNING_KEY"]).verify(body, dict(self.headers), json_parse=False)
        except WebhookVerificationError:
            self.send_error(401)
            return
        _keep(
            f"Webhook to {self.path}, signature verified",
            f"webhook-id: {self.headers['webhook-id']}\n\n{body.decode()}",
        )
        if self.path == "/tickets":
            self._answer_with_a_ticket()
        else:
            self.send_response(204)
            self.end_headers()

    def _answer_with_a_ticket(self) -> None:
        key = f"SAMPLE-{self.headers['webhook-id'][:4].upper()}"
        self.send_response(201)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        ticket = {"key": key, "url": f"http://{self.headers['Host']}/#{key}"}
        self.wfile.write(json.dumps(ticket).encode())

    def do_GET(self) -> None:
        arrivals = map(json.loads, reversed(_log().read_text().splitlines()[-500:]))
        article = "<article><h2>{1}</h2><pre>{2}</pre><p>{0}</p></article>"
        listed = "".join(article.format(*map(escape, arrival)) for arrival in arrivals)
        self.send_response(200)
        self.send_header("Content-Type", "text/html; charset=utf-8")
        self.end_headers()
        self.wfile.write(_PAGE.format(listed or "<p>Nothing has arrived yet.</p>").encode())

    def log_message(self, format: str, *args: Any) -> None:
        pass


if __name__ == "__main__":
    _log().touch()
    Controller(
        Mailbox(), hostname="127.0.0.1", port=int(sys.argv[2]), server_hostname="sample.invalid"
    ).start()
    ThreadingHTTPServer(("127.0.0.1", int(sys.argv[1])), Handler).serve_forever()
