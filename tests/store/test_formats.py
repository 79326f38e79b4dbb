"""A store from any released format opens whole. scripts/make_store_fixture.py makes the files."""

import json
import shutil
import sqlite3
from contextlib import closing
from decimal import Decimal
from pathlib import Path
from typing import get_args

import pytest
from workbench import GEMINI, GPT, OPUS_5_5, SONNET

from gearshift.messages import ToolResult, User
from gearshift.simulator import call
from gearshift.store.database import Store
from gearshift.store.entries import Checkpoint, Entry
from gearshift.store.grants import grants
from gearshift.store.log import SessionLog
from gearshift.store.migrations import FORMAT
from gearshift.store.trials import TuneRecords

FIXTURES = Path(__file__).parent / "fixtures"


@pytest.fixture(params=sorted(FIXTURES.glob("*.db")), ids=lambda path: path.stem)
def facts(bench, request):
    """Puts an old store in the home, and gives what the version that made it read there."""
    shutil.copy(request.param, bench.home / "gearshift.db")
    bench.config("keep_days = 100000")
    return json.loads(request.param.with_suffix(".json").read_text())


def test_the_latest_released_format_has_a_fixture_with_every_kind_of_record(tmp_path):
    fixture = max(FIXTURES.glob("*.db"))
    shutil.copy(fixture, tmp_path / "gearshift.db")
    facts, entries = json.loads(fixture.with_suffix(".json").read_text()), []
    with closing(Store(tmp_path)) as store, closing(Store(tmp_path / "new")) as new:
        schema = "SELECT sql FROM sqlite_schema ORDER BY name"
        assert store.execute(schema) == new.execute(schema), "a released migration was edited"
        for session in facts["sessions"].values():
            with closing(SessionLog(store, session)) as log:
                entries += [entry for _number, entry in log.entries()]
    assert fixture.stem == f"v{FORMAT}"
    assert [table for table, rows in facts["rows"].items() if not rows] == ["snapshots"]  # format 1 filled it
    assert {type(entry) for entry in entries} == set(get_args(Entry))
    checkpoints = [entry for entry in entries if isinstance(entry, Checkpoint)]
    said = [*(e for e in entries if isinstance(e, User)), *(user for c in checkpoints for user in c.head)]
    assert {c.reason for c in checkpoints} == set(get_args(Checkpoint.__annotations__["reason"]))
    assert {user.kind for user in said} == set(get_args(User.__annotations__["kind"]))
    assert any(user.effort_change for user in said)
    assert any(entry.images for entry in entries if isinstance(entry, ToolResult))


def test_the_ledger_and_the_grants_read_as_they_did(bench, facts):
    ledger = bench.ledger()
    rows = [[row[key] for key in ("model", "via", "outcome", "cost_usd")] for row in ledger["calls"]]
    assert rows == [[*names, cost and Decimal(cost)] for *names, cost in facts["calls"]]
    by_day = json.loads(bench.cli("cost", "--by", "day", "--json").stdout, parse_float=Decimal)
    assert ledger["total_usd"] == by_day["total_usd"] == Decimal(facts["total_usd"])
    with closing(Store(bench.home)) as store:
        assert "model(WORK:big)" in grants(store, Path("/project"))


@pytest.mark.parametrize("model", [SONNET, GPT, GEMINI])
async def test_its_sessions_go_on_with_any_provider(bench, facts, model):
    for name, said in (("routed", "Ação 日本 🙂"), ("long", "Plums were counted.")):
        bench.script(call("search", path="output:1", pattern="plum 2499"))
        assert (await bench.run("Go on.", model, resume=facts["sessions"][name])).status == "done"
        assert said in bench.requests[-1].text
        assert "damaged" not in bench.notices()
    assert "plum 2499" in bench.requests[-1].last


@pytest.mark.parametrize("facts", [FIXTURES / "v2.db"], indirect=True)
async def test_a_shifted_session_and_its_branch_go_on_in_their_gear(bench, facts):
    for name, last in (("shifted", "A better answer."), ("branch", "A poor answer.")):
        [served] = (await bench.run("Go on.", resume=facts["sessions"][name])).calls
        sent = bench.requests[-1].text
        assert (served.model, served.effort) == (f"CLAUDEAI:{OPUS_5_5}", "high")
        assert all(part in sent for part in ("rejected an image", "An earlier attempt failed", last))
    with closing(Store(bench.home)) as store:
        records = TuneRecords(store, Path("/project"))
        assert records.trials("candidate")["task"].cost_usd == Decimal("0.25")
        assert records.brief("commit") == "Swap the fruit."


@pytest.mark.parametrize("facts", [FIXTURES / "v1.db"], indirect=True)
def test_the_changes_that_format_1_kept_in_the_store_can_be_undone(bench, facts):
    edited, made = bench.file("a.txt", "pear\n"), bench.file("b.txt", "new\n")
    with closing(sqlite3.connect(bench.home / "gearshift.db")) as store, store:
        store.execute(
            "UPDATE snapshots SET path = CAST(replace(path, '/project', ?) AS BLOB)", [str(bench.work)]
        )
    bench.cli("undo", "--session", facts["sessions"]["routed"])
    assert (edited.read_text(), made.exists()) == ("plum\n", False)
