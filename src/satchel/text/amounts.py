"""Dollars, tokens and a plan's limits, as people read them."""

_PLAN = " · plan used: "


def money(dollars: float) -> str:
    """To the cent, with any minus sign in front."""
    return f"{'-' if round(dollars, 2) < 0 else ''}${abs(dollars):,.2f}"


def short(tokens: float) -> str:
    if abs(tokens) < 1e3:
        return f"{tokens:.0f}"
    return f"{tokens / 1e6:,.1f}M" if abs(tokens) >= 1e6 else f"{tokens / 1e3:.0f}k"


def with_plan(line: str, percentages: dict[str, float]) -> str:
    """The line with how much of each limit is used, in place of any older figures for that."""
    used = ", ".join(f"{window} {percentage:.0f}%" for window, percentage in percentages.items())
    return f"{line.partition(_PLAN)[0]}{_PLAN}{used}" if used else line
