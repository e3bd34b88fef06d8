"""The longer statements by which the store finds what to delete."""

DELETE_UNUSED_LAYERS = (
    "DELETE FROM layers WHERE id NOT IN"
    " (SELECT value FROM checkpoints, json_each(checkpoints.state, '$.layers'))"
)
DISOWN = "DELETE FROM originals WHERE name IN (SELECT value FROM json_each(?))"
_USES_LAYER = "EXISTS (SELECT 1 FROM json_each(state, '$.layers') WHERE value IN ({}))"
# Satchel 0.1 copied one conversation's hand-over into the edits and views of the next.
SELECT_BORROWERS = "SELECT DISTINCT conversation FROM checkpoints WHERE " + _USES_LAYER.format(
    "SELECT layers.id FROM layers, json_each(edits, '$.known') AS source"
    " WHERE source.key LIKE 'handover%' AND substr(source.key, -1 - length(?1)) = char(10) || ?1"
)
IS_EXPIRED = "json_extract(state, '$.time') < :before OR " + _USES_LAYER.format(
    "SELECT layers.id FROM layers, json_each(edits, '$.originals') AS original"
    " WHERE original.key IN (SELECT value FROM json_each(:originals))"
)
# Beside max(), SQLite takes the other columns from the row that has the maximum.
SELECT_EXPIRED_CONVERSATIONS = (
    "SELECT conversation FROM (SELECT conversation, state, max(rowid) FROM checkpoints"
    f" GROUP BY conversation) WHERE {IS_EXPIRED}"
    " UNION SELECT conversation FROM facts WHERE conversation NOT IN (SELECT ''"
    " UNION SELECT conversation FROM checkpoints"
    " UNION SELECT conversation FROM receipts WHERE time >= :before)"
)
SELECT_STORED_CONVERSATIONS = (
    "SELECT conversation, max(project), sum(requests), max(time) FROM ("
    "SELECT conversation, project, 1 AS requests, time FROM receipts"
    " UNION ALL SELECT conversation, '', 0, json_extract(state, '$.time') FROM checkpoints"
    " UNION ALL SELECT conversation, project, 0, 0 FROM originals"
    " UNION ALL SELECT conversation, '', 0, time FROM pages"
    " UNION ALL SELECT conversation, '', 0, 0 FROM facts"
    ") WHERE conversation != '' GROUP BY conversation"
)
# The project's last 5,000 requests, among the store's last 50,000.
SELECT_TOOL_CALLS = (
    "SELECT conversation, json_extract(arrival.value, '$.tool'), count(*) FROM ("
    "SELECT conversation, trace FROM receipts"
    " WHERE project = ? AND rowid > (SELECT max(rowid) FROM receipts) - 50000"
    " ORDER BY rowid DESC LIMIT 5000"
    "), json_each(iif(json_valid(trace), trace, '{}'), '$.arrivals') AS arrival GROUP BY 1, 2"
)
# A row that is written again gets a new rowid, so the lowest are the longest unused.
DELETE_OLDER_HALF = (
    "DELETE FROM {0} WHERE rowid IN"
    " (SELECT rowid FROM {0} ORDER BY rowid LIMIT (SELECT (count(*) + 1) / 2 FROM {0}))"
)
