import shutil

import pytest

from gearshift.agent.team.inputs import Inputs
from gearshift.errors import ToolError


@pytest.fixture(params=["rg", "git"])
def searching(request, toolbench, tmp_path):
    """Makes benches whose PATH has only one of the two programs."""
    program = shutil.which(request.param) or pytest.skip(f"{request.param} is not installed")
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin" / request.param).symlink_to(program)
    return lambda **options: toolbench(env={"PATH": str(tmp_path / "bin")}, **options)


@pytest.fixture
def b(searching):
    b = searching(deny=["read(private/*)"])
    b.file(".gitignore", "build/\n*.log\n")
    for name in ("a.py", "src/b.py", "src/deep/c.ts", ".github/ci.yml", "build/d.py", "src/e.log"):
        b.file(name, "first\nthe needle\n")
    for name in (".env", "src/server.pem", "private/f.py", "../outside.py"):
        b.file(name, "the needle, in secret\n")
    b.file("empty.txt")
    (b.root / "link.py").symlink_to("../outside.py")
    return b


@pytest.mark.parametrize("repository", [True, False])
async def test_matches_are_sorted_and_leave_out_what_is_ignored_or_unreadable(b, repository):
    if not repository:
        shutil.rmtree(b.root / ".git")
    found = await b.ok("search", pattern=r"ne+\w+e\b")
    assert found == "\n".join(
        f"{n}\n2:the needle" for n in (".github/ci.yml", "a.py", "src/b.py", "src/deep/c.ts")
    )


@pytest.mark.parametrize(
    ("args", "names"),
    [
        ({}, ".github/ci.yml .gitignore a.py empty.txt src/b.py src/deep/c.ts"),
        ({"glob": "*.py"}, "a.py src/b.py"),
        ({"glob": "**/*.{py,ts}"}, "a.py src/b.py src/deep/c.ts"),
        ({"glob": "src/*"}, "src/b.py"),
        ({"glob": "src/**"}, "src/b.py src/deep/c.ts"),
        ({"glob": "!*.py", "path": "src"}, "src/deep/c.ts"),
        ({"glob": "*.log"}, "No matches."),
        ({"path": "build"}, "build/d.py"),
    ],
)
async def test_without_a_pattern_it_lists_files(b, args, names):
    assert (await b.ok("search", **args)).split() == names.split()


async def test_in_a_subfolder_the_ignore_files_above_still_apply(b, searching):
    assert await searching(at="src").ok("search") == "b.py\ndeep/c.ts"


async def test_one_file_is_searched_even_if_ignored_but_not_if_unreadable(b):
    assert await b.ok("search", pattern="needle", path="src/e.log") == "2:the needle"
    assert "approval" in await b.fails("search", pattern="needle", path=".env")
    assert "approval" in await b.fails("search", pattern="needle", path="link.py")
    assert "deny rule" in await b.fails("search", pattern="needle", path="private")


async def test_patterns_and_paths_are_never_options(b):
    b.file("-rf/x [1].txt", "use --pre=touch here\ncall f(x\r\n")
    assert await b.ok("search", pattern="--pre=touch", path="-rf") == "-rf/x [1].txt\n1:use --pre=touch here"
    assert (await b.ok("search", pattern="f(x", path="-rf/x [1].txt")).startswith(
        "2:call f(x\n[not a valid regex"
    )


async def test_a_long_line_is_shown_around_its_match_with_keys_masked(b):
    b.file("min.js", "a" * 100_000 + b.key + "." * 80 + "plum" + "z" * 100_000)
    text = await b.ok("search", pattern="plum")
    assert ("plum" in text, len(text) < 400, b.key[-8:] in text) == (True, True, False)


async def test_a_flood_of_matches_is_stopped(b):
    b.file("many.txt", "hit\n" * 300_000)
    result = await b.call("search", pattern="hit")
    assert result.text.endswith("[stopped here; narrow it to see the rest]")
    assert b.outputs.get(result.output).count(b":hit") == 2000


