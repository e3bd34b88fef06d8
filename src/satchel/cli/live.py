"""`doctor --live`."""

import asyncio
import json
from contextlib import closing

from satchel.agent.apis import Api
from satchel.agent.live.checks import Checks
from satchel.agent.live.line import Line
from satchel.agent.live.report import figures, switch
from satchel.agent.model import url_for
from satchel.base.settings import Retention, Settings
from satchel.cli.common import say
from satchel.cli.options import confirm
from satchel.doors.relay import Upstream
from satchel.engine import SWITCHES
from satchel.store import open_store
from satchel.text.clip import printable


def check(line: Line, settings: Settings, *, yes: bool, as_json: bool) -> int:
    """The exit status: 1 if a check failed, or none could tell."""
    model = line.model.name
    provider = line.upstream.name
    _switch(settings, provider, model, {})  # a store that cannot be read shows before any spending
    say(f"this sends made-up text to {model} at {provider}, for at most ${line.budget.limit:.2f}")
    confirm("Go on?", yes=yes)
    rows = asyncio.run(Checks(line, settings).run())
    report = figures(line, rows)
    lines = [
        f"{report['model']}, by the {report['api']} API",
        *(f"  {row.status}  {row.name:<10}  {row.detail}" for row in rows),
        f"{report['requests']} request(s), ${report['dollars']:.2f}",
    ]
    print(json.dumps(report, indent=2) if as_json else printable("\n".join(lines)), flush=True)
    passed = {row.name: row.status == "pass" for row in rows if row.status != "skip"}
    for complaint in dict.fromkeys(line.complaints):
        say(f"the provider said: {complaint}")
    for sentence in _switch(settings, provider, model, passed):
        say(sentence)
    if not all(passed.values()):
        say("to switch that on again, repeat this command with --undo; a later pass does it too")
    return int(not (passed and all(passed.values())))


def undo(model: str, api: Api, base_url: str | None, settings: Settings) -> None:
    provider = Upstream(url_for(api.maker, base_url), {}).name
    sentences = _switch(settings, provider, model, dict.fromkeys(SWITCHES, True))
    for sentence in sentences or [f"nothing is switched off for {model} at {provider}"]:
        say(sentence)


def _switch(settings: Settings, provider: str, model: str, passed: dict[str, bool]) -> list[str]:
    """With a shared store, this machine's is written too, since `run` and `enable` use that."""
    for options in [Retention()] * bool(settings.store.database_url) + [settings.store]:
        with closing(open_store(options)) as store:
            sentences = switch(store, provider, model, passed)
    return sentences
