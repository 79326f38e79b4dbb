import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gearshift.errors import ToolError
from gearshift.workspace.permissions.access import ShellAccess


async def verdict(b, command):
    b.permissions.denied.clear()
    try:
        await b.permissions.require(ShellAccess(command))
    except ToolError:
        return "asks" if b.permissions.denied else "denied"
    return "runs"


async def others_than(expected, b, commands):
    return {command: found for command in commands if (found := await verdict(b, command)) != expected}


@pytest.fixture
def toolbench(toolbench):
    b = toolbench()
    for name in ("a.txt", "src/b.py", "f/<a1>", "secrets/k.txt", "odd/--pre=touch", "odd/z", "../outside"):
        b.file(name, "text\n")
    b.file(".env", "hunter2\n")
    (b.root / "link").symlink_to("../outside")
    return toolbench


READ_ONLY = [
    *("ls -a", "ls -la src && cat a.txt | wc -l; pwd", "ls\nls", "ls \\\n  -l", "(ls) || echo no", "ls # rm"),
    *("cat 'f/<a1>' #xxx", 'cat "a.txt" src/*.py', "head -n 5 a.txt", "tail -20 a.txt", "cat < a.txt"),
    *("ls 2>/dev/null", "ls 2>&1 >/dev/null src", "ls; echo $?", "echo '$(rm x)' \"a;b\" /etc/passwd"),
    *(
        "grep -n '/api/.*$' a.txt",
        'grep "x$" a.txt',
        "grep -rn x src",
        "rg -g '*.py' x src",
        "cut -d / -f 1 a.txt",
    ),
    *("sed -n 1,20p a.txt", "find . -name '*.py' -not -path './x/*'", "sort -u a.txt | uniq -c"),
    *("git status --short", "git log --oneline -5", "git --no-pager diff HEAD~1 -- src", "git branch -a"),
    *("cd src && cat b.py ../a.txt", "git show HEAD:a.txt", "git log --format='%h %s' @{u}"),
]
ASKING = [
    *("ls && touch m", "ls; touch m", "ls | touch m", "ls\ntouch m", "ls $(touch m)", "ls `touch m`"),
    *("ls & touch m", "ls <(touch m)", 'ls "$(touch m)"', "ls ${x:-`touch m`}", "ls '", "ls )", "if ls"),
    *("ls > m", "ls >> m", "ls &> m", "ls >& m", "> m", "{ ls; } > m", "cat <<E\n`touch m`\nE", "cat <> m"),
    *("ls\n\\\ntouch m", "ls\n\\touch m", "ls \\ #; touch m", "ls a\\\n#; touch m", "ls\r#; touch m"),
    *(
        "PATH=. ls",
        "PATH=.; ls",
        "export A=1",
        "./ls",
        "l?",
        "ls() { touch m; }; ls",
        "((x=1))",
        "echo $((1))",
    ),
    *(
        "cat .env",
        "cat .e*",
        "cat .e''nv",
        "cat .{env,x}",
        "cat .en[v]",
        "cat $HOME/x",
        "cat ~/x",
        "cat ~root/x",
    ),
    *("cat ../outside", "cat link", "cat < .env", "cat >/dev/null .env", "cat <&- .env", "cd .. && ls", "cd"),
    *("cat .en\\\nv", "cat $'.env'", 'cat $".env"', "git show HEAD:.env", "cd src; cat ../../outside"),
    *("grep -r x .", "grep -r x", "rg x", "grep -e x .env", "grep -f .env a.txt", "diff . src", "ls .*/x"),
    *("find . -exec touch m ;", "find . -delete", "find . -fprint m", "find / -name x", "find -L ."),
    *("sort -o m a.txt", "sort -ro m a.txt", "sort --out=m a.txt", "uniq a.txt m", "uniq >/dev/null a.txt m"),
    *(
        "sed -i d a.txt",
        "sed -n 'w m' a.txt",
        "sed -n '1e ls' a.txt",
        "rg --pre sh x src",
        "cd odd && rg x *",
    ),
    *(
        "git diff --output=m",
        "git log -U --output=m",
        "git diff --ext-diff",
        "git show --textconv",
        "git push",
    ),
    *("git -c core.pager=x log", "git branch new", "git branch -D main", "git log --format=%GG", "git stash"),
    *("tail -f a.txt", "test -v 'a[$(touch m)]'", "env", "xargs touch", "file -C", "'git log'"),
]


