"""The page in headless Chromium."""

import asyncio
import threading

import pytest
import pytest_asyncio
from playwright.async_api import expect
from workbench import HAIKU, use

from gearshift.dashboard.server import Dashboard
from gearshift.events import Routed
from gearshift.simulator import Reply

MARKUP = "<img src=x onerror=alert(1)><u>&amp;"

pytestmark = pytest.mark.asyncio(loop_scope="module")


@pytest_asyncio.fixture(autouse=True, loop_scope="module")
async def opened_on_an_empty_store(dash, page):
    await page.goto(dash.url)
    await expect(page.get_by_role("heading", name="No sessions yet")).to_be_visible()


async def test_a_route_change_shows_within_a_second_without_a_reload(bench, page):
    loads, card_is_up = [], threading.Event()
    page.on("load", lambda _page: loads.append(1))

    async def switch(_request):
        await asyncio.to_thread(card_is_up.wait, 20)
        return use(HAIKU)

    bench.script(switch, Reply(delay=60))
    route = page.locator(".card .who")
    async with bench.session() as session:
        events = session.stream("Work.")
        await anext(events)
        await expect(route).to_contain_text("via session")
        card_is_up.set()
        while not isinstance(await anext(events), Routed):
            pass
        await expect(route).to_have_text(f"CLAUDEAI:{HAIKU}via use", timeout=1000)
        await expect(page.locator("#feed .route")).to_contain_text("via use")
        await expect(page.locator(".track .pending")).to_be_visible()
        await events.aclose()
    await expect(page.locator(".card .pill")).to_have_text("Ended")
    assert loads == []


async def test_markup_in_a_model_or_folder_is_text_and_long_names_fit_a_phone(bench, page):
    model = MARKUP + "long" * 30
    bench.work = bench.work.rename(bench.work.with_name(model))
    bench.sim.served["WORK"] = [model]
    await bench.run(model=f"WORK:{model}")
    for place in (".card h3", ".card .who", "#feed", ".lanes", "#byGear", "#byProject", "#sessionList"):
        await expect(page.locator(place)).to_contain_text(MARKUP)
    assert await page.locator("main img, main u").count() == 0
    await page.set_viewport_size({"width": 340, "height": 700})
    assert await page.evaluate("document.documentElement.scrollWidth") == 340


async def test_an_update_keeps_the_focus_and_the_place_in_the_feed(bench, dash, page):
    dash.book("1", times=200)
    first = await bench.run()
    await bench.run()
    await expect(page.locator(".card .pill")).to_have_text(["Ended", "Ended"])
    button = page.locator(f"[data-session='{first.session}'] button")
    await button.focus()
    line = await page.locator("#feed li").nth(40).element_handle()
    await line.scroll_into_view_if_needed()
    await page.evaluate("scrollTo(0, 120)")
    place = await line.bounding_box()

    await bench.run(resume=first.session)  # its card moves to the front
    await expect(page.locator(".card").first).to_contain_text("Task 2: done")
    await expect(button).to_be_focused()
    assert await line.bounding_box() == pytest.approx(place, abs=1.5)
    assert await page.evaluate("scrollY") == 120


async def test_the_keyboard_reaches_sessions_tasks_periods_and_days(bench, dash, page):
    dash.book("3", days_ago=1)
    async with bench.session() as session:
        await session.run("One.")
        await session.run("Two.")
    await expect(page.locator(".card")).to_contain_text("Task 2: done")
    for key in ("Tab", "Tab", "Tab", "Tab", "Enter"):
        await page.keyboard.press(key)
    await expect(page.locator(".card button")).to_have_attribute("aria-pressed", "true")
    await expect(page.locator("#feed")).not_to_contain_text("WORK:big")
    for key in ("Tab", "Enter"):
        await page.keyboard.press(key)
    await expect(page.locator("#timeline")).to_contain_text("Task 1 of 2")
    await page.get_by_role("button", name="7 days").press("Space")
    await expect(page.locator(".columns li")).to_have_count(7)

    await page.reload()
    await expect(page.locator("#timeline")).to_contain_text("Task 1 of 2")
    await page.locator(".columns").press("ArrowLeft")
    await expect(page.locator(".tip", has_text="$3.00")).to_have_css("opacity", "1")
    await page.get_by_role("button", name="Routing").press("Enter")
    await expect(page.locator("#feed")).to_contain_text("Nothing to show yet.")


async def test_the_page_can_be_paused_and_says_when_it_is_cut_off(dash, page):
    dash.book("1")
    total, link = page.locator("#total .figure"), page.get_by_role("status")
    with Dashboard(dash.paths) as other:
        await page.goto(other.url)
        await expect(total).to_have_text("$1.00")
        await page.get_by_role("button", name="Pause updates").click()
        dash.book("1")
        await page.wait_for_timeout(600)
        assert (await link.text_content(), await total.text_content()) == ("Paused", "$1.00")
        await page.keyboard.press("Enter")
        await expect(total).to_have_text("$2.00")
    await expect(link).to_have_text("Disconnected")
    await expect(page.get_by_role("alert")).to_contain_text("gearshift dash")
    await expect(total).to_have_text("$2.00")


async def test_the_theme_follows_the_system_until_it_is_switched(page):
    root, light, dark = page.locator("html"), "rgb(244, 245, 247)", "rgb(14, 17, 22)"
    await expect(root).to_have_css("background-color", light)
    await page.emulate_media(color_scheme="dark")
    await expect(root).to_have_css("background-color", dark)
    await page.get_by_role("button", name="Switch between light and dark").click()
    await expect(root).to_have_css("background-color", light)
