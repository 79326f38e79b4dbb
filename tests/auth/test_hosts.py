"""The vendors' variables, the clouds' identities, and a tool loop on each host that copies a protocol."""

import json
import os
from contextlib import aclosing

import jwt
import pytest
from auth.issuer import serving, signing_key
from cryptography.hazmat.primitives import serialization

from gearshift import load_settings
from gearshift.errors import SettingsError
from gearshift.providers.auth import copilot
from gearshift.providers.auth.account import open_account
from gearshift.providers.auth.regions import inference_profiles
from gearshift.providers.configured import load_providers
from gearshift.providers.table import BUILT_IN
from gearshift.providers.transport import Transport
from gearshift.simulator import call, error

GOOGLE_WARNS = pytest.mark.filterwarnings("ignore:The load_credentials_from_file:DeprecationWarning")


async def address(bench, name, path, **env):
    """Where a request would go. Nothing is sent there."""
    settings = load_settings(bench.work, env=bench.env | env)
    async with aclosing(Transport({})) as transport:
        return await open_account(load_providers(settings)[name], settings, transport).url(path)


@pytest.mark.parametrize(
    "handle",
    [
        *("VERTEX", "VERTEX:gemini-4-neon", "VERTEX:claude-haiku-4-5@20251001", "AZURE", "MISTRAL", "GROQ"),
        *("CEREBRAS", "TOGETHER", "FIREWORKS", "ZAI_CODING"),
    ],
)
async def test_a_tool_loop_runs_and_is_priced(bench, handle):
    name = handle.partition(":")[0]
    bench.env |= bench.sim.env_for(name)
    bench.file("a.txt", "quince")
    bench.script(call("read", path="a.txt"), "Done.")
    result = await bench.run(model=handle)
    assert (result.status, bench.requests[-1].provider) == ("done", name)
    assert "quince" in bench.requests[-1].text
    assert name == "ZAI_CODING" or result.cost_usd == bench.sim.bill > 0


async def test_a_task_runs_on_groqs_free_plan(bench):
    bench.env |= bench.sim.env_for("GROQ")
    bench.sim.tokens_per_minute["GROQ"] = 8000
    bench.script(call("shell", command="true"), "Done.")
    done = bench.cli("run", "--yes", "--model", "GROQ", "Go.")
    assert [sent.body["max_completion_tokens"] for sent in bench.requests] == [2000, 2000]
    assert (len(bench.sim.rejections), done.stderr.count("8000 tokens a minute")) == (1, 1)
    assert "Limit 8000" in bench.cli("run", "--model", "GROQ", "plums " * 6000, status=1).stderr


async def test_cerebras_is_not_asked_for_more_than_its_smallest_rate_limit(bench):
    bench.env |= bench.sim.env_for("CEREBRAS")
    bench.sim.tokens_per_minute["CEREBRAS"] = 30_000
    assert (await bench.run(model="CEREBRAS")).status == "done"


@pytest.mark.parametrize(
    ("gear", "sent"),
    [
        ("MISTRAL:mistral-small-latest@low", None),
        ("MISTRAL:mistral-medium-latest@max", "high"),
        ("MISTRAL:mistral-5-flash@medium", "low"),
        ("MISTRAL:mistral-large-4@medium", "medium"),
        ("FIREWORKS:accounts/fireworks/models/glm-5p3@max", "max"),
    ],
)
async def test_an_effort_is_one_that_the_model_takes(bench, gear, sent):
    name, _colon, id = gear.partition("@")[0].partition(":")
    bench.env |= bench.sim.env_for(name)
    bench.sim.served[name] = [id]
    await bench.run(model=gear)
    assert bench.requests[0].body.get("reasoning_effort") == sent


def test_a_fireworks_key_works_although_its_listing_fails(bench):
    bench.env |= bench.sim.env_for("FIREWORKS")
    key = bench.sim.keys["FIREWORKS"] = bench.env.pop("FIREWORKS_API_KEY")
    bench.cli("login", "fireworks", stdin="a-mistyped-key", status=1)
    bench.sim.lookup_errors["FIREWORKS"] = error(500, "Error listing deployed models")
    bench.cli("login", "fireworks", stdin=key)
    bench.cli("doctor", "fireworks")
    assert bench.cli("run", "--model", "FIREWORKS", "Go.").stdout.strip() == "Done."


