"""The delay that a proxy adds: uv run benchmarks/delay.py SHARED [--headroom VENV]

Two recorded runs are played through each proxy to a provider that answers at once. A request's
delay is its time less that of the same request sent direct. All of it runs in a network namespace
with loopback alone, and each proxy gets an empty environment and a throwaway home. The runs' files
are in a git working tree, which a cut reads.
"""

import argparse
import json
import os
import re
import socket
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import contextmanager
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from recorded import messages_of

from satchel.base.conversation import ConversationId
from satchel.base.models import Usage
from satchel.base.settings import Settings
from satchel.context.facts.history import History
from satchel.context.facts.lines import in_the_log
from satchel.engine import Engine, Request
from satchel.engine.reading.reader import Reader
from satchel.formats.wire import WIRES
from satchel.formats.wire.base import ReplyState
from satchel.store.archive import FileArchive
from satchel.store.sqlite import Database
from satchel.text import jsonio

RUNS = {  # each with the folder that it worked in
    "cc-entireio-cli-2": "/Users/user1/Work/entire/devenv/cli",
    "codex-agentv-3": "/home/user1/projects/EntityProcess",
}
OTHER_FILES, COMMITS = 1_000, 100  # in the working tree
HEADERS = {
    "content-type": "application/json",
    "x-api-key": "dummy",
    "anthropic-version": "2023-06-01",
}
MARK = {"cache_control": {"type": "ephemeral"}}
HERE = Path(__file__).parent


def body_of(messages):
    *earlier, last = messages
    last = {**last, "content": [*last["content"][:-1], last["content"][-1] | MARK]}
    return {
        "model": "claude-opus-4-5",
        "max_tokens": 8_000,
        "tools": [{"name": "Read", "description": "Read", "input_schema": {"type": "object"}}],
        "system": [
            {"type": "text", "text": "Work with care, and say what you did. " * 1_200, **MARK}
        ],
        "messages": [*earlier, last],
    }


def runs_in(tree, shared):
    """The runs as if they had worked in `tree`, which becomes a checkout with their files.

    A file holds the lines that its run has seen. Those that it edited are left uncommitted.
    """
    runs = []
    texts = {tree / f"other/{n // 20}/{n}.txt": f"{n}\n" for n in range(OTHER_FILES)}
    edited = []
    for name, folder in RUNS.items():
        recorded = json.dumps(messages_of(shared / "data" / "runs" / f"{name}.json.xz"))
        runs.append(json.loads(recorded.replace(folder, str(tree))))
        log = Reader("").read(Request(WIRES["messages"], body_of(runs[-1]), 0, ConversationId("")))
        for file in History(log.steps, stated_folder=str(tree)).files.all:
            path = Path(file.path).resolve()
            if path.is_relative_to(tree):
                lines = [line.text for block in in_the_log(file) for line in block]
                texts[path] = "\n".join(lines) or file.touches[-1].result.text
                edited += [path] if file.changes else []
    for path, text in texts.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("" if path in edited else text)
        os.utime(path, (0, 0))  # git reads again each file that is as new as its index
    git = ["git", "-C", tree, "-c", "user.name=A", "-c", "user.email=a@example.com"]
    commits = [["commit", "--allow-empty", "-m", f"Change {n}"] for n in range(COMMITS)]
    for words in (["init"], ["add", "."], *commits):
        subprocess.run([*git, *words], env={"PATH": os.defpath}, capture_output=True, check=True)
    for path in edited:
        path.write_text(texts[path])
    return runs


