"""The table, credentials, connections and listings."""

import sys
from decimal import Decimal

import pytest
from providers.support import HOSTED, custom, document, model, request, serving, sse

from gearshift.errors import HandleError, ProviderError, SettingsError
from gearshift.providers.client import Stream
from gearshift.providers.table import Provider
from gearshift.providers.transport import Transport
from gearshift.providers.wire.ollama import OllamaAdapter
from gearshift.settings.load import load_settings

HELLO = document({"choices": [{"message": {"content": "Hi."}}]})


def configured(providers):
    return [name for name, provider in providers.all.items() if providers.configured(provider)]


async def test_names_aliases_and_the_retired_provider(connect):
    providers = connect()
    found = [providers.find(name).name for name in ("anthropic", "Gemini", "openai_assistant")]
    assert (found, providers.find("qwen2.5")) == (["CLAUDEAI", "GOOGLEAI", "OPENAI"], None)
    with pytest.raises(HandleError, match="COPILOT"):
        providers.find("github_models")


async def test_a_provider_is_configured_by_its_credential(connect):
    env = {"GOOGLE_API_KEY": " g7q\n", "XAI_API_KEY": " ", "STACKSPOT_CLIENT_KEY": "alone"}
    keyed = {"KEYED": {"like": "GOOGLEAI", "api_key_env": "MINE"}}
    providers = connect(env, providers=custom("http://127.0.0.1:1") | keyed)
    assert configured(providers) == ["GOOGLEAI", "X"]
    assert providers.credential_source(providers.all["GOOGLEAI"]) == "GOOGLE_API_KEY"
    assert providers.how_to_configure(providers.all["KEYED"]) == "set MINE, or run `gearshift login keyed`"
    assert providers.secrets() == {"GOOGLE_API_KEY": "g7q", "STACKSPOT_CLIENT_KEY": "alone"}


@pytest.mark.parametrize(
    ("host", "url", "local"),
    [
        ("0.0.0.0", "http://127.0.0.1:11434", True),
        (":8080", "http://127.0.0.1:8080", True),
        ("[::1]", "http://[::1]:11434", True),
        ("https://gpu.example/ollama/", "https://gpu.example/ollama", False),
    ],
)
async def test_ollama_host_is_read_as_ollama_reads_it(connect, host, url, local):
    ollama = connect({"OLLAMA_HOST": host}).all["OLLAMA"]
    assert (ollama.base_url, ollama.local) == (url, local)


async def test_only_ollama_or_a_setting_makes_a_provider_local(connect):
    url = "http://localhost:1"
    tables = {"GATE": custom(url)["X"], "MINE": custom(url, local=True)["X"], **custom(url, "ollama")}
    providers = connect({"OPENAI_BASE_URL": url}, providers=tables)
    assert [name for name, provider in providers.all.items() if provider.local] == ["OLLAMA", "MINE", "X"]


@pytest.mark.parametrize(
    ("table", "fix"),
    [
        ({"protocol": "gemini"}, "base_url"),
        ({"like": "NOBODY"}, "CLAUDEAI"),
        ({"like": "OPENAI", "base_url": "localhost:8080"}, "http://"),
        ({"like": "OPENAI", "api_key_env": "sk-123"}, "not the key itself"),
        ({"like": "OPENAI", "headers": {"a": "b\nc: d"}}, "header"),
    ],
)
async def test_a_wrong_table_names_its_fix(connect, table, fix):
    with pytest.raises(SettingsError, match=fix):
        connect(providers={"X": table})


async def test_azure_gets_its_header_and_query_and_a_look_alike_no_vendor_key(connect):
    async with serving(lambda _: HELLO) as (url, seen):
        azure = {"api_key_env": "AZURE", "api_key_header": "api-key", "headers": {"X-Team": "a"}}
        for table in (azure, {}):
            tables = custom(f"{url}/v1?api-version=1", like="OPENAI", **table)
            providers = connect({"AZURE": "az", "OPENAI_API_KEY": "vendor"}, providers=tables)
            await providers.send(model("X:m"), request(), Stream())
    (_, target, headers), (_, _, bare) = seen
    assert (target, headers["api-key"], headers["x-team"]) == (
        "/v1/chat/completions?api-version=1",
        "az",
        "a",
    )
    assert "authorization" not in headers | bare


async def test_a_redirect_is_not_followed(connect):
    async with serving(lambda _: (307, {"Location": "/elsewhere"}, [])) as (url, seen):
        with pytest.raises(ProviderError, match="redirects to /elsewhere"):
            await connect(providers=custom(url)).send(model("X:m"), request(), Stream())
    assert len(seen) == 1


async def test_a_proxy_serves_other_hosts_and_never_loopback(connect):
    async with serving(lambda _: HELLO) as (proxy, proxied), serving(lambda _: HELLO) as (url, direct):
        for base in (url, "http://models.invalid"):
            await connect({"HTTP_PROXY": proxy}, providers=custom(base)).send(
                model("X:m"), request(), Stream()
            )
    assert ([seen[1] for seen in proxied], len(direct)) == (["http://models.invalid/chat/completions"], 1)


async def test_one_connection_serves_every_turn(connect):
    body = sse({"choices": [{"delta": {"content": "Hi."}, "finish_reason": "stop"}]}, "[DONE]")
    async with serving(lambda _: (200, {"Content-Type": "text/event-stream"}, [body])) as (url, seen):
        providers = connect(providers=custom(url))
        for _ in range(3):
            await providers.send(model("X:m"), request(), Stream())
    assert [connection for connection, *_ in seen] == [0, 0, 0]


