"""The provider, through its official SDK."""

import importlib
import os
from collections.abc import AsyncGenerator
from functools import partial
from operator import attrgetter

import httpx2

from satchel.agent.apis import Api
from satchel.base.errors import SatchelError
from satchel.doors.relay import TIMEOUT, Door, Upstream, async_client
from satchel.formats.wire import json_text
from satchel.text.jsonio import Json

_USUAL_URLS = {"anthropic": "https://api.anthropic.com", "openai": "https://api.openai.com/v1"}


class ProviderError(Exception):
    """Its text is the provider's own, where there was any."""


class Provider:
    def __init__(self, api: Api, base_url: str | None) -> None:
        maker = api.maker
        try:
            self._sdk = importlib.import_module(maker)
        except ImportError:
            raise SatchelError(
                f"the agent needs the {maker} package; install Satchel with its `agent` extra"
            ) from None
        url = base_url or os.environ.get(f"{maker.upper()}_BASE_URL") or _USUAL_URLS[maker]
        upstream = Upstream(url, os.environ)
        self.api = api
        self.name = upstream.name
        variable = f"{maker.upper()}_API_KEY"
        key = os.environ.get(variable, "").strip()
        token = maker == "anthropic" and os.environ.get("ANTHROPIC_AUTH_TOKEN")
        has_login = key or token
        if not has_login and not upstream.is_local:
            raise SatchelError(f"set {variable}; {self.name} needs a key")
        if not (key.isascii() and key.isprintable()):
            raise SatchelError(f"{variable} holds a character that no key has")
        login = {"auth_token": token} if token and not key else {"api_key": key or "none"}
        url = url.strip().rstrip("/")
        if maker == "anthropic":
            self._sdk_client = partial(
                self._sdk.AsyncAnthropic, base_url=url.removesuffix("/v1"), **login
            )
        else:
            self._sdk_client = partial(self._sdk.AsyncOpenAI, base_url=url, **login)
        self._http = upstream.client

    async def stream(self, body: Json, door: Door) -> AsyncGenerator[Json, None]:
        """The reply's events. The SDK itself tries again after a passing refusal, such as a 429."""
        client = self._sdk_client(http_client=async_client(door, self._http), timeout=TIMEOUT)
        endpoint = attrgetter(self.api.endpoint)(client)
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
