"""Runs a model's script inside the sandbox, with the standard library alone.

A call goes out as a line of JSON on stdout and is answered on stdin, so it needs no socket.
Whatever the script prints goes to stderr.
"""

import json
import os
import sys
import threading
import traceback
from functools import partial
from typing import Any


class ToolError(Exception):
    pass


class Tools:
    def __init__(self) -> None:
        self._questions, self._answers = os.fdopen(os.dup(1), "w"), os.fdopen(os.dup(0))
        self._turn = threading.Lock()
        os.dup2(2, 1)
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)

    def __getitem__(self, name: str) -> Any:
        return partial(self._call, name)

    __getattr__ = __getitem__

    def _call(self, name: str, /, **arguments: Any) -> Any:
        with self._turn:
            print(json.dumps([name, arguments]), file=self._questions, flush=True)
            failed, text = json.loads(self._answers.readline())
        if failed:
            raise ToolError(text)
        return text


if __name__ == "__main__":
    try:
        exec(
            compile(sys.argv[1], "<script>", "exec"),
            {"__name__": "__main__", "tools": Tools(), "ToolError": ToolError},
        )
    except Exception:
        traceback.print_exc()
        sys.exit(1)
