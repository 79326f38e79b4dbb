import json
import os
import select
import time
from contextlib import closing
from decimal import Decimal
from typing import get_args

import pytest
from workbench import FABLE, HAIKU, OPUS_5_5, SONNET, use

from gearshift.dashboard.words import CAUSES, FAULTS, LIMITS, VIAS
from gearshift.errors import Fault, Limit
from gearshift.events import Cause, Result, Started
from gearshift.messages import Via
from gearshift.simulator import Reply, Usage, call, error, refusal
from gearshift.store.database import Store
from gearshift.text import dollars


def look(dash, seen, reply="Done."):
    """A step that looks at the dashboard while its call is in flight."""

    def step(_request):
        seen.append(dash.data())
        return reply

    return step


def meters(card):
    return {meter["label"]: (meter["value"], meter.get("limit")) for meter in card["meters"]}


async def test_a_card_follows_its_session_from_start_to_end(bench, dash):
    bench.config("[budget]\ntask_usd = 2.5\nday_usd = 40")
    seen = []
    bench.script(use(HAIKU), look(dash, seen))
    async with bench.session() as session:
        [fresh] = dash.data()["sessions"]
        result = await session.run("Work.")
        [idle] = dash.data()["sessions"]
    [running], [ended] = seen[0]["sessions"], dash.data()["sessions"]

    assert [card["state"] for card in (fresh, running, idle, ended)] == ["idle", "running", "idle", "ended"]
    assert (fresh["task"], running["task"], ended["task"]) == ("No task yet", "Task 1", "Task 1: done")
    assert (running["name"], running["model"]) == ("work", f"CLAUDEAI:{SONNET}")
    assert running["route"] == {"model": f"CLAUDEAI:{HAIKU}", "effort": None, "via": "use"}
    assert meters(running)["This task"][0].startswith("~$")
    assert seen[0]["spend"]["columns"][-1]["cost"] == meters(running)["This task"][0]
    spent = dollars(bench.sim.bill)
    assert meters(ended)["This task"] == (spent, "of $2.50")
    assert meters(ended)["This session"] == (spent, None)
    assert meters(ended)["All of today"] == (spent, "of $40.00")
    assert meters(ended)["Context"][1] == "of 200.0K"
    assert ended["meters"][1]["share"] == pytest.approx(float(result.cost_usd) / 2.5)


async def test_the_route_is_a_delegates_only_while_it_answers(bench, dash):
    seen = []
    delegate = call("model", cmd="delegate", model=HAIKU, prompt="Hi")
    bench.script(delegate, look(dash, seen), look(dash, seen))
    await bench.run()
    assert [data["sessions"][0]["route"]["via"] for data in seen] == ["delegate", "session"]


async def test_a_killed_session_is_noticed_with_no_write_and_is_idle_once_resumed(bench, dash, doomed_task):
    with doomed_task():
        before = dash.data()
    after = dash.data(after=before["version"])
    assert (before["sessions"][0]["state"], before["feed"][0]["kind"]) == ("running", "pending")
    assert after["sessions"][0]["state"] == "killed"
    assert [line["text"] for line in after["feed"][:2]] == ["Task 1: killed", "Call interrupted"]
    assert after["feed"][1]["cost"].startswith("~$")
    async with bench.session(resume=True) as session:
        assert dash.data()["sessions"][0]["state"] == "idle"
        await session.run("Go on.")
    endings = [line["text"] for line in dash.data()["feed"] if line["kind"] in ("done", "killed")]
    assert endings == ["Task 2: done", "Task 1: killed"]


def test_a_killed_task_outlasts_any_number_of_newer_sessions_and_lines(dash):
    dash.add_session("dead", Started("dead", "WORK:big"))
    for number in range(7):
        dash.add_session(f"a{number}", Started("", "WORK:big"), Result(status="done"))
    dash.book("1", times=200)
    data = dash.data()
    assert [card["id"] for card in data["sessions"]] == ["dead", "a6", "a5", "a4", "a3", "a2"]
    assert data["feed"][-1]["text"] == "Task 1: killed"


