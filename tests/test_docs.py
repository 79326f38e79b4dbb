"""The manual is true: its links resolve, its examples run, and it leaves out nothing that a user can name."""

import inspect
import re
import runpy
import shlex
import subprocess
import sys
import tomllib
from importlib import import_module
from pathlib import Path
from typing import get_args

import click
import msgspec
import pytest
from markdown_it import MarkdownIt
from sandbox.conftest import has_namespaces

import gearshift
from gearshift import Event, Session, load_settings
from gearshift.agent.lifecycle.rewinding import Rewinder
from gearshift.cli.main import COMMANDS
from gearshift.cli.options import session_options
from gearshift.display.config import SECTIONS
from gearshift.providers.configured import load_providers
from gearshift.providers.table import BUILT_IN
from gearshift.routing.policies.choices import configured_policy
from gearshift.settings.load import dotted
from gearshift.settings.schema import Config
from gearshift.terminal import menu
from gearshift.workspace.permissions.rules import RuleSet

ROOT = Path(__file__).parents[1]
SOURCE = ROOT / "src" / "gearshift"
DOCS = sorted((ROOT / "docs").rglob("*.md"))
PAGES = [*sorted(ROOT.glob("*.md")), *DOCS]
MANUAL = "".join(page.read_text("utf-8") for page in PAGES)
PARSER = MarkdownIt().enable("table")
TOKENS = {page: PARSER.parse(page.read_text("utf-8")) for page in PAGES}
# Some examples are the body of a coroutine.
RUN_PYTHON = """\
import ast, asyncio, sys
if awaited := eval(compile(sys.argv[1], "example", "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT)):
    asyncio.run(awaited)
"""


def text_of(name):
    [page] = (page for page in PAGES if page.name == name)
    return page.read_text("utf-8")


def code_spans(page):
    return [
        part.content for token in TOKENS[page] for part in token.children or () if part.type == "code_inline"
    ]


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


def commands():
    """Every command by the words that call it, such as `gearshift team cap`."""
    found = {"gearshift": click.command()(session_options(lambda: None))}
    for name in COMMANDS:
        command = import_module(f"gearshift.cli.commands.{name}").command
        if isinstance(command, click.Group):
            found |= {f"gearshift {name} {inner}": each for inner, each in command.commands.items()}
        else:
            found[f"gearshift {name}"] = command
    return found


def split_command(words):
    """The command that these words call, and its arguments."""
    known = commands()
    length = next(length for length in (3, 2, 1) if " ".join(words[:length]) in known)
    return known[" ".join(words[:length])], words[length:]


def options_of(command):
    return {max(option.opts, key=len) for option in command.params if isinstance(option, click.Option)}


def public_names(kind):
    return {name for name in vars(kind) if not name.startswith("_")}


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
    assert {page.relative_to(ROOT).as_posix() for page in DOCS} <= set(links(ROOT / "README.md"))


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
    bench.script(then='{"safe": true}')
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
    lines = re.findall(r"(?:^|\| )(gearshift\b.*?)(?: [<>|] .*)?$", script, re.M)
    assert lines
    for line in lines:
        command, args = split_command(shlex.split(line, comments=True))
        command.make_context(line, args)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_commands_and_files_named_in_the_text_exist(page):
    targets = re.findall(r"^([a-z-]+):", (ROOT / "Makefile").read_text("utf-8"), re.M)
    packages = "|".join(folder.name for folder in SOURCE.iterdir() if folder.is_dir())
    for span in code_spans(page):
        words = span.split()
        if span.startswith("gearshift "):
            command, args = split_command(words)
            assert words[1] in COMMANDS or words[1].startswith("--"), span
            assert {arg for arg in args if arg.startswith("--")} <= {*options_of(command), "--version"}, span
        elif re.fullmatch(r"make [a-z-]+", span):
            assert words[1] in targets, span
        elif path := re.fullmatch(r"(?:python )?((?:src/gearshift|scripts|benchmarks|tests)/[\w/.]+)", span):
            assert (ROOT / path[1]).exists(), span
        elif re.fullmatch(rf"({packages})/[\w/]+\.(py|sql|json|po)", span):
            assert (SOURCE / span).exists(), span


