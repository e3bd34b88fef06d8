"""The longer queries of both stores, and the few pieces of SQL that they spell differently.

Parameters are written `:name`. A list is passed as one parameter, in JSON. In both databases a
row's `rowid` grows with each row that is written, or written again.
"""

import json
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from typing import NamedTuple

_KEYS = {"pages": "conversation, id", "results": "conversation, key"}  # elsewhere it is `key`


class Statement(NamedTuple):
    sql: str
    values: Mapping[str, object] = {}
    texts_read: int = 0  # how many results or originals it may fetch


def as_list(names: Iterable[str]) -> dict[str, object]:
    """The parameter `:list` of a query."""
    return {"list": json.dumps(list(names))}


def add(table: str, **row: object) -> Statement:
    """Writes a row, unless there is one with its key."""
    return Statement(f"INSERT {_into(table, row)} ON CONFLICT DO NOTHING", row)


def _into(table: str, columns: Collection[str]) -> str:
    return f"INTO {table} ({', '.join(columns)}) VALUES (:{', :'.join(columns)})"


@dataclass(frozen=True)
class Dialect:
    """Templates. One that reads a member of an object takes the JSON text, and its name."""

    among: str  # follows a value, and asks whether this list holds it
    listed: str  # a table of this list's entries, as `value`
    entries: str  # a table of the entries of a list in an object, as `value`
    names: str  # a table of the names of an object in an object, as `key`
    number: str
    text: str
    if_valid: str  # this JSON text, or an empty object if it is damaged
    first_checkpoint: str  # of those with the keys in this table, the first to meet a condition
    replacing: str  # an insert that replaces the row with the same key


SQLITE = Dialect(
    among="IN (SELECT value FROM json_each({}))",
    listed="json_each({})",
    entries="json_each({}, '$.{}')",
    names="json_each({}, '$.{}')",
    number="json_extract({}, '$.{}')",
    text="json_extract({}, '$.{}')",
    if_valid="iif(json_valid({0}), {0}, '{{}}')",
    first_checkpoint=(  # a cross join keeps the order of its left side
        "SELECT stored.key, state FROM {} AS wanted CROSS JOIN checkpoints AS stored"
        " WHERE stored.key = wanted.value AND {} LIMIT 1"
    ),
    replacing="INSERT OR REPLACE {row}",
)

# PostgreSQL reads nothing from JSON that holds a NUL anywhere, as a tool's output may.
_JSON = r"CAST(replace({}, '\u0000', '\u0020') AS json)"
POSTGRES = Dialect(
    among="= ANY(ARRAY(SELECT json_array_elements_text(CAST({} AS json))))",
    listed="json_array_elements_text(CAST({} AS json))",
    entries=f"json_array_elements_text({_JSON} -> '{{}}')",
    names=f"json_each({_JSON} -> '{{}}')",
    number=f"CAST({_JSON} ->> '{{}}' AS double precision)",
    text=f"({_JSON} ->> '{{}}')",
    if_valid="{0}",
    first_checkpoint=(
        "SELECT key, state FROM {} WITH ORDINALITY AS wanted,"
        " LATERAL (SELECT key, state FROM checkpoints WHERE key = wanted.value LIMIT 1) AS stored"
        " WHERE {} ORDER BY ordinality LIMIT 1"
    ),
    replacing="INSERT {row} ON CONFLICT (tenant, {key}) DO UPDATE SET {changes}",
)


class Queries:
    def __init__(self, sql: Dialect) -> None:
        self.among = sql.among.format(":list")
        self._replacing = sql.replacing
        self.add_owner = (
            "INSERT INTO originals (conversation, project, name)"
            f" SELECT :conversation, :project, value FROM {sql.listed.format(':list')}"
            " WHERE true ON CONFLICT DO NOTHING"  # SQLite needs a WHERE before the ON
        )

        # Of a row in `checkpoints`: its time, and a table of the ids of its layers.
        self.time = sql.number.format("state", "time")
        self.its_layers = f"{sql.entries.format('state', 'layers')} AS layer"

        # A row for each layer of the first checkpoint. One that was written during an erasure may
        # have lost its layers, and does not count. LIMIT keeps each look-up on its index.
        is_whole = (
            f"NOT EXISTS (SELECT 1 FROM {self.its_layers}"
            " WHERE (SELECT id FROM layers WHERE id = layer.value LIMIT 1) IS NULL)"
        )
        first = sql.first_checkpoint.format(sql.listed.format(":list"), is_whole)
        self.first_checkpoint = (
            "SELECT found.key, state, layer.value, (SELECT edits FROM layers WHERE id = layer.value"
            f" AND NOT id {sql.among.format(':held')})"
            f" FROM ({first}) AS found LEFT JOIN {self.its_layers} ON true"
        )

        self.delete_unused_layers = (
            "DELETE FROM layers WHERE id IN (SELECT id FROM layers"
            f" EXCEPT SELECT layer.value FROM checkpoints, {self.its_layers})"
        )
        is_expired = (
            f"{self.time} < :before OR EXISTS (SELECT 1 FROM {self.its_layers} WHERE layer.value IN"
            f" (SELECT layers.id FROM layers, {sql.names.format('edits', 'originals')} AS original"
            f" WHERE original.key {self.among}))"
        )
        self.delete_expired_checkpoints = f"DELETE FROM checkpoints WHERE {is_expired}"
        self.expired_conversations = (
            "SELECT conversation FROM checkpoints"
            " WHERE rowid IN (SELECT max(rowid) FROM checkpoints GROUP BY conversation)"
            f" AND ({is_expired})"
            " UNION SELECT conversation FROM (SELECT conversation FROM facts EXCEPT SELECT ''"
            " EXCEPT SELECT conversation FROM checkpoints EXCEPT SELECT conversation FROM originals"
            " EXCEPT SELECT conversation FROM receipts WHERE time >= :before) AS forsaken"
        )
        self.stored_conversations = (
            "SELECT conversation, max(project), sum(requests), max(time) FROM ("
            "SELECT conversation, project, 1 AS requests, time FROM receipts"
            f" UNION ALL SELECT conversation, '', 0, {self.time} FROM checkpoints"
            " UNION ALL SELECT conversation, project, 0, 0 FROM originals"
            " UNION ALL SELECT conversation, '', 0, time FROM pages"
            " UNION ALL SELECT conversation, '', 0, 0 FROM facts"
            ") AS traces WHERE conversation != '' GROUP BY conversation"
        )
        # The project's last 5,000 requests, among the store's last 50,000.
        arrivals = sql.entries.format(sql.if_valid.format("trace"), "arrivals")
        self.tool_calls = (
            f"SELECT conversation, {sql.text.format('arrival.value', 'tool')}, count(*) FROM ("
            "SELECT conversation, trace FROM receipts"
            " WHERE project = :project AND rowid > (SELECT max(rowid) FROM receipts) - 50000"
            f" ORDER BY rowid DESC LIMIT 5000) AS recent, {arrivals} AS arrival GROUP BY 1, 2"
        )

    def put(self, table: str, **row: object) -> Statement:
        """Writes a row, in place of any with its key."""
        changes = ", ".join(f"{name} = excluded.{name}" for name in (*row, "rowid"))
        key = _KEYS.get(table, "key")
        sql = self._replacing.format(row=_into(table, row), key=key, changes=changes)
        return Statement(sql, row)