async def test_a_long_task_that_ends_after_newer_ones_keeps_its_card(bench, dash):
    def meanwhile(_request):
        for number in range(7):
            dash.add_session(f"a{number}", Started("", "WORK:big"), Result(status="done"))
        return "Done."

    bench.script(meanwhile)
    result = await bench.run()
    assert dash.data()["sessions"][0]["id"] == dash.data()["timeline"]["session"] == result.session


@pytest.mark.parametrize(
    ("config", "options", "ending"),
    [
        ("[budget]\ntask_usd = 0.00001", {}, "stopped by a budget"),
        ("", {}, "stopped at the spending pause"),
        ("max_turns = 1", {}, "stopped at the turn limit"),
        ("", {"timeout": 0.5}, "timed out"),
    ],
)
async def test_the_limit_that_stopped_a_task_is_named(bench, dash, config, options, ending):
    bench.config(config)
    output = 5_000_000 if "pause" in ending else 10
    bench.script(
        Reply(calls=[("read", {"path": "missing"})], usage=Usage(10, output=output)), Reply(delay=60)
    )
    await bench.run(**options)
    data = dash.data()
    assert data["sessions"][0]["task"] == data["feed"][0]["text"] == f"Task 1: {ending}"


async def test_a_tasks_effort_is_shown_wherever_its_model_is(bench, dash):
    bench.script(error(529, "Overloaded", retry_after=0))
    await bench.run(model=f"{SONNET}@low")
    data = dash.data()
    [card], with_models = data["sessions"], [line for line in data["feed"] if line["model"]]
    places = [card, card["route"], *with_models, *data["timeline"]["lanes"], *data["timeline"]["calls"]]
    places += [*data["spend"]["gears"], *data["session_list"]["rows"]]
    assert [place["effort"] for place in places] == ["low"] * 11


def test_every_reason_limit_fault_and_cause_has_its_own_words():
    for names, table in ((Via, VIAS), (Limit, LIMITS), (Fault, FAULTS), (Cause, CAUSES)):
        assert set(get_args(names)) <= set(table)
        assert len(set(table.values())) == len(table)


def test_activity_that_an_earlier_version_wrote_is_shown(dash):
    dash.add_session("abc")
    rows = {
        "start": {"model": "WORK:big", "budget": {}},
        "route": {"model": "WORK:small", "via": "use"},
        "result": {"status": "limit", "cost_usd": 1},
    }
    with closing(Store(dash.paths.data)) as store:
        for kind, data in rows.items():
            store.execute(
                "INSERT INTO activity VALUES (NULL, 'abc', 1, ?, ?, ?)", (time.time(), kind, json.dumps(data))
            )
    [card] = dash.data()["sessions"]
    assert (card["task"], card["route"]["model"]) == ("Task 1: stopped at a limit", "WORK:small")


async def test_the_feed_tells_of_turns_tools_retries_refusals_and_routes_in_order(bench, dash):
    bench.sim.served["CLAUDEAI"] = [FABLE, OPUS_5_5]
    bench.script(error(529, "Overloaded", retry_after=0), call("read", path="missing"), refusal("cyber"))
    await bench.run(model=FABLE)
    assert [(line["text"], line.get("tag") or line.get("via")) for line in dash.data()["feed"][::-1]] == [
        ("Task 1 began", None),
        ("Call failed", "HTTP 529"),
        ("Retry 1 in 0.0 s", "HTTP 529"),
        ("Reply with tool calls", "session"),
        ("Tool read failed", None),
        ("Reply stopped", "session"),
        ("Refused", "cyber"),
        ("Route changed", "refusal fallback"),
        ("Reply", "refusal fallback"),
        ("Task 1: done", None),
    ]
    dash.book("1", times=200)
    assert [line["kind"] for line in dash.data(topic="routing")["feed"]] == ["route", "refusal", "retry"]


