"""A sample billing API on loopback: 40 accounts, with due dates that keep their distance from
today.
"""

import json
import os
import sys
import time
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from random import Random
from typing import Any

ACCOUNT_IDS = [f"A-{number}" for number in range(1001, 1041)]
# Days past due of an unpaid invoice.
# A-1019 is exactly on the sample contract's threshold, and A-1026 is closed.
UNPAID = {
    "A-1004": 47,
    "A-1009": 12,
    "A-1012": 93,
    "A-1019": 30,
    "A-1023": 31,
    "A-1026": 120,
    "A-1037": 58,
}
CLOSED = "A-1026"
MISSING_FIELD = "A-1015"
MALFORMED = "A-1029"
SILENT = "A-1033"
_PLACES = ("Harbour", "Orchard", "Summit", "Meadow", "Canal", "Granite", "Lantern", "Juniper")
_TRADES = ("Bakery", "Freight", "Printworks", "Dental", "Cycles")


def account(account_id: str) -> dict[str, Any]:
    random = Random(account_id)
    index = ACCOUNT_IDS.index(account_id)
    today = datetime.now(UTC).date()

    def invoice(days_past_due: int, paid: bool) -> dict[str, Any]:
        due = today - timedelta(days=days_past_due)
        paid_on = str(due - timedelta(days=random.randint(0, 9))) if paid else None
        return {
            "due_date": str(due),
            "paid_on": paid_on,
            "amount": f"{random.randint(9_000, 480_000) / 100:.2f}",
        }

    invoices = [invoice(days + random.randint(0, 9), paid=True) for days in (200, 160, 130)]
    if account_id in UNPAID:
        invoices.append(invoice(UNPAID[account_id], paid=False))
    record = {
        "id": account_id,
        "name": f"{_PLACES[index % 8]} {_TRADES[index % 5]}",
        "status": "closed" if account_id == CLOSED else "active",
        "plan": random.choice(("starter", "team", "enterprise")),
        "balance": invoices[-1]["amount"] if account_id in UNPAID else "0.00",
        "email": f"{account_id.lower()}@example.com",
        # Never registered, so it is never seen.
        "bank_account": f"SAMPLE-{random.randint(10**7, 10**8)}",
        "invoices": invoices,
    }
    if account_id == MISSING_FIELD:
        del record["status"]
    return record


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self) -> None:
        account_id = self.path.removeprefix("/accounts/")
        if self.headers["Authorization"] != f"Bearer {os.environ['BILLING_KEY']}":
            self.reply(401, '{"error": "wrong key"}')
        elif self.path == "/accounts":
            self.reply(200, json.dumps({"accounts": [{"id": listed} for listed in ACCOUNT_IDS]}))
        elif account_id not in ACCOUNT_IDS:
            self.reply(404, '{"error": "no such account"}')
        elif account_id == MALFORMED:
            self.reply(200, "<html><h1>Down for maintenance</h1></html>")
        elif account_id == SILENT:
            time.sleep(60)
            self.close_connection = True
        else:
            self.reply(200, json.dumps(account(account_id)))

    def reply(self, status: int, text: str) -> None:
        with suppress(ConnectionError):
            self.send_response(status)
            self.send_header("Content-Length", str(len(text)))
            self.end_headers()
            self.wfile.write(text.encode())

    def log_message(self, format: str, *args: Any) -> None:
        pass


class Server(ThreadingHTTPServer):
    request_queue_size = 128


if __name__ == "__main__":
    Server(("127.0.0.1", int(sys.argv[1])), Handler).serve_forever()
