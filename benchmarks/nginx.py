"""nginx on loopback, as a JSON API that costs almost nothing. One account in ten is overdue."""

import os
import shutil
import socket
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from scanledger.local.processes import free_port

_CONFIG = """
daemon off; master_process off; pid nginx.pid; error_log stderr;
events { worker_connections 1024; }
http {
    access_log off; keepalive_requests 10000000; default_type application/json;
    client_body_temp_path .; proxy_temp_path .; fastcgi_temp_path .;
    uwsgi_temp_path .; scgi_temp_path .;
    map $uri $days { ~7$ 45; default 3; }
    server {
        listen 127.0.0.1:PORT;
        location = /hook { return 204; }
        location ~ ^/accounts/([0-9]+)$ {
            return 200 '{"id": "$1", "name": "Sample account $1", "status": "active", \
"days_overdue": $days,
                         "balance": "$1.50", "plan": "team", "email": "account$1@example.com"}';
        }
    }
}
"""


@contextmanager
def running_nginx(folder: Path) -> Iterator[str]:
    """Gives its address."""
    program = shutil.which("nginx", path=os.environ["PATH"] + ":/usr/sbin")
    if program is None:
        raise SystemExit(
            "The benchmarks need nginx. Install it, as with: apt-get install nginx-light"
        )
    port = free_port()
    (folder / "nginx.conf").write_text(_CONFIG.replace("PORT", str(port)))
    with subprocess.Popen(
        [program, "-p", str(folder), "-c", "nginx.conf", "-e", "stderr"]
    ) as process:
        try:
            while process.poll() is None:
                with socket.socket() as probe:
                    if probe.connect_ex(("127.0.0.1", port)) == 0:
                        break
                time.sleep(0.05)
            yield f"http://127.0.0.1:{port}"
        finally:
            process.terminate()
