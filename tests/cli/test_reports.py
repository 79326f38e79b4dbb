import csv
import json

from workbench import HAIKU, SONNET, use

from gearshift.simulator import Reply, call


def test_cost_reports_the_ledger_by_call_and_by_group(bench):
    assert "No calls" in bench.cli("cost").stdout
    bench.script(use(HAIKU))
    session = json.loads(bench.cli("run", "Hi", "--json").stdout.splitlines()[-1])["session"]
    bench.cli("run", "Hi", "--model", "WORK:big")
    ledger = bench.ledger()
    assert [(c["model"], c["via"], c["outcome"], c["cost_usd"]) for c in ledger["calls"]] == [
        (f"CLAUDEAI:{SONNET}", "session", "tool_calls", bench.requests[0].cost),
        (f"CLAUDEAI:{HAIKU}", "use", "end", bench.requests[1].cost),
        ("WORK:big", "session", "end", None),
    ]
    by_via = json.loads(bench.cli("cost", "--by", "via", "--json", "--session", session[:6]).stdout)
    assert {row["via"]: row["calls"] for row in by_via["totals"]} == {"session": 1, "use": 1}
    shown = bench.cli("cost", "--since", "7d", "--calls").stdout
    assert "price unknown" in shown
    assert "1 call has no known price" in shown
    assert "No calls" in bench.cli("cost", "--since", "2999-01-01").stdout
    assert "2027-01-31" in bench.cli("cost", "--since", "1/2/27", status=2).stderr


def test_csv_cells_start_as_data_and_leave_unknown_prices_empty(bench):
    bench.script(Reply("Hi.", model="=cmd|calc"))
    bench.cli("run", "Hi", "--model", "WORK:big")
    (row,) = csv.DictReader(bench.cli("cost", "--calls", "--csv").stdout.splitlines())
    assert (row["model"], row["cost_usd"]) == ("WORK:=cmd|calc", "")
    (row,) = csv.DictReader(bench.cli("cost", "--csv", "--by", "project").stdout.splitlines())
    assert (row["project"], row["unpriced"], row["cost_usd"]) == (str(bench.work), "1", "")


def test_a_session_of_unknown_price_is_not_listed_as_free(bench):
    bench.cli("run", "Hi", "--model", "WORK:big")
    (listed,) = json.loads(bench.cli("sessions", "--json").stdout)
    assert (listed["cost_usd"], listed["unpriced_calls"]) == (None, 1)


def test_a_deleted_session_loses_its_text_and_keeps_its_cost(bench):
    bench.cli("run", "A secret about quinces.")
    (listed,) = json.loads(bench.cli("sessions", "--json").stdout)
    assert "A secret about quinces." in bench.cli("sessions").stdout
    bench.cli("sessions", "--delete", listed["id"])
    assert "no sessions" in bench.cli("sessions").stdout
    assert b"quinces" not in b"".join(path.read_bytes() for path in bench.home.glob("gearshift.db*"))
    assert SONNET in bench.cli("cost", "--session", listed["id"]).stdout


def test_undo_goes_back_task_by_task_and_declines_what_has_changed_since(bench):
    page = bench.file("a.txt", "one")
    for content in ("two", "three"):
        bench.script(call("write", path="a.txt", content=content))
        bench.cli("run", "Change it.")
    assert "Restored a.txt" in bench.cli("undo").stdout
    assert page.read_text() == "two"
    page.write_text("the user's own")
    assert "Conflict in a.txt" in bench.cli("undo", status=1).stdout
    assert page.read_text() == "the user's own"


def test_config_shows_sources_and_no_secret(bench):
    bench.config(
        '[providers.OPENAI]\nbase_url = "http://me:hunter2@127.0.0.1:1/v1?key=hunter2"\nheaders = { x = "hunter2" }'
    )
    bench.env["CHATCLI_AGENT_MODEL_TOOL"] = "0"
    shown = bench.cli("config").stdout
    assert "hunter2" not in shown + bench.cli("config", "--json").stdout
    switch = shown.split("agent → token efficiency")[1].split("\n\n")[0]
    assert ["routing.model_tool", "false", "CHATCLI_AGENT_MODEL_TOOL"] in [
        line.split() for line in switch.splitlines()
    ]
    assert "retries" not in bench.cli("config", "budget").stdout


def test_models_lists_tiers_and_prices(bench):
    assert f"CLAUDEAI:{HAIKU}  tier=fast-cheap  $1.00/$5.00 per 1M" in bench.cli("models").stdout
    rows = json.loads(bench.cli("models", "work", "--json").stdout)
    assert [(row["handle"], row["tier"], row["input_usd_per_1m"]) for row in rows] == [
        ("WORK:big", "unmetered", None),
        ("WORK:small", "unmetered", None),
    ]


def test_help_lists_every_command_even_with_broken_settings(bench):
    bench.config("[oops")
    shown = bench.cli("--help").stdout
    assert all(name in shown for name in ("run", "models", "cost", "doctor", "moa", "dash", "mcp", "demo"))
