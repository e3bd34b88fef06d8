"""The provider that the user chose, and the way to it."""

import ipaddress
import os
import ssl
from collections.abc import Mapping
from contextlib import suppress
from functools import cached_property
from pathlib import Path

import certifi
import httpx2

from satchel.base.errors import SatchelError
from satchel.base.network import NO_VERIFYING, ROOT_FILES, Network
from satchel.doors.relay.signing import Signer

# A model may think in silence for a long time.
TIMEOUT = httpx2.Timeout(connect=30, read=1_800, write=600, pool=None)
_PORTS = {"http": 80, "https": 443}
_SOCKS = ("socks5", "socks5h")


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host.strip("[]")).is_loopback
    except ValueError:
        return host.lower() == "localhost"


class Upstream:
    """A provider. It is reached as `client` would reach it with the variables of `environment`.

    `signer` signs what the client has signed for AWS. With None, nothing is signed for this host.
    """

    def __init__(
        self,
        url: str,
        environment: Mapping[str, str],
        signer: Signer | None = None,
        client: str = "",
    ) -> None:
        self.signer = signer
        self.url = _parsed(url.strip(), "the upstream", *_PORTS)
        self._network = Network(client, environment)

    @property
    def name(self) -> str:
        """Its address for messages, with no credentials and no query."""
        return f"{self.url.scheme}://{self.url.netloc.decode()}{self.url.path.rstrip('/')}"

    @property
    def is_local(self) -> bool:
        return is_loopback(self.url.host)

    def is_at(self, port: int) -> bool:
        """Whether it is that port of this machine."""
        return self.is_local and self.url.port == port

    def target(self, path: bytes, query: bytes) -> httpx2.URL:
        """The URL for a request, which supplies a path under the upstream's own, and no more."""
        prefix = self.url.raw_path.partition(b"?")[0].rstrip(b"/")
        if prefix.endswith(b"/v1") and path.startswith(b"/v1/"):
            prefix = prefix.removesuffix(b"/v1")
        query = b"&".join(part for part in (self.url.query, query) if part)
        return self.url.copy_with(raw_path=prefix + path + (b"?" + query if query else b""))

    @cached_property
    def proxy(self) -> httpx2.URL | None:
        """None if the way is direct. Raises SatchelError for one that the client cannot use."""
        url = self.url
        proxy = self._network.proxy_for(url.scheme, url.host, url.port or _PORTS[url.scheme])
        if self.is_local or not proxy:
            return None
        socks = _SOCKS if self._network.habits.socks == "used" else ()
        return _parsed(proxy, "the proxy in HTTPS_PROXY, HTTP_PROXY or ALL_PROXY", *_PORTS, *socks)

    @cached_property
    def client(self) -> httpx2.AsyncClient:
        proxy = self.proxy
        is_secure_proxy = proxy and proxy.scheme == "https"
        needs_roots = is_secure_proxy or self.url.scheme == "https"  # they are slow to load
        tls = _tls(self._network) if needs_roots else ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        return httpx2.AsyncClient(
            verify=tls,
            proxy=proxy and httpx2.Proxy(proxy, ssl_context=tls if is_secure_proxy else None),
            trust_env=False,
            follow_redirects=False,
            event_hooks={"request": [_drop_own_headers]},
            limits=httpx2.Limits(max_connections=None, max_keepalive_connections=50),
        )


async def _drop_own_headers(request: httpx2.Request) -> None:
    """What a plugin tells Satchel is not for the provider."""
    for name in [name for name in request.headers if name.startswith("x-satchel-")]:
        del request.headers[name]


def _tls(network: Network) -> ssl.SSLContext:
    """A context that checks a server, and shows a certificate, as the client would."""
    variables = network.tls
    context = _with_roots(network)
    # From Python 3.13 on, the default refuses roots that every client takes.
    context.verify_flags = ssl.VERIFY_X509_TRUSTED_FIRST
    if network.habits.trusts_intermediates:
        context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
    if variables.get(NO_VERIFYING) == "0":
        context = httpx2.create_ssl_context(verify=False)
    if certificate := variables.get("CLAUDE_CODE_CLIENT_CERT"):
        key = variables["CLAUDE_CODE_CLIENT_KEY"] or None
        phrase = variables["CLAUDE_CODE_CLIENT_KEY_PASSPHRASE"]
        try:
            context.load_cert_chain(certificate, key, phrase)
        except OSError as error:
            raise SatchelError(f"cannot load the client certificate: {error.strerror}") from None
    return context


def _with_roots(network: Network) -> ssl.SSLContext:
    variables = dict(network.tls)
    stores = network.stores
    if "system" not in stores:
        variables |= {"SSL_CERT_FILE": "", "SSL_CERT_DIR": ""}
    if "system" not in stores or all(map(variables.get, network.habits.hiding_system_roots)):
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    else:
        context = httpx2.create_ssl_context(trust_env=False)
    places = [variables.get(name, "") for name in ROOT_FILES]
    if "bundled" in stores:
        places.append(certifi.where())
    for folder in filter(None, variables.get("SSL_CERT_DIR", "").split(os.pathsep)):
        places += map(str, Path(folder).glob(network.habits.files_of_roots))
    for place in filter(None, places):
        with suppress(OSError):  # as the clients do; `doctor` tells of it
            context.load_verify_locations(place)
    return context


def _parsed(text: str, what: str, *schemes: str) -> httpx2.URL:
    """Its error quotes nothing, since the text may hold a password."""
    with suppress(httpx2.InvalidURL):
        url = httpx2.URL(text)
        has_address = url.host and (url.port or 0) <= 65_535
        if url.scheme in schemes and has_address:
            return url
    starts = " or ".join(f"{scheme}://" for scheme in schemes)
    raise SatchelError(f"{what} must be a URL that starts with {starts}")
