"""What `satchel doctor --live` has switched off, because a provider or a model failed its check.

Each failure is one of the store's learned limits, with a key of its own and the time as its value.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from urllib.parse import urlsplit

from satchel.engine.position import RequestState
from satchel.store import LearnedLimits


@dataclass(frozen=True)
class Switch:
    what: str  # is off after a failure
    is_of_model: bool = False  # or else of every model of the provider
    context: Mapping[str, object] = field(default_factory=dict)  # the settings that then hold
    cache: Mapping[str, object] = field(default_factory=dict)


_HIDING = Switch("hiding anything but repeats and outdated copies", True, {"mode": "lossless"})
_NO_KEEP_ALIVE = {"keep_alive": "off"}
_NO_HOUR = {"choose_lifetime": False}
SWITCHES = {
    "cut": _HIDING,
    "thinking": Switch("keeping earlier thinking through a cut", True),
    "view": _HIDING,
    "pointer": _HIDING,
    "cache": Switch("keep-alives and the hour's cache", cache=_NO_KEEP_ALIVE | _NO_HOUR),
    "keep-alive": Switch("keep-alives", cache=_NO_KEEP_ALIVE),
    "hour": Switch("the hour's cache", cache=_NO_HOUR),
    "deferred": Switch("deferring tools", context={"defer_tools": False}),
    "note": Switch("notes before a cut", True, {"summary_model": "off"}),
}
"""By the name of the check."""


def switch_key(check: str, provider: str, model: str) -> str:
    """The key of a check's failure. The doors give a provider's URL with and without its path."""
    host = urlsplit(provider).netloc
    whom = f"{model} at {host}" if SWITCHES[check].is_of_model else host
    return f"check:{check}:{whom}"


def switched_off(limits: Mapping[str, LearnedLimits]) -> set[str]:
    """A sentence on each thing that is off, for any provider."""
    keys = (key for key in limits if key.startswith("check:") and limits[key].time)
    parts = (key.split(":", 2) for key in keys)
    return {f"switched off for {whom}: {SWITCHES[check].what}" for _, check, whom in parts}


def _failed(limits: Mapping[str, LearnedLimits], provider: str, model: str) -> list[str]:
    found = {check: limits.get(switch_key(check, provider, model)) for check in SWITCHES}
    return [check for check, failure in found.items() if failure and failure.time]


def switched(state: RequestState, tell: Callable[[str], None]) -> RequestState:
    """The state without what rests on a check that has failed."""
    failed = _failed(state.loaded.limits, state.request.provider, state.model.name)
    for check in failed:
        switch = SWITCHES[check]
        tell(f"`satchel doctor --live` has switched off, for {state.model.name}: {switch.what}")
        context = state.settings.context.model_copy(switch.context)
        cache = state.settings.cache.model_copy(switch.cache)
        settings = state.settings.model_copy({"context": context, "cache": cache})
        state = replace(state, settings=settings)
    if "thinking" in failed and not state.log.parsed.turn_opens_with_thinking:
        return replace(state, model=replace(state.model, binds_thinking=True))
    return state