class Provider(BaseHTTPRequestHandler):
    protocol_version, disable_nagle_algorithm, content = "HTTP/1.1", True, ()

    def do_POST(self):
        size = len(self.rfile.read(int(self.headers["content-length"])))
        reply = {"id": "m", "type": "message", "role": "assistant", "model": "claude-opus-4-5"}
        reply |= {"content": self.content, "stop_reason": "end_turn"}
        raw = jsonio.dumps(reply | {"usage": {"input_tokens": size // 4, "output_tokens": 9}})
        self.send_response(200)
        self.send_header("content-type", "application/json")
        self.send_header("content-length", str(len(raw)))
        self.end_headers()
        self.wfile.write(raw)

    def log_message(self, *_):
        pass


def play(port, runs):
    connection, times = HTTPConnection("127.0.0.1", port, timeout=300), []
    for messages in runs:
        for at in range(1, len(messages), 2):
            raw, Provider.content = jsonio.dumps(body_of(messages[:at])), messages[at]["content"]
            started = time.perf_counter()
            connection.request("POST", "/v1/messages", raw, HEADERS)
            response = connection.getresponse()
            answer = response.read()
            times.append(time.perf_counter() - started)
            assert response.status == 200, answer[:300]
    return times


@contextmanager
def started(command, home):
    """The process, its port, and the seconds until it listened."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    environment = {"HOME": home, "SATCHEL_HOME": home, "PATH": "/usr/bin:/bin"}
    begun = time.perf_counter()
    words = [str(word).format(port=port) for word in command]
    process = subprocess.Popen(
        words, cwd=home, env=environment, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    )
    try:
        while process.poll() is None:
            with socket.socket() as probe:
                if probe.connect_ex(("127.0.0.1", port)) == 0:
                    break
            time.sleep(0.005)
        yield process, port, time.perf_counter() - begun
    finally:
        process.kill()
        process.wait()


def measure(name, command, runs, direct, prepare=lambda home: None):
    with tempfile.TemporaryDirectory() as home:
        prepare(Path(home))
        with started(command, home) as (process, port, listening):
            times = play(port, runs)
            status = Path(f"/proc/{process.pid}/status").read_text()
    delays = sorted(1e3 * (through - alone) for through, alone in zip(times, direct, strict=True))
    figures = {
        "median_ms": statistics.median(delays),
        "p99_ms": delays[int(0.99 * len(delays))],
        "listens_s": listening,
        "first_answer_s": listening + times[0],
        "resident_mb": int(re.search(r"VmRSS:\s*(\d+)", status)[1]) / 1024,
    }
    print(name, json.dumps({key: round(value, 2) for key, value in figures.items()}), flush=True)


def engine_at(home):
    return Engine(Settings(), Database(home), FileArchive(home, "no-project"), "no-project")


def send(engine, raw, label=""):
    conversation = ConversationId(label)
    prepared = engine.prepare(
        Request(WIRES["messages"], engine.parse(raw, label), time.time(), conversation, frozen=True)
    )
    jsonio.dumps(prepared.body)
    engine.record(prepared, ReplyState(Usage(prepared.size)))
    return prepared


def synthetic(name, steps):
    """About 400 tokens a step."""
    messages = [{"role": "user", "content": [{"type": "text", "text": f"Work on {name}."}]}]
    for n in range(steps):
        call = {
            "type": "tool_use",
            "id": f"t{n}",
            "name": "Read",
            "input": {"file_path": f"/{name}/{n}.py"},
        }
        text = "\n".join(f"value_{n}_{k} = load({k}) + offset" for k in range(30))
        result = {"type": "tool_result", "tool_use_id": f"t{n}", "content": text}
        messages += [
            {"role": "assistant", "content": [call]},
            {"role": "user", "content": [result]},
        ]
    return messages


def fill(home):
    """A thousand conversations, each cut once."""
    engine = engine_at(home)
    for number in range(1_000):
        messages = synthetic(f"c{number}", 4)
        engine.store.request_cut(f"c{number}", "")
        for at in range(1, len(messages) + 1, 2):
            send(engine, jsonio.dumps(body_of(messages[:at])), f"c{number}")
    engine.store.close()


def long_histories():
    for steps in (500, 5_000):
        with tempfile.TemporaryDirectory() as home:
            engine, messages, own, parse = engine_at(Path(home)), synthetic("long", steps), [], []
            for at in range(len(messages) - 40, len(messages) + 1, 2):
                raw = jsonio.dumps(body_of(messages[:at]))
                begun = time.perf_counter()
                jsonio.loads(raw)
                parsed = time.perf_counter()
                tokens = send(engine, raw).state.log.tokens
                own.append(time.perf_counter() - parsed)
                parse.append(parsed - begun)
            engine.store.close()
        own_ms, parse_ms = (1e3 * statistics.median(times) for times in (own, parse))
        figures = f"{own_ms:.1f} ms a request, {own_ms / parse_ms:.1f} times the parse"
        print(f"{steps} steps, {tokens:,} tokens: {figures}; first sight {own[0]:.1f} s")


def megabytes(folder):
    return (
        sum(f.stat().st_size for f in folder.rglob("*") if f.is_file() and f.suffix != ".pyc") / 1e6
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shared", type=Path)
    parser.add_argument(
        "--headroom", type=Path, help="a virtual environment with headroom-ai[proxy]"
    )
    parser.add_argument("--sealed", action="store_true", help=argparse.SUPPRESS)
    args = parser.parse_args()
    if not args.sealed:
        with tempfile.TemporaryDirectory() as target:
            subprocess.run(
                ["uv", "pip", "install", "-q", "--target", target, HERE.parent], check=True
            )
            print(f"installed: satchel {megabytes(Path(target)):.0f} MB", end="")
        print(
            f", headroom {megabytes(args.headroom / 'lib'):.0f} MB" if args.headroom else "",
            flush=True,
        )
        seal = [
            "unshare",
            "--net",
            "--map-root-user",
            "sh",
            "-c",
            'ip link set lo up && exec "$@"',
            "-",
        ]
        os.execvp(seal[0], [*seal, sys.executable, *sys.argv, "--sealed"])
    with tempfile.TemporaryDirectory() as folder:
        tree = Path(folder).resolve()
        compare(runs_in(tree, args.shared), tree, args.headroom)
    long_histories()


def compare(runs, tree, headroom):
    server = ThreadingHTTPServer(("127.0.0.1", 0), Provider)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    url, direct = f"http://127.0.0.1:{server.server_port}", play(server.server_port, runs)
    satchel = [sys.executable, "-m", "satchel", "proxy", "--port", "{port}", "--upstream", url]
    satchel += ["--project", tree]
    measure(
        "bare", [sys.executable, HERE.absolute() / "bare_proxy.py", "{port}", url], runs, direct
    )
    measure("satchel", satchel, runs, direct)
    measure("satchel, 1,000 conversations stored", satchel, runs, direct, fill)
    if headroom:
        command = [
            headroom.absolute() / "bin" / "headroom",
            "proxy",
            "--port",
            "{port}",
            "--no-rate-limit",
        ]
        measure("headroom", [*command, "--anthropic-api-url", url], runs, direct)


if __name__ == "__main__":
    main()
