"""`scanledger demo`."""

import os
import sys
from contextlib import suppress
from importlib import import_module

from scanledger.accounts.roles import ROLES
from scanledger.demo import orders
from scanledger.local import installation
from scanledger.local.home import Home
from scanledger.local.processes import Child, free_port

_GREETING = """Everything in it is sample data. Sign in as operator to run a scan:

{sign_ins}

Its state is in {home}. Set SCANLEDGER_HOME to that to use other commands with it."""


def run(port: int) -> int:
    home = Home(Home.default_path() / "demo")
    for name in (
        "DATABASE_URL",
        "REDIS_URL",
        "SCANLEDGER_SECRET_KEY",
    ):  # Sample users must never reach a real database.
        os.environ.pop(name, None)
    sources = home.path / "sources"
    os.environ["SCANLEDGER_HOME"] = str(home.path)
    for name, needed in (
        ("SCANLEDGER_FILE_ROOTS", str(sources)),
        ("SCANLEDGER_ALLOWED_NETWORKS", "127.0.0.0/8,::1/128"),
    ):
        os.environ[name] = ",".join(filter(None, [needed, os.environ.get(name)]))
    with suppress(KeyboardInterrupt), installation.prepared(home, port) as processes:
        api_port, api_key = _same_port_as_before(home), home.secret("billing-key", 12)
        command = [sys.executable, "-P", "-m", "scanledger.demo.billing", str(api_port)]
        processes.start(
            Child("The sample billing API", command, options={"env": os.environ | {"BILLING_KEY": api_key}})
        )
        passwords = {role: home.secret(f"{role}-password", 6) for role in ROLES}
        seed = import_module("scanledger.demo.seed")  # It needs Django to be set up.
        seed.plant(passwords, f"http://127.0.0.1:{api_port}", api_key, orders.create(sources))
        sign_ins = "\n".join(f"  {role:<10} {password}" for role, password in passwords.items())
        installation.serve(home, processes, port, _GREETING.format(sign_ins=sign_ins, home=home.path))
    return 0


def _same_port_as_before(home: Home) -> int:
    record = home.path / "billing-port"
    port = free_port(int(record.read_text()) if record.exists() else 0)
    home.write(record.name, str(port))
    return port
