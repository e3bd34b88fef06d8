"""The service's memory with many projects and conversations: uv run benchmarks/service_memory.py

The real keeper and worker serve conversations that take turns, on three wires, against the tests'
scripted provider. Each step reads a new file. The exit status is 1 if the peak is over the limit.
"""

import argparse
import json
import os
import sys
import tempfile
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from urllib.parse import quote

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from soak_client import CLIENTS
from support.chat import WIRE_NAMES
from support.provider import Provider
from support.services import processes_of, wait_until
from support.serving import Caller, reads_a_file

from satchel import service
from satchel.base import paths
from satchel.store import Database, Selection

LIMIT_MEGABYTES = 300
AT_ONCE = 8
LINES_A_FILE = 200


class Conversation(Caller):
    def __init__(self, url, wire, name, root):
        super().__init__(url, wire, name=name)
        self.root = root
        if wire == "responses":
            self.user(f"<environment_context>\n<cwd>{root}</cwd>\n</environment_context>")

    @property
    def headers(self):
        agent, session = CLIENTS[self.wire]
        own = {
            "user-agent": agent,
            session: self.name,
            service.FOLDER_HEADER: quote(str(self.root)),
        }
        return super().headers | own


def measure(folder, projects, conversations, steps):
    os.environ["SATCHEL_HOME"] = str(folder / "home")
    roots = [folder / f"project{n}" for n in range(projects)]
    for root in roots:
        (root / ".git").mkdir(parents=True)
        (root / ".agent-memory.md").write_text(f"- This is {root.name}.\n")
    with (
        Provider(reads_a_file, thinks=True, keep=1) as provider,
        service.listen_on_free_port() as listener,
    ):
        routes = {"/client": service.Route(provider.url)}
        port = listener.getsockname()[1]
        instance = service.Instance(paths.service_folder(), port, routes, service.own_variables())
        instance.save()
        service.start_keeper(instance, listener)
        url = f"{instance.url}/client"
        live = [
            Conversation(url, WIRE_NAMES[n % 3], f"talk{n}", roots[n % projects])
            for n in range(conversations)
        ]
        try:
            live[0].work(lines=LINES_A_FILE)
            parts = [processes_of(instance.folder, part)[0] for part in ("keeper", "worker")]
            sizes, done = [], threading.Event()

            def sample():
                while not done.wait(0.02):
                    sizes.append(sum(part.memory_info().rss for part in parts) / 1e6)

            threading.Thread(target=sample, daemon=True).start()
            with ThreadPoolExecutor(AT_ONCE) as pool:
                for _ in range(steps):
                    list(pool.map(lambda one: one.work(lines=LINES_A_FILE), live))
            done.set()
        finally:
            service.stop(instance, 0)
    wait_until(lambda: not processes_of(instance.folder, "worker"))
    receipts = Database(paths.home()).select(Selection())
    return {
        "projects": len({receipt.project for receipt in receipts}),
        "conversations": len({receipt.conversation for receipt in receipts}),
        "requests": len(receipts),
        "cuts": len([receipt for receipt in receipts if receipt.cut]),
        "longest history in tokens": max(receipt.trace.history for receipt in receipts),
        "megabytes at the start": round(sizes[0]),
        "megabytes at the peak": round(max(sizes)),
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--projects", type=int, default=20)
    parser.add_argument("--conversations", type=int, default=50)
    parser.add_argument("--steps", type=int, default=50, help="of each conversation")
    with tempfile.TemporaryDirectory() as scratch:
        figures = measure(Path(scratch).resolve(), **vars(parser.parse_args()))
    print(json.dumps(figures, indent=2))
    sys.exit(1 if figures["megabytes at the peak"] > LIMIT_MEGABYTES else 0)
