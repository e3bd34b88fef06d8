"""The token estimate's error against o200k_base: uv run benchmarks/token_estimate.py SHARED

For each kind of text it prints the estimate over the true count: of all samples together, and the
5th and 95th percentile of single ones. Other languages are the system's own translations.
"""

import argparse
import base64
import gettext
import json
import lzma
import random
import statistics
import uuid
from contextlib import suppress
from pathlib import Path

import toktok
from recorded import messages_of, run_files

from satchel.text.clip import encodable
from satchel.text.tokens import count

SAMPLES_OF_A_KIND, SAMPLE_CHARACTERS = 300, 3_000
LANGUAGES = "zh_CN zh_TW ja ko ru uk el ar he hi ta th ka am vi de fr es pl tr fi"


def samples(shared, part, languages):
    """Texts by kind. `part` is "tuning" or "held-out", and they share no run."""
    chance = random.Random(part)
    kinds = _recorded(shared, part) | _files(shared) | _made(chance)
    kinds |= {language: [_translations(language)] for language in languages}
    for kind, texts in kinds.items():
        pieces = [
            encodable(text[at : at + SAMPLE_CHARACTERS])
            for text in texts
            for at in range(0, len(text) - 100, SAMPLE_CHARACTERS)
        ]
        if half := pieces[0 if part == "tuning" else 1 :: 2]:
            yield kind, chance.sample(half, min(len(half), SAMPLES_OF_A_KIND))


def _recorded(shared, part):
    runs = (messages_of(file) for file in run_files(shared, part))
    blocks = [block for run in runs for message in run for block in message["content"]]
    return {
        "tool results": [b["content"] for b in blocks if isinstance(b.get("content"), str)],
        "calls": [json.dumps(b["input"], ensure_ascii=False) for b in blocks if "input" in b],
        "prose": [b["text"] for b in blocks if "text" in b],
    }


def _files(shared):
    with lzma.open(shared / "data" / "logs.jsonl.xz", "rt", encoding="utf-8") as lines:
        logs = [json.loads(line)["log"][-30_000:] for line in lines]
    sets = (lzma.decompress(file.read_bytes()) for file in shared.glob("data/tools/*.json.xz"))
    tools = [json.loads(raw)["tools"] for raw in sets]
    library = sorted(Path(json.__file__).parents[1].glob("*.py"))
    return {
        "code": [file.read_text(errors="replace") for file in library],
        "logs": logs,
        "JSON": [json.dumps(each, ensure_ascii=False, separators=(",", ":")) for each in tools],
        "JSON, indented": [json.dumps(each, indent=2) for each in tools],
    }


def _made(chance):
    noise, many = chance.randbytes(100_000), range(5_000)
    return {
        "base64": [base64.b64encode(noise).decode()],
        "hex": [noise.hex()],
        "ids": ["\n".join(str(uuid.UUID(bytes=chance.randbytes(16))) for _ in many)],
        "numbers": ["\n".join(f"{n},{chance.random() * n:.4f},{n % 97}" for n in many)],
        "random letters": ["".join(chance.choices("abcdefghijklmnopqrstuvwxyz", k=60_000))],
        "binary": [noise.decode(errors="replace")],
        "emoji": ["".join(chr(chance.randrange(0x1F300, 0x1F650)) for _ in range(20_000))],
    }


def _translations(language):
    texts = []
    for file in sorted(Path("/usr/share/locale", language).glob("LC_MESSAGES/*.mo")):
        with file.open("rb") as source, suppress(ValueError, IndexError):
            catalog = gettext.GNUTranslations(source)._catalog
            is_list_of_names = file.name.startswith("iso")
            texts += [] if is_list_of_names else [text for key, text in catalog.items() if key]
    return "\n".join(texts)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shared", type=Path)
    for kind, texts in samples(parser.parse_args().shared, "held-out", LANGUAGES.split()):
        true, ours = toktok.batch_count(texts, "o200k_base", 1), list(map(count, texts))
        ratios = [estimate / exact for estimate, exact in zip(ours, true, strict=True)]
        low, *_, high = statistics.quantiles(ratios * 2, n=20, method="inclusive")
        print(f"{kind:16} {sum(ours) / sum(true):.2f}  {low:.2f} to {high:.2f}  ({len(texts)})")


if __name__ == "__main__":
    main()
