"""The manual is true: its links resolve, its examples run, and it leaves out no setting, option or event."""

import re
import shlex
import subprocess
import sys
from importlib import import_module
from pathlib import Path
from typing import get_args

import click
import msgspec
import pytest
from markdown_it import MarkdownIt

from gearshift import Event, load_settings
from gearshift.cli.main import COMMANDS
from gearshift.providers.table import BUILT_IN, load_providers
from gearshift.settings.schema import Config
from gearshift.terminal import menu
from gearshift.workspace.permissions.rules import RuleSet

ROOT = Path(__file__).parents[1]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])
MANUAL = [page.read_text("utf-8") for page in PAGES]
PARSER = MarkdownIt().enable("table")
TOKENS = {page: PARSER.parse(page.read_text("utf-8")) for page in PAGES}
# The README's example is the body of a coroutine.
RUN_PYTHON = """\
import ast, asyncio, sys
if awaited := eval(compile(sys.argv[1], "example", "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT)):
    asyncio.run(awaited)
"""


def text_of(name):
    return (ROOT / "docs" / name).read_text("utf-8")


def examples(language):
    return [
        pytest.param(token.content, id=f"{page.stem}:{token.map[0] + 1}")
        for page, tokens in TOKENS.items()
        for token in tokens
        if token.type == "fence" and token.info == language
    ]


def links(page):
    parts = (part for token in TOKENS[page] for part in token.children or ())
    targets = (part.attrs.get("href") or part.attrs.get("src") for part in parts)
    return [target for target in targets if target and not target.startswith("https://")]


def anchors(page):
    """The names that GitHub gives to a page's headings."""
    titles = (TOKENS[page][n + 1].content for n, t in enumerate(TOKENS[page]) if t.type == "heading_open")
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


def command(name):
    return import_module(f"gearshift.cli.commands.{name}").command


def keys(kind):
    """The name of every key of a table, and of the tables within it."""
    if isinstance(kind, msgspec.inspect.DictType):
        yield from keys(kind.value_type)
    for field in getattr(kind, "fields", ()):
        yield field.name
        yield from keys(field.type)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links_and_anchors_resolve(page):
    for link in links(page):
        name, _mark, anchor = link.partition("#")
        target = (page.parent / name).resolve() if name else page
        assert target.exists(), link
        assert not anchor or anchor in anchors(target), link


def test_the_readme_leads_to_every_page():
    assert {f"docs/{page.name}" for page in ROOT.glob("docs/*.md")} <= set(links(ROOT / "README.md"))


@pytest.mark.parametrize("example", [e for e in examples("toml") if "tool_timeout_sec" not in e.values[0]])
def test_toml_examples_load_as_settings(example, tmp_path):
    """The one left out is Codex's own file."""
    (tmp_path / "config.toml").write_text(example)
    settings = load_settings(tmp_path, env={"GEARSHIFT_HOME": str(tmp_path)})
    assert settings.sources
    assert not settings.warnings
    assert set(settings.providers) <= set(load_providers(settings))
    RuleSet([*settings.permissions.allow, *settings.permissions.deny], settings, deny=False)


@pytest.mark.parametrize("example", examples("python"))
def test_python_examples_run_against_the_simulator(example, bench):
    done = subprocess.run(
        [sys.executable, "-c", RUN_PYTHON, example],
        cwd=bench.work,
        env=bench.env,
        input="\n",
        capture_output=True,
        text=True,
        timeout=120,
    )
    assert (done.returncode, done.stderr) == (0, "")
    assert bench.sim.rejections == []
    assert bool(bench.requests) == ("await session" in example and "Simulator()" not in example)
    assert "failed" not in done.stdout


def test_command_lines_in_examples_parse():
    script = "".join(example.values[0] for example in examples("sh"))
    lines = re.findall(r"(?:^|\| )gearshift +([a-z].*)", script, re.M)
    assert lines
    for line in lines:
        name, *args = shlex.split(line, comments=True)
        assert name in COMMANDS, line
        command(name).make_context(name, args)


@pytest.mark.parametrize("name", COMMANDS)
def test_every_command_and_option_is_documented(name):
    page = text_of("commands.md")
    if f"| `gearshift {name}" not in page:  # it has a page of its own
        [page] = (text for text in MANUAL if re.search(rf"^\| `gearshift {name}\b", text, re.M))
    [row] = re.findall(rf"^\| `gearshift {name}\b.*", page, re.M)
    if "control options" in row:
        row += re.search(r"The control options are .*", page)[0]
    options = [option.opts for option in command(name).params if isinstance(option, click.Option)]
    if name == "run":
        row = "".join(re.findall(r"^\| `--.*", page, re.M))
    assert set(re.findall(r"`(--[a-z-]+)", row)) == {max(spellings, key=len) for spellings in options}


def test_every_setting_is_documented():
    pages = "".join(MANUAL)
    names = set(keys(msgspec.inspect.type_info(Config)))
    assert {
        name
        for name in names
        if not re.search(rf"^{name} =|[`\[]{name}[`\].]|also .*\b{name}\b", pages, re.M)
    } == set()


def test_every_provider_and_its_variables_are_documented():
    page = text_of("providers.md")
    for provider in BUILT_IN.values():
        for name in filter(None, (provider.name, provider.url_env, *provider.key_env)):
            assert f"`{name}`" in page
    assert f"[{len(BUILT_IN)} providers]" in (ROOT / "README.md").read_text("utf-8")


def test_every_slash_command_is_documented():
    assert set(menu.COMMANDS) <= set(re.findall(r"`/(\w+)", text_of("terminal.md")))


@pytest.mark.parametrize("event", get_args(Event), ids=lambda event: event.__name__)
def test_every_event_and_field_is_documented(event):
    [row] = re.findall(rf"^\|.*`{event.__name__}`.*", text_of("commands.md"), re.M)
    if "costs.md" in row:
        row += text_of("costs.md")
    assert {event.__struct_config__.tag, *event.__struct_fields__} - {"agent"} <= set(
        re.findall(r"`(\w+)`", row)
    )
