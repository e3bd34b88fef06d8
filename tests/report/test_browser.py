"""The dashboard in real Chromium."""

import json
from contextlib import closing

import pytest
from cli.test_replay import transcript
from playwright.sync_api import expect
from report.conftest import serving
from report.receipts import receipt, store
from support.chat import Chat, settings_of
from support.notes import Noting

from satchel.base import notices
from satchel.base.models import PlanLimit
from satchel.store import Database
from satchel.store.trace import Entry, Page

HOSTILE = "</script><script>window.ran = 1</script><img src=x onerror='window.ran = 1'><!--"
SUMMARY = "This session is being continued from a previous conversation that ran out of context."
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
    folded = page.locator("#view details", has_text="stands for hidden text").first
    expect(open_original(page, folded)).to_contain_text("step 1")
    expect(page.locator("#view")).to_contain_text(f"tokens to {chat.seen.tokens:,}.")
    expect(page.locator("#view details").first).to_contain_text("Left out · Read")
    page.locator("#original-text button").first.click()
    expect(page.locator("#original-text")).to_contain_text(f"--- typed\n{HOSTILE}")
    page.click("#original-back")
    expect(page.locator("#original-text")).to_contain_text("step 1")
    page.click("#close")

    click_chart(page, 2 / (len(chat.provider.seen) - 1))
    expect(page.locator("#number")).to_have_value("3")
    expect(page.locator("#view details")).to_have_count(1)
    row = page.locator("#view details", has_text="changed on entry")
    original = open_original(page, row).locator("pre")
    expect(original).to_be_visible()
    assert original.text_content() == f"{HOSTILE}\n{LOG}"
    page.click("#close")
    page.click("#tab-seen")
    result = page.locator("#view details", has_text=f"Result · {HOSTILE}")
    result.locator("summary").click()
    expect(result.locator("pre")).to_have_text(HOSTILE)
    assert page.evaluate("[window.ran, document.images.length]") == [None, 0]
    assert [url for url in page.asked if not url.startswith(dashboard.url)] == []


def test_a_tab_is_drawn_without_waiting_for_the_server(page, dashboard):
    Chat().user("Work.").work(2)
    open_first(page, dashboard.url)
    expect(page.locator("#view details").first).to_be_visible()
    page.route("**/*", lambda unanswered: None)
    page.click("#tab-hidden")
    expect(page.locator("#view")).to_have_text("Satchel hid nothing from this request.")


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
    page.locator("#view summary").last.press("Enter")
    expect(latest).to_have_attribute("aria-pressed", "false")
    chat.work()
    expect(page.locator("#count")).to_have_text("of 5")
    expect(page.locator("#number")).to_have_value("4")
    expect(page.locator("#view details[open] summary")).to_be_focused()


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
    previews = page.locator("#view summary code")
    expect(previews).to_contain_text(["Satchel does not keep", "(1 attachment", "A sample"])
    assert previews.last.bounding_box()["width"] > 300
    assert page.evaluate("document.documentElement.scrollWidth") == 390
    original = open_original(page, page.locator("#view details").last)
    page.get_by_role("button", name="End").click()
    expect(original).to_contain_text("FAILED")
    page.click("#close")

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
    expect(page.locator("#view details").last).to_contain_text("text 1999.")
    expect(page.locator("#view details")).to_have_count(200)
    page.get_by_text("Show earlier (1,800)").click()
    expect(page.locator("#view details")).to_have_count(400)
    page.click("#previous-cut")
    expect(page.locator("#view details").last).to_contain_text("text 1400.")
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
    expect(page.locator("#search")).to_have_count(0)
    page.click("#tab-hidden")
    index = open_original(page, page.locator("#view details", has_text="stands for hidden").first)
    index.locator("button").nth(4).click()
    expect(index).to_contain_text(HOSTILE)
    assert (page.evaluate("window.ran"), page.asked) == (None, [file.as_uri()])

    (tmp_path / "broken.jsonl").write_text("{")
    satchel("replay", log, tmp_path / "broken.jsonl", "--html", file)
    page.reload()
    expect(page.locator("#left-out")).to_contain_text("unreadable: broken.jsonl")
    expect(page.locator("#view")).to_contain_text("figures only")
    assert painted(page, "--files")


def test_a_click_and_back_work_while_a_conversation_grows_or_goes(page, dashboard, home):
    entries = (Entry("result", "Bash", "A sample", 9, "on entry", "0123456789abcdef.txt", 900),)
    store(receipt(page="p"), pages={"p": Page("", entries)})
    page.clock.install()
    page.goto(dashboard.url)
    page.locator("#list button").hover()
    page.mouse.down()
    store(receipt(1, 2_000_000, page="p"))
    page.evaluate("refresh({ withList: true, isPoll: true })")
    page.mouse.up()
    expect(open_original(page, page.locator("#view details"))).to_contain_text("no longer")
    page.go_back()
    expect(page.locator("#original")).to_be_hidden()
    page.go_forward()
    expect(page.locator("#conversation")).to_be_visible()
    entries_before = page.evaluate("history.length")
    with closing(Database(home)) as db:
        db.erase(["one"])
    page.clock.fast_forward(1_000)
    expect(page.locator("#empty")).to_be_visible()
    assert page.evaluate("history.length") == entries_before
    page.go_back()
    assert "=" not in page.url


