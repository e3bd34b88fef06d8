"""Where the user's own settings have Claude Code compact."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

# In tokens. Claude Code keeps room in its window for the summary, and a margin below that.
_SUMMARY_ROOM, _MARGIN = 20_000, 13_000
_SMALLEST_WINDOW, _WINDOW_WITHOUT_1M = 100_000, 200_000
_UNITS = {"": 1, "k": 1_000, "m": 1_000_000}


def threshold(
    layers: Sequence[Mapping[str, Any]],
    variables: Mapping[str, str],
    window_option: str | None,
    model_option: str | None,
) -> int | None:
    """The prompt size in tokens; None if no window is set. `layers` are settings, weakest first."""
    model = model_option or variables.get("ANTHROPIC_MODEL")
    model = model or next((layer["model"] for layer in reversed(layers) if "model" in layer), "")
    choices = [variables.get("CLAUDE_CODE_AUTO_COMPACT_WINDOW"), window_option]
    choices += [_window_in(layer, str(model)) for layer in reversed(layers)]
    window = _tokens(next(filter(None, choices), "auto"))
    if variables.get("CLAUDE_CODE_DISABLE_1M_CONTEXT", "").lower() in ("1", "true", "yes", "on"):
        window = min(window or _WINDOW_WITHOUT_1M, _WINDOW_WITHOUT_1M)
    if window is None:
        return None
    usable = max(window, _SMALLEST_WINDOW) - _SUMMARY_ROOM
    with suppress(ValueError):
        if 0 < (percent := float(variables.get("CLAUDE_AUTOCOMPACT_PCT_OVERRIDE", ""))) <= 100:
            return min(int(usable * percent / 100), usable - _MARGIN)
    return usable - _MARGIN


def _window_in(settings: Mapping[str, Any], model: str) -> str | None:
    """One file's window for the model, as written; None if it has none."""
    name = re.sub(r"(-\d{8})?(\[1m\])?$", "", model)
    window = settings.get("autoCompactWindow")
    with suppress(KeyError, TypeError):
        window = settings["modelSettings"][name]["autoCompactWindow"]
    return str(window) if window else None


def _tokens(size: str) -> int | None:
    """Reads 300000, 300k, 0.3m or 300. None for "auto" and for what is no size."""
    if not (match := re.fullmatch(r"(\d+(?:\.\d+)?)([km]?)", size.strip().lower())):
        return None
    tokens = float(match[1]) * _UNITS[match[2]]
    return round(tokens * 1_000 if tokens <= 1_000 else tokens)
