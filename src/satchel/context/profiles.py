"""Profiles: how a cut shares its room, and what it favours."""

from dataclasses import dataclass
from functools import cache

from satchel.base.errors import SatchelError
from satchel.base.settings import Context
from satchel.context.items import Act, Exchange, Step, exchanges

ENTRY_POINTS = "satchel.profiles"
_DEFAULTS = Context()
_PROSE = (".md", ".mdx", ".rst", ".txt", ".adoc", ".tex")
_REPORTS = (Act.DELEGATE, Act.REPORT)
_LATEST_STEPS = 20


def is_prose(exchange: Exchange) -> bool:
    return any(path.lower().endswith(_PROSE) for path in exchange.action.paths)


@dataclass(frozen=True)
class Profile:
    """The `code` profile, and the base of all others. Shares that the user sets beat these."""

    history_share: float = _DEFAULTS.history_share
    files_share: float = _DEFAULTS.files_share
    results_share: float = _DEFAULTS.results_share
    failures_kept: int = 1  # the latest failed commands whose results stay at length
    conclusion_tokens: int = 500  # for remarks to stand beside their calls, and not be quoted

    def favour(self, exchange: Exchange) -> float:
        """Multiplies the worth of keeping this call and its result. 1 is neutral."""
        return 1.0


@dataclass(frozen=True)
class Docs(Profile):
    history_share: float = 0.35
    files_share: float = 0.45
    results_share: float = 0.1
    conclusion_tokens: int = 1_000

    def favour(self, exchange: Exchange) -> float:
        return 1.5 if is_prose(exchange) or exchange.action.act in _REPORTS else 1.0


@dataclass(frozen=True)
class Debug(Profile):
    files_share: float = 0.3
    results_share: float = 0.3
    failures_kept: int = 3

    def favour(self, exchange: Exchange) -> float:
        return 2.0 if exchange.outcome.failed else 1.0


_BUILT_IN = {"code": Profile(), "docs": Docs(), "debug": Debug(), "review": Profile()}


def for_cut(name: str, steps: list[Step]) -> Profile:
    if name != "auto":
        return named(name)
    latest = exchanges(steps[-_LATEST_STEPS:])
    edits = [exchange for exchange in latest if exchange.changes_files]
    if sum(e.outcome.failed and e.action.act is Act.RUN for e in latest) >= 3:
        return named("debug")
    return named("docs" if 2 * sum(map(is_prose, edits)) > len(edits) else "code")


@cache
def named(name: str) -> Profile:
    if name in _BUILT_IN:
        return _BUILT_IN[name]
    from importlib.metadata import entry_points

    installed = {point.name.lower(): point for point in entry_points(group=ENTRY_POINTS)}
    if name not in installed:
        choices = ", ".join(["auto", *_BUILT_IN, *installed])
        raise SatchelError(f"context.profile = {name!r}: choose from {choices}")
    try:
        profile = installed[name].load()()
    except Exception as error:
        raise SatchelError(f"the profile {name!r} cannot be loaded: {error}") from error
    if not isinstance(profile, Profile):
        raise SatchelError(f"the profile {name!r} is not a subclass of Profile")
    return profile
