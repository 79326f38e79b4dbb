"""The Portuguese catalog is whole and current, and the language changes only what people read."""

import asyncio
import json
import re
import runpy
from pathlib import Path
from string import Formatter

import click
import pytest
from workbench import GPT, HAIKU, SONNET, use

from gearshift.errors import HandleError
from gearshift.i18n import _, locale_language
from gearshift.simulator import call

UPDATE = runpy.run_path(str(Path(__file__).parents[1] / "scripts" / "update_translations.py"))
FIX = "Run `make translations`, and translate what it prints."
ENGLISH, PORTUGUESE = "Session model", "Modelo da sessão"
# Options, variables, settings keys, slash commands, subcommands, and keys in brackets.
LITERALS = re.compile(
    r"--[a-z][a-z-]+|\b[A-Za-z0-9]+(?:_[A-Za-z0-9]+)+\b|\brouting\.[a-z]+|(?<!\S)/[a-z]+"
    r"|gearshift [a-z]+|\[[a-z]\]|Ctrl-[A-Z]|fast-cheap|balanced|frontier"
)


@pytest.fixture(scope="module")
def catalog():
    return UPDATE["merged"](UPDATE["stored"]())


def pairs(catalog):
    """Each English form with its translation."""
    for message in catalog:
        if message.pluralizable:
            yield from (pair for pair in zip(message.id, message.string or ("", ""), strict=True) if pair[1])
        elif message.id and message.string:
            yield message.id, message.string


def placeholders(text):
    return {parts[1:] for parts in Formatter().parse(text) if parts[1] is not None}


def test_every_message_is_translated(catalog):
    assert UPDATE["untranslated"](catalog) == [], FIX


def test_the_catalog_holds_only_messages_in_use_and_is_compiled(catalog):
    assert [m.id for m in UPDATE["stored"]() if m.id and m.id not in catalog] == [], FIX
    po, mo = UPDATE["compiled"](catalog)
    assert UPDATE["PO"].read_text(encoding="utf-8") == po.decode(), FIX
    assert UPDATE["MO"].read_bytes() == mo, FIX


def test_a_new_fuzzy_or_half_translated_message_counts_as_untranslated():
    catalog = UPDATE["stored"]()
    before = set(UPDATE["untranslated"](catalog))
    catalog["Usage:"].flags.add("fuzzy")
    catalog.add("New")
    catalog.add(("One", "Many"), ("Um", ""))
    assert set(UPDATE["untranslated"](catalog)) - before == {"Usage:", "New", ("One", "Many")}


def test_translations_keep_their_placeholders(catalog):
    assert [(a, b) for a, b in pairs(catalog) if placeholders(a) != placeholders(b)] == []


def test_translations_keep_what_the_user_must_type(catalog):
    headings = {"cache_read", "cache_write"}
    lost = [(a, word) for a, b in pairs(catalog) for word in LITERALS.findall(a) if word not in b]
    assert [(text, word) for text, word in lost if text not in headings] == []


def test_click_still_words_its_messages_as_the_catalog_has_them():
    theirs = {message_id for message_id, _notes in UPDATE["marked"](Path(click.__file__).parent)}
    assert set(UPDATE["CLICK_MESSAGES"]) - theirs == set()


@pytest.mark.parametrize(
    ("env", "language"),
    [
        ({}, "en"),
        ({"LANG": "en_US.UTF-8", "LC_MESSAGES": "pt_BR.UTF-8"}, "pt_BR.UTF-8"),
        ({"LANG": "pt_BR.UTF-8", "LC_ALL": ""}, "pt_BR.UTF-8"),
        ({"LANG": "en_US.UTF-8", "LANGUAGE": "es:pt_BR:en"}, "pt_BR"),
        ({"LANG": "pt_BR.UTF-8", "LANGUAGE": "pt_BR", "LC_ALL": "C"}, "C"),
    ],
)
def test_the_locale_is_read_as_gettext_reads_it(env, language):
    assert locale_language(env) == language