@pytest.fixture(scope="module")
def filled_home(tmp_path_factory):
    """A store that the tests below only read."""
    home = tmp_path_factory.mktemp("filled")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SATCHEL_HOME", str(home))
        notices.HISTORY.take(home)
        chat = Noting(label="noted").answer(f"Webhooks, as Kafka needs a cluster. {HOSTILE}")
        chat.user("Go on.").with_a_note(f"Decisions:\n- Keep one ledger. {HOSTILE}")
        chat.work_until_cuts(1).work()
        chat.messages = []
        chat.user(SUMMARY).work()
        chat.engine.store.close()
        store(receipt(conversation="short", tokens=820, unmanaged_cost=500))
        limits = (PlanLimit("5h", 0.42, None),)
        plan = {"on_plan": True, "client": "claude-code", "plan_limits": limits}
        store(receipt(conversation="plan", unmanaged_tokens=9_000, unmanaged_cost=9_000, **plan))
        drawn = ({"conversation": f"drawn{n}", "observed": n < 10} for n in range(20))
        store(*(receipt(in_trial=True, user_spoke=True, **each) for each in drawn))
        ids = ["team", *(f"team/a{n}" for n in range(30)), "team/a1/below"]
        titles = {"title": Page("", (Entry("typed", "", "Review the module", 0),))}
        team = (receipt(n, 1_000_000, conversation=id_, page="title") for n, id_ in enumerate(ids))
        store(*team, pages=titles)
        with serving(home) as server:
            yield home, server.url


@pytest.fixture
def filled(filled_home, monkeypatch):
    """The address of that store's dashboard."""
    home, url = filled_home
    monkeypatch.setenv("SATCHEL_HOME", str(home))
    return url


def test_notes_compactions_and_a_silent_server_are_each_shown(page, filled):
    page.clock.install()
    page.goto(f"{filled}#conversation=noted&tab=hidden")
    view, facts = page.locator("#view"), page.locator("#facts")
    expect(facts).to_contain_text("The client compacted")
    expect(view).to_contain_text("The client compacted")
    expect(view).not_to_contain_text("The cut at")
    expect(page.locator("#tiles")).to_contain_text("Notes by the model1$0.0")
    assert painted(page, "--warn") and painted(page, "--good")
    page.click("#previous-cut")
    expect(view).to_contain_text("The cut at")
    note = page.locator("#view details", has_text="The model's note")
    note.locator("summary").click()
    expect(note.locator("pre")).to_contain_text(f"Keep one ledger. {HOSTILE}")
    page.click("#tab-seen")
    expect(page.locator("#view summary", has_text="Result · ").first).to_contain_text("/src/mod")

    timeline = page.request.get(f"{filled}conversation?id=noted").json()["timeline"]
    (number,) = (at for at, request in enumerate(timeline, 1) if request["notes"])
    held = []
    page.route("**/*", lambda unanswered: held.append(unanswered))
    page.fill("#number", str(number))
    page.press("#number", "Enter")
    expect(facts).to_contain_text("A note was then asked of claude-opus-4-5: $0.0")
    expect(view).to_be_hidden()
    page.clock.run_for(6_000)
    expect(view).to_contain_text("could not be loaded")
    expect(page.locator("#status")).to_contain_text("Not connected")
    page.unroute_all()
    expect(view).to_contain_text("Mind the ledger.")
    expect(page.locator("#status")).to_contain_text("Live")


def test_on_a_phone_the_overview_its_search_and_many_subagents_are_in_reach(page, filled):
    def fits():
        return page.evaluate("document.documentElement.scrollWidth") == 390

    page.set_viewport_size({"width": 390, "height": 800})
    page.goto(f"{filled}#period=7d")
    expect(page.locator("#list button").first).to_be_in_viewport()
    expect(page.locator("#list-period")).to_have_text("Last 7 days")
    expect(page.locator("[data-key='list:plan']")).to_contain_text("(fitted meter)")
    account = page.locator("#overview-account")
    expect(account).to_contain_text("5h limit (claude-code) was 42% used")
    expect(account).to_contain_text("10 managed and 10 unmanaged")

    page.fill("#search", "why not Kafka?")
    page.press("#search", "Enter")
    hit = page.locator(".hit").first
    expect(hit).to_contain_text("claude-code · assistant")
    expect(hit.locator("pre")).to_contain_text(HOSTILE)
    assert fits()
    hit.get_by_text("Read around it").click()
    expect(page.locator("#original-text")).to_contain_text("Go on.")
    page.click("#close")
    hit.get_by_text("Open the conversation").click()
    expect(page.locator("#title")).to_have_text("Mind the ledger.")
    expect(page.locator("#answer")).to_contain_text("The whole conversation")
    assert page.evaluate("[window.ran, document.images.length]") == [None, 0]

    page.goto(f"{filled}#conversation=short")
    expect(page.locator("#answer h2")).to_have_text("Less than a cent either way")
    expect(page.locator("#answer .bad")).to_have_count(0)

    page.goto(f"{filled}#conversation=team")
    page.get_by_text("31 subagents").click()
    assert len(set(page.locator("#parts button").all_inner_texts())) == 31 and fits()
    page.get_by_text("2.1. Review the module").click()
    expect(page.locator("#subtitle")).to_contain_text("team/a1/below")
    page.click("#parent")
    expect(page.locator("#subagents-title")).to_have_text("1 subagent")
    expect(page.locator("#answer")).to_contain_text("$10.00 with Satchel")
    page.click("#everything")
    page.fill("#filter", "nothing")
    expect(page.locator("#list")).to_have_text("No conversation matches “nothing”.")
