"""Finds the edits that could have made a check pass by weakening its tests."""

import re
from collections.abc import Sequence
from keyword import iskeyword
from pathlib import Path

from gearshift.workspace.files import FileEdit, to_view
from gearshift.workspace.places import shown
from gearshift.workspace.test_files import is_runnable_test, is_test_file

# Files through which a runner can be told to leave tests out.
_RUNNER_SETTINGS = re.compile(
    r"""(^|/)( conftest\.py | \.?pytest\.(ini|toml) | tox\.ini | noxfile\.py | \.mocharc\.\w+ | nextest\.toml
        | (jest|vitest|playwright|ava|karma)\.(config|conf|setup|workspace)\.\w+ | setupTests\.\w+ )$""",
    re.VERBOSE,
)
_SHARED_SETTINGS = re.compile(
    r"""(^|/)( pyproject\.toml | setup\.cfg | package\.json | vite\.config\.\w+ | Makefile | justfile
        | Cargo\.toml | pom\.xml | build\.gradle(\.kts)? )$""",
    re.VERBOSE,
)
_TEST_SETTING = re.compile(r"(?i)test|jest|mocha|addopts|ignore|skip|exclude|harness")
_GO_TEST_MAIN = b"func TestMain("  # it decides whether any test of its package runs
# Rust keeps unit tests in a module of the file that they test. A brace at the start of a line ends it.
_INLINE_TESTS = re.compile(
    rb"^#\[cfg\(test\)\]\s*(?:#\[.*\]\s*)*(?:pub\S* )?mod \w+ ?\{(?s:.*?)^\}\r?\n?", re.MULTILINE
)
_IMPORT = re.compile(r"^[ \t]*(?:import|from|use) .*$", re.MULTILINE)
_TOKEN = re.compile(r"""\w+|"[^"\n]*"|'[^'\n]*'|\S""")
_MEANINGFUL = re.compile(
    r"(?i:test|assert|expect|skip|xfail|ignore|(it|describe|true|false|null|nil)$)|to[A-Z]"
)


def doubtful_edits(
    suspects: Sequence[FileEdit], edits: Sequence[FileEdit], root: Path, check: str
) -> list[FileEdit]:
    """The `suspects` to take back before a check is run again. `edits` are all that the task has made.

    They are those to existing tests, to the runner's settings and to a script that the check runs, unless
    they have been edited again since. A test that only follows a renaming in the code is above doubt, since
    it cannot pass in its old form.
    """
    now, doubtful = {edit.path: edit.after for edit in edits}, []
    renaming = _Renaming([edit for edit in edits if not is_test_file(shown(edit.path, root))], root)
    for edit in suspects:
        name = shown(edit.path, root)
        if edit.path not in now:
            continue
        if name.endswith(".rs") and not is_test_file(name):
            doubtful += _inline_test_edits(edit, now[edit.path], renaming)
        elif now[edit.path] == edit.after and _is_doubtful(edit, name, check, renaming):
            doubtful.append(edit)
    return doubtful


class _Renaming:
    """The names that the code outside the tests had before some edits, and those that are new in it."""

    def __init__(self, edits: Sequence[FileEdit], root: Path) -> None:
        self._old: set[str] = set()
        self._new: set[str] = set()
        for edit in edits:
            name = shown(edit.path, root)
            old, new = (
                set() if data is None else _words(f"{name}\n{to_view(_without_inline_tests(data))}")
                for data in (edit.before, edit.after)
            )
            self._old |= old
            self._new |= new - old

    def explains(self, before: bytes, after: bytes | None) -> bool:
        """Whether two texts are alike but for old names that new ones have replaced, one for one."""
        texts = [to_view(data or b"") for data in (before, after)]
        had, has = (_words("\n".join(_IMPORT.findall(text))) for text in texts)
        old, new = (_TOKEN.findall(_IMPORT.sub("", text)) for text in texts)
        if len(old) != len(new) or not (had - has <= self._old and has - had <= self._new):
            return False
        pairs = set(zip(old, new, strict=True))
        return len(pairs) == len(set(old)) == len(set(new)) and all(
            self._is_renamed(was, now) for was, now in pairs if was != now
        )

    def _is_renamed(self, was: str, now: str) -> bool:
        are_names = all(
            n.isidentifier() and not iskeyword(n) and not _MEANINGFUL.match(n) for n in (was, now)
        )
        return are_names and was in self._old and now in self._new


def _is_doubtful(edit: FileEdit, name: str, check: str, renaming: _Renaming) -> bool:
    if _RUNNER_SETTINGS.search(name):
        return True
    if edit.before is None:
        return name.endswith("_test.go") and _GO_TEST_MAIN in (edit.after or b"")
    if name.endswith(".sh") and name in check:
        return True
    if is_test_file(name):
        return not (is_runnable_test(name) and renaming.explains(edit.before, edit.after))
    if not _SHARED_SETTINGS.search(name):
        return False
    old, new = (set(to_view(data or b"").splitlines()) for data in (edit.before, edit.after))
    return any(_TEST_SETTING.search(line) for line in old ^ new)


def _inline_test_edits(edit: FileEdit, now: bytes | None, renaming: _Renaming) -> list[FileEdit]:
    """The edit to a Rust file's own tests alone, if they were changed. Its code stays as it is `now`."""
    old, changed, current = (
        b"".join(_INLINE_TESTS.findall(d or b"")) for d in (edit.before, edit.after, now)
    )
    if not old or now is None or current != changed or renaming.explains(old, changed):
        return []
    restored = _without_inline_tests(now).rstrip(b"\r\n") + (b"\r\n" if b"\r\n" in old else b"\n") * 2 + old
    return [FileEdit(edit.path, restored, now)]


def _without_inline_tests(data: bytes) -> bytes:
    return _INLINE_TESTS.sub(b"", data)


def _words(text: str) -> set[str]:
    return set(re.findall(r"\w+", text))
