"""Client certificates, and the outbound proxy."""

import gc
from ipaddress import ip_network

import psutil
import pytest
import trustme

from scanloop.errors import Refusal
from scanloop.net import proxies
from scanloop.net.guard import Guard
from tests.support.scanning import outcomes, scan
from tests.support.servers import eventually
from tests.support.sources import Source
from tests.support.tls import Proxy, client_login, pem, secured

AUTHORITY = trustme.CA()
TRUST = {"ca_certificate": pem(AUTHORITY.cert_pem)}
LOOPBACK = (ip_network("127.0.0.0/8"),)


@pytest.mark.parametrize("line_break", ["\n", "\r\n", " ", ""])
def test_a_client_certificate_however_its_key_was_pasted(line_break):
    config, secrets = client_login(AUTHORITY)
    secrets = {"client_key": secrets["client_key"].replace("\n", line_break)}
    with secured(Source(), AUTHORITY, clients_of=AUTHORITY) as source:
        done = scan(source.tool(TRUST | config, secrets=secrets), [9])
    assert outcomes(done) == {"9": "matched"}


@pytest.mark.parametrize("login", [({}, {}), client_login(trustme.CA())], ids=["none", "foreign"])
def test_a_server_that_wants_another_certificate_is_named_as_the_cause(login):
    config, secrets = login
    with secured(Source(), AUTHORITY, clients_of=AUTHORITY) as source:
        [item] = scan(source.tool(TRUST | config, secrets=secrets), [9]).items
    assert (item.code, "client_certificate" in item.reason) == ("denied", True)


@pytest.mark.parametrize(
    ("secrets", "cause"),
    [
        ({}, "a secret called client_key"),
        ({"client_key": "words"}, "Paste the key as PEM"),
        (client_login(AUTHORITY)[1], "does not belong"),
    ],
)
def test_a_key_that_cannot_work_is_refused(secrets, cause, source):
    with pytest.raises(Refusal, match=cause):
        scan(source.tool(client_login(AUTHORITY)[0], secrets=secrets), [9])


@pytest.fixture
def behind(monkeypatch):
    """Scans api.example.test, which resolves to the given addresses, with a proxy set."""

    def run(addresses, networks=LOOPBACK, **environment):
        async def resolver(host):
            return addresses

        monkeypatch.setenv("SCANLEDGER_PROXY", proxy.url.replace("//", "//user:word@"))
        for name, value in environment.items():
            monkeypatch.setenv(name, value)
        guard = Guard(networks, resolver=resolver, proxy=proxies.from_environment())
        return scan(source.tool(TRUST), [9], guard=guard).items[0]

    with Proxy() as proxy, secured(Source(), AUTHORITY, "api.example.test") as source:
        run.proxy = proxy
        yield run


def test_calls_go_through_the_proxy_signed_in(behind):
    assert behind(["127.0.0.1"]).outcome == "matched"
    [(target, login)] = behind.proxy.tunnels
    assert (target.partition(":")[0], login) == ("api.example.test", "Basic dXNlcjp3b3Jk")


def test_the_guard_still_applies(behind):
    assert "not a public address" in behind(["127.0.0.1"], networks=()).reason
    assert "does not resolve" in behind([]).reason
    assert behind.proxy.tunnels == []


def test_names_that_only_the_proxy_resolves(behind):
    assert behind([], SCANLEDGER_PROXY_RESOLVES="ple.test").outcome == "failed"
    assert behind([], SCANLEDGER_PROXY_RESOLVES="other.test, .example.test").outcome == "matched"


def test_a_host_can_be_called_directly(behind):
    assert behind(["127.0.0.1"], SCANLEDGER_NO_PROXY="example.test").outcome == "matched"
    assert behind.proxy.tunnels == []


def test_a_proxy_that_refuses_is_named_without_its_password(behind):
    behind.proxy.refuses = True
    reason = behind(["127.0.0.1"]).reason
    assert ("through the proxy" in reason, "word" in reason) == (True, False)


@pytest.mark.parametrize("address", ["proxy:3128", "socks5://proxy", "http://proxy:port"])
def test_a_proxy_that_cannot_work_is_refused(address, monkeypatch):
    monkeypatch.setenv("SCANLEDGER_PROXY", address)
    with pytest.raises(Refusal, match="SCANLEDGER_PROXY"):
        proxies.from_environment()


def test_a_scan_closes_its_connections_without_the_garbage_collector(source):
    def open_to_the_source():
        sockets = psutil.Process().net_connections()
        return [one for one in sockets if one.raddr and one.raddr.port == source.server_port]

    gc.disable()
    try:
        assert scan(source.tool(), 20).findings.counts.complete
        eventually(lambda: not open_to_the_source(), 5)
    finally:
        gc.enable()
