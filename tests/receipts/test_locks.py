import os
import signal
import subprocess
import sys

import psycopg
from django.db import transaction

from receipts import ledger
from tests.support.servers import eventually

_WAITER = """
import django
django.setup()
from django.db import transaction
from receipts import ledger
with transaction.atomic():
    ledger.lock()
"""


def test_a_process_that_freezes_while_it_waits_for_the_ledger_leaves_the_queue(site):
    def waiting():
        return watcher.execute(
            "SELECT FROM pg_locks WHERE locktype = 'advisory' AND NOT granted"
        ).rowcount

    with (
        psycopg.connect(os.environ["DATABASE_URL"], autocommit=True) as watcher,
        transaction.atomic(),
    ):
        ledger.lock()
        waiter = subprocess.Popen([sys.executable, "-c", _WAITER])
        try:
            eventually(waiting)
            waiter.send_signal(signal.SIGSTOP)
            eventually(lambda: not waiting())
        finally:
            waiter.send_signal(signal.SIGCONT)
    assert waiter.wait() == 0
