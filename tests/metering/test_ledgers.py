"""What every ledger does. Each test runs on SQLite and on PostgreSQL."""

import asyncio
import random
import sqlite3
import time
from contextlib import closing
from decimal import Decimal

import pytest
from msgspec.structs import replace

from gearshift.metering.ledgers.base import Standing
from gearshift.metering.totals import Scope, TaskCounts, grand_total, totals_of


async def booked(books, ledger, call):
    reservation, _ = await ledger.reserve(books.claim(estimate=call))
    ledger.book(reservation, call)


async def test_every_way_of_adding_up_gives_the_exact_sum_of_the_rows(books):
    chance, calls = random.Random(1), []
    ledgers = {user: await books.ledger(user=user) for user in ("ana", "joão")}
    for n in range(60):
        call = books.call(
            None if n % 7 == 0 else Decimal(chance.randrange(10**14)) / 10**12,
            session=chance.choice("ab"),
            task=chance.randint(1, 3),
            model=chance.choice(["A:m", "B:n"]),
            effort=chance.choice([None, "high"]),
            via=chance.choice(["session", "delegate"]),
            agent=chance.choice(["lead", "worker-1"]),
            estimated=n % 5 == 0,
        )
        calls.append(call)
        ledger = ledgers["ana" if n % 3 else "joão"]
        reservation, _ = await ledger.reserve(books.claim(estimate=call))
        if n % 4:
            ledger.book(reservation, call)
    for ledger in ledgers.values():
        await ledger.aclose()
    reports = books.reports()
    assert [replace(c, time=0) for c in reports.calls(Scope())] == [replace(c, time=0) for c in calls]
    for scope, chosen in [
        (Scope(), calls),
        (Scope(since=reports.today().isoformat()), calls),
        (Scope(since="2999-01-01"), []),
        (Scope("a"), [c for c in calls if c.session == "a"]),
        (Scope("a", 2), [c for c in calls if (c.session, c.task) == ("a", 2)]),
    ]:
        for by in ("model", "gear", "via"):
            assert reports.totals(scope, by) == totals_of(chosen, by)
        for by in ("day", "project", "user"):
            assert grand_total(reports.totals(scope, by)) == grand_total(totals_of(chosen))
    assert {total.key: total.calls for total in reports.totals(Scope(), "user")} == {"ana": 40, "joão": 20}
    by_gear = {total.key: total.cost_usd for total in totals_of(calls, "gear")}
    assert {total.key: total.cost_usd for _day, total in reports.daily_costs(None)} == by_gear


async def test_tasks_are_counted_once_with_whether_they_shifted_or_were_a_retry(books):
    ledger = await books.ledger()
    for task, via in [(1, "session"), (1, "shift"), (1, "shift"), (2, "retry"), (3, "session"), (4, "tune")]:
        await booked(books, ledger, books.call(1, task=task, via=via))
    await ledger.aclose()
    assert books.reports().task_counts(None) == TaskCounts(tasks=3, shifted=1, retried=1)
    assert books.reports().task_counts("2999-01-01") == TaskCounts(0, 0, 0)


async def test_a_claim_gets_its_whole_worst_case_or_runs_alone_on_what_is_left(books):
    books.cap_the_day("2.5")
    ledger = await books.ledger()
    first, second, third = [(await ledger.reserve(books.claim()))[0] for _ in range(3)]
    assert (first.amount, second.amount, third) == (1, 1, None)
    ledger.book(first, books.call("0.9"))
    ledger.book(second, books.call("0.9"))
    last, standings = await ledger.reserve(books.claim())
    assert standings == {books.cap_name: Standing(Decimal("2.5"), Decimal("1.8"), 0)}
    assert last.amount == Decimal("0.7")
    assert (await ledger.reserve(books.claim("0.01", "0.01")))[0] is None
    ledger.book(last, books.call("0.65"))
    assert (await ledger.reserve(books.claim("0.06")))[0] is None
    await ledger.aclose()
    assert len(list(books.reports().calls(Scope()))) == 3


async def test_a_spent_cap_lets_a_free_call_through_but_no_cap_lets_an_unpriced_one(books):
    ledger = await books.ledger()
    assert (await ledger.reserve(books.claim(None, "0")))[0]
    books.cap_the_day(100)
    assert not (await ledger.reserve(books.claim(None, "0")))[0]
    books.cap_the_day(0)
    assert (await ledger.reserve(books.claim("0", "0")))[0]


async def test_only_the_reservations_of_ended_processes_are_settled_at_their_latest_estimates(books):
    books.cap_the_day("2.5")
    living, dying, waiting = [await books.ledger() for _ in range(3)]
    await living.reserve(books.claim())
    reservation, _ = await dying.reserve(books.claim())
    dying.revise(reservation, books.call("0.3", outcome="interrupted", estimated=True))
    assert (await waiting.reserve(books.claim()))[0] is None
    await dying.aclose()
    await waiting.reserve(books.claim())  # this finds that the lease has ended
    granted, standings = await waiting.reserve(books.claim())
    assert granted
    assert standings == {books.cap_name: Standing(Decimal("2.5"), Decimal("0.3"), 1)}


async def test_a_locked_store_holds_up_neither_the_event_loop_nor_a_booking(books):
    ledger = await books.ledger()
    reservation, _ = await ledger.reserve(books.claim())
    with closing(sqlite3.connect(books.store().path)) as other:
        other.execute("BEGIN IMMEDIATE")
        began = time.monotonic()
        ledger.book(reservation, books.call("0.25"))
        with pytest.raises(TimeoutError):
            await asyncio.wait_for(ledger.reserve(books.claim()), 0.1)
        assert time.monotonic() - began < 5  # a blocking write would wait for 30 seconds
    await booked(books, ledger, books.call("0.5"))
    await ledger.aclose()
    assert [call.cost_usd for call in books.reports().calls(Scope())] == [Decimal("0.25"), Decimal("0.5")]
