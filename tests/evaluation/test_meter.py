from contextlib import closing

from satchel.agent.evaluation import meter
from satchel.agent.evaluation.meter import AfterCut
from satchel.base.conversation import ConversationId
from satchel.store import Arrival, Database, Receipt, Side, Trace


def request(step, files="", cut="", fetched=(), observed=False, history=1):
    arrivals = (Arrival("read", 1, 1, fetched, files=tuple(files)),)
    trace = Trace(step, arrivals=arrivals, history=history, page=f"{step}{files}")
    sides = Side(1, 1), Side(1, 1)
    return Receipt(0, "p", ConversationId("c"), "m", observed, cut, *sides, 0, 0, 0, 1, trace)


def cuts(tmp_path, *receipts):
    with closing(Database(tmp_path)) as db:
        for receipt in receipts:
            db.add_receipt(receipt, {})
        return meter.read(db).cuts


def test_a_file_is_re_read_once_after_each_cut_and_the_archive_counts_too(tmp_path):
    assert cuts(
        tmp_path,
        request(1, "ab"),
        request(2, "a"),
        request(3, "b", cut="full"),
        request(4, "ac"),
        request(5, "ac"),
        request(6, fetched=("original",)),
        request(7, cut="full"),
        request(8, "abcd"),
    ) == [AfterCut(requests=4, re_reads=2), AfterCut(requests=2, re_reads=3)]


def test_a_compaction_is_a_cut_and_a_retry_a_chore_or_a_cut_not_made_is_none(tmp_path):
    assert cuts(
        tmp_path,
        request(1, "a"),
        request(1, "a"),
        request(0, history=0),
        request(2, cut="full", observed=True),
        request(0),
        request(1, "a"),
    ) == [AfterCut(requests=2, re_reads=1)]