async def test_a_folder_outside_is_searched_once_approved_but_not_its_secrets(searching):
    b = searching(answers=["once"])
    b.file("../other/a.txt", "plum")
    b.file("../other/.env", "plum")
    assert await b.ok("search", pattern="plum", path="../other") == f"{b.top}/other/a.txt\n1:plum"


async def gather(b, *patterns):
    inputs = Inputs(b.context, patterns)
    for access in inputs.access():
        await b.permissions.require(access)
    return inputs, await inputs.names()


async def test_a_delegates_inputs_are_paths_globs_and_outputs(b):
    b.outputs.keep(b"kept")
    inputs, names = await gather(b, "*.py", "src/**/*.ts", "output:1", "a.py", "build/*.py", "src")
    assert names == ["a.py", "src/deep/c.ts", "output:1", "build/d.py", "src/b.py"]
    assert [await inputs.load(name) for name in names[1:3]] == ["first\nthe needle\n", "kept"]
    assert [inputs.size(name) for name in names[1:3]] == [17, 4]


async def test_a_glob_for_inputs_finds_logs_although_git_ignores_them(b):
    assert (await gather(b, "src/*.log"))[1] == ["src/e.log"]


@pytest.mark.parametrize(
    ("pattern", "problem"),
    [
        ("*.rs", "No file"),
        (".env", "approval"),
        ("private/*", "deny"),
        (".e*", "No file"),
    ],
)
async def test_inputs_that_cannot_be_given_are_errors(b, pattern, problem):
    with pytest.raises(ToolError, match=problem):
        await gather(b, pattern)


async def test_binary_files_are_skipped_unless_named(b):
    b.file("core.log.txt", b"\0\nplum\n")
    assert await b.ok("search", pattern="plum") == "No matches."
    assert await b.ok("search", pattern="plum", path="core.log.txt") == "2:plum"


async def test_a_folder_of_repositories_is_searched_whole(b):
    shutil.copytree(b.root / ".git", b.root / "inner/.git")
    b.file("inner/a.txt", "plum")
    assert await b.ok("search", pattern="plum") == "inner/a.txt\n1:plum"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be"])
@pytest.mark.parametrize("pattern", ["^import os$", r"^\w+ [[:alpha:]]{2}$", "(?i)^AÇÃO$"])
async def test_a_file_is_searched_the_same_however_it_was_saved(b, encoding, pattern):
    b.file("w.py", ("\ufeff" * (encoding == "utf-16-be") + "import os\r\nação\r\n").encode(encoding))
    line = "2:ação" if "Ç" in pattern else "1:import os"
    assert await b.ok("search", pattern=pattern) == f"w.py\n{line}"
    assert await b.ok("search", pattern=pattern, path="w.py") == line


async def test_context_lines_are_shown_once_and_marked(b):
    b.file("n.txt", "a\n7:7:b\nplum\nplum\n\nc\nd\ne\nplum")
    found = await b.ok("search", pattern="plum", context=1, glob="*.{txt,md}")
    assert found == "n.txt\n2-7:7:b\n3:plum\n4:plum\n5-\n8-e\n9:plum"


async def test_a_glob_that_would_take_too_long_is_declined(b):
    assert "wildcards" in await b.fails("search", glob="*a" * 30)
    assert "glob cannot be used" in await b.fails("search", glob="{a,b}" * 30)


@pytest.mark.parametrize(
    "glob", ["app/[id]/*", "**/[id]/page.tsx", "app/*/[pq]age.tsx", "{root}/app/**/*.tsx"]
)
async def test_a_glob_may_be_absolute_or_name_a_folder_with_brackets(b, glob):
    b.file("app/[id]/page.tsx", "x")
    assert await b.ok("search", glob=glob.format(root=b.root)) == "app/[id]/page.tsx"
