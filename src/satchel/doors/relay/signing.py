"""Signs a request to AWS again. Its signature covers the host and the body, which Satchel changes.

The client's own signature says for which region and service, and over which headers.
"""

import hashlib
import re
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass

import httpx2

from satchel.base.errors import SatchelError
from satchel.base.lru_cache import LruCache
from satchel.doors.relay.aws_keys import Keys

_SIGNATURE = re.compile(
    r"AWS4-HMAC-SHA256 Credential=([^/]+)/\d{8}/([a-z0-9-]+)"
    r"/(bedrock|bedrock-mantle|aws-external-anthropic)/aws4_request, ?SignedHeaders=([^,]+)"
)
_DATE = "x-amz-date"
_TOKEN = "x-amz-security-token"
_BODY_HASH = "x-amz-content-sha256"
_FRESH_SECONDS = 300  # botocore gives keys that last for at least twice as long
_MOST_CALLERS = 256
_ACCOUNT_CHARACTERS = 12  # the ids of one account's temporary keys start alike


class CannotSignError(SatchelError):
    """The message says what is missing."""


@dataclass(frozen=True)
class Signature:
    key_id: str
    region: str
    service: str
    headers: tuple[str, ...]
    is_temporary: bool


def is_signed(headers: httpx2.Headers) -> bool:
    return bool(headers.get("authorization", "").startswith("AWS4-"))


def signature_in(headers: httpx2.Headers) -> Signature | None:
    """The request's signature. None unless it is for one of the services that serve Claude."""
    found = _SIGNATURE.match(headers.get("authorization", ""))
    if not found:
        return None
    return Signature(found[1], found[2], found[3], tuple(found[4].split(";")), _TOKEN in headers)


class Signer:
    """Signs with the keys that `find` gives, if they are the caller's. Threads can share it.

    Each look-up of a role gives other temporary keys. So those are the caller's only with
    `same_chain`, which says that `find` looks where the caller does, and in the same account.
    """

    def __init__(self, find: Callable[[], Keys], *, same_chain: bool) -> None:
        self._find = find
        self._same_chain = same_chain
        self._found: LruCache[tuple[float, Keys | str]] = LruCache(_MOST_CALLERS)
        self._lock = threading.Lock()

    def keys_for(self, signature: Signature) -> Keys:
        """The caller's keys, looked up at once if it has renewed them. Raises CannotSignError."""
        with self._lock:
            until, found = self._found.get(signature.key_id) or (0, "")
            if time.time() >= until:
                until, found = self._look_up(signature, found)
                self._found.put(signature.key_id, (until, found))
                if isinstance(found, Keys):
                    self._found.put(found.access_key, (until, found))
        if isinstance(found, str):
            raise CannotSignError(found)
        return found

    def sign(self, request: httpx2.Request) -> None:
        """Replaces its signature, if it has one. Raises CannotSignError."""
        headers = request.headers
        signature = signature_in(headers)
        if not signature:
            return
        keys = self.keys_for(signature)
        from botocore.auth import SigV4Auth
        from botocore.awsrequest import AWSRequest

        for name in ("authorization", _DATE, _TOKEN):
            headers.pop(name, None)
        if _BODY_HASH in headers:
            headers[_BODY_HASH] = hashlib.sha256(request.content).hexdigest()
        covered = {name: headers[name] for name in signature.headers if name in headers}
        signed = AWSRequest(request.method, str(request.url), covered, request.content)
        SigV4Auth(keys, signature.service, signature.region).add_auth(signed)
        headers.update(dict(signed.headers))

    def _look_up(self, signature: Signature, earlier: Keys | str) -> tuple[float, Keys | str]:
        """The keys or why there are none, and the time until which that answer stands."""
        try:
            found: Keys | str = self._callers_keys(signature)
        except SatchelError as error:
            # A role's keys outlast the login that gave them, and AWS says when they expire.
            found = earlier if isinstance(earlier, Keys) else str(error)
        if isinstance(found, str) and self._same_chain:
            return 0, found  # the user may be logging in just now
        return time.time() + _FRESH_SECONDS, found

    def _callers_keys(self, signature: Signature) -> Keys:
        keys = self._find()
        may_differ = self._same_chain and signature.is_temporary and keys.token
        compared = slice(_ACCOUNT_CHARACTERS if may_differ else None)
        if keys.access_key[compared] != signature.key_id[compared]:
            raise SatchelError("the AWS credentials that Satchel finds are not the client's")
        return keys
