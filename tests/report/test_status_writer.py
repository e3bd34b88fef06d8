import threading
from queue import Queue

from report.receipts import receipt

from satchel.account import status


def test_receipts_that_come_during_a_publishing_get_one_more_even_if_it_fails(monkeypatch, home):
    begun = Queue()
    may_end = threading.Event()

    def publish(db, home, conversation):
        begun.put(conversation)
        may_end.wait(10)
        raise OSError

    monkeypatch.setattr(status, "publish", publish)
    writer = status.StatusWriter(None, home)
    writer.note_receipt(receipt(conversation="one"))
    assert begun.get(timeout=10) == "one"
    for conversation in ("one", "one/helper", "one", "two"):
        writer.note_receipt(receipt(conversation=conversation))
    may_end.set()
    assert [begun.get(timeout=10) for _ in range(2)] == ["one", "two"]
