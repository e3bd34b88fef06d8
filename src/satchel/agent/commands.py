"""What the user can type after a slash."""

import re
import time
from contextlib import closing

from satchel.agent.session import Session
from satchel.base import models, paths
from satchel.base.conversation import ConversationId
from satchel.base.errors import SatchelError
from satchel.context.budget import budget
from satchel.memory import Pins
from satchel.store import Database, ask_for_cut
from satchel.text.clip import one_line

# A message may start with a path, such as /etc/hosts.
COMMAND = re.compile(r"/([a-z]+)(?:\s+(.*))?", re.DOTALL)
HELP = """\
/compact [FOCUS]  make the next request a cut
/pin [TEXT]       keep a text in view for this conversation, or list the pins
/context          the window by category, and what has been spent
/exit             leave; so does Ctrl-D. Ctrl-C stops a step.
End a line with a backslash to go on in the next."""


def perform(session: Session, name: str, text: str) -> str:
    if name == "compact":
        return _compact(session, text)
    if name == "pin":
        return _pin(session, text)
    if name == "context":
        return "\n".join([*_context(session), *spending(session)])
    if name == "help":
        return HELP
    raise SatchelError(f"there is no command /{name}; see /help")


def spending(session: Session) -> list[str]:
    own = session.agent.budget
    lines = [f"agent: {own}"]
    lines += [
        f"subagent {ConversationId(at).agent}: {used}" for at, used in session.subagents.spent
    ]
    if own.dollars:
        lines.append(f"in all: ${own.dollars:.2f} of ${own.limit:.2f}")
    return lines


def _compact(session: Session, focus: str) -> str:
    if not _last_sizes(session):
        return "There is nothing to compact yet."
    with closing(Database(paths.home())) as db:
        ask_for_cut(db, [], session.id, session.agent.records.safe(focus), time.time())
    return "The next request will be a cut."


def _pin(session: Session, text: str) -> str:
    pins = Pins(session.options.root, paths.home())
    if text:
        pin = pins.add(session.agent.records.safe(text), conversation=session.id)
        return f"Pinned as {pin.id}."
    listed = (f"{pin.id}  {one_line(pin.text, 100)}" for pin in pins.texts(session.id))
    return "\n".join(listed) or "There are no pins."


def _context(session: Session) -> list[str]:
    if not (sizes := _last_sizes(session)):
        return ["No request has been answered yet."]
    settings, model = session.options.settings, session.agent.model
    described = models.describe(model.name, settings)
    shares = budget(described, settings, sizes["head"], model.max_output, 1.0)
    lines = [f"{'prompt and tools':<17}{sizes['head']:>9,}"]
    for name in ("history", "files", "results"):
        ceiling = int(shares.room * getattr(settings.context, f"{name}_share"))
        lines.append(f"{name:<17}{sizes[name]:>9,}  a cut keeps at most {ceiling:,}")
    total = f"{'last request':<17}{sum(sizes.values()):>9,}"
    return [*lines, f"{total}  a cut comes by {shares.trigger:,}; window {described.window:,}"]


def _last_sizes(session: Session) -> dict[str, int]:
    """The last answered request's tokens by category. Empty if there is none."""
    with closing(Database(paths.home())) as db:
        sizes = [receipt.trace.categories for receipt in db.receipts(session.id)]
    return next(filter(None, reversed(sizes)), {})
