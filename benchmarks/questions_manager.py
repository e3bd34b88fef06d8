"""The referee's manager, with an ordinary cut at each step where questions are asked.

PROBES names the folder of questions. With NOTES set, each request for a note is written to that
folder as RUN-STEP.request, and the manager waits for a reader's answer in RUN-STEP.note.
docs/benchmarks.md has the method.
"""

import os
import runpy
import time
from dataclasses import replace
from pathlib import Path

from views import as_text

from satchel.base.cuts import Reason
from satchel.context.timing import CutTiming, Outlook

Manager = runpy.run_path(str(Path(__file__).with_name("referee_manager.py")))["Manager"]
PROBES = {path.stem for path in Path(os.environ["PROBES"]).glob("*.json")}
NOTES = os.environ.get("NOTES")
USUAL_REASON, USUAL_OUTLOOK = CutTiming.reason, CutTiming.outlook


class Asking(Manager):
    def request(self, body, headers):
        run = headers.get("x-claude-code-session-id") or headers["thread-id"]
        place = len(body["messages"])
        self.catch_up(self.clock())
        self.finish_note()
        self.name = f"{run}-{place}"
        self.is_needed = any(f"{run}-{later}" in PROBES for later in range(place + 1, 5_000))
        is_asked = self.name in PROBES
        is_next = f"{run}-{place + 2}" in PROBES
        CutTiming.reason = (lambda *_, **__: Reason.PAYS) if is_asked else USUAL_REASON
        foreseen = Outlook(cut_at_next_turn=True, nears_threshold=True)
        CutTiming.outlook = (lambda *_: foreseen) if is_next else USUAL_OUTLOOK
        return super().request(body, headers)

    def finish_note(self):
        """A note is taken to be ready by the next request, so that a cut comes at its step."""
        if self.note:
            call, reply, _ = self.note
            self.note = None
            self.engine.record_own(call, reply, 200, call.due)

    def answer(self, call, reply):
        if not (NOTES and self.is_needed):
            return super().answer(call, reply)
        note = Path(NOTES, f"{self.name}.note")
        note.with_suffix(".request").write_text(as_text(call.body["messages"]), "utf-8")
        while not note.exists():
            time.sleep(1)
        return replace(reply, parts=[note.read_text("utf-8")])


connect = Asking
