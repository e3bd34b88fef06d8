"""An MCP server that lists the tools in a JSON file, and answers any call with the tool's name."""

import json
import sys
from pathlib import Path


def answer(method, params, tools):
    if method == "initialize":
        return {
            "protocolVersion": params["protocolVersion"],
            "capabilities": {"tools": {}},
            "serverInfo": {"name": "listing", "version": "1"},
        }
    if method == "tools/list":
        return {"tools": tools}
    if method == "tools/call":
        return {"content": [{"type": "text", "text": f"{params['name']} has run."}]}
    return None


if __name__ == "__main__":
    listed = json.loads(Path(sys.argv[1]).read_text())
    for line in sys.stdin:
        asked = json.loads(line)
        if "id" in asked:
            result = answer(asked["method"], asked.get("params"), listed)
            unknown = {"error": {"code": -32601, "message": "Method not found"}}
            reply = {"result": result} if result else unknown
            print(json.dumps({"jsonrpc": "2.0", "id": asked["id"], **reply}), flush=True)
