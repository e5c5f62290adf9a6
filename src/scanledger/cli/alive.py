"""`scanledger alive`."""

import socket
from http.client import HTTPConnection, HTTPException

from redis import RedisError

from scanledger.environment import Environment
from scanledger.operations import heartbeats


def run(service: str, port: int) -> int:
    try:
        if service == "web":
            client = HTTPConnection("127.0.0.1", port, timeout=15)
            client.request("GET", "/healthz")
            alive = client.getresponse().status == 200
        else:
            redis_url = Environment.read(for_a_service=True).REDIS_URL
            alive = socket.gethostname() in heartbeats.alive(redis_url)[service]
    except (RedisError, OSError, HTTPException):
        alive = False
    print(f"{service} is {'alive' if alive else 'not alive'} on this host.")
    return 0 if alive else 1
