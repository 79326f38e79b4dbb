"""What a reader needs in order to learn where money went.

Each test runs in Chromium twice: on a desktop in English, and on a phone in Portuguese.
"""

import os
import re
import sqlite3
from contextlib import closing
from decimal import Decimal

import pytest
from playwright.async_api import expect
from workbench import HAIKU, OPUS

from gearshift.dashboard.words import CAUSES, FAULTS, LIMITS, VIAS
from gearshift.events import Result, Started
from gearshift.i18n import _, use_language
from gearshift.simulator import Reply, Usage, call, error

pytestmark = pytest.mark.asyncio(loop_scope="module")
DONE = (Started("", "WORK:big"), Result(status="done"))

# Every piece of text that is cut off, leaves the window or is printed over another.
UNREADABLE = """() => {
  const texts = document.createTreeWalker(document.querySelector("main"), NodeFilter.SHOW_TEXT);
  const [boxes, faults] = [[], []];
  while (texts.nextNode()) {
    const [text, parent] = [texts.currentNode.data.trim(), texts.currentNode.parentElement];
    if (!text || !parent.checkVisibility({ opacityProperty: true }) || parent.closest(".lines, .scroller")) continue;
    const range = document.createRange();
    range.selectNode(texts.currentNode);
    const frame = parent.closest(".panel, section").getBoundingClientRect();
    if (parent.clientWidth && parent.scrollWidth > parent.clientWidth + 1) faults.push(`cut: ${text}`);
    for (const box of range.getClientRects()) {
      if (box.left < frame.left || box.right > frame.right) faults.push(`outside: ${text}`);
      const over = ([other]) =>
        Math.min(box.right, other.right) - Math.max(box.left, other.left) > 1 &&
        Math.min(box.bottom, other.bottom) - Math.max(box.top, other.top) > 4;
      faults.push(...boxes.filter(over).map(([, other]) => `${text} over ${other}`));
      boxes.push([box, text]);
    }
  }
  if (document.documentElement.scrollWidth > innerWidth) faults.push("the page scrolls sideways");
  return faults;
}"""


@pytest.fixture(params=[("en", 1280), ("pt_BR", 390)], ids=["en-desktop", "pt-phone"])
def setting(request):
    language, width = request.param
    use_language(language)
    yield width
    use_language("en")


@pytest.fixture
def show(setting, dash, page):
    """Open the page at an address, once the test has filled the store."""

    async def at(address=""):
        await page.set_viewport_size({"width": setting, "height": 800})
        await page.goto(f"{dash.url}#{address}")
        await page.wait_for_selector(".board")

    return at


def button(page, label):
    return page.get_by_role("button", name=_(label))


async def test_any_session_is_found_by_cost_project_search_or_feed(dash, page, show):
    dash.add_session("dea12", *DONE, folder="/blog")
    dash.book("9", session="dea12", project="/blog")
    for number in range(11):
        dash.add_session(f"c{number:02}", *DONE)
        dash.book("0.01", session=f"c{number:02}")
    await show()
    rows, chosen = page.locator("#sessionList li"), page.locator(".card.chosen code")
    await expect(page.locator("[data-session=dea12]")).to_have_count(0)
    await expect(rows.first).to_contain_text(re.compile(r"blog dea12.*\$9\.00"))
    await button(page, "Next page").click()
    await expect(rows).to_have_count(2)
    await button(page, "Newest").click()
    await expect(rows.first).to_contain_text("c10")

    await page.locator("#byProject a", has_text="blog").click()
    await expect(rows).to_have_count(1)
    await expect(rows).to_be_in_viewport()
    await rows.locator("a").click()
    await expect(chosen).to_have_text("dea12")
    await expect(page.locator(".lane.foot")).to_contain_text("$9.00")
    await expect(page.locator(".lane.foot")).to_be_in_viewport()

    await button(page, "Show all projects").click()
    await button(page, "Find a session").click()
    await page.keyboard.type("C03")
    await expect(rows.locator("code")).to_have_text(["c03"])
    await button(page, "Show all sessions").click()
    await page.locator("#feed a[title=c01]").first.click()
    await expect(chosen).to_have_text("c01")


