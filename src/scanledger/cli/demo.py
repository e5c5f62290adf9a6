"""`scanledger demo`."""

import os
import sys
from contextlib import suppress

from scanledger.local import installation
from scanledger.local.home import Home
from scanledger.local.processes import Child, Processes

_USERS = ("admin", "operator", "reviewer", "reviewer2", "auditor")
_GREETING = """Everything in it is sample data. Sign in as operator to run a scan, or as \
reviewer to decide on one:

{sign_ins}

The mail and webhooks that it sends can be seen at {receiver}
To try registering a spreadsheet, upload {home}/sources/suppliers.csv as admin.
Its state is in {home}. Set SCANLEDGER_HOME to that to use other commands with it."""


def run(port: int) -> int:
    home = Home(Home.default_path() / "demo")
    _keep_to_itself(home)
    ports: dict[str, int] = {}

    def choose_ports(processes: Processes) -> None:
        for name in ("billing", "receiver", "smtp"):
            ports[name] = _same_port_as_before(home, processes, name)
        os.environ["SCANLEDGER_SMTP_URL"] = f"smtp://127.0.0.1:{ports['smtp']}"
        os.environ.setdefault("SCANLEDGER_FILE_DROPS", "on")

    with suppress(KeyboardInterrupt), installation.prepared(home, port, choose_ports) as processes:
        api_key = home.secret("billing-key", 12)
        signing_key = "whsec_" + home.secret("signing-key", 16)
        arrivals = {"SIGNING_KEY": signing_key, "ARRIVALS_FILE": str(home.path / "arrivals.jsonl")}
        _start(processes, "billing", [ports["billing"]], {"BILLING_KEY": api_key})
        _start(processes, "receiver", [ports["receiver"], ports["smtp"]], arrivals)
        passwords = {name: home.secret(f"{name}-password", 6) for name in _USERS}
        billing = f"http://127.0.0.1:{ports['billing']}"
        receiver = f"http://127.0.0.1:{ports['receiver']}"
        # These need Django to be set up.
        from scanledger.demo import expenses, packs, payments, receivables, sample_actions, seed

        people = seed.plant_users(passwords)
        seed.plant(*people, billing, api_key, home.path / "sources")
        expenses.plant(*people, home.path / "sources")
        payments.plant(*people, home.path / "sources")
        sample_actions.plant(*people, receiver, ports["smtp"], signing_key)
        receivables.plant(*people, seed.actor("reviewer"), home.path / "sources")
        packs.plant(*people, seed.actor("reviewer"), home.path / "sources")
        sign_ins = "\n".join(f"  {name:<10} {password}" for name, password in passwords.items())
        installation.serve(
            home,
            processes,
            port,
            _GREETING.format(sign_ins=sign_ins, receiver=receiver, home=home.path),
        )
    return 0


def _keep_to_itself(home: Home) -> None:
    """Sample users must never reach a real database."""
    for name in ("DATABASE_URL", "REDIS_URL", "SCANLEDGER_SECRET_KEY"):
        os.environ.pop(name, None)
    os.environ["SCANLEDGER_HOME"] = str(home.path)
    needs = {
        "SCANLEDGER_FILE_ROOTS": str(home.path / "sources"),
        "SCANLEDGER_ALLOWED_NETWORKS": "127.0.0.0/8,::1/128",
    }
    for name, needed in needs.items():
        os.environ[name] = ",".join(filter(None, [needed, os.environ.get(name)]))


def _start(
    processes: Processes, module: str, ports: list[int], environment: dict[str, str]
) -> None:
    command = [sys.executable, "-P", "-m", f"scanledger.demo.{module}", *map(str, ports)]
    options = {"env": os.environ | environment}
    child = Child(f"The sample {module}", command, options=options, ports=ports)
    processes.start(child)
    processes.wait_until(child.name)


def _same_port_as_before(home: Home, processes: Processes, name: str) -> int:
    record = home.path / f"{name}-port"
    try:
        port = processes.reserve(int(record.read_text()))
    except OSError:  # This is the first start, or the port is taken.
        port = processes.reserve()
    home.write(record.name, str(port))
    return port
