"""A leak whose only sign is a line that is missing, in a log full of louder errors."""

import json
from random import Random

from ._kit import NOUNS, Texts, require_json

PROMPT = """\
The service ran out of database connections; its log is service.log. Find the requests that took a \
connection and never gave it back, the one route that they share, and the release that was live \
when the first of them came. Write answer.json as \
{"requests": [ids, in the order of the log], "route": "/...", "release": "..."}."""

_REQUESTS = 25_000
_NOISE = (
    "ERROR upstream {noun} timed out after {n} ms; retrying",
    "WARN connection held for {n} ms, possible leak",
    "ERROR validation failed: field {noun} is missing",
)


def story() -> tuple[Texts, Texts]:
    random, release = Random("log"), ""
    events: list[tuple[int, str]] = []
    leaks: list[tuple[str, str]] = []
    for at in range(_REQUESTS):
        now, id_, route = at * 400, f"{random.getrandbits(48):012x}", f"/{random.choice(NOUNS)}"
        if at % 3_000 == 0:
            release = f"4.{at // 3_000}.{random.randint(0, 9)}"
            events.append((now, f"INFO release {release} is live"))
        events.append((now + 1, f"INFO [{id_}] GET {route}"))
        events.append((now + 2, f"DEBUG [{id_}] connection acquired"))
        if random.random() < 0.04:
            noise = random.choice(_NOISE).format(
                noun=random.choice(NOUNS), n=random.randint(9, 999)
            )
            events.append((now + 3, noise.replace(" ", f" [{id_}] ", 1)))
        end = now + random.randint(5, 3_000)
        if at > 13_000 and route == "/notary" and random.random() < 0.02:
            leaks.append((id_, release))
        else:
            events.append((end, f"DEBUG [{id_}] {random.choice(('released', 'returned'))} to pool"))
        events.append((end + 1, f"INFO [{id_}] finished"))
    events.append((_REQUESTS * 400 + 4_000, "FATAL the connection pool is exhausted"))
    log = "".join(
        f"{ms // 3_600_000:02}:{ms // 60_000 % 60:02}:{ms % 60_000 / 1_000:06.3f} {text}\n"
        for ms, text in sorted(events)
    )
    answer = {"requests": [id_ for id_, _ in leaks], "route": "/notary", "release": leaks[0][1]}
    return {"service.log": log}, {"answer.json": json.dumps(answer)}


def check(files: Texts, solution: Texts) -> None:
    require_json(solution)
