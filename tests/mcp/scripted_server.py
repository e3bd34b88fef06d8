"""An MCP server that starts at once and misbehaves on request: scripted_server.py TOOLS.json

It lists the file's tools three to a page, and its first cursor is empty.
A call's `do` argument says what is to happen, and what it receives goes to TOOLS.log.
"""

import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

PAGE = 3


def send(**message):
    print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)


def text(words):
    return {"result": {"content": [{"type": "text", "text": words}]}}


def call(params, tools):
    arguments = params.get("arguments", {})
    match arguments.get("do"):
        case "answer":
            return arguments["with"]
        case "environment":
            return text(json.dumps(dict(os.environ)))
        case "hang":
            token = params["_meta"]["progressToken"]
            send(method="notifications/progress", params={"progressToken": token, "progress": 1})
            return None
        case "ignore":
            return None
        case "list":
            tools[:] = [{"name": n, "inputSchema": {"type": "object"}} for n in arguments["these"]]
            send(method="notifications/tools/list_changed")
        case "answer and die":
            return text("bye") | {"last": True}
        case "die":
            os._exit(1)
        case "get stuck":
            signal.signal(signal.SIGTERM, signal.SIG_IGN)
            child = subprocess.Popen(["sleep", "60"])
            return text(f"{os.getpid()} {child.pid}") | {"stuck": True}
    return text(f"{params['name']} got {json.dumps(arguments, ensure_ascii=False)}")


def answer(method, params, tools):
    if method == "initialize":
        about = {"capabilities": {"tools": {}}, "serverInfo": {"name": "scripted", "version": "1"}}
        return {"result": {"protocolVersion": params["protocolVersion"], **about}}
    if method == "tools/list":
        start = PAGE if params.get("cursor") == "" else int(params.get("cursor", 0))
        more = (
            {"nextCursor": str(start + PAGE) if start else ""} if start + PAGE < len(tools) else {}
        )
        return {"result": {"tools": tools[start : start + PAGE], **more}}
    if method == "tools/call":
        return call(params, tools)
    return {"error": {"code": -32601, "message": "no such method"}}


def main(file):
    tools = json.loads(file.read_text())
    print("A stray line, as some servers print.", flush=True)
    with file.with_suffix(".log").open("a", buffering=1) as log:
        for line in sys.stdin:
            log.write(line)
            asked = json.loads(line)
            if "id" in asked and (
                reply := answer(asked["method"], asked.get("params") or {}, tools)
            ):
                stuck = reply.pop("stuck", False)
                last = reply.pop("last", False)
                send(id=asked["id"], **reply)
                if last:
                    return
                if stuck:
                    time.sleep(60)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
