"""The soak's proxy process, and the faults that befall it."""

import os
import random
import re
import resource
import sqlite3
import sys
import threading
import time
from contextlib import closing
from pathlib import Path

from support.serving import Process

FLAGS = (
    "--set=summary_model=same",
    "--set=max_context_tokens=9000",
    "--set=models.claude-small.context_window=7000",
)
# The proxy, with a bug in its engine for as long as a certain file exists.
WITH_A_BUG = """
import os
from satchel.cli import main
from satchel.context.cut import plan as cut

sound, switch = cut.expected_size, os.path.join(os.environ["SATCHEL_HOME"], "bug")
cut.expected_size = lambda *args: 1 / 0 if os.path.exists(switch) else sound(*args)
main()
"""
REQUESTS_PER_ROUND_OF_FAULTS = 5_000
LAST_KILL = 5_000  # the caches then take over 20,000 requests to fill, which is no leak


def plan_faults(requests, seed):
    """Which fault comes at which request. Even a short run gets each kind.

    After the early ones the process is left alive, so that a leak would show. Only then is the
    store damaged: no view outlives the loss of both store and process.
    """
    chance, third = random.Random(seed), requests // 3
    rounds = 1 + requests // REQUESTS_PER_ROUND_OF_FAULTS
    early = ["kill -9", "disk full"] * rounds
    late = ["disk full", "store locked", "engine bug"] * rounds
    last_kill = min(third, LAST_KILL)
    moments = chance.sample(range(last_kill // 2, last_kill), len(early))
    moments += chance.sample(range(third, 2 * third), len(late))
    return {**dict(zip(moments, early + late, strict=True)), requests * 9 // 10: "store damaged"}


class Proxy:
    def __init__(self, upstream, home):
        self.upstream, self.home = upstream, home
        self.kills = 0
        self.store_damaged = False
        self.has_had_a_fault = False  # since this process began
        self._troubled_until, self._lock = 0.0, threading.Lock()
        os.environ["SATCHEL_HOME"] = str(home)
        self._start()

    def _start(self):
        process = Process(self.upstream, *FLAGS, program=[sys.executable, "-c", WITH_A_BUG])
        self._popen, self.port = process.popen, int(process.url.rpartition(":")[2])
        # Notices that nobody read would fill the pipe, and stop the proxy.
        threading.Thread(target=self._popen.stderr.read, daemon=True).start()

    def kill(self):
        self._popen.kill()
        self._popen.wait()

    def was_troubled_since(self, moment):
        return self._troubled_until > moment

    def resident_mb(self):
        with self._lock:
            status = Path(f"/proc/{self._popen.pid}/status").read_text()
        return int(re.search(r"VmRSS:\s*(\d+)", status)[1]) // 1024

    def failures_not_injected(self):
        log = "".join(file.read_text() for file in self.home.glob("satchel.log*"))
        return re.findall(r"^(?!ZeroDivision)[\w.]+(?:Error|Exception)\b.*", log, re.MULTILINE)

    def suffer(self, fault):
        act = {
            "kill -9": self._restart,
            "disk full": self._fill_the_disk,
            "store locked": self._lock_the_store,
            "engine bug": self._break_the_engine,
            "store damaged": self._damage_the_store,
        }[fault]
        with self._lock:
            self._troubled_until = float("inf")
            self.has_had_a_fault |= fault != "kill -9"
            act()
            self._troubled_until = time.monotonic()

    def _restart(self):
        self.kills += 1
        self.kill()
        self._start()
        self.has_had_a_fault = False

    def _fill_the_disk(self):
        resource.prlimit(self._popen.pid, resource.RLIMIT_FSIZE, (0, resource.RLIM_INFINITY))
        time.sleep(0.5)
        resource.prlimit(self._popen.pid, resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)

    def _lock_the_store(self):
        with closing(sqlite3.connect(self.home / "satchel.db", timeout=30)) as db:
            db.execute("BEGIN EXCLUSIVE")
            time.sleep(2.5)

    def _break_the_engine(self):
        (self.home / "bug").touch()
        time.sleep(0.2)
        (self.home / "bug").unlink()

    def _damage_the_store(self):
        self.store_damaged = True
        (self.home / "junk").write_bytes(b"\xa5" * 8_192)
        for suffix in ("-wal", "-shm"):
            (self.home / f"satchel.db{suffix}").unlink(missing_ok=True)
        (self.home / "junk").replace(self.home / "satchel.db")
        time.sleep(1)
