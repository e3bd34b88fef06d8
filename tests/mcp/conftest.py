import json
import sys
from contextlib import asynccontextmanager
from pathlib import Path

import pytest
from mcp import Client

from satchel.base import paths
from satchel.base.settings import Context
from satchel.catalog.builtin import project_tools
from satchel.catalog.mcp.gateway import Gateway
from satchel.catalog.mcp.results import Shortener
from satchel.catalog.mcp.servers import open_pool
from satchel.catalog.servers_file import load
from satchel.store.archive import FileArchive


@pytest.fixture
def anyio_backend():
    return "asyncio"


@pytest.fixture
def root(tmp_path, monkeypatch):
    """A project, and a user who has no skills."""
    monkeypatch.setenv("HOME", str(tmp_path / "user"))
    for name in ("CLAUDE_CONFIG_DIR", "CODEX_HOME", "XDG_CONFIG_HOME"):
        monkeypatch.delenv(name, raising=False)
    (tmp_path / "project/.git").mkdir(parents=True)
    return tmp_path / "project"


@pytest.fixture
def scripted(tmp_path):
    """The entry of a server with `look` (read-only), `change` (no hint) and so many others."""

    def entry(name, others=0, extra=(), **fields):
        tools = [
            {
                "name": "look",
                "description": "Show the weather",
                "annotations": {"readOnlyHint": True},
            },
            {"name": "change", "description": "发送邮件 Send an email"},
            *({"name": f"job_number_{n}", "description": f"Job {n}"} for n in range(others)),
            *({"name": name} for name in extra),
        ]
        file = tmp_path / f"{name}.json"
        file.write_text(json.dumps([tool | {"inputSchema": {"type": "object"}} for tool in tools]))
        script = Path(__file__).with_name("scripted_server.py")
        return {"command": sys.executable, "args": ["-S", str(script), str(file)], **fields}

    return entry


@pytest.fixture
def servers_file(tmp_path):
    def write(servers):
        file = tmp_path / "servers.json"
        file.write_text(json.dumps({"mcpServers": servers}))
        return file

    return write


@pytest.fixture
def gateway(root, home, servers_file):
    """A client of a gateway in this process, with these servers behind it."""

    @asynccontextmanager
    async def connected(servers, options=None, mode="legacy", on_message=None, **lists):
        entries = load(servers_file(servers))
        async with open_pool(entries, errors=sys.__stderr__, **lists) as pool:
            archive = FileArchive(home, paths.project_id(root))
            shortener = Shortener(options or Context(), archive)
            server = Gateway(project_tools(root), pool, shortener).server
            async with Client(server, mode=mode, message_handler=on_message, cache=None) as client:
                client.pool = pool
                yield client

    return connected
