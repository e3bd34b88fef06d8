"""`doctor --live`: asks, prints the report, and stores what is switched off."""

import asyncio
import json
import time
from contextlib import closing
from dataclasses import asdict

from satchel.agent.apis import Api
from satchel.agent.live.checks import Checks
from satchel.agent.live.line import Line
from satchel.agent.model import url_for
from satchel.base.settings import Retention, Settings
from satchel.cli.common import say
from satchel.cli.options import confirm
from satchel.doors.relay import Upstream
from satchel.engine import SWITCHES, switch_key, switched_off
from satchel.store import Changes, LearnedLimits, Wanted, open_store
from satchel.text.clip import counted, printable


def check(line: Line, settings: Settings, *, yes: bool, as_json: bool) -> int:
    """The exit status: 1 if a check failed, or none could tell."""
    model = line.model.name
    provider = line.upstream.name
    budget = line.budget
    _switch(settings, provider, model, {})  # a store that cannot be read shows before any spending
    say(f"this sends made-up text to {model} at {provider}, for at most ${budget.limit:.2f}")
    confirm("Go on?", yes=yes, on_stderr=True)  # the report may be going to a file
    rows = asyncio.run(Checks(line, settings).run())

    # The report has no address, and no words of the provider's or the model's.
    name = model.rpartition("/")[2]  # an ARN names an account
    api = line.api.wire.name
    if as_json:
        spent = {"requests": budget.requests, "dollars": round(budget.dollars, 4)}
        checks = [*map(asdict, rows)]
        print(json.dumps({"model": name, "api": api, **spent, "checks": checks}, indent=2))
    else:
        spending = f"{counted(budget.requests, 'request')}, ${budget.dollars:.2f}"
        print(printable(f"{name}, by the {api} API: {spending}"))
        print("\n".join(f"  {row.status}  {row.name:<10}  {row.detail}" for row in rows))

    for complaint in dict.fromkeys(line.complaints):
        say(f"the provider said: {complaint}")
    passed = {row.name: row.status == "pass" for row in rows if row.status != "skip"}
    _switch(settings, provider, model, passed)
    if not all(passed.values()):
        say("to switch that on again, repeat this command with --undo; a later pass does it too")
    return int(not (passed and all(passed.values())))


def undo(model: str, api: Api, base_url: str | None, settings: Settings) -> None:
    provider = Upstream(url_for(api.maker, base_url), {}).name
    _switch(settings, provider, model, dict.fromkeys(SWITCHES, True))
    say(f"nothing is switched off now for {model} at {provider}")


def _switch(settings: Settings, provider: str, model: str, passed: dict[str, bool]) -> None:
    """Stores how these checks went, and says what is off by them, or on again."""
    limits = {
        switch_key(check, provider, model): LearnedLimits(0 if has_passed else time.time())
        for check, has_passed in passed.items()
    }
    # `run` and `enable` use this machine's store, even where the settings name a shared one.
    local = [Retention()] if settings.store.database_url else []
    for options in [*local, settings.store]:
        with closing(open_store(options)) as store:
            before = store.load(Wanted()).limits
            store.commit(Changes(limits=limits))
    for sentence in sorted(switched_off(before) - switched_off({**before, **limits})):
        say(f"no longer {sentence}")
    for sentence in sorted(switched_off(limits)):
        say(sentence)