@pytest.mark.parametrize(
    ("setting", "env", "header"),
    [
        ('language = "pt-BR"', {"LANG": "en_US.UTF-8"}, PORTUGUESE),
        ('language = "en"', {"LANG": "pt_BR.UTF-8"}, ENGLISH),
        ('language = "en"', {"GEARSHIFT_LANG": "pt-BR"}, PORTUGUESE),
        ("", {"LANG": "pt_BR.UTF-8"}, PORTUGUESE),
        ("", {"LANG": "pt_BR.UTF-8", "LC_ALL": "en_US.UTF-8"}, ENGLISH),
        ("", {"LANG": "en_US.UTF-8", "LC_ALL": "pt_PT.UTF-8"}, PORTUGUESE),
    ],
)
def test_the_variable_beats_the_setting_which_beats_the_locale(bench, setting, env, header):
    bench.config(setting)
    bench.env |= env
    listing = bench.cli("models", "CLAUDEAI").stdout
    assert listing.startswith(f"{header}: CLAUDEAI:{SONNET}")
    assert "tier=balanced" in listing


def test_help_and_usage_errors_follow_the_setting(bench):
    bench.config('language = "pt-BR"')
    shown = bench.cli("--help").stdout
    for words in (
        "Uso: gearshift [OPÇÕES]",
        "Opções:",
        "Comandos:",
        "Mostra esta mensagem e sai.",
        "Executa",
    ):
        assert words in shown
    assert "[obrigatório]" in bench.cli("tune", "--help").stdout
    assert "Erro: A opção '--nope' não existe." in bench.cli("run", "--nope", status=2).stderr


def test_commands_inherit_no_language_variable(bench):
    bench.config('language = "pt-BR"')
    bench.script(call("shell", command='echo "[$LANGUAGE$LANG$LC_ALL$LC_MESSAGES$GEARSHIFT_LANG]"'))
    bench.env["LC_CTYPE"] = "C.UTF-8"
    assert "Taxa de acerto do cache" in bench.cli("run", "Go.", "--yes").stderr
    assert "[]" in bench.requests[-1].last


def test_json_is_the_same_in_both_languages(bench):
    varying = {"session", "id"}

    def outputs(language):
        bench.config(f'language = "{language}"')
        bench.script(call("model", cmd="list"), use("no-such-model"))
        lines = bench.cli("run", "Go.", "--json", "--max-turns", "2", status=4).stdout.splitlines()
        events = [{k: v for k, v in json.loads(line).items() if isinstance(v, str)} for line in lines]
        return (
            [{k: v for k, v in event.items() if k not in varying} for event in events],
            bench.cli("models", "--json").stdout,
            bench.cli("doctor", "--json").stdout,
            bench.cli("run", "--json", "--nope", status=2).stdout,
        )

    english = outputs("en")
    assert "Stopped at the limit" in english[0][-1]["error"]
    assert outputs("pt-BR") == english


async def test_the_system_prompt_and_tools_are_the_same_in_both_languages(bench):
    bench.config(f'[tiers]\nfast-cheap = "WORK:unpriced"\nbalanced = "OPENAI:{GPT}"')
    for language in ("en", "pt-BR"):
        await bench.run(flags={"language": language})
    english, portuguese = (request.body for request in bench.requests)
    assert "price unknown" in json.dumps(english["system"])
    assert (portuguese["system"], portuguese["tools"]) == (english["system"], english["tools"])


async def test_sessions_in_one_process_each_speak_their_own_language(bench):
    bench.script(then=use(HAIKU))
    english, portuguese = await asyncio.gather(
        *(bench.run(flags={"language": language, "max_turns": 1}) for language in ("en", "pt-BR"))
    )
    assert english.error.startswith("Stopped at the limit")
    assert portuguese.error.startswith("Tarefa parada no limite")
    with pytest.raises(HandleError, match="não oferece"):
        await bench.run(model="CLAUDEAI:no-such-model", flags={"language": "pt-BR"})
    assert _(ENGLISH) == ENGLISH
