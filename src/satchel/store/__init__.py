"""SQLite for edits and receipts, and plain files for originals; or PostgreSQL for all three."""

from satchel.store.archive import (
    FOLDER_NAME,
    FileArchive,
    MemoryArchive,
    NoArchive,
    keep_originals,
    last_used,
    mask_file,
    pointed_to,
)
from satchel.store.cut_requests import ask_for_cut
from satchel.store.interface import (
    Archive,
    Changes,
    Claim,
    Conversation,
    Deletions,
    Erased,
    LearnedLimits,
    LearnedPauses,
    Loaded,
    Selection,
    StoredCheckpoint,
    StoreError,
    Wanted,
)
from satchel.store.own_files import EXPIRES_MARK, FILE_NAME, LOG_NAME
from satchel.store.recall import search, search_folders
from satchel.store.reports import Reports
from satchel.store.retention import bounded, collect, daily, erase, erase_all, stored
from satchel.store.shared import (
    CopiedArchive,
    Copies,
    SharedArchive,
    open_shared,
    open_store,
    search_projects,
)
from satchel.store.sql_store import Store
from satchel.store.sqlite import Database
from satchel.store.state import ConversationState, KeptWarm, NoteProgress, digest
from satchel.store.trace import (
    CATEGORIES,
    CAUSES,
    REPLY_PAGE,
    STANDING_PAGE,
    TITLE_PAGE,
    Arrival,
    CutFigures,
    Entry,
    Page,
    Receipt,
    Side,
    Trace,
    with_and_without,
)
