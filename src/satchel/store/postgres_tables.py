"""PostgreSQL's tables, as the list of steps that builds them.

Each table `all_NAME` has the tenant at the front of every key. Queries never name it: they use the
view `NAME`, which shows the rows of the transaction's tenant alone, and has SQLite's columns.
"""

from typing import Any

import psycopg

SCHEMA = "satchel"
TENANT = "satchel.tenant"  # a setting of each transaction
# Replicas agree by reading what another has just written. This holds for one transaction.
READ_COMMITTED = "SET transaction_isolation = 'read committed'"
_LOCK = int.from_bytes(b"satchel")


def _table(name: str, columns: str, key: str) -> tuple[str, ...]:
    tenant = f"current_setting('{TENANT}')"
    return (
        f"CREATE TABLE all_{name} (tenant text NOT NULL DEFAULT {tenant},"
        f" rowid bigint NOT NULL DEFAULT nextval('rowids'), {columns},"
        f" PRIMARY KEY (tenant, {key}))",
        f"CREATE VIEW {name} AS SELECT * FROM all_{name} WHERE tenant = {tenant}",
    )


# Add steps at the end. Never change or rename one that has been released. Replicas are upgraded
# one at a time, so a step must leave the older ones working.
MIGRATIONS = {
    "format 1": (
        "CREATE SEQUENCE rowids",
        *_table("checkpoints", "key text, conversation text NOT NULL, state text NOT NULL", "key"),
        *_table("layers", "id text, edits text NOT NULL", "id"),
        *_table("facts", "key text, conversation text NOT NULL, value text NOT NULL", "key"),
        *_table(
            "originals", "conversation text, project text, name text", "conversation, project, name"
        ),
        *_table(
            "receipts",
            "time float8, project text, conversation text, model text, observed boolean, cut text,"
            " tokens bigint, unmanaged_tokens bigint, cache_read bigint, cache_written bigint,"
            " output bigint, cost float8, unmanaged_cost float8, dollars_per_million float8,"
            " trace text",
            "rowid",
        ),
        *_table("pages", "conversation text, id text, time float8, page text", "conversation, id"),
        *_table("files", "project text, name text, used float8, content bytea", "project, name"),
        "CREATE INDEX ON all_receipts (tenant, conversation, time)",
        "CREATE INDEX ON all_checkpoints (tenant, conversation, rowid)",
        "CREATE INDEX ON all_facts (tenant, conversation)",
    ),
    "results and erasures": (
        *_table("results", "conversation text, key text, value text NOT NULL", "conversation, key"),
        "CREATE INDEX ON all_results (tenant, key)",
        *_table("erasures", "mark bigint NOT NULL, hash text NOT NULL", "rowid"),
    ),
    "sums": _table("sums", "key text, stamp text, value bytea", "key"),
}


def migrate(db: psycopg.Connection[Any]) -> None:
    """Runs the missing steps in one transaction. With none missing, takes no lock."""
    if not _missing(db):
        return
    with db.transaction():
        db.execute(READ_COMMITTED)
        db.execute("SELECT pg_advisory_xact_lock(%s)", [_LOCK])
        # IF NOT EXISTS would need the right to create a schema, even where the operator has.
        if not db.execute("SELECT FROM pg_namespace WHERE nspname = %s", [SCHEMA]).rowcount:
            db.execute(f"CREATE SCHEMA {SCHEMA}")
        db.execute(f"SET LOCAL search_path = {SCHEMA}")
        db.execute("CREATE TABLE IF NOT EXISTS migrations (name text PRIMARY KEY)")
        for name in _missing(db):  # asked again, since another replica may have had the lock
            for statement in MIGRATIONS[name]:
                db.execute(statement)
            db.execute("INSERT INTO migrations (name) VALUES (%s)", [name])


def _missing(db: psycopg.Connection[Any]) -> list[str]:
    query = "SELECT FROM pg_tables WHERE schemaname = %s AND tablename = 'migrations'"
    is_listed = db.execute(query, [SCHEMA]).rowcount
    done = db.execute(f"SELECT name FROM {SCHEMA}.migrations").fetchall() if is_listed else []
    return [name for name in MIGRATIONS if (name,) not in done]
