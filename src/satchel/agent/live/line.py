"""The line to the provider. A request goes once, as it is, and only within the stated cost."""

import math
import os
import re
import time
from dataclasses import dataclass

import httpx2

from satchel.agent.apis import Api, Reply
from satchel.agent.budget import Budget
from satchel.agent.model import login_for, url_for
from satchel.base import models, paths
from satchel.base.errors import SatchelError
from satchel.base.models import Usage
from satchel.base.settings import Settings
from satchel.doors.relay import Upstream, engine_request
from satchel.engine import Request
from satchel.formats.wire import UNKNOWN_SHAPE, ReplyState, read_whole, refuses_the_form
from satchel.text import jsonio
from satchel.text.clip import one_line
from satchel.text.jsonio import Json
from satchel.text.secrets import environment_keys, mask

MOST_OUTPUT = 2_000  # tokens of one reply, with its thinking
_MOST_DOLLARS = 0.99
_DEAR_REQUEST = Usage(9_000, written=9_000, output=MOST_OUTPUT)
_ENOUGH, _AMPLE = 4, 15  # such requests: for a run with the cache, and for one with none
_ADDED_TOKENS = 1_000  # the most that a provider adds to a prompt, to explain the tools
_SECONDS = 180
_NOTHING_WENT = (httpx2.ConnectError, httpx2.ConnectTimeout, httpx2.ProxyError)
_EVENT = re.compile(rb"(?m)^data: ?(\{.*)")


class UnansweredError(SatchelError):
    """A check cannot tell. The message is Satchel's own, so it may go in the report."""


class RefusedError(UnansweredError):
    """The provider does not take a request of this form."""


@dataclass(frozen=True)
class Answer:
    state: ReplyState
    reply: Reply

    @property
    def usage(self) -> Usage:
        if not self.state.usage:
            raise UnansweredError("the provider reported no usage")
        return self.state.usage


class Line:
    def __init__(self, name: str, api: Api, base_url: str | None, own: Settings) -> None:
        """`own` leaves out the project's file, which could otherwise change the prices."""
        self.api = api
        self.upstream = Upstream(url_for(self.api.maker, base_url), os.environ)
        self.model = models.describe(name, own, provider=self.upstream.name)
        self.complaints: list[str] = []  # in the provider's words, which may name the account
        self._login = own.cache.login
        path = api.wire.path
        login = login_for(self.api.maker, self.upstream)
        [key] = login.values()
        self._headers = {"authorization": f"Bearer {key}"}
        if self.api.maker == "anthropic":
            path = f"/v1{path}"
            self._headers = {"x-api-key": key} if "api_key" in login else self._headers
            self._headers["anthropic-version"] = "2023-06-01"
        self._headers["content-type"] = "application/json"
        self._url = self.upstream.target(path.encode(), b"")
        if self.request({}).on_plan or "sk-ant-oat" in key:
            raise SatchelError("--live never runs on a subscription; it needs an API key")
        self.budget = Budget(self._limit())

    def request(self, body: Json) -> Request:
        """The request as a door gives it to the engine."""
        url = self._url
        origin = f"{url.scheme}://{url.netloc.decode()}"
        return engine_request(
            url.path, self._headers, body, now=time.time(), provider=origin, login=self._login
        )

    async def send(self, body: Json) -> Answer:
        """Raises `UnansweredError` if no whole reply comes, or `OverBudgetError`."""
        content = jsonio.dumps(body)
        parsed = self.api.wire.read(body)
        model = self.model.with_cache((parsed and parsed.cache_lifetime) or None)
        size = len(content) + _ADDED_TOKENS  # no token is shorter than a byte
        most = Usage(size, written=size, output=MOST_OUTPUT)
        usage = most  # unless it is known to be less
        with self.budget.holding(model.dollars(model.cost(most)) or 0):
            try:
                response = await self.upstream.client.post(
                    self._url, content=content, headers=self._headers, timeout=_SECONDS
                )
                usage = Usage(0) if response.is_client_error else most
                answer = self._read(response)
                usage = answer.state.usage or most
                return answer
            except (httpx2.RequestError, *UNKNOWN_SHAPE) as error:
                usage = Usage(0) if isinstance(error, _NOTHING_WENT) else usage
                raise UnansweredError(f"no answer could be read ({type(error).__name__})") from None
            finally:
                self.budget.charge(usage, model.charging(usage).dollars(model.cost(usage)) or 0)

    def _read(self, response: httpx2.Response) -> Answer:
        status = response.status_code
        state = read_whole(self.api.wire, status, response.content)
        events = [jsonio.loads(data) for data in _EVENT.findall(response.content)]
        for event in events:
            self.api.wire.note(state, event)
        if state.error:
            self.complaints.append(one_line(mask(state.error, environment_keys()), 300))
            if refuses_the_form(state.error, status):
                raise RefusedError(f"refused with HTTP {status}")
            raise UnansweredError(f"the provider did not serve it (HTTP {status})")
        if not (state.finished if events else state.usage):
            raise UnansweredError("the reply ended early, or is of another API")
        return Answer(state, self.api.reply(events))

    def _limit(self) -> float:
        """The dollars that no run exceeds, in whole cents."""
        name = self.model.name
        each = self.model.dollars(self.model.cost(_DEAR_REQUEST))
        if each is None:
            raise SatchelError(
                f"{name} has no known price, so the cost cannot be bounded; set input_price and "
                f'output_price under [models."{name}"] in {paths.user_settings()}'
            )
        if _ENOUGH * each > _MOST_DOLLARS:
            raise SatchelError(f"{name} is too dear to check for under a dollar; name another")
        return min(_MOST_DOLLARS, math.ceil(100 * _AMPLE * each) / 100)