async def test_the_page_shows_what_the_address_names_and_history_works(dash, page, show):
    for session in ("abc1", "abd2"):
        dash.add_session(session, *DONE, tasks=2)
        dash.book("1", session=session, task=1)
        dash.book("2", session=session, task=2)
    await show()
    chosen, cost = page.locator(".card.chosen code"), page.locator(".lane.foot b")
    await page.locator("[data-session=abc1] button").click()
    await expect(chosen).to_have_text("abc1")
    await button(page, "Earlier task").click()
    await expect(cost).to_have_text("$1.00")
    await page.go_back()
    await expect(cost).to_have_text("$2.00")
    await page.go_back()
    await expect(chosen).to_have_count(0)
    await page.go_forward()
    await expect(chosen).to_have_text("abc1")

    await show("session=ABD&period=never")
    await expect(chosen).to_have_text("abd2")
    await expect(page).to_have_url(f"{dash.url}#session=ABD")
    await page.go_back()
    await expect(chosen).to_have_text("abc1")
    for address, named in (("session=ab", "ab"), ("session=ffff", "ffff"), ("session=abc1&task=37", "37")):
        await show(address)
        await expect(page.get_by_role("alert")).to_contain_text(named)
        await expect(page.locator("#timeline")).to_have_count(0)


async def test_a_task_killed_after_newer_ones_stays_in_view(dash, page, show, doomed_task):
    with doomed_task():
        for number in range(6):
            dash.add_session(f"a{number}", *DONE)
        await show()
        await expect(page.locator(".card .pill").first).to_have_text(_("Running"))
    await expect(page.locator(".card .pill").first).to_have_text(_("Killed"))
    await expect(page.locator("#feed li").first).to_contain_text(re.compile(f"{_('killed')}.*--resume"))


async def test_each_limit_is_named_and_a_budget_warns_in_words(dash, page, show):
    for limit in LIMITS:
        start = Started("", "WORK:big", {"task_usd": Decimal(10)})
        dash.add_session(limit, start, Result(status="limit", limit=limit))
    dash.book("8.4", session="budget")
    dash.book("7.9", session="time")
    await show()
    for limit, name in LIMITS.items():
        await expect(page.locator(f"[data-session={limit}]")).to_contain_text(_(name))
        await expect(page.locator("#feed")).to_contain_text(_(name))
    await expect(page.locator(".warning")).to_have_text(
        [_("{share:.0%} of this budget is spent").format(share=0.84)]
    )


async def test_names_and_dates_are_readable_and_projects_are_told_apart(dash, page, show):
    long = "CLAUDEAI:claude-haiku-4-5-20251001"
    for session, folder in (("aa", "/work/storefront/backend"), ("bb", "/work/payments/backend")):
        start = Started("", long, {"task_usd": Decimal(1300), "day_usd": Decimal(9000)}, "medium")
        dash.add_session(session, start, Result(status="limit", limit="loop"), folder=folder)
        calls = {"session": session, "project": folder}
        dash.book(None, model="OPENROUTER:a-maker/a-model-that-nobody-has-priced", **calls)
        dash.book("1234.5", model=long, effort="medium", via="refusal fallback", estimated=True, **calls)
    dash.book("3", days_ago=400)
    for period in ("month", "all"):
        await show(f"period={period}")
        await expect(page.locator("#byProject li")).to_have_count(2 if period == "month" else 3)
        for width in (1280, 1030, 760, 390):
            await page.set_viewport_size({"width": width, "height": 800})
            assert await page.evaluate(UNREADABLE) == [], (period, width)
    for place in (".card h3", "#byProject a", "#sessionList li", "#feed a"):
        for name in ("storefront/backend", "payments/backend"):
            await expect(page.locator(place, has_text=name).first).to_be_visible()
    for place in (".card", ".lanes", "#feed", "#byGear"):
        await expect(page.locator(place).first).to_contain_text(f"{long}@medium")


