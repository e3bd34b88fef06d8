"""What a store knows of a conversation besides its bill: its pages, title and place."""

from functools import lru_cache
from pathlib import Path

from satchel.formats.transcripts import Run, TranscriptError, sessions_in
from satchel.store import TITLE_PAGE, Page, Reports
from satchel.text.clip import encodable
from satchel.text.file_paths import file_name


def chain(reports: Reports, conversation: str, id_: str) -> dict[str, Page]:
    """The page and its parents, newest first, as far back as they are still kept."""
    pages: dict[str, Page] = {}
    while id_ and id_ not in pages:
        page = reports.page(conversation, id_)
        if not page:
            break
        pages[id_] = page
        id_ = page.parent
    return pages


def title_of(reports: Reports, conversation: str) -> str:
    """The conversation's title. Empty where the text of its messages is not kept."""
    page = reports.page(conversation, TITLE_PAGE)
    return page.entries[0].text if page and page.entries else ""


def branch_and_title(reports: Reports, conversation: str) -> list[str]:
    """The conversation's branch and title, as far as they are known."""
    branches = [receipt.trace.branch for receipt in reports.receipts(conversation)[-1:]]
    return list(filter(None, [*branches, title_of(reports, conversation)]))


def folder_name(run: Run) -> str:
    """The name of the folder in which a recorded run began. Empty if its file does not say."""
    folders = _folders_in(run.path.removesuffix(f"#{run.session}"))
    return encodable(file_name(folders.get(run.session) or folders.get("", "")))


@lru_cache(maxsize=1)  # the runs of a database come one after another
def _folders_in(file: str) -> dict[str, str]:
    try:
        return {session: folder for session, folder, _ in sessions_in(Path(file))}
    except TranscriptError:
        return {}
