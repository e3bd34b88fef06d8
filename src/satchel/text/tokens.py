"""Token counts from an offline tokenizer. The engine corrects them by reported usage."""

from satchel.text.excerpts import encodable


def count(text: str) -> int:
    import toktok

    return int(toktok.batch_count([encodable(text)], "o200k_base", 1)[0])
