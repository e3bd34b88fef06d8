"""Satchel: a context engine for coding agents. docs/library.md is the manual for these names.

Each is imported on first use, since every command of the command line imports this package.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from satchel.account import Savings
    from satchel.base.errors import SatchelError
    from satchel.base.settings import Settings
    from satchel.distill import Distilled
    from satchel.doors.library.manager import Prepared, Satchel
    from satchel.doors.library.parts import distill_text, open_memory
    from satchel.doors.library.tool_search import ToolSearch
    from satchel.engine import TryAgainError
    from satchel.memory import Memory

# No name here may be that of a submodule, such as `distill`: importing that would replace it.
__all__ = [
    "Distilled",
    "Memory",
    "Prepared",
    "Satchel",
    "SatchelError",
    "Savings",
    "Settings",
    "ToolSearch",
    "TryAgainError",
    "distill_text",
    "open_memory",
]
_MODULES = {
    "Distilled": "distill",
    "Memory": "memory",
    "Prepared": "doors.library.manager",
    "Satchel": "doors.library.manager",
    "SatchelError": "base.errors",
    "Savings": "account",
    "Settings": "base.settings",
    "ToolSearch": "doors.library.tool_search",
    "TryAgainError": "engine",
    "distill_text": "doors.library.parts",
    "open_memory": "doors.library.parts",
}

if not TYPE_CHECKING:  # or a type checker would accept any name

    def __getattr__(name: str) -> object:
        if name not in _MODULES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})
