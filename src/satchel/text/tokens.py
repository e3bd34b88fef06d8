"""Token counts from an offline tokenizer. The engine corrects them by reported usage."""

import threading
from collections.abc import Callable
from functools import cache, partial

from satchel.text.clip import encodable

_loading = threading.Lock()  # two threads that loaded the vocabulary at once would each keep one


@cache
def _counter() -> Callable[[list[str]], list[int]]:
    import toktok

    counter = partial(toktok.batch_count, encoding="o200k_base", threads=1)
    counter(["load"])
    return counter


def count(text: str) -> int:
    with _loading:
        counter = _counter()
    return counter([encodable(text)])[0]
