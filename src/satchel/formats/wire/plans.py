"""What a provider's headers say of a subscription's limits."""

import math
import re
from collections.abc import Mapping

from satchel.base.models import PlanLimit

_ANTHROPIC = re.compile(r"(anthropic-ratelimit-unified-([\w-]{1,40}))-utilization")
_CODEX = re.compile(r"(x-codex-(primary|secondary))-used-percent")


def plan_limits(headers: Mapping[str, str]) -> tuple[PlanLimit, ...]:
    """Header names are in lower case. One that holds no number is passed over."""
    limits = []
    for name in filter(lambda name: name.endswith(("-utilization", "-used-percent")), headers):
        if (used := _number(headers[name])) is None:
            continue
        if found := _ANTHROPIC.fullmatch(name):
            limits.append(PlanLimit(found[2], used, _number(headers.get(f"{found[1]}-reset"))))
        elif found := _CODEX.fullmatch(name):
            minutes = _number(headers.get(f"{found[1]}-window-minutes"))
            window = _window(round(minutes)) if minutes else found[2]
            resets_at = _number(headers.get(f"{found[1]}-reset-at"))
            limits.append(PlanLimit(window, used / 100, resets_at))
    return tuple(limits)


def _window(minutes: int) -> str:
    """As Anthropic names one: 5h, or 7d."""
    size, unit = next(each for each in ((1_440, "d"), (60, "h"), (1, "m")) if not minutes % each[0])
    return f"{minutes // size}{unit}"


def _number(text: str | None) -> float | None:
    try:
        number = float(text or "")
    except ValueError:
        return None
    return number if math.isfinite(number) and 0 <= number < 2**33 else None
