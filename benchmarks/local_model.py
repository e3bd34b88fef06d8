"""Runs `satchel agent` or OpenCode through cuts against a real llama-server.

    local_model.py LLAMA_SERVER MODEL.gguf TEMPLATE.jinja chat|responses|anthropic|opencode

Run it in a network namespace with loopback alone. Satchel is told neither the window nor the
template. The server renders, counts, caches or refuses every request. A model small enough for this
cannot call tools, so a script's calls take the place of its replies, all but the last.
That one is limited to a few tokens, so the agent reports it as cut off.
"""

import json
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import httpx2

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from support import api_replies
from support.api_replies import Call, Reply
from support.chat import PATHS, source
from support.clients import Desk
from support.provider import Provider
from support.serving import SATCHEL

WINDOW = 5_120
STEPS = 10
PORT = 8099
SERVER = httpx2.Client(base_url=f"http://127.0.0.1:{PORT}", timeout=600, trust_env=False)
TASK = "Read every module."


class Scripted(Provider):
    """Stands between Satchel and the server, and prints what the server made of each request."""

    steps = 0

    def answer(self, seen):
        self.seen.append(seen)
        limit = "max_output_tokens" if seen.wire == "responses" else "max_tokens"
        if self.steps == STEPS:
            self.faults.append(lambda handler, *_: pass_on(handler, seen, {limit: 12}))
            return 200, {}, []
        body = seen.body | {limit: 1, "stream": False}
        response = SERVER.post(PATHS[seen.wire], json=body)
        answer = response.json()
        if response.is_error:
            print(response.status_code, answer["error"]["message"][-110:])
            return response.status_code, answer, []
        usage = answer["usage"]
        details = usage.get("prompt_tokens_details") or usage.get("input_tokens_details") or {}
        apart = usage.get("cache_read_input_tokens", 0)
        tokens = usage.get("prompt_tokens", usage.get("input_tokens")) + apart
        cached = details.get("cached_tokens", apart)
        print(200, f"{tokens} tokens, {cached} cached")
        self.steps += 1
        call = Call("read", {"filePath": f"mod{self.steps}.py"})
        if "filePath" not in json.dumps(seen.body["tools"]):
            call = Call("bash", {"command": f"cat mod{self.steps}.py"})
        call.id = f"call{self.steps:05}"  # Mistral's templates take nine letters and digits
        reply = Reply(calls=[call])
        return 200, *api_replies.RENDER[seen.wire](reply, self.steps, "small", tokens, cached, "")


def pass_on(handler, seen, limit):
    response = SERVER.post(PATHS[seen.wire], json=seen.body | limit)
    print(response.status_code, "the server's own reply")
    handler.send_response(response.status_code)
    handler.send_header("content-type", response.headers["content-type"])
    handler.send_header("content-length", str(len(response.content)))
    handler.end_headers()
    handler.wfile.write(response.content)


def run(kind, provider, folder):
    desk = Desk(folder, "opencode", provider, "local/small")
    for file in desk.project.glob("*.py"):
        file.write_text(source(file.stem, 30) + "\n")
    brief = {"prompt": "You are a coding agent.", "permission": {"*": "deny", "read": "allow"}}
    desk.configure({"agent": {"build": brief}})
    desk.configure({"provider": {"local": {"npm": "@ai-sdk/openai-compatible"}}})
    command = ["agent", "--model=small", f"--api={kind}", f"--base-url={provider.url}/v1", TASK]
    if kind == "opencode":
        command = ["run", "opencode", "run", "--title=Reading", TASK]
    where = {"cwd": desk.project, "env": desk.environment, "stdin": subprocess.DEVNULL}
    done = subprocess.run([*SATCHEL, command[0], "--set=summary_model=off", *command[1:]], **where)
    print("exit status", done.returncode)
    subprocess.run([*SATCHEL, "stats"], **where)


def main(program, model, template, kind):
    options = f"--threads 1 --parallel 1 --ctx-size {WINDOW} --port {PORT} --jinja".split()
    command = ["nice", program, "--model", model, "--chat-template-file", template, *options]
    with subprocess.Popen(command, stderr=subprocess.DEVNULL, stdout=subprocess.DEVNULL) as server:
        try:
            while server.poll() is None and not is_ready():
                time.sleep(0.2)
            with Scripted() as provider, tempfile.TemporaryDirectory() as folder:
                run(kind, provider, Path(folder))
        finally:
            server.terminate()


def is_ready():
    with suppress(httpx2.TransportError):
        return SERVER.get("/health").is_success
    return False


if __name__ == "__main__":
    if len(sys.argv) != 5:
        sys.exit(__doc__)
    main(*sys.argv[1:])
