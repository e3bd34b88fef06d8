"""Images, documents and recordings: sized as media, and archived where they must go."""

import base64
import json
import random

import pytest
from support import provider
from support.chat import WIRE_NAMES, Chat, settings_of

from satchel.base import paths

PDF_TOKENS = 45_000


@pytest.fixture(autouse=True)
def media_is_billed_as_media(monkeypatch):
    def tokens_in(piece, usual=provider.tokens_in):
        if "application/pdf" in piece:
            return PDF_TOKENS
        return 1_500 if "image" in piece or "audio" in piece else usual(piece)

    monkeypatch.setattr(provider, "tokens_in", tokens_in)


def encoded(seed, size=900):
    return base64.b64encode(random.Random(seed).randbytes(size)).decode()


def inline(kind, mime, data):
    return {"type": kind, "source": {"type": "base64", "media_type": mime, "data": data}}


def picture(wire, seed):
    url = f"data:image/png;base64,{encoded(seed)}"
    return {
        "messages": inline("image", "image/png", encoded(seed)),
        "responses": {"type": "input_image", "image_url": url},
        "chat": {"type": "image_url", "image_url": {"url": url}},
    }[wire]


def attach(chat, part, words="Look at this one as well, and tell me what has changed in it."):
    text = {"type": "input_text" if chat.wire == "responses" else "text", "text": words}
    chat.messages.append({"role": "user", "content": [text, part]})
    return chat


def read_pdf(chat, seed, size=900):
    document = inline("document", "application/pdf", encoded(seed, size))
    return chat.step(("Read", {"file_path": f"/docs/{seed}.pdf"}, [document]))


def in_archive(content):
    return any(content in file.read_bytes() for file in paths.home().glob("archive/*/*.*"))


@pytest.mark.parametrize("place", ["result", "message"])
def test_reported_usage_gives_the_size_of_a_new_document(place):
    chat = Chat(window=200_000).user("Compare these reports.")
    for number in range(8):
        if place == "result":
            read_pdf(chat, number)
        else:
            attach(chat.answer(), inline("document", "application/pdf", encoded(number)))
        chat.restart()
    chat.send()
    assert chat.cuts
    assert not chat.provider.refused
    assert in_archive(base64.b64decode(encoded(0)))


@pytest.mark.parametrize(
    ("wire", "part"),
    [
        *((wire, picture) for wire in WIRE_NAMES),
        ("chat", lambda _, n: {"type": "image_url", "image_url": {"url": f"https://a.test/{n}"}}),
        ("chat", lambda _, n: {"type": "input_audio", "input_audio": {"data": encoded(n, 9_000)}}),
        ("responses", lambda _, n: {"type": "input_image", "file_id": f"file-{n}"}),
        ("messages", lambda _, n: {"type": "image", "source": {"type": "file", "file_id": f"{n}"}}),
    ],
)
def test_the_user_s_old_attachments_go_to_the_archive(wire, part):
    chat = Chat(wire, settings=settings_of(32_000), window=32_000)
    for number in range(40):
        attach(chat, part(wire, number)).answer(f"Seen {number}.")
    assert not chat.provider.refused
    view = json.dumps(chat.seen.body)
    assert json.dumps(part(wire, 39))[:-1] in view
    assert json.dumps(part(wire, 0))[:-1] not in view
    assert "an attachment is left out" in view


def test_the_picture_that_the_task_is_about_outlasts_cuts():
    chat = attach(Chat(settings=settings_of(24_000)), picture("messages", 1), "Make it like this.")
    assert encoded(1) in chat.work_until_cuts(2).seen.text


@pytest.mark.parametrize("model", ["claude-opus-4-5", "claude-opus-5-6"])
def test_a_document_that_is_too_large_goes_alone_and_for_good(model):
    chat = attach(Chat(model=model, label="one"), picture("messages", 1)).work(4)
    chat.refuses = lambda seen: len(seen.text) > 200_000 and (413, "")
    read_pdf(chat, 2, size=300_000).work(8)
    assert not chat.cuts
    assert encoded(1) in chat.seen.text
    assert "the provider refused the request with it" in chat.seen.text
    assert in_archive(base64.b64decode(encoded(2, 300_000)))
    chat.cut_now()
    assert len(chat.provider.refused) == 1


@pytest.mark.parametrize("wire", WIRE_NAMES)
def test_a_limit_on_the_number_of_images_takes_the_oldest(wire):
    chat = Chat(wire, binds_thinking=wire == "messages")
    chat.refuses = lambda seen: seen.text.count("image/png") > 5 and (400, "Bad request.")
    for number in range(12):
        attach(chat, picture(wire, number)).answer(f"Seen {number}.")
        assert encoded(number) in chat.seen.text
    assert in_archive(base64.b64decode(encoded(0)))


def test_a_computer_s_old_screenshots_go_too():
    chat = Chat("responses", settings=settings_of(32_000), window=32_000).user("Fill in the form.")
    for number in range(40):
        screen = {**picture("responses", number), "type": "computer_screenshot"}
        chat.messages += [
            {"type": "computer_call", "call_id": f"c{number}", "action": {"type": "screenshot"}},
            {"type": "computer_call_output", "call_id": f"c{number}", "output": screen},
        ]
        chat.send()
    assert not chat.provider.refused
    assert encoded(39) in chat.seen.text
    assert in_archive(encoded(0).encode())
    outputs = [entry["output"] for entry in chat.seen.body["input"] if "output" in entry]
    assert all(output["type"] == "computer_screenshot" for output in outputs)
    assert "satchel_note" not in json.dumps(chat.seen.body)
