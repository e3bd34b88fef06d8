"""One agent's way to the machine: each command is judged, run in the sandbox and audited."""

import asyncio
import shutil
import time
from dataclasses import dataclass

from satchel.agent import edit
from satchel.agent.loop import User
from satchel.agent.permissions import Verdict, judge
from satchel.agent.records import Records
from satchel.agent.sandbox import Run, Sandbox
from satchel.base.errors import SatchelError
from satchel.catalog.builtin import TEXT, Tool, schema_of
from satchel.distill import distill
from satchel.formats.wire import Result
from satchel.text.clip import line_count

# The engine shortens what is below this. What is above it stays out of the history altogether.
MOST_CHARS = 100_000
_SAMPLE_CHARS = 6_000
_EDIT_FIELDS = ("path", "old_string", "new_string")


@dataclass(frozen=True)
class Shell:
    label: str
    sandbox: Sandbox
    records: Records
    user: User
    read_only: bool
    ask_by_default: bool

    def tools(self) -> list[Tool]:
        bash = Tool(
            "bash",
            "Run a command in a new shell, at the project's root.",
            schema_of("command", command=TEXT),
            self._bash,
        )
        if self.read_only:
            return [bash] if self.sandbox.confined else []
        replace = Tool(
            "edit",
            "Replace old_string, which must be in the file exactly once, with new_string. "
            "An empty old_string creates a file.",
            schema_of(*_EDIT_FIELDS, **dict.fromkeys(_EDIT_FIELDS, TEXT)),
            self._edit,
        )
        return [bash, replace]

    def permit(self, tool: str, command: str, shown: str) -> None:
        """Raises unless the command may run. `shown` is all of it that the user is to see."""
        verdict = judge(command, self.sandbox.bounds.rules, self.ask_by_default)
        if verdict is Verdict.ALLOW:
            return
        if verdict is Verdict.REFUSE:
            why = "the user's settings refuse this"
        elif approved := self.user.approves(self.label, shown):
            return
        elif approved is None:
            why = "this needs the user's approval, and nobody is there to give it"
        else:
            why = "the user declined this"
        self.records.audit(self.label, tool, shown, time.time(), status=None, refused=why)
        raise SatchelError(f"{why}. It did not run; do not try to reach the same end another way")

    async def execute(self, tool: str, command: str, run: Run) -> Result:
        began = time.time()
        try:
            await self.sandbox.execute(run, self.read_only)
        except asyncio.CancelledError:
            run.ended = "it was stopped"
        except (OSError, ValueError) as error:
            run.ended = f"it could not start: {error}"
        place = self.records.keep(self.label, run.text) if run.output else None
        notes = [f"[The command did not finish: {run.ended}.]"] if run.ended else []
        for path in run.set_aside:
            self.user.notify(f"a command made a file that other programs obey; it is now {path}")
            notes.append(
                f"[Files that git, editors or agents obey may not be created. Set aside: {path}]"
            )
        self.records.audit(
            self.label, tool, command, began, status=run.status, output=place, ended=run.ended
        )
        status = run.status or int(bool(notes))
        text = bounded(self.records.safe(run.text), place)
        return Result("\n".join([f"Exit code: {status}", *notes, "Output:", text]), bool(status))

    async def _bash(self, command: str) -> Result:
        self.permit("bash", command, command)
        run = Run([shutil.which("bash") or "bash", "-c", command])
        return await self.execute("bash", command, run)

    async def _edit(self, path: str, old_string: str, new_string: str) -> Result:
        began, status = time.time(), 1
        try:
            async with self.sandbox.writing:
                done = edit.edit(self.sandbox.writable(path), old_string, new_string)
            status = 0
        finally:
            self.records.audit(self.label, "edit", path, began, status=status)
        return Result(f"{done} {path}.")


def bounded(text: str, place: str | None) -> str:
    if len(text) <= MOST_CHARS:
        return text
    whole = f"is in {place} ({line_count(text)} lines); search it" if place else "was not kept"
    sample = distill(text, _SAMPLE_CHARS).text
    return f"[Satchel: a verbatim sample. The whole output {whole}.]\n{sample}"
