"""Finds the sentences in which a user gives a standing instruction."""

import re

from satchel.text.excerpts import sentences

_CUE = re.compile(
    r"\b(?:always|never|from now on|going forward|don['’]?t|do not|must|make sure|avoid"
    r"|stop \w+ing|only use|remember)\b|不要|不准|不许|不得|不能|禁止|必须|务必|一律|始终|永远|以后|记住|千万",
    re.IGNORECASE,
)
_STATEMENT = re.compile(r"\b(?:i|they|it|that|which) (?:don['’]?t|do not|never)\b(?! want)", re.I)


def rules_in(text: str) -> list[str]:
    return [
        sentence
        for sentence in sentences(text)
        if _CUE.search(_STATEMENT.sub("", sentence)) and not sentence.endswith(("?", "？"))
    ]
