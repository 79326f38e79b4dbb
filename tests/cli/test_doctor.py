import json
import socket
import sqlite3
import threading
from contextlib import closing

import pytest
from auth.issuer import serving
from workbench import HAIKU, SONNET, TIERS

from gearshift.simulator import error


def examine(bench, *args, status=0):
    """The findings by name. Doctor never makes a model call."""
    report = json.loads(bench.cli("doctor", "--json", *args, status=status).stdout)
    assert (report.pop("ok"), bench.requests) == (status == 0, [])
    return {finding["name"]: finding for findings in report.values() for finding in findings}


def with_status(findings, status):
    return {name for name, finding in findings.items() if finding["status"] == status}


def test_a_sound_set_up_passes_and_names_each_credential_without_showing_it(bench):
    bench.config(TIERS)
    bench.env["GOOGLE_API_KEY"] = bench.env.pop("GEMINI_API_KEY")
    bench.env["OPENAI_BASE_URL"] += "?token=hidden-token"
    findings, text = examine(bench), bench.cli("doctor").stdout
    providers = {"CLAUDEAI", "OPENAI", "GOOGLEAI", "OLLAMA", "WORK"}
    assert with_status(findings, "ok") >= providers | {
        "model",
        "tiers.fast-cheap",
        "settings",
        "store",
        "git",
    }
    assert findings["GOOGLEAI"]["credential"] == "GOOGLE_API_KEY"
    assert (findings["XAI"]["status"], findings["XAI"]["fix"]) == (
        "off",
        "set XAI_API_KEY, or run `gearshift login xai`",
    )
    assert findings["tiers.fast-cheap"]["detail"] == f"CLAUDEAI:{HAIKU}, $1.00/$5.00 per 1M"
    assert "credential from ANTHROPIC_API_KEY" in text
    for secret in ("simulated-", "hidden-token"):
        assert secret not in text + json.dumps(findings)


def test_each_failure_gets_its_own_fix_even_when_a_listing_is_cached(bench):
    bench.env |= bench.sim.env_for("XAI")
    examine(bench)
    bench.sim.keys["CLAUDEAI"] = "another"
    echo = f"Key {bench.env['OPENAI_API_KEY']} is spent \x1b[2J"
    bench.sim.lookup_errors |= {"OPENAI": error(429, echo, "insufficient_quota"), "XAI": error(503, "Down")}
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        bench.env["OLLAMA_HOST"] = f"127.0.0.1:{closed.getsockname()[1]}"
        findings, text = examine(bench, status=1), bench.cli("doctor", status=1).stdout
    fixes = {"CLAUDEAI": "ANTHROPIC_API_KEY", "OPENAI": "credit", "XAI": "later", "OLLAMA": "ollama serve"}
    assert with_status(findings, "broken") == set(fixes)
    for name, fix in fixes.items():
        assert fix in findings[name]["fix"]
    assert findings["model"]["status"] == "warning"
    assert "simulated-" not in text
    assert "\x1b" not in text


def test_providers_are_asked_at_once_and_a_silent_one_is_given_up_on(bench):
    both = threading.Barrier(2, timeout=30)

    def once_both_have_asked(_path, _fields, _headers):
        both.wait()
        return 200, {"data": [{"id": "big"}]}

    with serving(once_both_have_asked) as url, socket.create_server(("127.0.0.1", 0)) as silent:
        bench.env |= bench.sim.env_for("XAI", "ZAI") | {"XAI_BASE_URL": url, "ZAI_BASE_URL": url}
        bench.env["ANTHROPIC_BASE_URL"] = f"http://127.0.0.1:{silent.getsockname()[1]}"
        findings = examine(bench, status=1)
    assert with_status(findings, "broken") == {"CLAUDEAI"}
    assert "no answer in 5 seconds" in findings["CLAUDEAI"]["detail"]


@pytest.mark.parametrize(("key_status", "verdict"), [(200, "ok"), (401, "broken"), (404, "warning")])
def test_a_public_listing_proves_no_key(bench, key_status, verdict):
    def openrouter(path, _fields, headers):
        if path == "/key" and headers["Authorization"] == "Bearer the-users-key":
            return key_status, {"data": {}} if key_status == 200 else {"error": {"message": "No."}}
        return (200, {"data": [{"id": "vendor/big"}]}) if path == "/models" else (500, {})

    with serving(openrouter) as url:
        bench.env |= {"OPENROUTER_API_KEY": "the-users-key", "OPENROUTER_BASE_URL": url}
        (finding,) = examine(bench, "openrouter", status=int(verdict == "broken")).values()
    assert (finding["status"], "not checked" in finding["detail"]) == (verdict, verdict == "warning")


