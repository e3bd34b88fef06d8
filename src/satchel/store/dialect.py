"""The few pieces of SQL that SQLite and PostgreSQL spell differently.

Parameters are written `:name`. A list is passed as one parameter, in JSON. In both databases a
row's `rowid` grows with each row that is written, or written again.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple


class Statement(NamedTuple):
    sql: str
    values: Mapping[str, object]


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
    insert: str  # how an insert begins and ends if it is to replace a row with the same key
    or_replace: str

    def replacing(self, table: str, key: tuple[str, ...], rest: tuple[str, ...]) -> str:
        """Writes one row, from the parameters that are named as its columns."""
        columns = key + rest
        changes = ", ".join(f"{name} = excluded.{name}" for name in rest)
        row = f"{self.insert} INTO {table} ({', '.join(columns)}) VALUES (:{', :'.join(columns)})"
        return row + self.or_replace.format(", ".join(key), changes)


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
    insert="INSERT OR REPLACE",
    or_replace="",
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
    insert="INSERT",
    or_replace=" ON CONFLICT (tenant, {}) DO UPDATE SET {}, rowid = excluded.rowid",
)
