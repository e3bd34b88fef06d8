"""Stores what the checks found, and words it."""

import time
from dataclasses import asdict

from satchel.agent.live.checks import Row
from satchel.agent.live.line import Line
from satchel.engine import SWITCHES, failed_checks, switch_key
from satchel.store import Changes, LearnedLimits, Store, Wanted
from satchel.text.jsonio import Json


def switch(store: Store, provider: str, model: str, passed: dict[str, bool]) -> list[str]:
    """A sentence on each switch that is off, or is now on again. Other checks stay as they were."""
    was_off = failed_checks(store.load(Wanted()).limits, provider, model)
    limits = {}
    sentences = []
    for check, about in SWITCHES.items():
        key = switch_key(check, provider, model)
        where = f"{model} at {provider}" if about.is_of_model else provider
        if not passed.get(check, check not in was_off):
            limits[key] = LearnedLimits(time.time())
            sentences.append(f"the {check} check has switched off {about.what} for {where}")
        elif check in was_off:
            limits[key] = LearnedLimits()
            sentences.append(f"the {check} check no longer switches off {about.what} for {where}")
    store.commit(Changes(limits=limits))
    return sentences


def figures(line: Line, rows: list[Row]) -> Json:
    """The report. It has no address, no key, and no words of the provider's or the model's."""
    return {
        "model": line.model.name.rpartition("/")[2],  # an ARN names an account
        "api": line.api.wire.name,
        "checks": [*map(asdict, rows)],
        "requests": line.budget.requests,
        "dollars": round(line.budget.dollars, 4),
    }
