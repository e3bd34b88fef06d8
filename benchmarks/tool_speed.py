"""The time to index and search 10,000 tools, beside the library bm25s in the same run.

    uv run python benchmarks/tool_speed.py SHARED [--tools N]

The catalog is the 2,000 tools of the three sets that `tool_recall.py` describes, repeated under
other names. Both sides stem the same text, and answer the same queries once each, one at a time.
"""

import argparse
import time
from itertools import cycle, islice
from pathlib import Path
from statistics import median, quantiles

import bm25s
import Stemmer
from tool_recall import SETS, load

from satchel.catalog.tools import ToolIndex


def seconds(work, *args) -> float:
    start = time.process_time()
    work(*args)
    return time.process_time() - start


def main() -> None:
    parser = argparse.ArgumentParser(description="The speed of tool search.")
    parser.add_argument("shared", type=Path)
    parser.add_argument("--tools", type=int, default=10_000)
    args = parser.parse_args()

    sets = [load(args.shared, name) for name in SETS]
    real = [tool for data in sets for tool in data["tools"]]
    tools = [
        tool | {"name": f"server{number // 50}__{tool['name']}"}
        for number, tool in enumerate(islice(cycle(real), args.tools))
    ]
    queries = [query["text"] for data in sets for query in data["queries"]]

    index = ToolIndex(tools)
    texts = [f"{tool.name} {tool.description} {tool.parameter_text()}" for tool in index.tools]
    library, stemmer = bm25s.BM25(), Stemmer.Stemmer("english")

    def tokenize(text):
        return bm25s.tokenize(text, stemmer=stemmer, show_progress=False)

    def ask_library(query):
        library.retrieve(tokenize(query), k=5, show_progress=False)

    our_index = seconds(index.search, "")  # the first search builds it
    their_index = seconds(lambda: library.index(tokenize(texts), show_progress=False))
    pairs = [(seconds(index.search, query), seconds(ask_library, query)) for query in queries]
    ours, theirs = zip(*pairs, strict=True)

    print(f"{len(tools):,} tools, {len(queries):,} queries, milliseconds of CPU")
    print(f"{'':24}{'Satchel':>10}{'bm25s':>10}{'ratio':>8}")
    for label, our, their in (
        ("index", our_index, their_index),
        ("search, median", median(ours), median(theirs)),
        ("search, 95th percentile", quantiles(ours, n=20)[-1], quantiles(theirs, n=20)[-1]),
    ):
        print(f"{label:24}{our * 1000:10.2f}{their * 1000:10.2f}{our / their:8.1f}")
    print(f"{'regular expression':24}{seconds(index.grep, 'weather|forecast') * 1000:10.2f}")


if __name__ == "__main__":
    main()
