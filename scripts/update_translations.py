"""Updates the Portuguese catalog from the source, compiles it, and prints what is left to translate.

Run it with `make translations`, fill in each empty `msgstr` of the .po file, and run it again.
"""

import ast
import sys
from collections.abc import Iterator
from io import BytesIO
from pathlib import Path

from babel.messages import Catalog
from babel.messages.mofile import write_mo
from babel.messages.pofile import read_po, write_po

PACKAGE = Path(__file__).resolve().parents[1] / "src" / "gearshift"
PO = PACKAGE / "locale" / "pt_BR" / "LC_MESSAGES" / "gearshift.po"
MO = PO.with_suffix(".mo")

MessageId = str | tuple[str, str]

# Those of click's own messages that our commands can show.
CLICK_MESSAGES: tuple[MessageId, ...] = (
    "Usage:",
    "Options",
    "Commands",
    "Positional arguments",
    "Show this message and exit.",
    "default: {default}",
    "Error: {message}",
    "Try '{command} {option}' for help.",
    "Invalid value: {message}",
    "Invalid value for {param_hint}: {message}",
    "Missing argument",
    "Missing command.",
    "Missing option",
    "No such command {name!r}.",
    "No such option {name!r}.",
    "Option {name!r} does not take a value.",
    "{value!r} is not a valid {number_type}.",
    "{value} is not in the range {range}.",
    "Shell completion is not supported for Bash versions older than 4.4.",
    "Couldn't detect Bash version, shell completion is not supported.",
    ("Did you mean {possibility}?", "(Did you mean one of: {possibilities}?)"),
    ("Got unexpected extra argument ({args})", "Got unexpected extra arguments ({args})"),
    ("Option {name!r} requires an argument.", "Option {name!r} requires {nargs} arguments."),
    ("{value!r} is not {choice}.", "{value!r} is not one of {choices}."),
)
# Click translates this word through a variable, so it is not marked in click's source.
_CLICK_REQUIRED = "required"
_FORMS = {"_": 1, "N_": 1, "ngettext": 2}
_NOTE = "# Translators:"
_ABOUT = """\
# Gearshift in Brazilian Portuguese. Model-translated; no native speaker has reviewed it.
# `make translations` updates this file from the source and compiles it.
#
# Never translated: field names, tiers, handles, `via` values, commands, flags, settings keys, keys to press,
# the roles first, top and cheap, policy names (auto, relay, manual) and effort levels.
# Kept in English: branch, commit, dashboard, fallback, handle, hook, login, prompt, relay, sandbox, schema,
# skill, snapshot, tier, token, worker, workspace.
# board = ranking, brief = enunciado, budget = orçamento, cap = teto, check = verificação, effort = esforço,
# gear = marcha, ledger = registro de custos, panel = painel, policy = política, provider = provedor,
# redo = refazer, settings = configurações, shift up = subir de marcha, store = banco de dados, task = tarefa,
# team = equipe, trial = ensaio, turn = turno, undo = desfazer, window = janela."""


class _Catalog(Catalog):
    """A catalog whose header has no dates, names or versions, so that it changes only with its messages."""

    num_plurals = 2  # Babel would add a third form, for millions

    @property
    def mime_headers(self) -> list[tuple[str, str]]:
        return [
            ("Project-Id-Version", "gearshift"),
            ("Language", "pt_BR"),
            ("MIME-Version", "1.0"),
            ("Content-Type", "text/plain; charset=utf-8"),
            ("Content-Transfer-Encoding", "8bit"),
            ("Plural-Forms", "nplurals=2; plural=(n != 1);"),  # "0 modelos", as Brazilians write it
        ]


def marked(folder: Path) -> Iterator[tuple[MessageId, list[str]]]:
    """Each marked message under a folder, with the note for translators on the line above it, if any.

    Babel's own extractor misses some calls inside f-strings before Python 3.12.
    """
    for path in sorted(folder.rglob("*.py")):
        source = path.read_text(encoding="utf-8")
        if "_(" not in source and "ngettext(" not in source:
            continue
        lines = source.split("\n")
        for node in ast.walk(ast.parse(source)):
            if isinstance(node, ast.Call) and isinstance(node.func, ast.Name) and node.func.id in _FORMS:
                count = _FORMS[node.func.id]
                forms = tuple(arg.value for arg in node.args[:count] if isinstance(arg, ast.Constant))
                if len(forms) == count:
                    above = lines[node.lineno - 2].strip()
                    notes = [above.removeprefix(_NOTE).strip()] * above.startswith(_NOTE)
                    yield forms if count > 1 else forms[0], notes


def stored() -> Catalog:
    """The catalog as it is in the .po file."""
    return read_po(BytesIO(PO.read_bytes()), abort_invalid=True)


def merged(old: Catalog) -> Catalog:
    """The messages in use, with the translations that `old` has for them."""
    catalog = _Catalog(locale="pt_BR", header_comment=_ABOUT, fuzzy=False)
    from_click = [(message_id, []) for message_id in (*CLICK_MESSAGES, _CLICK_REQUIRED)]
    for message_id, notes in [*marked(PACKAGE), *from_click]:
        known = old.get(message_id)
        message = catalog.add(message_id, auto_comments=notes)
        message.flags.clear()  # Babel takes "80% of" for a printf format
        if known and known.id == message_id:
            message.string, message.user_comments = known.string, known.user_comments
            message.flags |= known.flags & {"fuzzy"}
    return catalog


def untranslated(catalog: Catalog) -> list[MessageId]:
    """The messages whose translation is missing or marked as fuzzy."""
    return [
        message.id
        for message in catalog
        if message.id
        and (message.fuzzy or not message.string or (message.pluralizable and not all(message.string)))
    ]


def compiled(catalog: Catalog) -> tuple[bytes, bytes]:
    """The content of the .po and the .mo file."""
    po, mo = BytesIO(), BytesIO()
    write_po(po, catalog, width=110, no_location=True, sort_output=True)
    write_mo(mo, catalog)
    return po.getvalue().rstrip() + b"\n", mo.getvalue()


def main() -> int:
    """Write both files. The exit status is 1 while anything is left to translate."""
    catalog = merged(stored())
    for path, content in zip((PO, MO), compiled(catalog), strict=True):
        path.write_bytes(content)
    missing = untranslated(catalog)
    for message_id in missing:
        print(repr(message_id))
    print(f"{len(missing)} of {len(catalog)} messages are left to translate in {PO.name}.")
    return int(bool(missing))


if __name__ == "__main__":
    sys.exit(main())
