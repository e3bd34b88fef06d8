import pytest
from support.chat import Chat, numbered, source

from satchel.context.facts.files import Files


def facts(chat):
    files = Files(chat.prepare().state.log.steps).all
    return [
        (file.path, len(file.touches), len(file.doubts), [b.texts for b in file.content.blocks])
        for file in files
    ]


@pytest.mark.parametrize("later_path", ["/src/price.py", "/other/cart.py"])
def test_going_on_from_an_earlier_cut_gives_the_facts_of_a_fresh_reading(later_path):
    chat = Chat(label="session").user("Work.").read("cart")
    change = {"file_path": "cart.py", "old_string": "cart_refund_1 = ", "new_string": "first = "}
    chat.step(("Edit", change, "The file has been updated.")).work(2)
    facts(chat.edit("cart", "first = ", "second = "))
    chat.step(("Read", {"file_path": later_path}, numbered(source("later", 20))))
    resumed = facts(chat.edit("cart", "second = ", "third = ").work(3))
    chat.restart()
    assert resumed == facts(chat)