@pytest.mark.parametrize("name", commands())
def test_every_command_and_option_is_documented(name):
    page = text_of("commands.md")
    [row] = re.findall(rf"^\| `{name}(?:`| [A-Z\[]).*", page, re.M)
    if "control options" in row:
        row += re.search(r"The control options are .*", page)[0]
    if name in ("gearshift run", "gearshift tune"):  # these have a table of options
        table = page if name == "gearshift run" else text_of("tune.md")
        row = "".join(re.findall(r"^\| (`--[^|]*)", table, re.M))
    assert set(re.findall(r"`(--[a-z-]+)", row)) == options_of(commands()[name])


def test_every_section_of_config_is_documented():
    [paragraph] = re.findall(r"The sections of `config` are (.*?)\.", text_of("commands.md"), re.S)
    assert re.findall(r"`(\w+)`", paragraph) == list(SECTIONS)


def test_every_setting_is_documented():
    names = set(keys(msgspec.inspect.type_info(Config)))
    assert {
        name
        for name in names
        if not re.search(rf"^{name} =|[`\[]{name}[`\].]|also .*\b{name}\b", MANUAL, re.M)
    } == set()


def test_the_defaults_that_the_settings_page_shows_are_the_real_ones():
    """A line whose comment names another default is only an example."""
    [block] = re.findall(r"```toml\n(.*?)(?:\[\[hooks|```)", text_of("settings.md"), re.S)
    shown = dotted(tomllib.loads(re.sub(r"(?m)^.*default:.*$", "", block)))
    real = dotted(msgspec.json.decode(msgspec.json.encode(Config())))
    real["routing.policy"] = configured_policy(Config().routing).name
    assert len(shown) > 15
    assert shown == {key: real[key] for key in shown}


def test_every_variable_is_documented():
    source = "".join(file.read_text("utf-8") for file in SOURCE.rglob("*.py"))
    names = set(re.findall(r'"(GEARSHIFT_[A-Z_]+)"', source))
    assert "GEARSHIFT_HOME" in names
    assert {name for name in names if f"`{name}`" not in MANUAL} == set()


def test_the_library_is_documented():
    names = {*gearshift.__all__, *public_names(Session), *public_names(Rewinder)}
    names -= {
        "Event",
        "undo_blocking",
        "diff_blocking",
    }  # the events have a table, and `Session` offers these two
    for function in (Session, Session.stream):
        names |= set(inspect.signature(function).parameters) - {"self"}
    page = text_of("python.md")
    code = " ".join(re.findall(r"```.*?```|`.*?`", page, re.S))
    assert names - set(re.findall(r"\w+", code)) == set()


def test_the_tutorial_shows_what_the_program_prints():
    """Numbers may differ: they are times, token counts and versions."""
    if not has_namespaces():
        pytest.skip("the tutorial shows the sandbox, which needs bwrap and permission to make namespaces")

    def without_numbers(text):
        return [re.sub(r"\d[\d.,]*K?", "N", line).split() for line in text.splitlines()]

    recorded = runpy.run_path(str(ROOT / "scripts" / "record_tutorial.py"))["recorded_page"]()
    assert without_numbers(recorded) == without_numbers(text_of("tutorial.md")), (
        "Run scripts/record_tutorial.py"
    )


def test_every_provider_and_its_variables_are_documented():
    page = text_of("providers.md")
    for provider in BUILT_IN.values():
        for name in filter(None, (provider.name, provider.url_env, *provider.key_env)):
            assert f"`{name}`" in page
    assert f"[{len(BUILT_IN)} providers]" in text_of("README.md")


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