@pytest.mark.parametrize("name", [name for name in HOSTED if name != "STACKSPOT"])
async def test_every_page_of_a_listing_is_read(caller, name):
    caller.sim.page_size = 2
    listed = await caller.providers.list_models(caller.providers.all[name])
    assert sorted(row.id for row in listed) == sorted(caller.sim.served[name])


async def test_copilot_lists_each_models_protocol(caller):
    listed = {
        row.id: row.protocol for row in await caller.providers.list_models(caller.providers.all["COPILOT"])
    }
    wanted = {
        "claude-sonnet-5": "anthropic",
        "gpt-5.6-terra": "openai_responses",
        "gemini-3.8-flash": "openai_chat",
    }
    assert wanted.items() <= listed.items()


async def listing(connect, protocol, answer):
    async with serving(answer) as (url, _):
        providers = connect(providers=custom(url, protocol))
        return await providers.list_models(providers.all["X"])


async def test_listed_prices_are_exact_and_minus_one_is_unknown(connect):
    rows = [
        {"id": "a", "pricing": {"prompt": "0.000003", "completion": "0.000015", "input_cache_read": "3e-7"}},
        {"id": "auto", "pricing": {"prompt": "-1", "completion": "-1"}},
        {"id": "painter", "architecture": {"output_modalities": ["image"]}},
    ]
    priced, auto = await listing(connect, "openai_chat", lambda _: document({"data": rows}))
    rates = priced.price.base
    assert (rates.input, rates.output, rates.cache_read, auto.price) == (3, 15, Decimal("0.3"), None)


async def test_ollama_lists_windows_capabilities_and_cloud_models(connect):
    tags = {"models": [{"name": "smol:latest"}, {"name": "big", "remote_host": "https://ollama.com"}]}
    shown = {
        "capabilities": ["completion"],
        "model_info": {"general.architecture": "l", "l.context_length": 8192},
    }
    smol, big = await listing(connect, "ollama", lambda path: document(tags if "tags" in path else shown))
    assert (smol.aliases, smol.context_window, smol.capabilities) == (("smol",), 8192, ())
    assert (smol.remote, big.remote) == (False, True)


async def test_a_missing_listing_is_none_and_a_malformed_one_an_error(connect):
    assert await listing(connect, "anthropic", lambda _: (404, {}, [])) is None
    with pytest.raises(ProviderError, match="could not be read"):
        await listing(connect, "openai_chat", lambda _: document({"data": [{"id": 5}]}))


@pytest.fixture
def devin(connect, tmp_path):
    """Providers whose `devin` program is this Python source."""

    def install(source, **flags):
        program = tmp_path / "devin"
        program.write_text(f"#!{sys.executable}\nimport os, sys, time\n{source}\n")
        program.chmod(0o700)
        return connect({"PATH": str(tmp_path), "OPENAI_API_KEY": "not-for-devin"}, **flags)

    return install


async def test_devin_answers_between_sentinels_from_an_empty_folder_without_keys(devin):
    providers = devin("""
begin, end = open(sys.argv[3]).read().split()[-2:]
facts = os.listdir(), "OPENAI_API_KEY" in os.environ, oct(os.stat(sys.argv[3]).st_mode)[-3:], sys.argv[5]
print("Banner", begin, f"\\x1b[1m{facts}\\x1b[0m", '<tool_call name="read" args="{}" />', end, sep="\\n")""")
    reply = await providers.send(model("DEVIN:swe"), request(), Stream())
    assert (reply.text, reply.calls[0].name, reply.usage) == ("([], False, '600', 'swe')", "read", None)


@pytest.mark.parametrize(
    ("source", "fault"), [("print('Not logged in.')", "auth"), ("time.sleep(60)", "transient")]
)
async def test_devin_fails_when_logged_out_or_silent(devin, source, fault):
    providers = devin(source, stall_seconds=30 if fault == "auth" else 0.1)
    with pytest.raises(ProviderError) as caught:
        await providers.send(model("DEVIN:swe"), request(), Stream())
    assert caught.value.fault == fault


@pytest.mark.parametrize(
    "shape", ['{"families": [{"slug": "swe", "variants": [%s]}]}', '{"models": [%s]}', "[%s]"]
)
async def test_devin_lists_its_rates(devin, shape):
    row = (
        '{"model_uid": "swe-2", "max_context_tokens": null, "cost_summary": "$5 / MTok In · $25 / MTok Out"}'
    )
    providers = devin(f"print('[update] available'); print({shape % row!r})")
    (listed,) = await providers.list_models(providers.all["DEVIN"])
    assert (listed.id, listed.price.base.input, listed.price.base.output) == ("swe-2", 5, 25)


@pytest.mark.parametrize(("answer", "found"), [(document({"version": "0.24.0"}), ""), (document([]), None)])
async def test_only_ollama_passes_for_ollama(tmp_path, answer, found):
    transport = Transport({})
    async with serving(lambda _: answer) as (url, _):
        settings = load_settings(tmp_path, env={"GEARSHIFT_HOME": str(tmp_path)})
        assert await OllamaAdapter(Provider("OLLAMA", "ollama", url), settings, transport).probe() == found
        await transport.aclose()


@pytest.mark.parametrize(
    "refusal",
    [
        "if sys.argv[-2:] != ['--respect-workspace-trust', 'false']: sys.exit('Error: untrusted workspace')",
        "if len(sys.argv) > 6: sys.exit(f\"error: unexpected argument '{sys.argv[6]}' found\")",
    ],
)
async def test_devin_answers_whether_it_demands_the_trust_flag_or_rejects_it(devin, refusal):
    providers = devin(f"{refusal}\nprint('Hi.')")
    assert (await providers.send(model("DEVIN:swe"), request(), Stream())).text == "Hi."