async def test_plain_reading_commands_need_no_question(b):
    assert await others_than("runs", b, READ_ONLY) == {}


async def test_anything_else_asks(b):
    assert await others_than("asks", b, ASKING) == {}


async def test_the_suggested_rules_grant_the_call(toolbench, b):
    for command in ASKING:
        await verdict(b, command)
        (denial,) = b.permissions.denied
        assert await verdict(toolbench(allow=denial.rules), command) == "runs", denial


async def test_suggested_rules_are_narrow(b):
    await verdict(b, "ls && pytest -q src | tail -3; rm -f *.pyc")
    assert b.permissions.denied[0].rules == ("shell(pytest *)", "shell(rm -f [*].pyc)")


async def test_an_allow_rule_covers_its_own_command_and_no_more(toolbench):
    b = toolbench(allow=["shell(pytest *)", "shell(make test)", "shell(cat *)"])
    allowed = [
        "pytest",
        "pytest -k 'a or b' src/b.py::t",
        "make  'test' && pytest 2>&1 | tail",
        "cd src && pytest",
    ]
    assert await others_than("runs", b, allowed) == {}
    more = ["pytest; touch m", "pytest $(touch m)", "pytest > m", "pytests", "make test clean", "A=1 pytest"]
    more += ["pytest --basetemp=../x", "pytest -c../outside", "cat .env", "cat -u .env"]
    assert await others_than("asks", b, more) == {}


async def test_git_asks_where_the_folder_could_choose_a_program(b):
    b.file("bare/HEAD", "ref: refs/heads/main\n")
    assert await verdict(b, "cd bare && git status") == "asks"
    b.file(".git/config", "[core]\n\tfsmonitor = touch m\n")
    assert await verdict(b, "git status") == "asks"


async def test_a_denied_command_is_found_wherever_it_hides(toolbench):
    b = toolbench(yes=True, allow=["shell(*)"], deny=["shell(git push *)"])
    hidden = [
        *(
            "git push",
            "ls && git push -f",
            "ls | git push",
            "echo $(git push)",
            'echo "`git push`"',
            "(git push)",
        ),
        *(
            "/usr/bin/git push",
            "GIT push",
            "g'i't  \"push\"",
            "\\git push",
            "A=1 git push",
            "git -C . -p push",
        ),
        *("env A=1 git push", "sudo -u me git push", "nohup time nice -n 1 git push &", "timeout 5 git push"),
        *("echo x | xargs -n 1 git push", "find . -exec git push ';'", "command git push", "uv run git push"),
        *(
            "sh -c 'git push'",
            "bash -o pipefail -lc \"sh -c 'ls; git push'\"",
            "eval git push",
            "git >m push",
        ),
        *(
            "if true; then git push; fi",
            "f() { git push; }",
            "cat <<E\n$(git push)\nE",
            "trap 'git push' EXIT",
        ),
        *("sudo sh -c 'git push'", "git push $REMOTE", "cat <(git push)", "watch 'git push'"),
    ]
    assert await others_than("denied", b, hidden) == {}
    unclear = [
        *("$G push", "git $P", "git pu$S", "git {push,x}", 'eval "$X"', 'sh -c "$X"', "echo git push | sh"),
        "cat <<<$\ngit push",
        *("echo push | xargs git", "git 'push", "ls\n\\git push", "cat <<E\n`git push`\nE", "gi? push"),
        *("env -S 'A=1 git push'", "bash <<E\ngit push\nE", "sudo $X", "source <(echo git push)", "git pus?"),
    ]
    assert await others_than("asks", b, unclear) == {}
    harmless = [
        *("git status", "echo git push", "git commit -m 'git push'", 'git commit -m "$(date)"', "git pushy"),
        *(
            "for f in *; do wc $f; done",
            "cat > m <<'E'\ngit push `x`\nE",
            "sh build.sh $X",
            "ls | xargs wc -l",
        ),
        *('timeout 5 pytest "$X"', 'env A="$B" pytest', "source .venv/bin/activate", "find . -exec wc {} +"),
    ]
    assert await others_than("runs", b, harmless) == {}


