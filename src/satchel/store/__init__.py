"""SQLite for edits and receipts, and plain files for originals."""
