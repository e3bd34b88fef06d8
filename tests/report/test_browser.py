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


def open_first(page, url):
    page.goto(url)
    page.locator("#list button").first.click()


def click_chart(page, share):
    chart = page.locator("#context-chart .u-over")
    chart.click(position={"x": share * chart.bounding_box()["width"], "y": 50})


def open_original(page, row):
    row.locator("summary").click()
    row.get_by_role("button").click()
    return page.locator("#original-text")


def test_a_request_shows_what_was_hidden_why_and_the_original_all_as_text(page, dashboard):
    chat = Chat(settings=settings_of(window=20_000), label=HOSTILE.replace("/", "")).user(HOSTILE)
    chat.step((HOSTILE, {}, HOSTILE)).run("pip install x", f"{HOSTILE}\n{LOG}").work_until_cuts(1)
    open_first(page, dashboard.url)
    expect(page.locator("#title")).to_have_text(HOSTILE)
    expect(page.locator("#facts")).to_contain_text(f"Cut, because {chat.cuts[0]}")
    assert all(painted(page, name) for name in ("--files", "--history", "--cut"))

    page.click("#tab-hidden")
    folded = page.locator("details", has_text="stands for hidden text").first
    expect(open_original(page, folded)).to_contain_text("step 1")
    expect(page.locator("#view")).to_contain_text(f"tokens to {chat.seen.tokens:,}.")
    expect(page.locator("details").first).to_contain_text("Left out · Read")
    page.locator("#original-text button").first.click()
    expect(page.locator("#original-text")).to_contain_text(f"--- typed\n{HOSTILE}")
    page.click("#original-back")
    expect(page.locator("#original-text")).to_contain_text("step 1")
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


def test_a_tab_is_drawn_without_waiting_for_the_server(page, dashboard):
    Chat().user("Work.").work(2)
    open_first(page, dashboard.url)
    expect(page.locator("details").first).to_be_visible()
    page.route("**/*", lambda unanswered: None)
    page.click("#tab-hidden")
    expect(page.locator("#view")).to_have_text("Nothing was hidden from this request.")


def test_it_follows_a_live_run_and_shows_when_it_has_stopped(page, dashboard):
    page.goto(dashboard.url)
    expect(page.locator("#empty")).to_be_visible()
    chat = Chat().user("Work.").work(2)
    row, latest = page.locator("#list button"), page.locator("#latest")
    row.press("Enter")
    chat.work(2)
    expect(page.locator("#view")).to_contain_text("def mod3_")
    expect(row).to_be_focused()
    page.locator("#context-chart .u-over").dblclick(position={"x": 5, "y": 50})
    expect(page.locator("#number")).to_have_value("4")
    expect(latest).to_have_attribute("aria-pressed", "true")
    page.locator("summary").last.press("Enter")
    expect(latest).to_have_attribute("aria-pressed", "false")
    chat.work()
    expect(page.locator("#count")).to_have_text("of 5")
    expect(page.locator("#number")).to_have_value("4")
    expect(page.locator("details[open] summary")).to_be_focused()


def test_a_subagent_counts_in_its_parent_and_reload_and_back_keep_the_place(page, dashboard):
    million = {"tokens": 1_000_000, "unmanaged_cost": 2e6}
    store(*(receipt(n, **million) for n in range(3)), receipt(conversation="one/a", **million))
    page.set_viewport_size({"width": 1000, "height": 400})
    page.goto(dashboard.url)
    expect(page.locator("#overview h2").first).to_have_text("Saved about $20.00 (50%)")
    expect(page.locator("#list")).to_contain_text("$20.00saved ~$20.00")
    page.click("#list button")
    expect(page.locator("#answer h2")).to_have_text("Saved about $20.00 (50%)")
    page.locator("#number").fill("2")
    page.click("#tab-hidden")
    expect(page.locator("#tab-hidden")).to_have_attribute("aria-pressed", "true")
    page.wait_for_function("() => (scrollTo(0, 300), scrollY === 300)")
    page.reload()
    expect(page.locator("#tab-hidden")).to_be_focused()
    page.wait_for_function("() => scrollY === 300", timeout=10_000)
    page.click("#parts button")
    expect(page.locator("#answer h2")).to_have_text("Saved about $5.00 (50%)")
    page.go_back()
    expect(page.locator("#number")).to_have_value("2")
    expect(page.locator("#tab-hidden")).to_have_attribute("aria-pressed", "true")


def test_on_a_phone_each_odd_case_says_what_it_is(page, dashboard, home):
    name, text = "0123456789abcdef.txt", f"{LOG * 150}FAILED"
    (home / "archive/shop").mkdir(parents=True)
    (home / "archive/shop" / name).write_text(text)
    entries = (
        Entry("thinking", "", "", 9),
        Entry("other_input", "", "", 9, attachments=1),
        Entry("result", "Bash", "A sample", 9, "on entry", name, 900),
    )
    could = {"observed": True, "unmanaged_cost": 2_000, "page": "p"}
    store(receipt(0, **could), receipt(1, **could), pages={"p": Page("", entries)})
    page.set_viewport_size({"width": 390, "height": 800})
    open_first(page, dashboard.url)
    expect(page.locator("#answer h2")).to_contain_text("Could have saved")
    expect(page.locator("main .good")).to_have_count(0)
    previews = page.locator("summary code")
    expect(previews).to_contain_text(["(thinking", "(1 attachment", "A sample"])
    assert previews.last.bounding_box()["width"] > 300
    assert page.evaluate("document.documentElement.scrollWidth") == 390
    original = open_original(page, page.locator("details").last)
    page.get_by_role("button", name="End").click()
    expect(original).to_contain_text("FAILED")
    page.click("#close")
    page.fill("#filter", "nothing")
    expect(page.locator("#list")).to_have_text("No conversation matches “nothing”.")

    dashboard.stop()
    expect(page.locator("#failure")).to_be_visible()
    click_chart(page, 0.01)
    expect(page.locator("#view")).to_contain_text("could not be loaded")
    expect(previews).to_have_count(0)
    page.goto("about:blank")
    page.errors[:] = [error for error in page.errors if "net::ERR_" not in error]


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
    open_first(page, dashboard.url)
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
    open_first(page, dashboard.url)
    expect(page.locator("#answer")).to_contain_text("Lost about 100 input tokens (10%)")
    expect(page.locator("#answer")).to_contain_text("No price is known")
    expect(page.locator("#view")).to_contain_text("not kept")


def test_a_replay_s_file_works_alone_and_keeps_its_content_as_text(page, satchel, tmp_path):
    log, file = transcript(tmp_path / "a.jsonl", 60, gap=4_000), tmp_path / "out.html"
    log.write_text(log.read_text().replace("def m1_", f"{json.dumps(HOSTILE)[1:-1]} def m1_"))
    satchel("replay", log, "--html", file, "--with-content")
    open_first(page, file.as_uri())
    page.click("#tab-hidden")
    index = open_original(page, page.locator("details", has_text="stands for hidden").first)
    index.locator("button").nth(4).click()
    expect(index).to_contain_text(HOSTILE)
    assert (page.evaluate("window.ran"), page.asked) == (None, [file.as_uri()])

    satchel("replay", log, "--html", file)
    page.reload()
    expect(page.locator("#view")).to_contain_text("figures only")
    assert painted(page, "--files")
