"""Reads `--since` and `--until`."""

import math
import re
from datetime import date, datetime, time

from satchel.base.errors import SatchelError

_UNITS = {"h": 3_600, "d": 86_400, "w": 7 * 86_400}


def period(since: str, until: str) -> tuple[float, float]:
    """Its two ends, in seconds since 1970. One that is not given is open."""
    now = datetime.now().timestamp()
    return (
        moment(since, now) if since else -math.inf,
        moment(until, now, end_of_day=True) if until else math.inf,
    )


def moment(text: str, now: float, end_of_day: bool = False) -> float:
    """An age such as 7d, or a local date with or without a time."""
    if age := re.fullmatch(r"(\d{1,6})([hdw])", text.strip().lower()):
        return now - int(age[1]) * _UNITS[age[2]]
    try:
        if end_of_day and len(text) <= len("2026-01-31"):
            return datetime.combine(date.fromisoformat(text), time.max).timestamp()
        return datetime.fromisoformat(text).timestamp()
    except (ValueError, OverflowError, OSError):
        raise SatchelError(
            f"cannot read the time {text!r}; write it as 12h, 7d, 4w or 2026-01-31"
        ) from None
