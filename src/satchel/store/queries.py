"""The longer queries of both stores, in either dialect."""

from satchel.store.dialect import Dialect


class Queries:
    def __init__(self, sql: Dialect) -> None:
        self.among = sql.among.format(":list")
        self.put_checkpoint = sql.replacing("checkpoints", ("key",), ("conversation", "state"))
        self.put_fact = sql.replacing("facts", ("key",), ("conversation", "value"))
        self.put_page = sql.replacing("pages", ("conversation", "id"), ("time", "page"))
        self.put_result = sql.replacing("results", ("conversation", "key"), ("value",))
        self.add_erasures = (
            "INSERT INTO erasures (mark, hash)"
            f" SELECT :mark, value FROM {sql.listed.format(':list')}"
        )
        self.add_checkpoint = (
            "INSERT INTO checkpoints (key, conversation, state)"
            " VALUES (:key, :conversation, :state) ON CONFLICT DO NOTHING"
        )
        self.add_layer = (
            "INSERT INTO layers (id, edits) VALUES (:id, :edits) ON CONFLICT DO NOTHING"
        )
        self.add_owner = (
            "INSERT INTO originals (conversation, project, name)"
            f" SELECT :conversation, :project, value FROM {sql.listed.format(':list')}"
            " WHERE true ON CONFLICT DO NOTHING"  # SQLite needs a WHERE before the ON
        )
        self.add_fact = (
            "INSERT INTO facts (key, conversation, value) VALUES (:key, :conversation, :value)"
            " ON CONFLICT DO NOTHING"
        )
        self.count_up = "UPDATE facts SET value = CAST(value AS bigint) + 1 WHERE key = :key"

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
        self.disown = f"DELETE FROM originals WHERE name {self.among}"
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
