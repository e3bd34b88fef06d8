"""Satchel's way to the provider, against the way that each real client was seen to take."""

import asyncio
import json
import socket
import ssl
from contextlib import suppress
from types import SimpleNamespace

import certifi
import httpx2
import pytest
from support.company import ADDRESS, HOST, Company, make_certificates
from support.networks import rows, under
from support.serving import Caller, in_thread

from satchel.base.errors import SatchelError
from satchel.base.network import HABITS, Network
from satchel.doors.relay import Upstream
from satchel.launch.start import direct_to_loopback
from satchel.service import LOOPBACK_LINE, with_settings

each_row = pytest.mark.parametrize("row", rows(), ids=lambda row: row.text)


@pytest.fixture(scope="module")
def certificates(tmp_path_factory):
    return make_certificates(tmp_path_factory.mktemp("certificates"))


@pytest.fixture(autouse=True)
def company_s_machine(monkeypatch, certificates):
    """The provider's name leads to loopback, and the system has one root."""
    resolve = socket.getaddrinfo
    system = SimpleNamespace(
        openssl_cafile=str(certificates / "system-root.pem"), openssl_capath=""
    )
    monkeypatch.setattr(socket, "getaddrinfo", lambda _, *rest: resolve("127.0.0.1", *rest))
    monkeypatch.setattr(ssl, "get_default_verify_paths", lambda: system)
    monkeypatch.setattr(certifi, "where", lambda: str(certificates / "other-root.pem"))


def in_force(column, variables, folder):
    own = under("user", variables) | under("project", variables)
    (folder / ".env").write_text("".join(f"{name}={own[name]}\n" for name in own) + LOOPBACK_LINE)
    (folder / "settings.json").write_text(json.dumps({"env": own}))
    file = folder / (".env" if column.startswith("codex") else "settings.json")
    return with_settings(under("", variables), file, {})


async def way_of(upstream, company):
    company.way = "fails"
    with suppress(SatchelError, httpx2.RequestError):
        async with upstream.client as client:
            await client.post(upstream.url)
    return company.way


@each_row
def test_the_way_is_the_client_s_own(row, certificates, tmp_path):
    columns = [column for column in row.cells if row.cells[column] != "-"]
    ways = {}
    with row.company(certificates, "127.0.0.1") as company:
        for column in columns:
            variables = in_force(column, row.variables(company.places), tmp_path)
            upstream = Upstream(f"{row.origin}:{company.port}", variables, client=column)
            is_out_of_reach = ADDRESS in row.origin and not upstream.proxy  # but in a namespace
            ways[column] = "direct" if is_out_of_reach else asyncio.run(way_of(upstream, company))
    assert ways == {column: row.expected(column, "run") for column in columns}


def test_each_client_s_habits_have_a_column():
    assert rows()[0].cells.keys() == HABITS.keys()


def test_under_run_no_client_hands_loopback_to_a_proxy():
    for row in rows():
        variables = {"HTTP_PROXY": "a"} | under("", row.words)
        variables |= direct_to_loopback(variables)
        assert not any(Network(client, variables).proxies_loopback() for client in HABITS), row


@pytest.mark.parametrize(("proxy", "status"), [("socks", 200), ("a", 502)])
def test_the_plain_proxy_speaks_socks(certificates, proxy, status):
    """One that answers in another protocol is an error of the request's."""
    with Company(certificates, None) as company:
        environment = {"ALL_PROXY": f"socks5://{company.places[proxy]}"}
        with in_thread(f"http://{HOST}:{company.port}", environment=environment) as satchel:
            assert Caller(satchel.url).post().status_code == status


def test_a_lax_root_is_taken_where_python_is_strict(certificates, monkeypatch):
    create = httpx2.create_ssl_context

    def as_on_3_13(**options):
        context = create(**options)
        context.verify_flags |= ssl.VERIFY_X509_STRICT
        return context

    monkeypatch.setattr(httpx2, "create_ssl_context", as_on_3_13)
    with Company(certificates, "lax") as company:
        variables = {"NODE_EXTRA_CA_CERTS": str(certificates / "lax-root.pem")}
        upstream = Upstream(f"https://{HOST}:{company.port}", variables, client="claude")
        assert asyncio.run(way_of(upstream, company)) == "direct"


@pytest.mark.parametrize("proxy", ["http://ann:hunter2", "ftp://ann:hunter2@proxy.test"])
def test_a_bad_proxy_is_named_without_its_password(proxy):
    with pytest.raises(SatchelError, match="HTTPS_PROXY") as raised:
        Upstream(f"https://{HOST}", {"HTTPS_PROXY": proxy}).client  # noqa: B018
    assert "hunter2" not in str(raised.value)
