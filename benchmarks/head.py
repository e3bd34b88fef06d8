"""The first request of the real clients with 100 real MCP tools, and the cache on resuming.

    uv run python benchmarks/head.py TOOLS

TOOLS is the folder that holds `livemcpbench.json.xz` (LiveMCPBench: Mo, Zhong and colleagues,
2025). The clients are those that `.ci/run` installs. They run in a network namespace with loopback
alone, a throwaway home and a dummy key, against the tests' scripted provider.
"""

import argparse
import json
import lzma
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from unittest import mock

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from launch.conftest import INSIDE, UNSHARE, missing
from support.chat import Chat
from support.clients import Desk, advice_on_the_head
from support.provider import Provider
from support.serving import in_thread

from satchel.formats.wire import WIRES

MODELS = {
    "claude": "claude-opus-5-6",
    "codex": "gpt-6.1-sol",
    "opencode": "anthropic/claude-opus-5-6",
}
SERVERS, TOOLS_EACH = 4, 25


def servers_in(folder: Path) -> dict[str, list[dict]]:
    with lzma.open(folder / "livemcpbench.json.xz", "rt", encoding="utf-8") as file:
        tools = [
            {"name": t["name"], "description": t["description"], "inputSchema": t["input_schema"]}
            for t in json.load(file)["tools"]
        ]
    return {f"server{n}": tools[n * TOOLS_EACH :][:TOOLS_EACH] for n in range(SERVERS)}


def with_keys_reversed(value):
    if isinstance(value, dict):
        return {key: with_keys_reversed(part) for key, part in reversed(value.items())}
    return [with_keys_reversed(part) for part in value] if isinstance(value, list) else value


def first_request(desk: Desk, task: str, calls: int = 0) -> str:
    desk.play(desk.shell(f"echo {n}") for n in range(calls))
    desk.alone(*desk.task, task)
    return f"{desk.main[0].tokens:,}"


def cached_on_resuming(desk: Desk) -> str:
    """One server lists its keys in another order than before."""
    listing = json.loads((desk.home / "server0.json").read_text())
    desk.write("server0.json", json.dumps(with_keys_reversed(listing)))
    desk.alone(*desk.resume, "Go on.")
    return f"{desk.main[-1].cached / desk.main[-1].tokens:.0%}"


def measure(client: str, servers: dict[str, list[dict]], folder: Path) -> list[str]:
    os.environ["SATCHEL_HOME"] = str(folder / "satchel")
    with (
        Provider() as provider,
        in_thread(provider.url) as proxy,
        mock.patch.object(WIRES["messages"], "own_origin", provider.url),
    ):
        desk = Desk(folder, client, provider, MODELS[client])
        desk.environment["ENABLE_TOOL_SEARCH"] = "true"  # as it is for Anthropic's own address
        bare = first_request(desk, "Task 1.")
        for name, tools in servers.items():
            desk.add_server(name, tools)
        alone, cached_alone = first_request(desk, "Task 2."), cached_on_resuming(desk)
        for label in "abc":  # the project's past
            Chat(label=label).user("Go.").step(*[("Bash", {}, "ok")] * 34).answer()
        desk.send_to(proxy.url)
        managed, cached = first_request(desk, "Task 3.", calls=20), cached_on_resuming(desk)
        desk.follow(advice_on_the_head().values())
        return [client, bare, alone, managed, first_request(desk, "Task 4."), cached_alone, cached]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("tools", type=Path)
    servers = servers_in(parser.parse_args().tools)
    if not os.environ.get(INSIDE):
        if reason := missing(MODELS):
            sys.exit(reason)
        shell = ["sh", "-c", 'ip link set lo up && exec "$@"', "-", sys.executable, *sys.argv]
        environment = {"PATH": os.environ["PATH"], INSIDE: "1"}
        sys.exit(subprocess.run([*UNSHARE, *shell], env=environment).returncode)
    print("Client | No servers | 100 tools | Satchel | And doctor | Cached alone | With Satchel")
    for client in MODELS:
        with tempfile.TemporaryDirectory() as folder:
            print(" | ".join(measure(client, servers, Path(folder))), flush=True)


if __name__ == "__main__":
    main()
