"""The addresses at which a wire is spoken. A cloud moves parts of a request into its path."""

import base64
import re
from dataclasses import dataclass
from urllib.parse import quote, unquote

from satchel.formats.wire.base import Wire
from satchel.formats.wire.sse import UNKNOWN_SHAPE
from satchel.text import jsonio
from satchel.text.jsonio import Json

_BEDROCK = re.compile(r"(.*/model/)(.+)/(invoke|invoke-with-response-stream|count-tokens)")
_VERTEX = re.compile(r"(.*/publishers/anthropic/models/)([^/]+):(?:rawPredict|streamRawPredict)")
_VERSION = "anthropic_version"  # in the body of each request for Claude, and of no other model's


@dataclass(frozen=True)
class Endpoint:
    """A wire at its maker's own paths. `path` is as it was sent, with its escapes."""

    wire: Wire
    path: str
    is_side: bool = False  # the request takes a history, but does not continue it

    def unwrap(self, sent: Json) -> Json | None:
        """The request in the wire's own form. None if it is not one of this wire's."""
        return sent

    def wrap(self, body: Json, sent: Json) -> tuple[str, Json]:
        """The path and the JSON that ask for `body`, in the manner of the client's `sent`."""
        return self.path, body


@dataclass(frozen=True, kw_only=True)
class _ModelInPath(Endpoint):
    before_model: str
    model: str  # with its escapes

    def unwrap(self, sent: Json) -> Json | None:
        return {**sent, "model": unquote(self.model)} if _VERSION in sent else None

    def _path_to(self, body: Json) -> str:
        is_same = body["model"] == unquote(self.model)
        return self.before_model + (self.model if is_same else quote(body["model"], safe=":@"))

    def _without(self, body: Json, sent: Json, *moved: str) -> Json:
        kept = {name: value for name, value in body.items() if name not in moved}
        return kept | {_VERSION: sent[_VERSION]}


class _Vertex(_ModelInPath):
    def wrap(self, body: Json, sent: Json) -> tuple[str, Json]:
        is_same = bool(body.get("stream")) == bool(sent.get("stream"))
        action = self.path.rpartition(":")[2] if is_same else "rawPredict"
        return f"{self._path_to(body)}:{action}", self._without(body, sent, "model")


class _Bedrock(_ModelInPath):
    def unwrap(self, sent: Json) -> Json | None:
        body = super().unwrap(sent)
        return body | {"stream": self.path.endswith("-stream")} if body else None

    def wrap(self, body: Json, sent: Json) -> tuple[str, Json]:
        action = "invoke-with-response-stream" if body.get("stream") else "invoke"
        return f"{self._path_to(body)}/{action}", self._without(body, sent, "model", "stream")


class _BedrockCount(_ModelInPath):
    """The request that is to be counted travels in base64."""

    def unwrap(self, sent: Json) -> Json | None:
        try:
            counted = base64.b64decode(sent["input"]["invokeModel"]["body"])
            return super().unwrap(jsonio.loads(counted))
        except UNKNOWN_SHAPE:
            return None

    def wrap(self, body: Json, sent: Json) -> tuple[str, Json]:
        counted = base64.b64encode(jsonio.dumps(self._without(body, body, "model"))).decode()
        return self.path, sent | {"input": {"invokeModel": {"body": counted}}}


def cloud_endpoint(messages: Wire, path: str) -> Endpoint | None:
    """The endpoint of Bedrock's InvokeModel, or of Vertex's. None for any other path."""
    if found := _BEDROCK.fullmatch(path):
        counts = found[3] == "count-tokens"
        kind = _BedrockCount if counts else _Bedrock
        return kind(messages, path, is_side=counts, before_model=found[1], model=found[2])
    if found := _VERTEX.fullmatch(path):
        if found[2] == "count-tokens":
            return Endpoint(messages, path, is_side=True)
        return _Vertex(messages, path, before_model=found[1], model=found[2])
    return None
