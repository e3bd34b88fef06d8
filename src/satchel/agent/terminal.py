"""The agent at a terminal: replies go to stdout, and all else to stderr."""

import asyncio
import json
import signal
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from types import FrameType

from satchel.agent import Exit, commands
from satchel.agent.apis import Call
from satchel.agent.budget import OverBudgetError, StoppedError
from satchel.agent.session import Options, Session, open_session
from satchel.base.conversation import ConversationId
from satchel.base.errors import SatchelError
from satchel.text.clip import one_line, printable
from satchel.text.secrets import environment_keys, mask


class Terminal:
    def __init__(self, attended: bool, say: Callable[[str], None]) -> None:
        self._attended = attended
        self._say_once = cache(say)

    def show(self, label: str, text: str) -> None:
        if not ConversationId(label).agent:
            print(printable(text), end="", flush=True)

    def announce(self, label: str, call: Call) -> None:
        arguments = call.arguments or {}
        if call.name == "bash":
            what = f"$ {arguments.get('command')}"
        else:
            what = f"{call.name} {json.dumps(arguments, ensure_ascii=False)}"
        print(_who(label) + one_line(_clean(what), 160), file=sys.stderr, flush=True)

    def notify(self, message: str) -> None:
        self._say_once(message)

    def approves(self, label: str, command: str) -> bool | None:
        if not self._attended:
            return None
        print(f"{_who(label)}{_clean(command)}\nRun this? [y/N] ", end="", file=sys.stderr)
        try:
            with _on(signal.SIGINT, signal.default_int_handler):
                return input().strip().lower() in ("y", "yes")
        except KeyboardInterrupt:
            signal.raise_signal(signal.SIGINT)  # to the handler that stops the step
        except EOFError:
            pass
        return False


async def main(options: Options, task: str | None, say: Callable[[str], None]) -> Exit:
    """The exit status."""
    # `python -m` imports from the current folder, where a command may leave a module.
    sys.path[:] = [entry for entry in sys.path if Path(entry).resolve() != Path.cwd()]
    async with open_session(options, Terminal(options.attended, say)) as session:
        status = await (_turn(session, task, say) if task else _converse(session, say))
        was_signalled = status in (Exit.INTERRUPTED, Exit.TERMINATED)
        if not (options.attended or was_signalled):
            await session.agent.model.finish()
        for line in commands.spending(session):
            say(line)
        say(f"to go on: satchel agent --resume {session.id}")
        return status


async def _converse(session: Session, say: Callable[[str], None]) -> Exit:
    if session.options.attended:
        with suppress(ImportError):
            import readline  # noqa: F401  (gives `input` its line editing)
        say(f"{session.agent.model.name} in {session.options.root}; /help lists the commands")
    status = Exit.DONE
    while (text := _read(session.options.attended)) not in (None, "/exit", "/quit"):
        try:
            if command := commands.COMMAND.fullmatch(text or ""):
                print(printable(commands.perform(session, command[1], command[2] or "")))
            elif text:
                status = await _turn(session, text, say)
        except SatchelError as error:
            say(str(error))
        if status == Exit.TERMINATED:
            return status
    return Exit.DONE if session.options.attended else status


async def _turn(session: Session, text: str, say: Callable[[str], None]) -> Exit:
    turn = asyncio.create_task(session.run(text))
    received = []

    def stop(number: int, frame: FrameType | None) -> None:
        received.append(number)
        turn.get_loop().call_soon_threadsafe(turn.cancel)

    with _on(signal.SIGINT, stop), _on(signal.SIGTERM, stop):
        await asyncio.wait([turn])
    if signal.SIGTERM in received:
        return Exit.TERMINATED
    if turn.cancelled():
        say("stopped")
        return Exit.INTERRUPTED
    try:
        turn.result()
    except StoppedError as error:
        say(f"stopped: {error}")
        return Exit.OVER_BUDGET if isinstance(error, OverBudgetError) else Exit.STOPPED
    return Exit.DONE


def _read(attended: bool) -> str | None:
    """The next message; None at the end of the input."""
    lines: list[str] = []
    try:
        with _on(signal.SIGINT, signal.default_int_handler):
            while (line := input(("… " if lines else "> ") if attended else "")).endswith("\\"):
                lines.append(line[:-1])
    except KeyboardInterrupt:
        print(file=sys.stderr)
        return "" if attended else None
    except EOFError:
        return "\n".join(lines).strip() or None
    except UnicodeDecodeError:
        raise SatchelError("the input is not UTF-8 text") from None
    return "\n".join([*lines, line]).strip()


@contextmanager
def _on(number: int, handler: Callable[[int, FrameType | None], object]) -> Iterator[None]:
    before = signal.signal(number, handler)
    try:
        yield
    finally:
        signal.signal(number, before)


def _who(label: str) -> str:
    agent = ConversationId(label).agent
    return f"[{printable(agent)}] " if agent else ""


def _clean(text: str) -> str:
    return printable(mask(text, environment_keys()))