async def test_anthropics_token_workspace_and_headers_are_sent(bench):
    token = bench.env["ANTHROPIC_AUTH_TOKEN"] = bench.env.pop("ANTHROPIC_API_KEY")
    bench.sim.workspaces["CLAUDEAI"] = bench.env["ANTHROPIC_WORKSPACE_ID"] = "wrkspc_1"
    bench.env["ANTHROPIC_CUSTOM_HEADERS"] = "X-Team: a:b\r\n\nX-Cost-Centre:7"
    await bench.run()
    sent = [
        bench.requests[0].headers.get(name)
        for name in ("authorization", "x-api-key", "x-team", "x-cost-centre")
    ]
    assert sent == [f"Bearer {token}", None, "a:b", "7"]


def test_a_header_that_http_cannot_carry_names_its_variable(bench):
    with pytest.raises(SettingsError, match="ANTHROPIC_CUSTOM_HEADERS"):
        load_providers(load_settings(bench.work, env=bench.env | {"ANTHROPIC_CUSTOM_HEADERS": "X Team: a"}))


@pytest.mark.parametrize(
    ("name", "defined"), [("AZURE", 'like = "OPENAI"'), ("GROQ", 'protocol = "openai_chat"')]
)
async def test_a_users_own_provider_keeps_a_built_in_name_and_gets_no_vendor_key(bench, name, defined):
    bench.env |= bench.sim.env_for(name)
    bench.sim.served["MINE"] = ["gpt-5.6-terra"]
    bench.config(f'[providers.{name}]\n{defined}\nbase_url = "{bench.sim.base_url("MINE")}"')
    await bench.run(model=f"{name}:gpt-5.6-terra")
    (request,) = bench.requests
    assert (request.provider, {"authorization", "api-key"} & set(request.headers)) == ("MINE", set())


@pytest.mark.parametrize(
    ("location", "host"),
    [("global", "aiplatform"), ("eu", "aiplatform.eu.rep"), ("us-east5", "us-east5-aiplatform")],
)
async def test_vertex_has_a_host_for_each_location(bench, location, host):
    url = await address(
        bench, "VERTEX", "/models/m:x", GOOGLE_CLOUD_PROJECT="p", GOOGLE_CLOUD_LOCATION=location
    )
    assert (
        url
        == f"https://{host}.googleapis.com/v1/projects/p/locations/{location}/publishers/google/models/m:x"
    )


@pytest.mark.parametrize(
    "path",
    ["", "/", "/openai/v1/", "/api/projects/p", "/openai/deployments/d/chat/completions?api-version=1"],
)
async def test_azure_takes_any_address_that_its_portal_shows(bench, path):
    url = await address(
        bench, "AZURE", "/responses", AZURE_OPENAI_ENDPOINT=f"https://r.openai.azure.com{path}"
    )
    assert url == "https://r.openai.azure.com/openai/v1/responses"


@pytest.fixture(params=["service_account", "authorized_user"])
def google(request, bench, monkeypatch):
    """Default credentials whose token server is on loopback. It grants tokens of the lifetimes in this list."""
    grants = []

    def tokens(path, form, _headers):
        signed = (
            jwt.decode(form["assertion"], options={"verify_signature": False}) if "assertion" in form else {}
        )
        if not grants or not ("cloud-platform" in signed.get("scope", "") or form["refresh_token"] == "r"):
            return 400, {"error": "invalid_grant", "error_description": "Account disabled."}
        bench.sim.keys["VERTEX"] = token = f"google-token-{len(grants)}"
        return 200, {"access_token": token, "expires_in": grants.pop(0)}

    pem = signing_key("published").private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
    with serving(tokens) as url:
        monkeypatch.setattr("google.oauth2.credentials._GOOGLE_OAUTH2_TOKEN_ENDPOINT", url)
        user = {"client_id": "c", "client_secret": "s", "refresh_token": "r"}
        account = user | {"type": request.param, "client_email": "a@example.com", "private_key": pem.decode()}
        file = bench.home / ".config/gcloud/application_default_credentials.json"
        file.parent.mkdir(parents=True)
        file.write_text(
            json.dumps(account | {"token_uri": url, "project_id": "p", "quota_project_id": "payer"})
        )
        bench.env |= bench.sim.env_for("VERTEX")
        del bench.env["VERTEX_ACCESS_TOKEN"]
        yield grants


