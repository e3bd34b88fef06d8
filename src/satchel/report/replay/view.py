"""One request of a replay, as the model would see it."""

from collections.abc import Callable, Iterator
from itertools import islice

from satchel.base.errors import SatchelError
from satchel.base.settings import Settings
from satchel.context.items import Kind
from satchel.engine import Prepared
from satchel.formats.clients import text_of
from satchel.formats.transcripts import Run
from satchel.report.replay.player import Job, Player
from satchel.text.clip import printable


def request_text(
    runs: Iterator[Run], number: int, settings: Settings, say: Callable[[str], None]
) -> str:
    """The view of the request with this number, counted on from one run to the next."""
    passed = 0
    for run in runs:
        if number <= passed + len(run.turns):
            say(f"request {number - passed} of {len(run.turns)} in {run.path}")
            requests = Player(Job(run), settings, say, None).requests()
            return "\n".join(_view_text(next(islice(requests, number - passed - 1, None))))
        passed += len(run.turns)
    raise SatchelError(f"--show {number}: there are only {passed} requests")


def _view_text(prepared: Prepared) -> Iterator[str]:
    reading = prepared.request.wire.read(prepared.body)
    assert reading
    yield from (f"=== system ===\n{printable(part)}" for part in reading.head[1:] if part)
    names = {Kind.TYPED: "user", Kind.SAID: "assistant"}
    for item in reading.items:
        text = text_of(item)
        yield f"=== {names.get(item.kind, item.kind.name.lower())} ==="
        yield from filter(None, [printable(text), *(f"({media.mime})" for media in item.media)])
