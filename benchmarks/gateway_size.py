"""What LiveMCPBench's tools cost behind `satchel mcp`: uv run benchmarks/gateway_size.py SHARED

The catalog names no servers, so one process lists all of its tools.
"""

import argparse
import json
import lzma
import sys
import tempfile
from pathlib import Path

import anyio
from mcp import Client, StdioServerParameters, types

from satchel.mcp.gateway import size

SERVER = Path(__file__).parents[1] / "tests/gateway/scripted_server.py"


async def offered(folder, servers):
    entries = {}
    for number, (name, tools) in enumerate(servers.items()):
        file = folder / f"{number}.json"
        file.write_text(json.dumps([t.model_dump(by_alias=True, exclude_none=True) for t in tools]))
        arguments = ["-S", str(SERVER), str(file)]
        entries[name] = {"command": sys.executable, "args": arguments, "startSeconds": 120}
    (file := folder / "servers.json").write_text(json.dumps({"mcpServers": entries}))
    gateway = StdioServerParameters(
        command=sys.executable,
        args=["-m", "satchel", "mcp", f"--servers={file}"],
        env={"HOME": str(folder), "SATCHEL_HOME": str(folder / "state")},
        cwd=folder,
    )
    async with Client(gateway, mode="legacy") as client:
        return (await client.list_tools()).tools


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shared", type=Path)
    catalog = parser.parse_args().shared / "data/tools/livemcpbench.json.xz"
    every = [types.Tool(**t) for t in json.loads(lzma.decompress(catalog.read_bytes()))["tools"]]
    with tempfile.TemporaryDirectory() as folder:
        alone = anyio.run(offered, Path(folder), {})
        gateway = anyio.run(offered, Path(folder), {"live": every})
    print(next(t.description for t in gateway if t.name == "search_tools").partition(".")[0])
    print(f"Satchel's own tools: {size(alone):,} tokens")
    print(f"{len(every)} tools, listed: {size(every):,} tokens")
    print(f"The gateway, own tools included: {size(gateway):,} ({size(gateway) / size(every):.1%})")


if __name__ == "__main__":
    main()