def test_a_provider_with_no_listing_is_not_called_healthy(bench):
    bench.env |= bench.sim.env_for("STACKSPOT")
    bench.sim.served["OLLAMA"] = []
    bench.sim.lookup_errors["WORK"] = error(404, "Not found")
    findings = examine(bench)
    assert with_status(findings, "warning") - {"rg"} == {"STACKSPOT", "OLLAMA", "WORK"}
    assert "ollama pull" in findings["OLLAMA"]["fix"]


def test_one_provider_is_checked_alone(bench):
    assert list(examine(bench, "anthropic")) == ["CLAUDEAI"]
    assert {lookup.split()[0] for lookup in bench.sim.lookups} == {"CLAUDEAI"}
    assert examine(bench, "xai", status=1)["XAI"]["fix"] == "set XAI_API_KEY, or run `gearshift login xai`"
    assert "The providers are CLAUDEAI" in bench.cli("doctor", "nope", status=2).stderr


def test_with_nothing_configured_it_says_how_to_begin(bench):
    bench.env = {name: bench.env[name] for name in ("PATH", "HOME", "GEARSHIFT_HOME")}
    # The probe for Ollama must not reach a real one. Without its key, this one does not count.
    ollama = f'base_url = "{bench.sim.base_url("OLLAMA")}"\napi_key_env = "OLLAMA_KEY"'
    (bench.home / "config.toml").write_text(f"[providers.OLLAMA]\n{ollama}")
    findings = examine(bench, status=1)
    assert findings["model"]["status"] == "broken"
    assert "ANTHROPIC_API_KEY" in findings["model"]["detail"]
    assert (findings["OLLAMA"]["status"], findings["OLLAMA"]["fix"]) == ("broken", "set OLLAMA_KEY")


def test_every_handle_in_the_settings_is_resolved(bench):
    bench.sim.served["CLAUDEAI"] = [HAIKU]
    bench.config("""
        budget.day_usd = 5
        tiers.frontier = "CLAUDEAI:claude-opsu"
        models."WROK:big".context_window = 1000
        routing = { refusal_fallback = "XAI:grok-4.7", outage_fallback = ["WORK:big"], panel = ["haiku"] }
    """)
    findings = examine(bench, status=1)
    problems = {
        "tiers.frontier": "serves no model",
        "routing.refusal_fallback": "XAI_API_KEY",
        "routing.outage_fallback": "input_usd_per_1m",
        'models."WROK:big"': "no provider named WROK",
    }
    assert with_status(findings, "broken") == set(problems)
    for name, problem in problems.items():
        assert problem in f"{findings[name]['detail']} {findings[name]['fix']}"
    assert findings["routing.panel"]["status"] == "ok"
    assert (findings["model"]["status"], SONNET in findings["model"]["detail"]) == ("warning", True)


@pytest.mark.parametrize(
    ("config", "named"),
    [
        ("modle = 1", "modle"),
        ('permissions.allow = ["pytest"]', "shell(GLOB)"),
        ('[providers.NEW]\nlike = "nothing"', "providers.NEW"),
    ],
)
def test_wrong_settings_are_a_finding(bench, config, named):
    bench.config(config)
    finding = examine(bench, status=1)["settings"]
    assert (finding["status"], named in finding["detail"]) == ("broken", True)


@pytest.mark.parametrize("page", [0, 3])
def test_a_damaged_store_is_found_and_left_as_it_is(bench, page):
    examine(bench)
    path = bench.home / "gearshift.db"
    with closing(sqlite3.connect(path)) as store:
        size = store.execute("PRAGMA page_size").fetchone()[0]
    data = bytearray(path.read_bytes())
    data[page * size : (page + 1) * size] = b"\xff" * size
    path.write_bytes(data)
    findings = examine(bench, status=1)
    assert (with_status(findings, "broken"), "damaged" in findings["store"]["detail"]) == ({"store"}, True)
    assert path.read_bytes() == data


def test_missing_programs_and_unusable_tracing_are_warnings(bench):
    bench.env |= {"PATH": str(bench.home), "OTEL_TRACES_EXPORTER": "zipkin"}
    assert with_status(examine(bench), "warning") == {"rg", "git", "tracing"}


def test_the_starting_model_that_it_names_is_not_a_denied_one(bench):
    del bench.env["GEARSHIFT_MODEL"]
    assert "opus" in examine(bench)["model"]["detail"]
    bench.config('permissions.deny = ["model(*opus*)"]')
    assert "sonnet" in examine(bench)["model"]["detail"]
