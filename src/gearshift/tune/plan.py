"""What the user asked `gearshift tune` to do."""

import hashlib
import posixpath
import re
import shlex
from collections.abc import Iterable, Sequence
from decimal import Decimal

from msgspec import Struct
from wcmatch import glob

from gearshift.events import to_json
from gearshift.workspace.test_files import is_runnable_test, is_test_file

_PLACEHOLDER = re.compile(r"\{(tests|test_folders|test_names)\}")
_GLOB_FLAGS = glob.GLOBSTAR | glob.BRACE | glob.DOTGLOB | glob.MATCHBASE | glob.NEGATE


class Judge(Struct, frozen=True):
    """How a task is judged.

    `check` must pass within `seconds`, after `setup` if there is one. `globs` replace the conventions that
    tell tests from other files. `shared` are untracked paths that each copy needs, beside its dependencies.
    """

    check: str
    setup: str | None = None
    globs: tuple[str, ...] = ()
    shared: tuple[str, ...] = ()
    seconds: float = 300

    def is_test(self, name: str) -> bool:
        """Whether a path, relative to the repository, is a test or something that tests rest on."""
        return glob.globmatch(name, self.globs, flags=_GLOB_FLAGS) if self.globs else is_test_file(name)

    def runnable(self, tests: Sequence[str]) -> list[str]:
        """The tests that a runner takes. If globs name tests of no known kind, that is all of them."""
        return list(filter(is_runnable_test, tests)) or (list(tests) if self.globs else [])

    @property
    def names_tests(self) -> bool:
        """Whether the check runs only the commit's own tests."""
        return _PLACEHOLDER.search(self.check) is not None

    def command(self, tests: Sequence[str]) -> str:
        """The check for these test files, which are relative to the working folder."""
        words = {
            "{tests}": tests,
            "{test_folders}": [f"./{posixpath.dirname(test)}" for test in tests],
            "{test_names}": [posixpath.splitext(posixpath.basename(test))[0] for test in tests],
        }
        return _PLACEHOLDER.sub(lambda found: _operands(words[found[0]]), self.check)


class TunePlan(Struct, frozen=True, kw_only=True):
    """One run. With no `budget` it is a dry run, which calls no model. `seconds` limits each trial."""

    judge: Judge
    gears: tuple[str, ...] = ()
    tasks: int = 40
    budget: Decimal | None = None
    jobs: int = 4
    seconds: float = 3600
    write_briefs: bool = False
    fresh: bool = False


def fingerprint(*parts: object) -> str:
    """A short name for these values, which changes if any of them does."""
    return hashlib.sha256(to_json(parts).encode()).hexdigest()[:24]


def _operands(words: Iterable[str]) -> str:
    """Words for a command line, each once, which neither the shell nor the program reads as anything else."""
    return shlex.join(f"./{word}" if word.startswith("-") else word for word in dict.fromkeys(words))
