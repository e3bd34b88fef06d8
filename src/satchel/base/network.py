"""How each client reads its network variables. `benchmarks/networks.py` checks it against them."""

import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from ipaddress import ip_address, ip_network
from typing import Literal

PROXIES = ("http_proxy", "https_proxy", "all_proxy", "no_proxy")
ROOT_FILES = ("SSL_CERT_FILE", "NODE_EXTRA_CA_CERTS", "CODEX_CA_CERTIFICATE", "REQUESTS_CA_BUNDLE")
NO_VERIFYING = "NODE_TLS_REJECT_UNAUTHORIZED"
_IDENTITY = tuple(f"CLAUDE_CODE_CLIENT_{part}" for part in ("CERT", "KEY", "KEY_PASSPHRASE"))
_OF_OPENSSL = ("SSL_CERT_FILE", "SSL_CERT_DIR")
_OF_NODE = (*_OF_OPENSSL, "NODE_EXTRA_CA_CERTS", NO_VERIFYING)


@dataclass(frozen=True)
class Habits:
    """The defaults are for a program that is not known."""

    proxies: tuple[str, ...] = ("{scheme}_proxy", "all_proxy")  # the first that is set counts
    spelling: Literal["lower", "upper", "lower unless empty"] = "lower unless empty"  # that wins
    socks: Literal["used", "refused", "skipped in all_proxy"] = "used"
    # NO_PROXY: a pattern for what parts its entries, and one for what does not count in an entry.
    separator: str = r"[,\s]"
    ignored: str = r"^\*?\.|\.$|:{port}$"
    joins_lists: bool = False  # of both spellings
    knows_ranges: bool = True  # if not, it takes an address for a name
    star_covers_addresses: bool = True
    tls_variables: tuple[str, ...] = (*ROOT_FILES, "SSL_CERT_DIR", *_IDENTITY)
    hiding_system_roots: tuple[str, ...] = ("SSL_CERT_FILE",)  # when all of them are set
    files_of_roots: str = "*"  # those that count in SSL_CERT_DIR
    stores: str = "system"  # of roots; "bundled" is Mozilla's
    trusts_intermediates: bool = True  # as roots, when they are given without their own


_BUN = Habits(
    socks="skipped in all_proxy",
    tls_variables=_OF_NODE,
    hiding_system_roots=_OF_OPENSSL,
    stores="bundled,system",
    trusts_intermediates=False,
)
_CODEX = Habits(
    spelling="upper",
    separator=",",
    tls_variables=(*_OF_OPENSSL, "CODEX_CA_CERTIFICATE"),
)
HABITS = {
    "claude": replace(
        _BUN,
        proxies=("https_proxy", "http_proxy", "all_proxy"),
        tls_variables=(*_OF_NODE, *_IDENTITY, "CLAUDE_CODE_CERT_STORE"),
    ),
    "codex": replace(
        _CODEX,
        socks="refused",
        ignored=r"^\.",
        star_covers_addresses=False,
        files_of_roots="????????.[0-9]",
    ),
    "codex-websocket": replace(
        _CODEX,
        proxies=("{scheme}_proxy", "http_proxy", "all_proxy"),
        ignored=r"^\.|:{port}$",
        knows_ranges=False,
    ),
    "opencode": _BUN,
    "opencode2": replace(_BUN, joins_lists=True),
    "pi": Habits(
        proxies=("{scheme}_proxy", "http_proxy"),
        spelling="lower",
        knows_ranges=False,
        tls_variables=(*_OF_NODE, "NODE_OPTIONS", "NODE_USE_SYSTEM_CA"),
        stores="bundled",
        trusts_intermediates=False,
    ),
}
VARIABLES = frozenset((*PROXIES, *map(str.upper, PROXIES))).union(
    *(habits.tls_variables for habits in (Habits(), *HABITS.values()))
)


def holds_secret(name: str, value: str) -> bool:
    """Whether it is a proxy with a login, or a key's passphrase. Neither is ever stored."""
    return name in VARIABLES and ("@" in value or "PASSPHRASE" in name)


class Network:
    """These variables as one client reads them. `client` is a key of `HABITS`, or empty."""

    def __init__(self, client: str, variables: Mapping[str, str]) -> None:
        self.habits = HABITS.get(client, Habits())
        self.tls = {name: variables.get(name, "") for name in self.habits.tls_variables}
        self._variables = variables
        self.exemptions = self._value("no_proxy")
        if self.habits.joins_lists:
            self.exemptions += f",{variables.get('NO_PROXY', '')}"

    @property
    def stores(self) -> str:
        """Those from which it takes roots, in the words of `Habits.stores`."""
        has_option = re.search("--use-(system|openssl)-ca", self.tls.get("NODE_OPTIONS", ""))
        if has_option or self.tls.get("NODE_USE_SYSTEM_CA") == "1":
            return "bundled,system"
        return self.tls.get("CLAUDE_CODE_CERT_STORE") or self.habits.stores

    def proxy_for(self, scheme: str, host: str, port: int) -> str:
        """The URL of the proxy to which the client would hand that request. Empty for none."""
        if self.exempts(host, port):
            return ""
        for name in self.habits.proxies:
            proxy = self._value(name.format(scheme=scheme))
            is_skipped = proxy.startswith("socks") and self.habits.socks == f"skipped in {name}"
            if proxy and not is_skipped:
                return proxy if "://" in proxy else f"http://{proxy}"
        return ""

    def exempts(self, host: str, port: int) -> bool:
        """Whether NO_PROXY lists that host."""
        entries = re.split(self.habits.separator, self.exemptions.lower())
        ignored = self.habits.ignored.format(port=port)
        entries = [re.sub(ignored, "", entry.strip()) for entry in entries]
        is_address = re.fullmatch(r"[\d.]+|.*:.*", host)
        if not (is_address and self.habits.knows_ranges):
            return any(entry == "*" or f".{host}".endswith(f".{entry}") for entry in entries)
        for entry in entries:
            with suppress(ValueError):
                if ip_address(host) in ip_network(entry.strip("[]"), strict=False):
                    return True
        return "*" in entries and self.habits.star_covers_addresses

    def proxies_loopback(self) -> bool:
        """Whether the client would hand a request for Satchel to a proxy."""
        return bool(self.proxy_for("http", "127.0.0.1", 0))

    def _value(self, name: str) -> str:
        lower_first = [name, name.upper()]
        spellings = reversed(lower_first) if self.habits.spelling == "upper" else lower_first
        values = [self._variables[one] for one in spellings if one in self._variables]
        skips_empty = self.habits.spelling == "lower unless empty"
        return next((value for value in values if value or not skips_empty), "")
