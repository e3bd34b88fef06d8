"""SQLite for edits and receipts, and plain files for originals; or PostgreSQL for all three."""

from satchel.store.allowance import LOST_AT_WORST, Allowance, allowance_for, cost_of_a_call
from satchel.store.archive import (
    FOLDER_NAME,
    FileArchive,
    MemoryArchive,
    NoArchive,
    claim_originals,
    keep_originals,
    last_used,
    mask_file,
)
from satchel.store.cut_requests import ask_for_cut
from satchel.store.interface import (
    Archive,
    Claim,
    Conversation,
    Deletions,
    HoldsOriginals,
    LearnedLimits,
    ReadableArchive,
    Receipt,
    Reports,
    Selection,
    SharedStore,
    Store,
    StoreError,
)
from satchel.store.own_files import LOG_NAME
from satchel.store.recall import search, search_folders
from satchel.store.sqlite import FILE_NAME, Database
from satchel.store.trace import (
    CATEGORIES,
    CAUSES,
    TITLE_PAGE,
    Arrival,
    CutFigures,
    Entry,
    Page,
    Trace,
)

__all__ = [
    "CATEGORIES",
    "CAUSES",
    "FILE_NAME",
    "FOLDER_NAME",
    "LOG_NAME",
    "LOST_AT_WORST",
    "TITLE_PAGE",
    "Allowance",
    "Archive",
    "Arrival",
    "Claim",
    "Conversation",
    "CutFigures",
    "Database",
    "Deletions",
    "Entry",
    "FileArchive",
    "HoldsOriginals",
    "LearnedLimits",
    "MemoryArchive",
    "NoArchive",
    "Page",
    "ReadableArchive",
    "Receipt",
    "Reports",
    "Selection",
    "SharedStore",
    "Store",
    "StoreError",
    "Trace",
    "allowance_for",
    "ask_for_cut",
    "claim_originals",
    "cost_of_a_call",
    "keep_originals",
    "last_used",
    "mask_file",
    "search",
    "search_folders",
]