async def test_no_content_reaches_the_page(bench, dash):
    bench.file("PRIVATE.txt", "PRIVATE file")
    bench.script(
        Reply("PRIVATE words", [("read", {"path": "PRIVATE.txt"})], thinking="PRIVATE thought"),
        call("shell", command="echo PRIVATE"),
        call('write(content="PRIVATE")'),
        error(529, "PRIVATE quoted", retry_after=0),
        refusal("PRIVATE quoted", "PRIVATE explanation"),
        then=error(400, "PRIVATE rejected"),
    )
    result = await bench.run("PRIVATE prompt")
    for data in (dash.data(), dash.data(session=result.session)):
        assert {"tool", "tool_error", "retry", "refusal", "stopped"} <= {
            line["kind"] for line in data["feed"]
        }
        assert "PRIVATE" not in json.dumps(data)


async def test_choosing_a_session_narrows_the_feed_and_opens_its_tasks(bench, dash):
    bench.script(use(HAIKU))
    async with bench.session() as session:
        first = await session.run("One.")
        await session.run("Two.")
    others = [(await bench.run()).session for _ in range(6)]
    assert [card["id"] for card in dash.data()["sessions"]] == others[::-1]
    assert dash.data()["timeline"]["session"] == others[-1]

    data = dash.data(session=first.session, task=1)
    assert {line["session"] for line in data["feed"]} == {first.session}
    assert (data["timeline"]["position"], data["timeline"]["cost"]) == (
        "Task 1 of 2",
        dollars(first.cost_usd),
    )
    assert data["timeline"]["lanes"] == [
        {"model": c.model, "effort": c.effort, "cost": dollars(c.cost_usd)} for c in first.calls
    ]
    assert [tool["text"] for tool in data["timeline"]["tools"]] == ["Tool @model"]
    beyond = dash.data(session=first.session, task=9)
    assert (beyond["timeline"], beyond["not_found"]) == (None, f"Session {first.session} has no task 9.")


def test_the_list_of_sessions_adds_up_to_the_ledger_and_can_be_narrowed(dash):
    def listed(**choice):
        return [(row["id"], row["cost"]) for row in dash.data(**choice)["session_list"]["rows"]]

    dash.add_session("aa", folder="/Blog/docs")
    dash.book("1", session="aa", project="/Blog")
    dash.book("2", session="aa", project="/Blog", task=2, days_ago=3, estimated=True)
    dash.book("5", session="bb", days_ago=90)
    dash.book(None, session="cc")
    dash.add_session("dd")
    assert listed(period="all") == [
        ("bb", "$5.00"),
        ("aa", "~$3.00"),
        ("cc", "price unknown"),
        ("dd", "$0.00"),
    ]
    assert listed(period="today")[0] == ("aa", "$1.00")
    assert [session for session, _cost in listed(period="all", order="newest")] == ["dd", "aa", "cc", "bb"]
    assert listed(project="/Blog") == listed(search=" blog ") == [("aa", "~$3.00")]
    assert listed(search="BB", period="today") == [("bb", "$5.00")]
    assert listed(search="%") == listed(page=2) == []


def test_spend_is_split_by_gear_and_counts_the_tasks_that_shifted_or_were_retried(dash):
    for task in (1, 2, 3):
        dash.book("1", task=task, effort="high")
    dash.book("4", task=2, effort="max", via="shift", times=2)
    dash.book("2", task=4, effort="max", via="retry")
    dash.book("0.5", session="probe", model="VERTEX:big@20260101", via="doctor")
    spend = dash.data()["spend"]
    assert [(row["model"], row["effort"], row["cost"]) for row in spend["gears"]] == [
        ("WORK:big", "max", "$10.00"),
        ("WORK:big", "high", "$3.00"),
        ("VERTEX:big@20260101", None, "$0.5000"),
    ]
    assert (spend["models"][0]["key"], spend["models"][0]["cost"]) == ("WORK:big", "$13.00")
    assert [row["key"] for row in spend["vias"]] == ["shift", "session", "retry", "doctor"]
    assert spend["shifts"] == {"value": "25%", "notes": ["1 of 4 tasks shifted up", "1 was retried (25%)"]}