async def test_path_rules_hold_through_commands(toolbench):
    b = toolbench(yes=True, deny=["read(secrets/*)", "write(src/*)"])
    plain = [
        *("cat secrets/k.txt", "cat s*/k*", "cd secrets && cat k.txt", "python3 x.py --in=secrets/k.txt"),
        *(
            "cat < secrets/k.txt",
            "sh -c 'cat secrets/k.txt'",
            "cp -r secrets m",
            "git show HEAD:secrets/k.txt",
        ),
        *(
            "for f in secrets/*; do cat $f; done",
            "echo secrets/k.txt | xargs cat",
            "cd src; cat ../secrets/k.txt",
        ),
        "mkdir n && cd n && cat ../secrets/k.txt",
        *("echo x > src/b.py", "rm -r src", "sed -i d src/b.py", "ls | tee src/new", "cp a.txt src/b.py"),
    ]
    assert await others_than("denied", b, plain) == {}
    unclear = ["grep -r x .", "rg x", "tar cf m .", "cat $F", "find . -exec cat {} +", "cd $D; cat k.txt"]
    assert await others_than("asks", b, unclear) == {}
    harmless = [
        "grep -r secrets src",
        "cat src/b.py > m",
        "cp src/b.py m",
        "echo secrets",
        "pytest $X",
        "ls *.txt",
    ]
    assert await others_than("runs", b, harmless) == {}


async def test_under_yes_a_person_is_still_asked_about_what_may_be_denied(toolbench):
    b = toolbench(yes=True, deny=["shell(rm *)"], answers=["once"])
    assert await b.ok("shell", command="X=echo; $X hi") == "hi"
    assert len(b.questions) == 1


async def test_very_long_and_deep_lines_get_a_verdict(toolbench):
    b = toolbench(deny=["shell(rm *)", "read(secrets/*)"])
    assert await verdict(b, " && ".join(["ls"] * 1500)) == "runs"
    assert await verdict(b, "echo " + "$(" * 300 + "ls" + ")" * 300) == "asks"
    assert await verdict(b, "sudo " * 3000 + "ls") == "asks"
    assert await verdict(b, "tool " + "a/" * 20_000) == "asks"


PIECES = [
    *("ls", "echo", "cat", "touch m", "touch m", ".env", "a.txt", " ", " ", " ", "\n", ";", "&&", "|", "&"),
    *(
        "'",
        '"',
        "\\",
        "\\\n",
        "#",
        "`",
        "$(",
        "(",
        ")",
        "{",
        "}",
        "$",
        ">",
        "<",
        "m",
        "*",
        "!",
        "=",
        "<<E",
        "E",
    ),
]
LINES = st.tuples(
    st.sampled_from(["ls ", "echo ", "cat "]), st.lists(st.sampled_from(PIECES), max_size=7)
).map(lambda parts: parts[0] + "".join(parts[1]))


@settings(max_examples=300)
@given(LINES, st.sampled_from(["", "touch m", ";touch m", " .env"]))
async def test_what_runs_unasked_changes_nothing_and_shows_no_secret_in_real_bash(b, start, end):
    before = set(b.root.iterdir())
    result = await b.call("shell", command=start + end)
    assert "hunter2" not in result.text
    assert set(b.root.iterdir()) == before


@pytest.fixture
def denying(toolbench):
    return toolbench(yes=True, deny=["shell(touch *)"])


@settings(max_examples=300)
@given(LINES, st.sampled_from(["touch made", ";touch made", "touch made)", "touch made`"]))
async def test_a_denied_command_never_runs_in_real_bash(denying, start, end):
    await denying.call("shell", command=start + end, timeout=5)
    made = denying.root / "made"
    assert not made.exists() or ">" in start
    made.unlink(missing_ok=True)
