"""An estimate of a text's tokens, made with no vocabulary. The engine corrects it by usage.

It follows OpenAI's o200k_base, and `benchmarks/token_estimate.py` measures how closely.
"""

import math
import re
from bisect import bisect
from collections import Counter

# Each match is about one token. Characters outside ASCII are passed over.
_ASCII_TOKEN = re.compile(
    r"""
      [ \t._]? (?:
          [a-z]{2} (?=[a-z]{16})                        # too long to be a word
        | [a-z]{3} (?=[a-z]{2,9}[aiou]\b)               # a long word that is unlike English
        | [A-Za-z] (?=[a-z]?[A-Z]{1,3}[a-z][A-Z0-9+/])  # mixed case, as in base64
        | [a-z] (?<=[0-9].) (?=[a-z]{1,3}[A-Z0-9])      # letters among digits
        | [A-Z]? [a-z]{1,10}
        | [A-Z]{1,3}
      )
    | [0-9]{1,3}
    | [ ]? (?: [-=*#_~.]{4,32} | [!-/:-@\[-`{-~]{1,4} ) [\r\n]{0,4}
    | \s{0,16} \n
    | [ \t]{2,64} (?=[ \t])                             # an indent, but for its last space
    | [ ] (?![^\x00-\x7f])
    | [\x00-\x1f\x7f]
    """,
    re.VERBOSE | re.ASCII,
)
_ASCII = re.compile(r"[\x00-\x7f]+")
# Tokens for each character, from this code point to the next.
_SCRIPTS = {
    0x0080: 1.0,  # Latin letters with accents
    0x0370: 0.42,  # Greek
    0x0400: 0.33,  # Cyrillic
    0x0460: 1.5,
    0x0530: 0.45,  # Armenian, Hebrew, Arabic
    0x0700: 2.0,
    0x0900: 0.45,  # Devanagari, Bengali
    0x0A00: 0.65,  # Gurmukhi, Gujarati
    0x0B00: 1.2,  # Odia
    0x0B80: 0.47,  # Tamil, Telugu, Kannada, Malayalam
    0x0D80: 0.65,  # Sinhala
    0x0E00: 0.43,  # Thai
    0x0E80: 2.0,  # Lao, Tibetan
    0x1000: 0.6,  # Burmese
    0x10A0: 0.42,  # Georgian
    0x1100: 2.5,
    0x1780: 0.6,  # Khmer
    0x1800: 3.0,
    0x1E00: 0.1,  # Vietnamese letters, which part their word in two
    0x1F00: 2.0,
    0x2000: 1.0,  # punctuation, arrows and signs
    0x2500: 0.15,  # a ruled line
    0x2502: 1.0,  # boxes and shapes
    0x2600: 1.5,
    0x2800: 3.0,
    0x3000: 0.7,  # kana, and the punctuation of Chinese and Japanese
    0x3100: 3.0,
    0x4E00: 0.85,  # Chinese
    0xA000: 3.0,
    0xAC00: 0.75,  # Korean
    0xD7B0: 3.0,
    0xFF00: 1.0,  # full-width forms, and the mark for a byte that was not text
    0x10000: 4.0,
    0x1F000: 2.3,  # emoji
    0x20000: 4.0,
}
_STARTS = list(_SCRIPTS)


def count(text: str) -> int:
    _, tokens = _ASCII_TOKEN.subn("", text)
    if text.isascii():
        return tokens
    others = Counter(_ASCII.sub("", text))
    return tokens + math.ceil(sum(times * _cost(char) for char, times in others.items()))


def _cost(char: str) -> float:
    return _SCRIPTS[_STARTS[bisect(_STARTS, ord(char)) - 1]]
