"""What counts as a credential."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from gearshift import load_settings
from gearshift.providers.client import Providers
from gearshift.providers.credentials import is_stand_in


@pytest.fixture
def secrets(tmp_path):
    def under(**env):
        settings = load_settings(tmp_path, env={"GEARSHIFT_HOME": str(tmp_path), **env})
        return set(Providers(settings).secrets().values())

    return under


@pytest.mark.parametrize(
    "key",
    [
        "lm-studio",
        "ollama",
        "not-needed",
        "sk-no-key-required",
        "EMPTY",
        "token-abc123",
        "<your_api_key>",
        "sk-xxxxxxxx",
    ],
)
def test_a_stand_in_is_no_secret(secrets, key):
    assert secrets(OPENAI_API_KEY=key) == set()


def test_the_name_of_a_folder_on_the_path_is_no_secret(secrets):
    assert secrets(OPENAI_API_KEY="quince-serve", PATH="/bin:/opt/quince-serve/bin") == set()


@given(st.sampled_from(["", "sk-", "sk-no-key-", "local_"]), st.uuids(version=4))
def test_a_random_key_is_never_taken_for_a_stand_in(prefix, random):
    assert not is_stand_in(prefix + random.hex, {})


@pytest.mark.parametrize(
    ("url", "passwords"),
    [
        ("postgresql://team:p%40ss-4711@db/ledger", {"p@ss-4711", "p%40ss-4711"}),
        ("postgresql://db/ledger?password=pass-4711&sslmode=require", {"pass-4711"}),
        ("host=db password='two words 4711'", {"two words 4711"}),
        ("postgresql://postgres:postgres@db/ledger", set()),
    ],
)
def test_the_ledgers_address_and_password_are_secrets(secrets, url, passwords):
    assert secrets(GEARSHIFT_LEDGER_URL=url) == {url, *passwords}


def test_a_token_among_anthropics_custom_headers_is_a_secret(secrets):
    headers = "X-Team: platform-engineering\nX-Gateway-Authorization: Bearer a-gateway-token-4711"
    assert secrets(ANTHROPIC_CUSTOM_HEADERS=headers) == {"a-gateway-token-4711"}
