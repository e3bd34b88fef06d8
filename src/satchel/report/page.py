"""Puts the dashboard together as one HTML document, which runs its own scripts and no others."""

import base64
import hashlib
import json
import os
from functools import partial
from importlib.resources import files
from pathlib import Path
from string import Template

from pydantic_core import to_jsonable_python

from satchel.account import by_conversation, grouped
from satchel.report.overview import Overview
from satchel.report.records import title_of
from satchel.report.replay.batch import Batch
from satchel.report.replay.player import Recording
from satchel.report.replays import ESTIMATE, SCRIPTED, omissions
from satchel.report.timeline import timeline
from satchel.store import Selection
from satchel.text.jsonio import Json

_STYLES = ("vendor/uPlot.min.css", "page.css")
_SCRIPTS = (
    "vendor/uPlot.iife.min.js",
    "text.js",
    "source.js",
    "place.js",
    "account.js",
    "charts.js",
    "reader.js",
    "view.js",
    "list.js",
    "search.js",
    "page.js",
)


def render(data: Json) -> str:
    """Data with conversations in it makes a page that stands alone; else it asks its server."""
    style, script = ("\n".join(map(_static, names)) for names in (_STYLES, _SCRIPTS))
    script = f"/*! uPlot: {_static('vendor/uPlot.LICENSE')}*/\n{script}"
    policy = [
        "default-src 'none'",
        f"script-src {_hash(script)}",
        f"style-src {_hash(style)}",
        "img-src data:",
        "connect-src 'none'" if "conversations" in data else "connect-src 'self'",
        "base-uri 'none'",
        "form-action 'none'",
        "require-trusted-types-for 'script'",
    ]
    return Template(_static("page.html")).substitute(
        policy="; ".join(policy),
        style=style,
        script=script,
        # With no "<" in it, nothing in the data can end its element.
        data=json.dumps(data, separators=(",", ":")).replace("<", "\\u003c"),
    )


def write_replay(path: Path, recording: Recording, batch: Batch) -> None:
    """Content goes in only if the recording kept it, and then the file is its owner's alone."""
    receipts = recording.store.select(Selection())
    titles = partial(title_of, recording.store)
    runs = by_conversation(receipts)
    families = grouped(receipts, lambda receipt: str(receipt.conversation.root))
    scripted = any(run.scripted for run in batch.played)
    data: Json = {
        "left_out": list(omissions(batch.left_out)),
        "note": f"{SCRIPTED} {ESTIMATE}" if scripted else ESTIMATE,
        "overview": Overview(recording.store).read(order="dearest", most=None),
        "conversations": {
            id_: timeline(id_, own, titles) for id_, own in (runs | families).items()
        },
    }
    if recording.keeps_pages:
        data["pages"] = {id_: to_jsonable_python(recording.store.pages(id_)) for id_ in runs}
        data["originals"] = {
            name: content.decode(errors="replace")
            for name, content in (recording.originals or {}).items()
            if name.endswith(".txt")
        }
    with path.open("w", encoding="utf-8", newline="\n") as file:
        if recording.keeps_pages and os.name == "posix":
            os.fchmod(file.fileno(), 0o600)
        file.write(render(data))


def _static(name: str) -> str:
    return files(__package__).joinpath(f"static/{name}").read_text(encoding="utf-8")


def _hash(text: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}'"
