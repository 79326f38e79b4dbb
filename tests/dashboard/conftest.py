import http.client
import json
import time
from contextlib import closing
from decimal import Decimal
from urllib.parse import urlencode, urlsplit

import pytest

from gearshift import load_settings
from gearshift.dashboard.server import Dashboard
from gearshift.events import Call
from gearshift.metering.ledger import Ledger
from gearshift.store.database import Store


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
        """Put finished calls of a deleted session straight into the ledger."""
        cost = cost and Decimal(cost)
        fields = {"alone_usd": cost, "input": 100, "via": "session", "outcome": "end"} | fields
        began = time.time() - days_ago * 86400
        call = Call(session="gone", task=1, time=began, model=model, requested=model, cost_usd=cost, **fields)
        with closing(Store(self.paths.data)) as store, store.transaction():
            ledger = Ledger(store)
            for _ in range(times):
                ledger.close(ledger.open(call, project, Decimal(0)), call)


@pytest.fixture
def dash(bench):
    paths = load_settings(bench.work, env=bench.env).paths
    with Dashboard(paths) as dashboard:
        yield Served(dashboard, paths)
