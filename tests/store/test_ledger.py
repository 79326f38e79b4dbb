import time
from contextlib import closing
from decimal import Decimal
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gearshift.events import Call
from gearshift.metering.ledger import Ledger, Scope, day_of, grand_total
from gearshift.store.database import Store
from gearshift.store.log import SessionLog


def row(cost, *, session="s", model="A:m", via="session", days_ago=0, outcome="end", estimated=False):
    moment = time.time() - days_ago * 86400
    return Call(
        session=session,
        task=1,
        time=moment,
        model=model,
        requested=model,
        via=via,
        outcome=outcome,
        input=10,
        output=1,
        cost_usd=cost,
        estimated=estimated,
        alone_usd=cost,
    )


@pytest.fixture
def ledger(tmp_path):
    with closing(Store(tmp_path)) as store:
        yield Ledger(store)


CALLS = st.builds(
    row,
    st.none() | st.decimals(0, 100, places=12),
    session=st.sampled_from("ab"),
    model=st.sampled_from(["A:m", "B:n"]),
    via=st.sampled_from(["session", "delegate"]),
    days_ago=st.integers(0, 3),
)


@settings(max_examples=25)
@given(st.lists(st.tuples(CALLS, st.booleans()), max_size=20))
def test_every_way_of_adding_up_gives_the_exact_sum_of_the_rows(booked):
    with TemporaryDirectory() as folder, closing(Store(Path(folder))) as store:
        ledger = Ledger(store)
        for call, closed in booked:
            number = ledger.open(call, "project", Decimal(1))
            if closed:
                ledger.close(number, call)
        calls, since = [call for call, _ in booked], day_of(time.time() - 86400)
        assert list(ledger.calls(Scope())) == calls
        for scope, chosen in [
            (Scope(), calls),
            (Scope("a"), [c for c in calls if c.session == "a"]),
            (Scope(since=since), [c for c in calls if day_of(c.time) >= since]),
        ]:
            for by in ("model", "via", "day", "project"):
                total = grand_total(ledger.totals(scope, by))
                assert total.priced_usd == sum(c.cost_usd or 0 for c in chosen)
                assert (total.calls, total.unpriced) == (len(chosen), sum(c.cost_usd is None for c in chosen))


def test_only_the_reservations_of_dead_processes_are_settled(ledger, tmp_path):
    with closing(SessionLog.create(ledger.store, tmp_path)) as living:
        for session in (living.id, "dead"):
            estimate = row(Decimal("0.1"), session=session, outcome="interrupted", estimated=True)
            ledger.open(estimate, "project", Decimal(2))
        today = Scope(since=day_of(time.time()))
        assert ledger.exposure(today) == (0, 4)
        ledger.settle()
        assert ledger.exposure(today) == (Decimal("0.1"), 2)
    assert [(c.outcome, c.estimated) for c in ledger.calls(Scope("dead"))] == [("interrupted", True)]
