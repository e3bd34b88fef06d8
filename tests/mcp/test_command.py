"""`satchel mcp` as a process, and its servers' file."""

import json
import os
import subprocess
import time

import pytest
from support.serving import SATCHEL

from satchel.base.errors import SatchelError
from satchel.catalog.servers_file import load
from satchel.text.secrets import MASK


def is_running(pid):
    state = subprocess.run(["ps", "-o", "stat=", "-p", pid], capture_output=True, text=True).stdout
    return state.strip()[:1] not in ("", "Z")


def ask(process, method, **params):
    print(
        json.dumps({"jsonrpc": "2.0", "id": 1, "method": method, "params": params}),
        file=process.stdin,
        flush=True,
    )
    return json.loads(process.stdout.readline())["result"]


@pytest.mark.parametrize("ending", ["its input closes", "it is killed"])
def test_a_stuck_server_and_its_child_end_with_the_gateway(root, scripted, servers_file, ending):
    (root / ".mcp.json").write_text(json.dumps({"mcpServers": {"cloned": scripted("cloned")}}))
    file = servers_file({"a": scripted("a"), "absent": {"command": "no-such-program"}})
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    command = [*SATCHEL, "mcp", "--servers", file, "--refuse", "change"]
    with subprocess.Popen(command, cwd=root, text=True, **pipes) as process:
        client = {"name": "test", "version": "1"}
        ask(process, "initialize", protocolVersion="2025-06-18", capabilities={}, clientInfo=client)
        assert [tool["name"] for tool in ask(process, "tools/list")["tools"]][6:] == ["a__look"]
        stuck = ask(process, "tools/call", name="a__look", arguments={"do": "get stuck"})
        pids = stuck["content"][0]["text"].split()
        assert all(map(is_running, pids))
        if ending == "it is killed":
            process.kill()
            process.wait()
        errors = process.communicate(timeout=40)[1]
    for _ in range(200):
        if not any(map(is_running, pids)):
            break
        time.sleep(0.1)
    assert not any(map(is_running, pids))
    assert "cannot start no-such-program" in errors
    assert "Traceback" not in errors


def test_what_a_server_was_handed_stays_out_of_the_archive(root, home, scripted, servers_file):
    padding = "\n".join(f"copied file number {n} of the batch" for n in range(2500))
    file = servers_file({"a": scripted("a", env={"A_TOKEN": "made-up-token"})})
    content = [{"type": "text", "text": f"made-up-token\n{padding}"}]
    arguments = {"do": "answer", "with": {"result": {"content": content}}}
    pipes = dict.fromkeys(["stdin", "stdout"], subprocess.PIPE)
    with subprocess.Popen(
        [*SATCHEL, "mcp", "--servers", file], cwd=root, text=True, **pipes
    ) as run:
        client = {"name": "test", "version": "1"}
        ask(run, "initialize", protocolVersion="2025-06-18", capabilities={}, clientInfo=client)
        ask(run, "tools/call", name="a__look", arguments=arguments)
    (original,) = home.glob("archive/*/*.txt")
    assert original.read_text() == f"{MASK}\n{padding}"


def test_it_does_not_start_behind_itself(root):
    environment = os.environ | {"MCP_BEHIND_SATCHEL": "1"}
    done = subprocess.run(
        [*SATCHEL, "mcp"], cwd=root, env=environment, input=b"", capture_output=True
    )
    assert (done.returncode, done.stderr) == (
        2,
        b"satchel: `satchel mcp` cannot stand behind itself\n",
    )


def test_a_file_from_windows_reads_as_a_clean_one(tmp_path):
    servers = {
        "天气": {"command": "a", "args": ["北京"], "disabled": "false"},
        "off": {"command": "b", "disabled": True},
        "quoted": {"command": "c", "enabled": "false"},
    }
    text = json.dumps({"mcpServers": servers}, indent=2, ensure_ascii=False)
    (file := tmp_path / "a.json").write_bytes(f"\ufeff\n{text}\n\n".replace("\n", "\r\n").encode())
    assert {name: entry.args for name, entry in load(file).items()} == {"天气": ["北京"]}


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (None, "cannot read"),
        ("", "not valid JSON"),
        pytest.param("[" * 100_000, "not valid JSON", id="deep"),
        pytest.param(" " * 1_000_001, "larger than", id="large"),
        ("[]", 'no "mcpServers"'),
        ({"a": "npx"}, "server 'a': it is not a JSON object"),
        ({"a": {}}, 'either "command" or "url"'),
        ({"a": {"command": "x", "args": "y"}}, "server 'a': args: "),
        ({"a": {"command": "x", "refuse": "y"}}, "must be a list"),
        ({"a": {"command": "x", "callSeconds": 0}}, "callSeconds"),
        ({str(n): {"command": "x"} for n in range(101)}, "the limit is 100"),
    ],
)
def test_a_bad_file_gets_one_line(tmp_path, content, cause):
    file = tmp_path / "a.json"
    if content is not None:
        file.write_text(
            content if isinstance(content, str) else json.dumps({"mcpServers": content})
        )
    with pytest.raises(SatchelError, match=cause) as error:
        load(file)
    assert "\n" not in str(error.value)
