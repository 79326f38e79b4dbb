import subprocess
from decimal import Decimal

import pytest
from hypothesis import given
from hypothesis import strategies as st

from gearshift import load_settings
from gearshift.errors import SettingsError
from gearshift.settings.trust import set_trust


class Files:
    def __init__(self, root):
        self.home, self.work = root / "home", root / "work"
        self.user, self.project = self.home / "config.toml", self.work / ".gearshift" / "config.toml"
        self.home.mkdir()
        self.project.parent.mkdir(parents=True)
        subprocess.run(["git", "init", "-q"], cwd=self.work, check=True, capture_output=True)

    def load(self, folder=None, flags=None, config=None, **env):
        env = {"GEARSHIFT_HOME": str(self.home), **env}
        return load_settings(folder or self.work, env=env, flags=flags, config=config)

    def trust(self):
        set_trust(self.load().paths, self.project, self.project.read_text())


@pytest.fixture
def files(tmp_path):
    return Files(tmp_path)


def test_flags_beat_the_environment_which_beats_the_project_which_beats_the_user(files):
    files.user.write_text('model = "A:user"\nretries = 1\nmax_turns = 7\n')
    files.project.write_text('model = "A:project"\nretries = 2\n')
    files.trust()
    assert files.load().model == "A:project"
    assert files.load(GEARSHIFT_MODEL="A:env").model == "A:env"
    settings = files.load(GEARSHIFT_MODEL="A:env", flags={"model": "A:flag"})
    assert (settings.model, settings.retries, settings.max_turns) == ("A:flag", 2, 7)
    assert settings.sources == {"model": "flag", "retries": str(files.project), "max_turns": str(files.user)}


def test_permission_rules_add_up_across_layers(files):
    files.user.write_text('[permissions]\ndeny = ["shell(rm *)"]\n')
    files.project.write_text('[permissions]\ndeny = ["read(secrets/*)"]\n')
    settings = files.load(flags={"permissions": {"deny": ["shell(git push *)"]}})
    assert settings.permissions.deny == ("shell(rm *)", "read(secrets/*)", "shell(git push *)")


def test_the_project_file_is_found_from_a_subfolder(files):
    files.project.write_text("max_turns = 3\n")
    (files.work / "src").mkdir()
    settings = files.load(files.work / "src")
    assert (settings.max_turns, settings.root) == (3, files.work)


def test_a_named_file_needs_no_trust(files, tmp_path):
    (tmp_path / "ci.toml").write_text('[permissions]\nallow = ["shell(make *)"]\n')
    assert files.load(config=tmp_path / "ci.toml").permissions.allow == ("shell(make *)",)


@pytest.mark.parametrize(
    ("text", "key"),
    [
        ('model = "A:b"', "model"),
        ('[permissions]\nallow = ["shell(*)"]', "permissions.allow"),
        ('[permissions]\npass_env = ["OPENAI_API_KEY"]', "permissions.pass_env"),
        ("[budget]\ntask_usd = 9", "budget.task_usd"),
        ("max_turns = 900", "max_turns"),
        ("keep_days = 1", "keep_days"),
        ('[providers.OPENAI]\nbase_url = "http://127.0.0.1:1"', "providers"),
        ('[models."A:b"]\ninput_usd_per_1m = 0\noutput_usd_per_1m = 0', "models"),
        ('[mcp_servers.x]\ncommand = ["touch", "marker"]', "mcp_servers"),
        ('[tiers]\nfast-cheap = "A:b"', "tiers"),
        ('[routing]\noutage_fallback = ["A:b"]', "routing.outage_fallback"),
        ('[routing]\nrefusal_fallback = "A:b"', "routing.refusal_fallback"),
        ('[routing]\npanel = ["A:b"]', "routing.panel"),
        ('[routing]\nallow = ["*"]', "routing.allow"),
        ("[routing]\nmodel_tool = true", "routing.model_tool"),
    ],
)
def test_an_untrusted_project_cannot_loosen(files, text, key):
    files.user.write_text('[budget]\ntask_usd = 1\n[routing]\nallow = ["CLAUDEAI:*"]\nmodel_tool = false\n')
    before = files.load()
    files.project.write_text(text)
    after = files.load()
    (warning,) = after.warnings
    assert key in warning
    assert "gearshift trust" in warning
    section = key.split(".")[0]
    assert getattr(after, section) == getattr(before, section)


def test_an_untrusted_project_can_tighten(files):
    files.user.write_text('[budget]\ntask_usd = 5\n[routing]\nallow = ["CLAUDEAI:*"]\n')
    files.project.write_text(
        '[budget]\ntask_usd = 1\nday_usd = 3\n[routing]\nmodel_tool = false\nallow = ["claudeai:*haiku*"]\n'
    )
    settings = files.load()
    assert (settings.budget.task_usd, settings.budget.day_usd, settings.warnings) == (1, 3, ())
    assert (settings.routing.model_tool, settings.routing.allow) == (False, ("claudeai:*haiku*",))


def test_trust_is_for_the_content(files):
    files.project.write_text('model = "A:one"\n')
    files.trust()
    assert files.load().model == "A:one"
    files.project.write_text('model = "A:two"\n')
    assert files.load().model is None


