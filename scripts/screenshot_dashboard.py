"""Take the picture of the dashboard that the README shows.

    python scripts/screenshot_dashboard.py [--dark] [--width N] [--height N] [--output FILE]

Three real sessions run against the simulator, whose replies and token counts are scripted here. The
earlier days are copies of their calls, a few marked as shifts or retries.
It needs Playwright, and Chromium on PATH.
"""

import argparse
import asyncio
import os
import random
import shutil
import subprocess
import tempfile
from contextlib import AsyncExitStack, closing
from pathlib import Path

from msgspec.structs import replace
from playwright.async_api import async_playwright

from gearshift import Session, load_settings
from gearshift.dashboard.server import Dashboard
from gearshift.metering.ledgers.reports import LocalReports
from gearshift.metering.ledgers.rows import CALL_COLUMNS, head_of, result_of
from gearshift.metering.totals import Scope, day_of
from gearshift.simulator import Reply, Simulator, Usage, error, refusal
from gearshift.store.database import Store

FABLE, OPUS, SONNET = "claude-fable-5-1", "claude-opus-5-5", "claude-sonnet-5"
HAIKU, GPT, GEMINI = "claude-haiku-4-5-20251001", "gpt-5.6-terra", "gemini-3.5-flash-lite"
CONFIG = "[budget]\ntask_usd = 5\nsession_usd = 20\n"
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]


def turn(context, delay, tool=None, **arguments):
    """A reply to a prompt of `context` thousand tokens, most of them cached."""
    usage = Usage(input=40, cache_read=context * 1000 - 6000, cache_write=6000, output=900)
    return Reply("Done.", [(tool, arguments)] if tool else [], usage=usage, delay=delay)


def delegation(model, delay):
    """The lead hands a long log to a cheap model, and that model's answer."""
    answer = Reply("Two failures.", usage=Usage(input=48_000, output=700), delay=delay)
    return [turn(41, 0.5, "model", cmd="delegate", model=model, prompt="Sum up the log."), answer]


async def work(stack, sim, root, env):
    """Leave one session ended, one idle, and one waiting for a fallback model."""

    def session(name, model):
        (root / name).mkdir()
        subprocess.run(["git", "init", "-q"], cwd=root / name, check=True)
        return Session(model, settings=load_settings(root / name, env=env), yes=True)

    sim.script(turn(14, 0, "search", pattern="TODO"), *delegation(GEMINI, 0), turn(45, 0))
    async with session("handbook", f"{GPT}@medium") as docs:
        await docs.run("Update the handbook.")

    shop = await stack.enter_async_context(session("storefront", f"{SONNET}@high"))
    sim.script(turn(22, 0, "shell", command="ls"), *delegation(HAIKU, 0), turn(96, 0), turn(118, 0))
    await shop.run("Find the flaky test.")
    await shop.run("Explain the cause.")

    waiting = asyncio.Event()
    loop = asyncio.get_running_loop()

    def last(_request):
        loop.call_soon_threadsafe(waiting.set)
        return Reply(delay=600)

    sim.script(
        turn(18, 0.9, "search", pattern="charge"),
        turn(32, 0.6, "shell", command="sleep 0.3"),
        *delegation(GEMINI, 0.7),
        turn(44, 0.6, "model", cmd="task", model=HAIKU, prompt="Rename the module.", check="test -f b.py"),
        turn(20, 0.3, "write", path="a.py", content="a = 1\n"),
        turn(28, 0.3),
        turn(35, 0.3, "write", path="b.py", content="b = 1\n"),
        turn(38, 0.3),
        error(529, "Overloaded", retry_after=0.4),
        turn(212, 0.8, "shell", command="true"),
        refusal("cyber", delay=0.4),
        last,
    )
    payments = await stack.enter_async_context(session("payments-api", f"{FABLE}@high"))
    task = asyncio.create_task(payments.run("Harden the webhook."))
    await asyncio.wait([task, asyncio.create_task(waiting.wait())], return_when=asyncio.FIRST_COMPLETED)
    await asyncio.sleep(0.2)


def book_earlier_days(data):
    """Book the finished calls again, as a varying number of tasks on each of the last 29 days."""
    chance, row = random.Random(1), 0
    with closing(Store(data)) as store, store.transaction():
        folders = dict(store.execute("SELECT id, folder FROM sessions"))
        calls = [call for call in LocalReports(store).calls(Scope()) if call.outcome in ("end", "tool_calls")]
        for day in range(1, 30):
            for call in chance.choices(calls, k=chance.randint(*(4, 12) if day % 7 > 4 else (30, 80))):
                session = f"{call.session}-{day}"
                copy = replace(call, session=session, task=chance.randint(1, 3), time=call.time - day * 86400)
                if copy.via == "session" and chance.random() < 0.04:
                    copy = replace(copy, via=chance.choice(["shift", "shift", "retry"]), effort="xhigh")
                row -= 1  # below every real row, so that the feed takes it for an older one
                values = (row, *head_of(copy), *result_of(copy), day_of(copy.time), folders[call.session])
                columns = f"id, {CALL_COLUMNS}, day, project, reserved"
                store.execute(f"INSERT INTO calls ({columns}) VALUES ({'?, ' * len(values)}0)", values)
                store.execute("UPDATE calls SET reserved = NULL WHERE id = ?", (row,))


async def main(options):
    async with AsyncExitStack() as stack:
        root = Path(stack.enter_context(tempfile.TemporaryDirectory())).resolve()
        sim = stack.enter_context(Simulator())
        sim.served["CLAUDEAI"] = [FABLE, OPUS, SONNET, HAIKU]
        (root / "config.toml").write_text(CONFIG)
        env = {"PATH": os.environ["PATH"], "HOME": str(root), "GEARSHIFT_HOME": str(root), **sim.env}
        paths = load_settings(root, env=env).paths
        dashboard = stack.enter_context(Dashboard(paths))
        playwright = await stack.enter_async_context(async_playwright())
        browser = await playwright.chromium.launch(executable_path=shutil.which("chromium"), args=QUIET)
        page = await browser.new_page(
            viewport={"width": options.width, "height": options.height},
            color_scheme="dark" if options.dark else "light",
            device_scale_factor=1.5,
        )
        await work(stack, sim, root, env)
        book_earlier_days(paths.data)
        await page.goto(dashboard.url)
        await page.wait_for_selector(".track .pending")
        await page.screenshot(path=options.output)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--dark", action="store_true")
    parser.add_argument("--width", type=int, default=1500)
    parser.add_argument("--height", type=int, default=1596)
    parser.add_argument("--output", default=Path(__file__).parents[1] / "docs/images/dashboard.png")
    asyncio.run(main(parser.parse_args()))
