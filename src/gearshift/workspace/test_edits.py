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
    r"(^|/)(conftest\.py|\.?pytest\.(ini|toml)|tox\.ini|\.mocharc\.\w+|(jest|vitest|playwright)\.config\.\w+)$"
)
_SHARED_SETTINGS = ("pyproject.toml", "setup.cfg", "package.json", "Makefile", "Cargo.toml", "pom.xml")
_TEST_SETTING = re.compile(r"(?i)test|addopts|ignore|skip|exclude")
_INLINE_TESTS = "#[cfg(test)]"  # Rust keeps unit tests at the end of the file that they test
_IMPORT = re.compile(r"^\s*(import|from|use) .*$", re.MULTILINE)
_TOKEN = re.compile(r"""\w+|"[^"\n]*"|'[^'\n]*'|\S""")
_MEANINGFUL = re.compile(
    r"(?i)^(test|assert|expect|to[A-Z]|skip|xfail|ignore|(it|describe|true|false|null|nil)$)"
)


def doubtful_edits(edits: Sequence[FileEdit], root: Path, check: str) -> list[FileEdit]:
    """The edits to take back before a check is run again.

    They are those to existing tests, to the runner's settings and to a script that the check runs. A test
    that only follows a renaming is above doubt, since it cannot pass in its old form.
    """
    doubtful = []
    for edit in edits:
        name = shown(edit.path, root)
        if _RUNNER_SETTINGS.search(name) or (name.endswith(".sh") and edit.before and name in check):
            doubtful.append(edit)
        elif edit.before is None:
            continue
        elif is_test_file(name):
            if not (is_runnable_test(name) and _only_renames(edit.before, edit.after)):
                doubtful.append(edit)
        elif edit.path.name in _SHARED_SETTINGS and _changes_test_settings(edit.before, edit.after):
            doubtful.append(edit)
        elif name.endswith(".rs") and (restored := _with_old_inline_tests(edit)):
            doubtful.append(restored)
    return doubtful


def _only_renames(before: bytes, after: bytes | None) -> bool:
    """Whether two texts are alike but for their imports, and names that are replaced one for one."""
    old, new = (_TOKEN.findall(_IMPORT.sub("", to_view(data or b""))) for data in (before, after))
    if len(old) != len(new):
        return False
    pairs = set(zip(old, new, strict=True))
    renamed = [name for pair in pairs if pair[0] != pair[1] for name in pair]
    one_for_one = len(pairs) == len(set(old)) == len(set(new))
    return one_for_one and all(
        name.isidentifier() and not iskeyword(name) and not _MEANINGFUL.match(name) for name in renamed
    )


def _changes_test_settings(before: bytes, after: bytes | None) -> bool:
    old, new = (set(to_view(data or b"").splitlines()) for data in (before, after))
    return any(_TEST_SETTING.search(line) for line in old ^ new)


def _with_old_inline_tests(edit: FileEdit) -> FileEdit | None:
    """The edit to a Rust file's own tests alone, if they were changed."""
    marker = _INLINE_TESTS.encode()
    _code, found, old_tests = (edit.before or b"").partition(marker)
    code, _found, new_tests = (edit.after or b"").partition(marker)
    if not found or edit.after is None or _only_renames(old_tests, new_tests):
        return None
    return FileEdit(edit.path, code + marker + old_tests, edit.after)