async def test_a_task_that_ends_on_a_tick_keeps_its_axis_clear_of_its_cost(dash, page, show):
    dash.book("1", seconds=3000)
    await show("session=gone")
    await expect(page.locator(".axis span").nth(4)).to_have_text("40 min")
    assert await page.evaluate(UNREADABLE) == []


async def test_each_call_has_its_cache_counts_and_says_why_it_failed(bench, page, show):
    usage = Usage(input=40, cache_read=52_000, cache_write=6_100, output=900)
    bench.script(Reply(calls=[("read", {"path": "missing"})], usage=usage), then=error(401, "Bad key"))
    await bench.run()
    await show()
    await page.locator(".calls summary").click()
    first, second = (page.locator(".calls tbody tr").nth(n) for n in (0, 1))
    await expect(first.locator("td:nth-child(n + 4):not(:last-child)")).to_have_text(
        ["40", "52,000", "6,100", "900"]
    )
    await expect(second).to_contain_text(f"HTTP 401{_(FAULTS['auth'])}")
    await expect(page.locator("#timeline .legend")).to_contain_text(_("Failed, refused or cut off"))


async def test_routing_shows_checks_shifts_and_delegates_with_their_reasons(bench, page, show):
    delegate = call("model", cmd="delegate", model=HAIKU, prompt="Hi")
    bench.script(delegate, "Hello.", "Done.")
    await bench.run()
    bench.script("Done.", "Really.", call("write", path="ok", content=""), "Fixed.")
    await bench.run(model=f"{OPUS}@high", check="test -f ok", cascade=True)
    await show("topic=routing")
    shifted = re.compile(f"@high.*{_(CAUSES['check'])}")
    lines = [_("Check passed"), shifted, _("Check failed"), _("Check failed"), "via delegate"]
    await expect(page.locator("#feed li")).to_contain_text(lines)
    await expect(page.locator(".track .check_failed").first).to_be_visible()
    await expect(page.locator(".track .tool_error")).to_have_count(0)
    await page.locator(".vias summary").click()
    await expect(page.locator(".vias dt")).to_have_text([f"via {via}" for via in VIAS])
    assert await page.evaluate(UNREADABLE) == []


async def test_an_early_costly_call_keeps_its_lane_and_its_bar(dash, page, show):
    dash.book("2", model="WORK:costly", seconds=1)
    dash.book(None, model="WORK:unpriced")
    dash.book("0.00004", model="WORK:small", times=521)
    await show("session=gone")
    await expect(page.locator(".lane .gear")).to_have_text(["WORK:costly", "WORK:unpriced", "WORK:small"])
    await expect(page.locator(".lane").first).to_contain_text("$2.00")
    await expect(page.locator(".lane").first.locator(".span")).to_be_visible()
    await expect(page.locator("#timeline .legend")).to_contain_text("523")


async def test_the_page_says_when_the_store_is_moved_and_follows_a_new_one(dash, page, show):
    dash.book("1")
    total, store = page.locator("#total .figure"), dash.paths.data / "gearshift.db"
    os.utime(store, (1, 1))  # it has long been still, so the page reads it only once
    await show()
    await expect(total).to_have_text("$1.00")
    moved = store.rename(store.with_name("aside.db"))
    await expect(page.get_by_role("status")).to_have_text(_("Disconnected"))
    await expect(page.get_by_role("alert")).to_contain_text(str(store))
    assert not store.exists()
    dash.book("7")
    await expect(total).to_have_text("$7.00")
    await expect(page.get_by_role("status")).to_have_text(_("Live"))
    with closing(sqlite3.connect(moved)) as earlier:
        assert earlier.execute("SELECT count(*) FROM calls").fetchall() == [(1,)]
