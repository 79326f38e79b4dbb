"""Which files belong to a project's tests, by the conventions of Python, JavaScript, Go, Rust and Java."""

import re

_RUNNABLE = re.compile(
    r"""(^|/)( test_[^/]*\.py | [^/]*_tests?\.(py|go|rs) | tests?\.(py|rs|[cm]?[jt]s)
        | [^/]*[._-](test|spec)\.[cm]?[jt]sx? | (Test[^/]*|[^/]*(Tests?|IT))\.(java|kt) )$
        | (^|/)tests/[^/]*\.rs$ | (^|/)(__tests__|test)/[^/]*\.[cm]?[jt]sx?$""",
    re.VERBOSE,
)
_SUPPORT = re.compile(
    r"""(^|/)(tests?|specs?|__tests__|__snapshots__|__mocks__|__fixtures__|testdata|fixtures)/
        | (^|/)conftest\.py$ | \.snap$""",
    re.VERBOSE | re.IGNORECASE,
)


def is_runnable_test(name: str) -> bool:
    """Whether a path, relative to the repository, is one that a test runner can be given."""
    return _RUNNABLE.search(name) is not None


def is_test_file(name: str) -> bool:
    """Whether a path is a test, or something that tests rest on: a fixture, a snapshot or a helper."""
    return is_runnable_test(name) or _SUPPORT.search(name) is not None
