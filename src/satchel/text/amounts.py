"""Dollars and tokens, as people read them."""


def money(dollars: float) -> str:
    """To the cent, with any minus sign in front."""
    return f"{'-' if round(dollars, 2) < 0 else ''}${abs(dollars):,.2f}"


def short(tokens: float) -> str:
    if abs(tokens) < 1e3:
        return f"{tokens:.0f}"
    return f"{tokens / 1e6:,.1f}M" if abs(tokens) >= 1e6 else f"{tokens / 1e3:.0f}k"
