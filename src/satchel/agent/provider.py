"""The provider, through its official SDK."""

import importlib
import os
from collections.abc import AsyncGenerator
from functools import partial
from operator import attrgetter

import httpx2

from satchel.base.errors import SatchelError
from satchel.doors.relay import TIMEOUT, Door, Upstream, transports
from satchel.formats.wire import Wire, json_text
from satchel.text.jsonio import Json

_USUAL_URLS = {"anthropic": "https://api.anthropic.com", "openai": "https://api.openai.com/v1"}
_ENDPOINTS = {"messages": "messages", "responses": "responses", "chat": "chat.completions"}


class ProviderError(Exception):
    """Its text is the provider's own, where there was any."""


class Provider:
    def __init__(self, api: Wire, base_url: str | None) -> None:
        maker = "anthropic" if api.name == "messages" else "openai"
        try:
            self._sdk = importlib.import_module(maker)
        except ImportError:
            raise SatchelError(
                f"the agent needs the {maker} package; install Satchel with its `agent` extra"
            ) from None
        url = base_url or os.environ.get(f"{maker.upper()}_BASE_URL") or _USUAL_URLS[maker]
        self._upstream = Upstream(url, os.environ)
        self.api, self.name = api, self._upstream.name
        key = os.environ.get(variable := f"{maker.upper()}_API_KEY", "").strip()
        token = maker == "anthropic" and os.environ.get("ANTHROPIC_AUTH_TOKEN")
        if not (key or token or self._upstream.is_local):
            raise SatchelError(f"set {variable}; {self.name} needs a key")
        if not (key.isascii() and key.isprintable()):
            raise SatchelError(f"{variable} holds a character that no key has")
        url = url.strip().rstrip("/")
        self._sdk_client = partial(
            self._sdk.AsyncAnthropic if maker == "anthropic" else self._sdk.AsyncOpenAI,
            base_url=url.removesuffix("/v1") if maker == "anthropic" else url,
            timeout=TIMEOUT,
            **({"auth_token": token} if token and not key else {"api_key": key or "none"}),
        )
        self._endpoint_of = attrgetter(_ENDPOINTS[api.name])
        self._http = self._upstream.client

    async def stream(self, body: Json, door: Door) -> AsyncGenerator[Json, None]:
        """The SDK tries again by itself after a refusal that may pass, such as a rate limit."""
        managed = transports.client(httpx2.AsyncClient, transports.AsyncTransport, door, self._http)
        endpoint = self._endpoint_of(self._sdk_client(http_client=managed))
        try:
            async with await endpoint.create(**body) as events:
                async for event in events:
                    yield event.to_dict(warnings=False)
        except self._sdk.APIError as error:
            if isinstance(error.__cause__, SatchelError):  # the door's own, such as a spent budget
                raise error.__cause__ from None
            text = json_text(error.body) if error.body else f"{error} {error.__cause__ or ''}"
            raise ProviderError(text) from None
        except (httpx2.RequestError, ValueError) as error:
            raise ProviderError(str(error) or type(error).__name__) from None

    async def close(self) -> None:
        await self._http.aclose()
