"""`gearshift doctor --live`, and the failures that only a particular vendor has."""

import json

import pytest

from gearshift import load_settings
from gearshift.doctor.examine import examine
from gearshift.events import to_json
from gearshift.simulator import call, error
from gearshift.store import logins


def uses_the_tool(request):
    return "marmalade" if "marmalade" in request.text else call("look_up", key="test")


async def findings(bench, only=None, section="providers"):
    report = await examine(load_settings(bench.work, env=bench.env), only, live=section == "live")
    return {finding.name: finding for finding in report[section]}


def test_each_configured_provider_makes_one_booked_round_trip(bench):
    bench.env |= bench.sim.env_for("BEDROCK", "VERTEX", "AZURE", "MISTRAL")
    bench.script(then=uses_the_tool)
    report = json.loads(bench.cli("doctor", "--live", "--json").stdout)
    called = {finding["name"] for finding in report["live"] if finding["status"] == "ok"}
    assert called >= {"CLAUDEAI", "OPENAI", "GOOGLEAI", "OLLAMA", "BEDROCK", "VERTEX", "AZURE", "MISTRAL"}
    rows = bench.ledger()["calls"]
    assert (len(rows), {row["via"] for row in rows}, bench.sim.rejections) == (
        2 * len(called),
        {"doctor"},
        [],
    )
    assert sum(row["cost_usd"] or 0 for row in rows) == bench.sim.bill


@pytest.mark.parametrize(
    ("name", "failure", "fix"),
    [
        ("GOOGLEAI", error(429, "Quota exceeded for metric: free_tier_requests, limit: 0"), "billing"),
        ("GOOGLEAI", error(429, "Your prepayment credits are depleted."), "credit"),
        ("OPENAI", error(429, "Rate limit reached."), "minute"),
    ],
)
async def test_a_live_failure_names_its_fix_and_is_not_retried(bench, name, failure, fix):
    bench.script(then=failure)
    (finding,) = (await findings(bench, name, "live")).values()
    assert (finding.status, fix in finding.fix, len(bench.requests)) == ("broken", True, 1)


async def test_a_named_model_that_calls_no_tool_is_a_warning(bench):
    (finding,) = (await findings(bench, "WORK:small", "live")).values()
    assert (finding.status, "tools = false" in finding.fix, bench.models()) == ("warning", True, ["small"])


async def test_a_live_call_keeps_to_the_budget(bench):
    bench.config("budget.day_usd = 0.000001")
    (finding,) = (await findings(bench, "anthropic", "live")).values()
    assert (finding.status, "day_usd" in finding.detail, bench.requests) == ("broken", True, [])


async def test_a_live_report_identifies_nobody(bench):
    private = [
        *(
            bench.env["ANTHROPIC_API_KEY"],
            "sk-proj-Ab3****x9Yz",
            "someone@example.com",
            "org-4711AbCdEfGhIjKl",
        ),
        *("123456789012", "10.1.2.3", "llm.corp.invalid", "proxy.corp.invalid", "pass-4711", str(bench.home)),
    ]
    bench.config(
        '[providers.CORP]\nlike = "OPENAI"\nbase_url = "https://llm.corp.invalid"\napi_key_env = "UNSET"'
    )
    bench.env["HTTPS_PROXY"] = "http://me:pass-4711@proxy.corp.invalid:3128"  # loopback never uses it
    bench.script(then=error(403, f"Denied: {' '.join(word for word in private if word != 'pass-4711')}"))
    report = str(to_json(await examine(load_settings(bench.work, env=bench.env), live=True)))
    assert "Denied" in report
    assert [word for word in private if word in report] == []


async def test_a_key_without_a_workspace_names_the_variable(bench):
    bench.sim.workspaces["CLAUDEAI"] = "wrkspc_1"
    finding = (await findings(bench, "anthropic"))["CLAUDEAI"]
    assert (finding.status, "ANTHROPIC_WORKSPACE_ID" in finding.fix) == ("broken", True)


async def test_ollama_behind_its_v1_endpoint_is_a_warning(bench):
    url = bench.sim.base_url("MINE")
    bench.config(f'[providers.MINE]\nlike = "OLLAMA"\nprotocol = "openai_chat"\nbase_url = "{url}"')
    assert 'protocol = "ollama"' in (await findings(bench, "mine"))["MINE"].fix


async def test_a_global_profile_in_europe_is_a_warning(bench):
    bench.env |= bench.sim.env_for("BEDROCK") | {"AWS_REGION": "eu-west-1"}
    bench.config('gears.top = "BEDROCK:global.anthropic.claude-sonnet-5"')
    assert "`eu.`" in (await findings(bench, section="models"))["gears.top"].fix


async def test_unusable_logins_certificates_and_proxies_are_found(bench):
    paths = load_settings(bench.work, env=bench.env).paths
    for name in ("XAI", "ZAI"):
        logins.save(paths, name, logins.Login("https://elsewhere.invalid", "a-key-4711"))
    logins.file(paths, "ZAI").write_text("{")
    logins.file(paths, "ZAI").chmod(0o644)
    bench.env |= {"REQUESTS_CA_BUNDLE": str(bench.file("ca.pem", "No.")), "AWS_CA_BUNDLE": "/absent.pem"}
    bench.env["HTTPS_PROXY"] = "ftp://127.0.0.1"
    found = await findings(bench) | await findings(bench, section="setup")
    assert ("another host" in found["XAI"].detail, "cannot be read" in found["ZAI"].detail) == (True, True)
    statuses = [found[name].status for name in ("login", "REQUESTS_CA_BUNDLE", "AWS_CA_BUNDLE", "proxy")]
    assert statuses == ["warning", "broken", "warning", "broken"]
