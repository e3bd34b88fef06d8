"""Brings what Satchel 0.1 stored into today's form. Nothing else knows of that version."""

import json
import re
import sqlite3

from satchel.store.archive import pointed_to
from satchel.store.queries import add

_IS_OLD = "json_valid(state) AND NOT instr(state, '\"bindings_comparable\":true')"  # a checkpoint
_OLD_PAGES = (
    "SELECT rowid, conversation, page FROM pages"
    f" WHERE conversation IN (SELECT conversation FROM checkpoints WHERE {_IS_OLD})"
)
_OLD_LAYERS = (
    "SELECT id, edits FROM layers WHERE json_valid(edits)"
    r""" AND (edits GLOB '*"folded":*' OR edits GLOB '*"handover\n[0-9]*')"""
)
# No head and no binding matches these, so the cache counts as cold and signed thinking as void.
_NOTE_NEW_VIEWS = (
    "UPDATE checkpoints SET state = json_set(state, '$.head', '', '$.frames', json_array('', ''))"
    " WHERE json_valid(state) AND EXISTS (SELECT 1 FROM json_each(state, '$.layers')"
    " WHERE value IN (SELECT value FROM json_each(?)))"
)
# Version 0.1 copied hand-overs into other conversations, where no erasure would find them.
_HANDOVER = re.compile(r'# Background only, not (?:[^"\\]|\\.)*?(?=\\n\\n# |\\n</satchel-memory>)')
_HANDOVER_KEY = re.compile(r"handover\n\d")
_GAP = "(A hand-over is left out here.)"


def upgrade(db: sqlite3.Connection) -> None:
    # It hashed more into what thinking is bound to, so its hashes match none of today's.
    db.execute(f"UPDATE checkpoints SET state = json_remove(state, '$.frames') WHERE {_IS_OLD}")
    layers = dict(db.execute(_OLD_LAYERS))
    for id_, text in layers.items():
        edits = json.loads(_HANDOVER.sub(_GAP, text))
        edits["left_out"] = list(edits.pop("folded", edits.get("left_out", ())))
        known = edits.get("known", {})
        edits["known"] = {key: known[key] for key in known if not _HANDOVER_KEY.match(key)}
        db.execute("UPDATE layers SET edits = ? WHERE id = ?", (json.dumps(edits), id_))
    db.execute(_NOTE_NEW_VIEWS, (json.dumps(list(layers)),))
    pages = db.execute(_OLD_PAGES).fetchall()
    # A recall tool reads what a conversation owns, and anyone can type a marker.
    with_recall = {conversation for _, conversation, page in pages if "satchel_recall" in page}
    for rowid, conversation, page in pages:
        db.execute("UPDATE pages SET page = ? WHERE rowid = ?", (_HANDOVER.sub(_GAP, page), rowid))
        # It noted no owner for what the gateway and `distill` archived.
        for project, name in () if conversation in with_recall else pointed_to([page]):
            db.execute(*add("originals", conversation=conversation, project=project, name=name)[:2])
