"""Feeds odd inputs to Satchel's own parsers, and lists those that crash or grow too fast.

    python benchmarks/fuzz.py [--seconds 10] [--seed 0] [PARSER ...]

Each input is tried small. The slowest are tried again at up to a megabyte.
"""

import argparse
import gc
import resource
import signal
import sys
import time
from pathlib import Path
from random import Random

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from support.fuzzing import PARSERS, Parser, Shape

SIZES = (16_000, 64_000, 256_000, 1_024_000)  # characters
MOST_GROWTH = 9  # of the time from one size to the next: 4 is linear, and 16 quadratic
MEASURABLE_SECONDS = 0.1
MOST_BYTES = 2 * 1024**3


def seconds_for(parser: Parser, shape: Shape, chars: int, cap: float) -> float:
    """Processor time. Raises `TimeoutError` after `cap` seconds."""
    gc.collect(0)
    text, start = shape.text(chars), time.process_time()
    signal.setitimer(signal.ITIMER_VIRTUAL, cap)
    try:
        parser.parse(text)
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
    return time.process_time() - start


def grow(parser: Parser, shape: Shape, sizes: tuple[int, ...]) -> float | None:
    """The seconds at the last size. None for a fault, which is printed."""
    cap = 1.0
    for chars in sizes:
        try:
            seconds = seconds_for(parser, shape, chars, cap)
        except Exception as error:
            print(f"  {error!r:.80} at {chars:,} characters of {shape}", flush=True)
            return None
        cap = max(seconds * MOST_GROWTH, MEASURABLE_SECONDS)
    return seconds


def fuzz(name: str, seconds: float, random: Random) -> bool:
    """Whether the parser stood up to every input."""
    parser, end = PARSERS[name], time.process_time() + seconds
    print(name, flush=True)
    tried: dict[Shape, float | None] = {}
    while time.process_time() < end:
        shape = parser.shape(random)
        tried[shape] = grow(parser, shape, SIZES[:1])
    slowest = sorted((shape for shape in tried if tried[shape]), key=tried.__getitem__)[::-1]
    for shape in slowest[:8]:
        tried[shape] = grow(parser, shape, SIZES if shape == slowest[0] else SIZES[:2])
    faults = list(tried.values()).count(None)
    longest = max(filter(None, tried.values()), default=0)
    print(f"  {len(tried):,} inputs, {faults} faults, {longest:.2f} s at most")
    return not faults


def main() -> None:
    def too_slow(*_: object) -> None:
        raise TimeoutError("grows too fast")

    options = argparse.ArgumentParser(description=__doc__)
    options.add_argument("parsers", nargs="*", default=list(PARSERS))
    options.add_argument("--seconds", type=float, default=10, help="of search, for each parser")
    options.add_argument("--seed", type=int, default=0)
    given = options.parse_args()
    gc.disable()  # its pauses would pass for growth
    signal.signal(signal.SIGVTALRM, too_slow)
    resource.setrlimit(resource.RLIMIT_AS, (MOST_BYTES, MOST_BYTES))
    passed = [fuzz(name, given.seconds, Random(given.seed)) for name in given.parsers]
    sys.exit(0 if all(passed) else 1)


if __name__ == "__main__":
    main()
