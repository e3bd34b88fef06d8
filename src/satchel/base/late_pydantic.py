"""Pydantic's `TypeAdapter`, loaded on first use. A hook has no time for that import."""

from functools import cached_property
from typing import TYPE_CHECKING, Any

__all__ = ["TypeAdapter", "ValidationError"]

ValidationError = ValueError  # from which pydantic's own is derived

if TYPE_CHECKING:
    from pydantic import TypeAdapter
else:

    class TypeAdapter:
        def __init__(self, kind: type) -> None:
            self._kind = kind

        @cached_property
        def _adapter(self) -> Any:
            import pydantic

            return pydantic.TypeAdapter(self._kind)

        def __getattr__(self, name: str) -> Any:
            return getattr(self._adapter, name)

        def __class_getitem__(cls, _: type) -> type:
            return cls
