"""The dashboard in real Chromium."""

import json

from cli.test_replay import transcript
from playwright.sync_api import expect
from report.receipts import receipt, store
from support.chat import Chat, settings_of

from satchel.store.trace import Entry, Page

HOSTILE = "</script><script>window.ran = 1</script><img src=x onerror='window.ran = 1'><!--"
LOG = "".join(f"Downloading part {n}\n" for n in range(900))
expect.set_options(timeout=30_000)


def painted(page, name):
    """How many pixels of the context chart have this colour of the theme."""
    return page.locator("#context-chart canvas").evaluate(
        """(canvas, name) => {
            const { width, height } = canvas;
            const { data } = canvas.getContext("2d").getImageData(0, 0, width, height);
            const hex = getComputedStyle(document.body).getPropertyValue(name).trim().slice(1);
            const [r, g, b] = hex.match(/../g).map((part) => parseInt(part, 16));
            return data.filter((v, i) => !(i % 4) && v == r && data[i + 1] == g && data[i + 2] == b)
                .length;
        }""",
        name,
    )


def click_chart(page, share):
    chart = page.locator("#context-chart .u-over")
    chart.click(position={"x": share * chart.bounding_box()["width"], "y": 50})


def open_original(page, row):
    row.locator("summary").click()
    row.get_by_text("Show the original").click()
    return page.locator("#original-text")


def test_a_request_shows_what_was_hidden_why_and_the_original_all_as_text(page, dashboard):
    chat = Chat(settings=settings_of(window=20_000), label=HOSTILE.replace("/", "")).user(HOSTILE)
    chat.step((HOSTILE, {}, HOSTILE)).run("pip install x", f"{HOSTILE}\n{LOG}").work_until_cuts(1)
    page.goto(dashboard.url)
    expect(page.locator("#facts")).to_contain_text(f"Cut, because {chat.cuts[0]}")
    assert all(painted(page, name) for name in ("--files", "--history", "--cut"))

    page.click("#tab-hidden")
    folded = page.locator("details", has_text="stands for hidden text").first
    expect(open_original(page, folded)).to_contain_text("step 1")
    expect(folded).to_contain_text(f"made because {chat.cuts[0]}")
    page.locator("#original-text button").first.click()
    expect(page.locator("#original-text")).to_contain_text(f"--- typed\n{HOSTILE}")
    page.click("#close")

    click_chart(page, 2 / (len(chat.provider.seen) - 1))
    expect(page.locator("#number")).to_have_value("3")
    expect(page.locator("details")).to_have_count(1)
    row = page.locator("details", has_text="changed on entry")
    original = open_original(page, row).locator("pre")
    expect(original).to_be_visible()
    assert original.text_content() == f"{HOSTILE}\n{LOG}"
    page.click("#close")
    page.click("#tab-seen")
    result = page.locator("details", has_text=f"Result · {HOSTILE}")
    result.locator("summary").click()
    expect(result.locator("pre")).to_have_text(HOSTILE)
    assert page.evaluate("[window.ran, document.images.length]") == [None, 0]
    assert [url for url in page.asked if not url.startswith(dashboard.url)] == []


def test_it_follows_a_live_run_until_a_request_is_chosen(page, dashboard):
    page.goto(dashboard.url)
    expect(page.locator("#empty")).to_be_visible()
    chat = Chat().user("Work.").work(2)
    expect(page.locator("#number")).to_have_value("2")
    chat.work(2)
    expect(page.locator("#view")).to_contain_text("def mod3_")
    click_chart(page, 0.01)
    chat.work()
    expect(page.locator("#count")).to_have_text("of 5")
    expect(page.locator("#number")).to_have_value("1")


def test_two_thousand_requests_in_light_and_dark(page, dashboard):
    pages = {
        f"p{n}": Page(f"p{n - 1}" if n else "", (Entry("result", "Read", f"text {n}.", 50),))
        for n in range(2_000)
    }
    cuts = {700: "it pays", 1_400: "it pays"}
    sizes = [1_000 + 50 * (n % 700) for n in range(2_000)]
    store(
        *(receipt(n, size, page=f"p{n}", cut=cuts.get(n, "")) for n, size in enumerate(sizes)),
        pages=pages,
    )
    page.goto(dashboard.url)
    expect(page.locator("details").last).to_contain_text("text 1999.")
    expect(page.locator("details")).to_have_count(200)
    page.get_by_text("Show earlier (1,800)").click()
    expect(page.locator("details")).to_have_count(400)
    page.click("#previous-cut")
    expect(page.locator("details").last).to_contain_text("text 1400.")
    light = painted(page, "--history")
    page.emulate_media(color_scheme="dark")
    expect(page.locator("body")).to_have_css("background-color", "rgb(17, 20, 24)")
    page.evaluate("new Promise(requestAnimationFrame)")
    assert light > 10_000 and painted(page, "--history") > 10_000


def test_a_loss_no_price_and_no_view_are_each_said(page, dashboard):
    store(receipt(tokens=1_100, unmanaged_tokens=1_000, dollars_per_million=None))
    page.goto(dashboard.url)
    expect(page.locator("#tiles")).to_contain_text("Tokens (no price)~10% loss1.1k against ~1k")
    expect(page.locator("#view")).to_contain_text("not kept")


def test_a_replay_s_file_works_alone_and_keeps_its_content_as_text(page, satchel, tmp_path):
    log, file = transcript(tmp_path / "a.jsonl", 60, gap=900), tmp_path / "out.html"
    log.write_text(log.read_text().replace("def m1_", f"{json.dumps(HOSTILE)[1:-1]} def m1_"))
    satchel("replay", log, "--html", file, "--with-content")
    page.goto(file.as_uri())
    page.click("#tab-hidden")
    index = open_original(page, page.locator("details", has_text="stands for hidden").first)
    index.locator("button").nth(4).click()
    expect(index).to_contain_text(HOSTILE)
    assert (page.evaluate("window.ran"), page.asked) == (None, [file.as_uri()])

    satchel("replay", log, "--html", file)
    page.reload()
    expect(page.locator("#view")).to_contain_text("figures only")
    assert painted(page, "--files")
