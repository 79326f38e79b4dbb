"""`gearshift login`, `logout` and the first launch."""

from contextlib import contextmanager

import pexpect
import pytest
from workbench import COMMAND, SONNET

from gearshift import load_settings
from gearshift.providers.client import Providers
from gearshift.simulator import call, error
from gearshift.store import logins

KEY = "a-key-of-the-users-4711"


def holders(bench, key=KEY):
    return [path for path in bench.home.rglob("*") if path.is_file() and key.encode() in path.read_bytes()]


def store(bench, name="CLAUDEAI", key=KEY):
    paths = load_settings(bench.work, env=bench.env).paths
    logins.save(paths, name, logins.Login(bench.sim.base_url(name), key))
    return logins.file(paths, name)


@contextmanager
def typing(bench, *args):
    with pexpect.spawn(
        COMMAND[0], [*COMMAND[1:], *args], cwd=bench.work, env=bench.env, encoding="utf-8"
    ) as child:
        yield child


def answer(child, question, text):
    child.expect(question)
    child.sendline(text)


async def test_a_piped_key_is_tested_kept_privately_used_and_deleted(keyless):
    keyless.sim.keys["CLAUDEAI"] = KEY
    done = keyless.cli("login", "anthropic", stdin=f'\ufeffexport ANTHROPIC_API_KEY="{KEY}"\r\n\r\n')
    (file,) = holders(keyless)
    assert (file.stat().st_mode & 0o777, file.parent.stat().st_mode & 0o777) == (0o600, 0o700)
    assert ("accepts the key" in done.stdout, KEY in done.stdout + done.stderr) == (True, False)
    keyless.script(call("read", path=str(file)), call("shell", command=f"cat {file}"), "Done.")
    assert (await keyless.run()).status == "done"
    assert KEY not in keyless.requests[-1].text
    keyless.cli("logout", "Anthropic")
    assert holders(keyless) == []


def test_a_key_given_as_an_argument_is_neither_kept_nor_repeated(keyless):
    done = keyless.cli("login", "anthropic", KEY, status=2)
    assert ("when asked" in done.stderr, KEY in done.stderr, holders(keyless)) == (True, False, [])


async def test_most_of_a_stored_key_is_hidden_like_all_of_it(keyless):
    store(keyless)
    keyless.script(error(401, f"No such key as {KEY[:-2]}… here"))
    assert "No such key as ***… here" in (await keyless.run()).error


def test_a_rejected_key_is_not_shown_and_leaves_the_earlier_one(keyless):
    store(keyless)
    keyless.sim.lookup_errors["CLAUDEAI"] = error(401, "No such key: mistyped-4711")
    done = keyless.cli("login", "anthropic", stdin="mistyped-4711", status=1)
    assert ("not kept" in done.stderr, "mistyped" in done.stderr) == (True, False)
    assert (len(holders(keyless)), holders(keyless, "mistyped")) == (1, [])
    keyless.cli("login", "anthropic", "--no-test", stdin="mistyped-4711")
    assert (holders(keyless), len(holders(keyless, "mistyped"))) == ([], 1)


@pytest.mark.parametrize(
    ("args", "piped", "says"),
    [
        (["anthropic"], "\n", "No key"),
        (["anthropic"], f"{KEY}\nand a second line", "one word"),
        ([], KEY, "Name the provider"),
        ([KEY], "", "no such provider"),
        (["vertex"], KEY, "gcloud"),
        (["azure"], KEY, "AZURE_OPENAI_ENDPOINT"),
    ],
)
def test_a_mistake_names_its_fix(keyless, args, piped, says):
    done = keyless.cli("login", *args, stdin=piped, status=2)
    assert (says in done.stderr, KEY in done.stderr, keyless.sim.lookups) == (True, False, [])


async def test_the_environment_wins_but_the_new_key_is_the_one_tested(bench):
    bench.sim.keys["CLAUDEAI"] = KEY
    assert "ANTHROPIC_API_KEY is set" in bench.cli("login", "anthropic", stdin=KEY).stdout
    bench.sim.keys["CLAUDEAI"] = bench.env["ANTHROPIC_API_KEY"]
    bench.sim.rejections.clear()
    assert (await bench.run()).status == "done"


def test_a_stored_key_goes_only_to_the_host_it_was_given_for(keyless):
    store(keyless)
    providers = Providers(
        load_settings(keyless.work, env=keyless.env | {"ANTHROPIC_BASE_URL": "http://b.invalid"})
    )
    assert not providers.configured(providers.all["CLAUDEAI"])
    assert KEY in providers.secrets().values()


@pytest.mark.parametrize("name", ["BEDROCK", "GROQ"])
def test_a_key_is_kept_for_the_providers_own_address(keyless, name):
    keyless.cli("login", name, "--no-test", stdin=KEY)
    providers = Providers(load_settings(keyless.work, env=keyless.env))
    assert providers.credential_source(providers.all[name]) == "gearshift login"


def test_logout_asks_which_and_removes_a_damaged_file_too(keyless):
    store(keyless)
    store(keyless, "OPENAI").write_text(KEY)
    assert "CLAUDEAI, OPENAI" in keyless.cli("logout", status=2).stderr
    keyless.cli("logout", "--all")
    assert holders(keyless) == []


async def test_a_typed_key_is_unseen_and_anthropic_offers_the_cheaper_start(keyless):
    keyless.sim.workspaces["CLAUDEAI"] = "wrkspc_1"
    with typing(keyless, "login") as login:
        answer(login, "Number", "1")
        answer(login, "hidden", KEY)
        answer(login, "Workspace id", "wrkspc_1")
        shown = login.before
        answer(login, "Number", "2")
        assert "times the cost per task" in login.before
        login.expect(pexpect.EOF)
    assert KEY not in shown
    keyless.sim.rejections.clear()
    await keyless.run()
    assert keyless.models()[0].startswith(SONNET)


def test_a_first_launch_walks_through_login_and_survives_a_wrong_key(keyless):
    del keyless.env["OLLAMA_HOST"]
    # This Ollama lacks its key, so it is not configured, and no real one is probed.
    keyless.config(f'[providers.OLLAMA]\nbase_url = "{keyless.sim.url}"\napi_key_env = "OLLAMA_KEY"')
    keyless.sim.keys["OPENAI"] = KEY
    with typing(keyless) as terminal:
        terminal.expect("demo")
        for key, says in (("wrong-key-4711", "not kept"), (KEY, "start on OPENAI:")):
            answer(terminal, "Number", "3")
            answer(terminal, "hidden", key)
            terminal.expect(says)
        terminal.expect("gpt-")
    assert len(holders(keyless)) == 1
