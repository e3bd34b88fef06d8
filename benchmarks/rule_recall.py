"""How many standing instructions `rules_in` finds, beside a list of cue words.

    uv run python benchmarks/rule_recall.py SHARED [--split tuning] [--misses]

SHARED is the folder that holds `data/rules.jsonl.xz`: turns from MemoryCode (Rakotonirina, Del
Tredici and colleagues, 2025), synthetic dialogues with automatic sentence labels. Half of the
dialogues, chosen by a hash of their names, are held out from tuning.
"""

import argparse
import hashlib
import json
import lzma
import re
from pathlib import Path
from statistics import mean

from satchel.text.rules import rules_in

CUE = re.compile(r"\b(always|never|from now on|going forward|don't|do not|must|make sure)\b", re.I)
SENTENCE_END = re.compile(r"(?<=[.!?])\s+|\n")
METHODS = {
    "rules_in": rules_in,
    "cue words": lambda text: list(filter(CUE.search, map(str.strip, SENTENCE_END.split(text)))),
}


def split_of(turn: dict) -> str:
    dialogue = turn["id"].split("/")[0]
    return "tuning" if hashlib.sha256(dialogue.encode()).digest()[0] % 2 else "held-out"


def main() -> None:
    parser = argparse.ArgumentParser(description="Recall of standing instructions.")
    parser.add_argument("shared", type=Path)
    parser.add_argument("--split", choices=["tuning", "held-out"], help="score this part only")
    parser.add_argument("--misses", action="store_true", help="print the tuning part's misses")
    args = parser.parse_args()
    with lzma.open(args.shared / "data/rules.jsonl.xz", "rt", encoding="utf-8") as records:
        turns = list(map(json.loads, records))

    print(f"{'':22}{'rules':>7}{'recall':>8}{'turns without':>15}{'fires on':>10}")
    for split in [args.split] if args.split else ["tuning", "held-out"]:
        for name, method in METHODS.items():
            results = [(turn, method(turn["text"])) for turn in turns if split_of(turn) == split]
            rules = [
                (rule, any(rule in sentence for sentence in found))
                for turn, found in results
                for rule in turn["rules"]
            ]
            fired = [bool(found) for turn, found in results if not turn["rules"]]
            recall = mean(hit for _, hit in rules)
            print(
                f"{split:10}{name:12}{len(rules):7}{recall:8.3f}{len(fired):15}{mean(fired):10.3f}"
            )
            if args.misses and (split, name) == ("tuning", "rules_in"):
                print("".join(f"  missed: {rule}\n" for rule, hit in rules if not hit), end="")


if __name__ == "__main__":
    main()
