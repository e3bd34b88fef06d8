"""A bounded cache that threads can share."""

import threading
from collections import OrderedDict
from collections.abc import Callable
from copy import copy
from dataclasses import dataclass, field
from typing import Generic, Self, TypeVar

V = TypeVar("V")


@dataclass
class _Content(Generic[V]):
    values: OrderedDict[tuple[object, str], tuple[V, int]] = field(default_factory=OrderedDict)
    weight: int = 0


class LruCache(Generic[V]):
    """The least recently used go once the weights add up to more than the capacity."""

    def __init__(self, capacity: int) -> None:
        self._capacity = capacity
        self._content = _Content[V]()
        self._lock = threading.Lock()
        self._part = object()

    def part(self) -> Self:
        """An empty cache with keys of its own, which shares this one's capacity."""
        part = copy(self)
        part._part = object()
        return part

    def get(self, key: str) -> V | None:
        values = self._content.values
        own = (self._part, key)
        with self._lock:
            if own not in values:
                return None
            values.move_to_end(own)
            return values[own][0]

    def put(self, key: str, value: V, weight: int = 1) -> V:
        content = self._content
        own = (self._part, key)
        with self._lock:
            content.weight += weight - content.values.pop(own, (value, 0))[1]
            content.values[own] = value, weight
            while content.weight > self._capacity and len(content.values) > 1:
                content.weight -= content.values.popitem(last=False)[1][1]
        return value

    def pop(self, key: str) -> None:
        """Takes out this entry, if it is there."""
        with self._lock:
            _, weight = self._content.values.pop((self._part, key), (None, 0))
            self._content.weight -= weight

    def drop(self, is_unwanted: Callable[[str, V], bool]) -> None:
        """Takes out this part's entries that are unwanted, given the key and the value."""
        content = self._content
        with self._lock:
            for (part, key), (value, weight) in list(content.values.items()):
                if part is self._part and is_unwanted(key, value):
                    del content.values[part, key]
                    content.weight -= weight

    def clear(self) -> None:
        """Empties every part."""
        with self._lock:
            self._content.values.clear()
            self._content.weight = 0
