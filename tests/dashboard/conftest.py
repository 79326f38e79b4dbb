import http.client
import json
import re
import shutil
import threading
import time
from contextlib import closing, contextmanager
from decimal import Decimal
from urllib.parse import urlencode, urlsplit

import pytest
import pytest_asyncio

from gearshift import load_settings
from gearshift.dashboard.server import Dashboard
from gearshift.events import Call
from gearshift.metering.ledgers.rows import CALL_COLUMNS, head_of, result_of
from gearshift.metering.totals import day_of
from gearshift.simulator import Reply
from gearshift.store import activity
from gearshift.store.database import Store

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]
EXPECTED_ERRORS = re.compile("ERR_CONNECTION|status of (400|503)")  # answers that the page handles


class Served:
    """A dashboard on the workbench's store, and a plain HTTP client for it."""

    def __init__(self, dashboard, paths):
        self.dashboard, self.paths, self.url = dashboard, paths, dashboard.url
        self.address = urlsplit(dashboard.url)

    def connect(self):
        return closing(http.client.HTTPConnection(self.address.netloc, timeout=20))

    def get(self, path="", method="GET", **headers):
        """A response, with its `text`. A path that does not start with a slash is under the token."""
        with self.connect() as connection:
            connection.request(
                method, path if path.startswith("/") else self.address.path + path, None, headers
            )
            response = connection.getresponse()
            response.text = response.read().decode()
            return response

    def data(self, **choice):
        response = self.get(f"data?{urlencode(choice)}")
        assert response.status == 200, response.text
        return json.loads(response.text)

    def book(self, cost, *, days_ago=0, project="/shop", model="WORK:big", times=1, **fields):
        """Put finished calls straight into the ledger. Unless one is named, their session is a deleted one."""
        cost = cost and Decimal(cost)
        defaults = {"session": "gone", "task": 1, "alone_usd": cost, "input": 100, "via": "session"}
        fields = defaults | {"outcome": "end"} | fields
        call = Call(
            time=time.time() - days_ago * 86400, model=model, requested=model, cost_usd=cost, **fields
        )
        values = (*head_of(call), *result_of(call), day_of(call.time), project)
        sql = f"INSERT INTO calls ({CALL_COLUMNS}, day, project, reserved) VALUES ({'?, ' * len(values)}0)"
        with closing(Store(self.paths.data)) as store, store.transaction():
            for _ in range(times):
                store.execute(sql, values)
                store.execute("UPDATE calls SET reserved = NULL WHERE id = last_insert_rowid()")

    def add_session(self, session, *events, folder="/shop", tasks=1):
        """Put a session straight into the store, with these events in its last task."""
        sql = "INSERT INTO sessions (id, folder, model, tasks, created, updated) VALUES (?, ?, ?, ?, ?5, ?5)"
        with closing(Store(self.paths.data)) as store:
            store.execute(sql, (session, folder, "WORK:big", tasks, time.time()))
            for event in events:
                activity.TaskActivity(store, session, tasks).record(event)


@pytest.fixture
def doomed_task(bench):
    """A block during which another process waits for a reply. The process is killed when the block ends."""

    @contextmanager
    def running():
        asked = threading.Event()
        bench.script(lambda _request: asked.set() or Reply(delay=60))
        with bench.start("run", "Work.") as process:
            try:
                assert asked.wait(20)
                yield
            finally:
                process.kill()

    return running


@pytest.fixture
def dash(bench):
    paths = load_settings(bench.work, env=bench.env).paths
    with Dashboard(paths) as dashboard:
        yield Served(dashboard, paths)


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def browser():
    """One browser profile for a whole module, since a new tab in it opens far sooner than a new profile."""
    from playwright.async_api import async_playwright

    if not CHROMIUM:
        pytest.skip("Chromium is not on PATH")
    async with async_playwright() as playwright:
        browser = await playwright.chromium.launch(executable_path=CHROMIUM, args=QUIET)
        yield await browser.new_context(viewport={"width": 1400, "height": 800})
        await browser.close()


@pytest_asyncio.fixture(loop_scope="module")
async def page(browser, dash):
    """A blank tab. A script's error, a policy breach or a request to another host fails the test."""
    page = await browser.new_page()
    faults = []
    page.on("pageerror", lambda error: faults.append(error))
    page.on("console", lambda line: EXPECTED_ERRORS.search(line.text) or faults.append(line.text))
    page.on("request", lambda sent: sent.url.startswith("http://127.0.0.1:") or faults.append(sent.url))
    page.set_default_timeout(10_000)
    yield page
    await page.close()
    assert faults == []
