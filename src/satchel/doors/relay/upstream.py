"""The provider that the user chose, and the way to it."""

import ipaddress
import ssl
from collections.abc import Mapping
from functools import cached_property
from urllib.request import proxy_bypass_environment  # type: ignore[attr-defined]

import httpx2

from satchel.base.errors import SatchelError
from satchel.doors.relay.signing import Signer

# A model may think in silence for a long time.
TIMEOUT = httpx2.Timeout(connect=30, read=1_800, write=600, pool=None)
_EXTRA_AUTHORITIES = (
    "NODE_EXTRA_CA_CERTS",
    "CODEX_CA_CERTIFICATE",
    "REQUESTS_CA_BUNDLE",
    "SSL_CERT_FILE",
)


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host.strip("[]")).is_loopback
    except ValueError:
        return host.lower() == "localhost"


class Upstream:
    """A provider. `environment` gives the proxy and certificates, as the client would read them.

    `signer` signs what the client has signed for AWS. With None, nothing is signed for this host.
    """

    def __init__(
        self, url: str, environment: Mapping[str, str], signer: Signer | None = None
    ) -> None:
        self.signer = signer
        self.url = _parsed(url.strip(), "the upstream")
        self.environment = environment
        self.proxy = self._outgoing_proxy()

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
    def client(self) -> httpx2.AsyncClient:
        return httpx2.AsyncClient(
            verify=self._tls(),
            proxy=self.proxy,
            trust_env=False,
            follow_redirects=False,
            event_hooks={"request": [_drop_own_headers]},
            limits=httpx2.Limits(max_connections=None, max_keepalive_connections=50),
        )

    def _variable(self, name: str) -> str:
        return self.environment.get(name) or self.environment.get(name.upper()) or ""

    def _outgoing_proxy(self) -> httpx2.URL | None:
        proxy = self._variable(f"{self.url.scheme}_proxy") or self._variable("all_proxy")
        exempt = proxy_bypass_environment(self.url.host, {"no": self._variable("no_proxy")})
        goes_direct = exempt or self.is_local
        if goes_direct or not proxy:
            return None
        address = proxy if "://" in proxy else f"http://{proxy}"
        return _parsed(address, "the proxy in HTTPS_PROXY or its like")

    def _tls(self) -> ssl.SSLContext:
        context = httpx2.create_ssl_context()
        for name in _EXTRA_AUTHORITIES if self.url.scheme == "https" else ():
            if file := self.environment.get(name):
                try:
                    context.load_verify_locations(file)
                except OSError as error:
                    raise SatchelError(f"{name}: cannot load {file}: {error.strerror}") from None
        if certificate := self.environment.get("CLAUDE_CODE_CLIENT_CERT"):
            key = self.environment.get("CLAUDE_CODE_CLIENT_KEY")
            phrase = self.environment.get("CLAUDE_CODE_CLIENT_KEY_PASSPHRASE")
            try:
                context.load_cert_chain(certificate, key, phrase or "")
            except OSError as error:
                raise SatchelError(
                    f"cannot load the client certificate: {error.strerror}"
                ) from None
        return context


async def _drop_own_headers(request: httpx2.Request) -> None:
    """What a plugin tells Satchel is not for the provider."""
    for name in [name for name in request.headers if name.startswith("x-satchel-")]:
        del request.headers[name]


def _parsed(text: str, what: str) -> httpx2.URL:
    try:
        url = httpx2.URL(text)
    except httpx2.InvalidURL as error:
        raise SatchelError(f"{what} is not a URL: {error}") from None
    has_address = url.host and (url.port or 0) <= 65_535
    if url.scheme not in ("http", "https") or not has_address:
        raise SatchelError(f"{what} must be a URL that starts with http:// or https://")
    return url