@GOOGLE_WARNS
async def test_googles_default_credentials_are_renewed_only_when_they_expire(request, bench, google):
    google += [30, 3600, 3600]
    bench.script(call("shell", command="true"), call("shell", command="pwd"), "Done.")
    assert (await bench.run(model="VERTEX:claude-sonnet-5")).status == "done"
    assert [sent.headers["authorization"][-1] for sent in bench.requests] == ["3", "2", "2"]
    is_user = "authorized_user" in request.node.name
    assert bench.requests[0].headers.get("x-goog-user-project") == ("payer" if is_user else None)


@GOOGLE_WARNS
async def test_googles_refusal_names_the_fix(bench, google):
    result = await bench.run(model="VERTEX:gemini-4-neon")
    assert ("Account disabled" in result.error, "gcloud auth" in result.error) == (True, True)


@pytest.mark.parametrize("signed_in", [True, False])
def test_azure_without_a_key_asks_entra(bench, signed_in):
    token = json.dumps({"accessToken": "entra-token-4711", "expires_on": 4_000_000_000})
    program = bench.home / "az"
    program.write_text(
        f"#!/bin/sh\necho '{token}'" if signed_in else "#!/bin/sh\necho 'run az login' >&2; exit 1"
    )
    program.chmod(0o700)
    bench.env |= bench.sim.env_for("AZURE") | {"PATH": f"{bench.home}:{os.environ['PATH']}"}
    bench.env |= {"AZURE_OPENAI_API_KEY": "", "AZURE_TOKEN_CREDENTIALS": "AzureCliCredential"}
    done = bench.cli("run", "--model", "AZURE:gpt-6-luna", "Go.", status=int(not signed_in))
    assert [request.headers["authorization"] for request in bench.requests] == [
        "Bearer entra-token-4711"
    ] * signed_in
    assert ("az login" in done.stderr) != signed_in


@pytest.mark.parametrize(
    ("token", "github", "host"),
    [
        ("gho_1", (200, {"endpoints": {"api": "https://api.business.githubcopilot.com"}}), "api.business"),
        ("gho_1", (200, {"endpoints": {"api": "https://elsewhere.invalid"}}), "api"),
        ("gho_1", (404, {}), "api"),
        ("tid=1;proxy-ep=proxy.enterprise.githubcopilot.com;exp=2", (500, {}), "api.enterprise"),
    ],
)
async def test_copilot_finds_the_host_of_the_plan(bench, monkeypatch, token, github, host):
    with serving(lambda *_: github) as url:
        monkeypatch.setattr(copilot, "GITHUB_API", url)
        found = await address(bench, "COPILOT", "/models", GITHUB_COPILOT_TOKEN=token)
    assert found == f"https://{host}.githubcopilot.com/models"


@pytest.mark.parametrize(
    ("region", "best"), [("eu-west-1", "eu"), ("us-east-1", "global"), ("us-gov-west-1", "us-gov")]
)
def test_bedrocks_profile_follows_the_region_of_the_aws_profile(tmp_path, region, best):
    (tmp_path / "config").write_text(f"[default]\nregion = ap-south-1\n[profile work]\nregion = {region}\n")
    env = {"AWS_CONFIG_FILE": str(tmp_path / "config"), "AWS_PROFILE": "work"}
    assert inference_profiles(BUILT_IN["BEDROCK"], env)[0] == best
