"""The strict provider behind each cloud's paths. It checks AWS signatures with code of its own."""

import base64
import hashlib
import hmac
import json
import re
import struct
from urllib.parse import parse_qsl, quote, unquote
from zlib import crc32

from support.provider import Handler, Provider, Seen, tokens_in

KEY_ID, SECRET, TOKEN = "AKIDDUMMY", "dummy-secret", "dummy-bearer-token"
AWS_KEYS = {"AWS_ACCESS_KEY_ID": KEY_ID, "AWS_SECRET_ACCESS_KEY": SECRET}
NO_METADATA = {"AWS_EC2_METADATA_DISABLED": "true", "METADATA_SERVER_DETECTION": "none"}
REGION = "eu-west-1"
SERVICES = {"bedrock": "bedrock", "mantle": "bedrock-mantle", "aws": "aws-external-anthropic"}
PATHS = {
    "bedrock": r"/model/([^/]+)/(invoke|invoke-with-response-stream|count-tokens)",
    "vertex": r"/v1/projects/\w+/locations/[\w-]+/publishers/anthropic/models/([^/]+):(\w+)",
}


def frame(payload, kind="event", name="chunk", more_headers=b""):
    headers = {":message-type": kind, f":{kind}-type": name, ":content-type": "application/json"}
    head = more_headers + b"".join(
        bytes([len(key)]) + key.encode() + struct.pack("!BH", 7, len(value)) + value.encode()
        for key, value in headers.items()
    )
    body = json.dumps(payload).encode()
    start = prelude(16 + len(head) + len(body), len(head)) + head + body
    return start + struct.pack("!I", crc32(start))


def prelude(length, header_bytes):
    lengths = struct.pack("!II", length, header_bytes)
    return lengths + struct.pack("!I", crc32(lengths))


def event_frame(event, **options):
    return frame({"bytes": base64.b64encode(json.dumps(event).encode()).decode()}, **options)


def signature_fault(method, seen, service, secrets):
    """What AWS would hold against the request's signature; None if nothing."""
    headers, (path, _, query) = seen.headers, seen.path.partition("?")
    form = r"AWS4-HMAC-SHA256 Credential=(\w+)/(\S+), SignedHeaders=(\S+), Signature=(\w+)"
    if not (found := re.fullmatch(form, headers.get("authorization", ""))):
        return "no signature"
    key_id, scope, names, signature = found.groups()
    secret, token = secrets.get(key_id, ("", None))
    body_hash = hashlib.sha256(seen.raw).hexdigest()
    if scope != f"{headers['x-amz-date'][:8]}/{REGION}/{service}/aws4_request":
        return f"the scope is {scope}"
    if headers.get("x-amz-security-token") != token or "host" not in names.split(";"):
        return "the token is wrong, or the host is not signed"
    if headers.get("x-amz-content-sha256", body_hash) != body_hash:
        return "the body's hash is wrong"
    pairs = sorted(f"{quote(k, safe='')}={quote(v, safe='')}" for k, v in parse_qsl(query))
    lines = [f"{name}:{' '.join(headers.get(name, '').split())}" for name in names.split(";")]
    canonical = "\n".join([method, quote(path), "&".join(pairs), *lines, "", names, body_hash])
    digest = hashlib.sha256(canonical.encode()).hexdigest()
    key = f"AWS4{secret}".encode()
    for part in (
        *scope.split("/"),
        f"AWS4-HMAC-SHA256\n{headers['x-amz-date']}\n{scope}\n{digest}",
    ):
        key = hmac.digest(key, part.encode(), "sha256")
    return None if key.hex() == signature else "the signature does not match"


class CloudHandler(Handler):
    def do_POST(self):
        cloud = self.server.provider
        raw = self.rfile.read(int(self.headers.get("content-length", 0)))
        headers = {key.lower(): value for key, value in self.headers.items()}
        seen = Seen("messages", None, self.path, headers, raw)
        if fault := cloud.login_fault(self.command, seen):
            cloud.refused.append(fault)
            return self.send_json(403, {"message": fault})
        if self.command != "POST" or "amazon." in self.path:
            cloud.others.append(seen)
            return self.send_json(200, {"inferenceProfileSummaries": []})
        seen.body = cloud.request_in(self.path.partition("?")[0], json.loads(raw))
        if re.search("count.tokens", self.path):
            cloud.others.append(seen)
            name = "inputTokens" if cloud.name == "bedrock" else "input_tokens"
            return self.send_json(200, {name: tokens_in(seen.text)})
        status, whole, events = cloud.answer(seen)
        if fault := cloud.next_fault(seen):
            return fault(self, seen, events)
        if status != 200:
            return self.send_json(status, whole["error"] if cloud.name == "bedrock" else whole)
        whole["model"] = events[0]["message"]["model"] = cloud.serves or whole["model"]
        if not seen.body.get("stream"):
            return self.send_json(status, whole)
        if cloud.name == "bedrock":
            return self.send_frames(map(event_frame, events))
        return self.send_events(events)

    do_GET = do_HEAD = do_POST

    def send_frames(self, frames):
        raw = b"".join(frames)
        self.send_response(200)
        self.send_header("content-type", "application/vnd.amazon.eventstream")
        self.send_header("content-length", str(len(raw)))
        self.end_headers()
        self.wfile.write(raw)


class Cloud(Provider):
    """`name` is a cloud's, as the service knows it. Replies name the model `serves`."""

    def __init__(self, name, *args, serves=None, **options):
        super().__init__(*args, **options)
        self.name, self.serves, self.secrets = name, serves, {KEY_ID: (SECRET, None)}
        self.server.RequestHandlerClass = CloudHandler

    def login_fault(self, method, seen):
        if {TOKEN, f"Bearer {TOKEN}"} & set(seen.headers.values()):
            return None
        if seen.headers["host"] != self.url.removeprefix("http://"):
            return "the request is for another host"
        return signature_fault(method, seen, SERVICES.get(self.name), self.secrets)

    def request_in(self, path, body):
        """The request as Anthropic's own API would get it. Notes what this cloud would refuse."""
        if self.name not in PATHS:
            self.require(re.fullmatch("(/anthropic)?/v1/messages(/count_tokens)?", path), path)
            return body
        model, action = re.fullmatch(PATHS[self.name], path).groups()
        if action == "count-tokens":
            body = json.loads(base64.b64decode(body["input"]["invokeModel"]["body"]))
        self.require("anthropic_version" in body, "no anthropic_version")
        if model == "count-tokens":
            return body
        streams = "stream" in action
        self.require("model" not in body, "model: Extra inputs are not permitted")
        if self.name == "bedrock":
            self.require("stream" not in body, "stream: Extra inputs are not permitted")
        else:
            self.require(streams == bool(body.get("stream")), "the path and the body disagree")
        return body | {"model": unquote(model), "stream": streams}

    def require(self, holds, fault):
        if not holds:
            self.refused.append(fault)