async def test_a_checks_command_and_output_are_not_recorded(bench, dash):
    await bench.run("PRIVATE prompt", OPUS_5_5, check="echo PRIVATE; false", cascade=True)
    with closing(Store(dash.paths.data)) as store:
        rows = store.execute("SELECT kind, data FROM activity")
    assert {"check", "route"} <= {kind for kind, _data in rows}
    assert "PRIVATE" not in json.dumps([rows, dash.data()])


async def test_an_unknown_price_is_never_shown_as_zero(bench, dash):
    await bench.run(model="WORK:big")
    data = dash.data(period="today")
    spend = data["spend"]
    figures = [
        meters(data["sessions"][0])["This session"][0],
        data["feed"][1]["cost"],
        data["timeline"]["cost"],
    ]
    figures += [
        spend["total"]["value"],
        *(spend[chart][0]["cost"] for chart in ("models", "projects", "columns")),
    ]
    assert set(figures) == {"price unknown"}
    assert spend["alone"]["value"] == "Unknown"
    assert "$0" not in json.dumps(data)


def test_a_request_waits_until_something_changes(dash):
    os.utime(dash.paths.data / "gearshift.db", (1, 1))  # a store that has long been still
    with dash.connect() as waiting:
        waiting.request("GET", f"{dash.address.path}data?after={dash.data()['version']}")
        assert select.select([waiting.sock], [], [], 0.5)[0] == []
        dash.book("1")
        assert json.load(waiting.getresponse())["spend"]["total"]["value"] == "$1.00"


def test_each_period_adds_up_its_own_days(dash):
    dash.book("1", cache_read=300)
    dash.book("2", days_ago=3, model="WORK:small", project="/old/shop", estimated=True)
    dash.book("4", days_ago=20, project="/blog")
    dash.book(None, days_ago=200)
    today, week, month, whole = (dash.data(period=p)["spend"] for p in ("today", "week", "month", "all"))
    assert [s["total"]["value"] for s in (today, week, month, whole)] == [
        "$1.00",
        "~$3.00",
        "~$7.00",
        "~$7.00+?",
    ]
    assert (today["cache"]["value"], month["cache"]["value"]) == ("75%", "50%")
    assert [(row["key"], row["cost"]) for row in month["models"]] == [
        ("WORK:big", "$5.00"),
        ("WORK:small", "~$2.00"),
    ]
    assert [row["name"] for row in month["projects"]] == ["blog", "old/shop", "/shop"]
    assert (len(week["columns"]), len(month["columns"])) == (7, 30)
    assert [part["share"] for column in month["columns"] for part in column["parts"]] == [1, 0.5, 0.25]
    assert (whole["columns_title"], whole["columns"][0]["cost"]) == ("By month", "price unknown")
    assert whole["total"]["notes"] == ["4 calls", "~ includes 1 estimate", "? 1 call of unknown price"]


def test_a_long_ranking_ends_in_one_row_for_the_rest(dash):
    for number in range(1, 11):
        dash.book(number, model=f"WORK:{number}")
    rows = dash.data()["spend"]["models"]
    assert (len(rows), rows[-1]["name"], rows[-1]["cost"]) == (8, "3 others", "$6.00")


@pytest.mark.parametrize(
    ("alone", "verdict"),
    [
        (Decimal(5), "~$3.00 saved"),
        (Decimal(1), "~$1.00 lost"),
        (Decimal(2), "No difference"),
        (None, "Unknown"),
    ],
)
def test_the_estimate_against_the_session_model_may_be_a_loss(dash, alone, verdict):
    dash.book("2", alone_usd=alone)
    assert dash.data()["spend"]["alone"]["value"] == verdict


def test_a_name_cannot_reverse_the_text_around_it(dash):
    dash.book("1", model="WORK:\u202egib")
    assert dash.data()["feed"][0]["model"] == "WORK:\ufffdgib"