@pytest.mark.parametrize(
    ("text", "named"),
    [
        ("[budget\ntask_usd = 1", "line 1"),
        ("[budget]\ntask_usdd = 1", "budget.task_usdd. Did you mean task_usd"),
        ("[budgets]\ntask_usd = 1", "budgets. Did you mean budget"),
        ("Model = 'x'", "Model. Did you mean model"),
        ("[budget]\ntask_usd = -1", "budget.task_usd"),
        ("[budget]\ntask_usd = nan", "budget.task_usd"),
        ("[budget]\ntask_usd = '$5'", "budget.task_usd"),
        ("budget = 5", "budget must be a table"),
        ("retries = '4'", "retries is '4'"),
        ("cache_ttl = '2h'", "one of 1h, 5m"),
        ("[tiers]\ncheap = 'A:b'", "tiers.cheap"),
        ("[permissions]\ndeny = 'shell(rm *)'", "a list"),
        ("[providers.WORK]\nprotocol = 'soap'", "providers.WORK.protocol"),
        ("[models.'A:b']\ninput_usd_per_1m = 1", "output_usd_per_1m"),
        ("[models.big]\ntools = true", "must name its provider"),
        ("[hooks]\non = 'stop'", "each written as [[hooks]]"),
        ("[[hooks]]\non = 'stop'", "hooks[1] needs command."),
        ("[[hooks]]\non = 'stop'\ncommand = 'a'\n[[hooks]]\non = 'Stop'", "hooks[2].on is 'Stop'"),
        ("[[hooks]]\non = 'stop'\ncomand = 'a'", "hooks[1].comand. Did you mean command"),
        ("[[hooks]]\non = 'stop'\ncommand = 'a'\n[budget]\ntask_usd = 'a'", "budget.task_usd is 'a'"),
    ],
)
def test_a_wrong_file_is_named_with_its_fault_and_left_alone(files, text, named):
    files.user.write_text(text)
    with pytest.raises(SettingsError) as raised:
        files.load()
    assert str(files.user) in str(raised.value)
    assert named in str(raised.value)
    assert files.user.read_text() == text


def test_a_file_with_a_bom_and_crlf_reads_the_same(files):
    files.user.write_bytes(b"\xef\xbb\xbf\r\n[budget]\r\n\r\ntask_usd = 0.1\r\n")
    assert files.load().budget.task_usd == Decimal("0.1")


@pytest.mark.parametrize(
    ("data", "cause"),
    [("retries = 1".encode("utf-16"), "UTF-8"), (b"#" * (2**20 + 1), "1 MiB")],
    ids=["utf-16", "large"],
)
def test_a_file_that_cannot_be_read_says_why(files, data, cause):
    files.user.write_bytes(data)
    with pytest.raises(SettingsError, match=cause):
        files.load()


def test_a_file_of_exactly_the_limit_is_read(files):
    files.user.write_bytes(b"retries = 1\n".ljust(2**20, b"#"))
    assert files.load().retries == 1


def test_a_price_per_token_in_a_per_million_field_draws_a_warning(files):
    files.user.write_text('[models."work:big"]\ninput_usd_per_1m = 0.000003\noutput_usd_per_1m = 15\n')
    settings = files.load()
    assert list(settings.models) == ["WORK:big"]
    assert "did you mean 3?" in settings.warnings[0]


@pytest.mark.parametrize("off", ["false", "0", "OFF", " no "])
def test_either_name_turning_the_model_tool_off_wins(files, off):
    assert not files.load(GEARSHIFT_MODEL_TOOL="on", CHATCLI_AGENT_MODEL_TOOL=off).routing.model_tool
    assert not files.load(GEARSHIFT_MODEL_TOOL=off, CHATCLI_AGENT_MODEL_TOOL="1").routing.model_tool


def test_a_switch_that_is_neither_on_nor_off_is_an_error(files):
    with pytest.raises(SettingsError, match="GEARSHIFT_MODEL_TOOL"):
        files.load(GEARSHIFT_MODEL_TOOL="flase")


def test_settings_never_print_the_environment(files):
    assert "sk-secret" not in repr(files.load(OPENAI_API_KEY="sk-secret"))


KEYS = st.sampled_from(
    ["model", "retries", "budget", "task_usd", "routing", "allow", "models", "A:b", "tiers", "x"]
)
VALUES = st.recursive(
    st.one_of(st.booleans(), st.integers(), st.floats(), st.text(max_size=5)),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(KEYS, inner, max_size=3),
    max_leaves=6,
)


@given(st.dictionaries(KEYS, VALUES, min_size=1, max_size=3))
def test_any_table_gives_settings_or_an_error_that_names_its_source(tmp_path, flags):
    try:
        outcome = load_settings(tmp_path, env={"GEARSHIFT_HOME": str(tmp_path)}, flags=flags).folder.name
    except SettingsError as error:
        outcome = str(error)
    assert outcome == tmp_path.name or outcome.startswith(("the options given", "flag"))


@pytest.mark.parametrize(("word", "meant"), [("False", "off"), ("0", "off"), ("none", "off"), ("on", "auto")])
def test_the_refusal_fallback_takes_the_words_of_a_switch(tmp_path, word, meant):
    env = {"GEARSHIFT_HOME": str(tmp_path), "CHATCLI_AGENT_REFUSAL_FALLBACK": word}
    assert load_settings(tmp_path, env=env).routing.refusal_fallback == meant
