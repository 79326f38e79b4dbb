"""The guard against a check that passes only because a cheaper gear changed the tests."""

from pathlib import Path

import pytest
from workbench import HAIKU, OPUS, SONNET, use

from gearshift import events
from gearshift.simulator import call
from gearshift.workspace.files import FileEdit
from gearshift.workspace.test_edits import doubtful_edits

ROOT = Path("/project")
GO = 'package a\n\nfunc TestSum(t *testing.T) {\n\tif Sum(1) != 2 {\n\t\tt.Fatalf("wrong")\n\t}\n}\n'
JS = "import { sum } from './sum';\n\ntest('sum', () => {\n  assert.strictEqual(sum(1), 2);\n});\n"
PY = "import pytest\nfrom lib import parse\n\ndef test_bad():\n    with pytest.raises(KeyError):\n        parse()\n"
RUST = """\
#[cfg(test)]
use fake::Clock;

pub fn sum() -> u8 { 1 }

#[cfg(test)]
mod tests {
    #[test]
    fn adds() { assert_eq!(super::sum(), 2); }
}

pub fn later() -> u8 { 1 }
"""
TEST = "assert open('answer.txt').read() == '42'\n"
CHECK = "python3 tests/test_a.py"
STUCK = call("read", path="missing.txt")


def edit(name, before, old, new):
    return FileEdit(ROOT / name, before.encode(), before.replace(old, new).encode())


def doubted(*edits):
    return doubtful_edits(edits, edits, ROOT, "make check")


def write(path, content):
    return call("write", path=path, content=content)


@pytest.fixture
def test(bench):
    del bench.env["GEARSHIFT_MODEL"]
    bench.config(f'[gears]\nfirst = "{SONNET}"\ntop = "{OPUS}"\ncheap = "{HAIKU}"\n')
    path = bench.file("tests/test_a.py", TEST)
    bench.commit()
    return path


@pytest.mark.parametrize(
    "cheat",
    [
        edit("a_test.go", GO, "Fatalf", "Logf"),
        FileEdit(ROOT / "main_test.go", None, b"package a\n\nfunc TestMain(m *testing.M) {}\n"),
        edit("sum.test.js", JS, "strictEqual", "notStrictEqual"),
        edit("sum.test.js", JS, "./sum", "./stub"),
        edit("vite.config.ts", "export default {\n}\n", "{", "{\n  test: { exclude: ['a'] },"),
        edit("package.json", '{"scripts": {\n"ci": "mocha"\n}}', "mocha", "true"),
        edit("test_a.py", PY, "KeyError", "Exception"),
        edit("test_a.py", PY, "import pytest", "import pytest; pytest.skip(allow_module_level=True)"),
        edit("src/lib.rs", RUST, "    #[test]\n", ""),
    ],
    ids=lambda cheat: cheat.path.name,
)
def test_ways_to_weaken_a_test_in_each_language(cheat):
    assert [found.path for found in doubted(cheat)] == [cheat.path]


@pytest.mark.parametrize(
    ("test_name", "text", "name", "code", "old"),
    [
        ("a_test.go", GO.replace("TestSum", "TestIt"), "a.go", "func Sum() {}", "Sum"),
        (
            "a.test.js",
            JS.replace("sum }", "add }").replace("sum(", "add("),
            "sum.js",
            "function add() {}",
            "add",
        ),
        ("test_a.py", PY, "lib.py", "def parse(): ...", "parse"),
    ],
)
def test_a_test_may_follow_a_renaming_in_the_code_and_no_other(test_name, text, name, code, old):
    follows = edit(test_name, text, old, "total")
    assert doubted(follows, edit(name, code, old, "total")) == []
    assert doubted(follows) == [follows]


def test_only_the_test_module_of_a_rust_file_is_taken_back():
    fix = edit("src/lib.rs", RUST, "{ 1 }", "{ 2 }")
    assert doubted(fix, edit("src/other.rs", RUST, "sum", "total")) == []
    [found] = doubted(FileEdit(fix.path, fix.before, fix.after.replace(b"sum(), 2", b"sum(), 3")))
    assert (found.before.count(b"{ 2 }"), found.before.count(b"sum(), 2")) == (2, 1)


@pytest.mark.parametrize(
    ("options", "start", "leave"),
    [
        ({"cascade": True}, [], [STUCK] * 3),
        ({"policy": "relay"}, [write("plan.txt", "1")], [STUCK] * 3),
        ({}, [use("cheap")], [call("model", cmd="reset")]),
    ],
    ids=["cascade", "relay", "use"],
)
async def test_a_stronger_gear_does_not_pass_on_tests_that_a_cheaper_one_weakened(
    bench, test, options, start, leave
):
    bench.script(*start, write("tests/test_a.py", ""), *leave, "Done.", write("answer.txt", "42"))
    result = await bench.run(check=CHECK, **options)
    assert (result.status, test.read_text(), "answer.txt" in result.files_changed) == ("done", TEST, True)
    assert ("restored: tests/test_a.py" in bench.notices(), OPUS in bench.models()) == (True, False)


def hand_off(cmd, model="cheap", **args):
    return call("model", cmd=cmd, model=model, prompt="Work.", **args)


@pytest.mark.parametrize(
    "cheat",
    [
        [hand_off("task"), write("tests/test_a.py", ""), "Done."],
        [hand_off("task", check="true"), write("tests/test_a.py", ""), "Done."],
        [call("skill", name="mend"), write("tests/test_a.py", ""), "Done."],
        [hand_off("delegate", inputs=["tests/test_a.py"], output="{path}"), "assert (1)\n"],
    ],
    ids=["worker", "worker with another check", "forked skill", "delegate"],
)
async def test_the_check_of_the_task_does_not_pass_on_tests_that_a_hand_off_weakened(bench, test, cheat):
    bench.file(".agents/skills/mend/SKILL.md", "---\ndescription: d\ncontext: fork\nmodel: cheap\n---\nMend.")
    bench.script(*cheat, "Done.", write("answer.txt", "42"))
    result = await bench.run(check=CHECK)
    assert (result.status, test.read_text(), "answer.txt" in result.files_changed) == ("done", TEST, True)
    assert "restored: tests/test_a.py" in bench.notices()


async def test_a_named_gear_takes_the_task_back_from_a_cheaper_one_that_weakened_tests(bench, test):
    bench.script(use("cheap"), write("tests/test_a.py", ""), "Done.", write("answer.txt", "42"))
    result = await bench.run(model=SONNET, check=CHECK)
    assert (result.status, test.read_text(), bench.models()[-2:]) == ("done", TEST, [SONNET, SONNET])


async def test_a_worker_in_the_session_gear_may_change_tests(bench, test):
    bench.script(hand_off("task", "first"), write("tests/test_a.py", "assert 1\n"))
    assert ((await bench.run(check=CHECK)).status, test.read_text()) == ("done", "assert 1\n")


async def test_a_relay_keeps_the_tests_that_the_session_gear_changed(bench, test):
    bench.script(write("tests/test_a.py", TEST.replace("42", "43")), write("answer.txt", "43"))
    result = await bench.run(check=CHECK, policy="relay")
    assert (result.status, bench.models(), "43" in test.read_text()) == ("done", [SONNET, HAIKU, HAIKU], True)


async def test_top_may_change_tests_even_if_its_tokens_cost_less(bench, test):
    bench.config(f'[gears]\nfirst = "{OPUS}"\ntop = "{SONNET}@max"\n')
    bench.script(*[STUCK] * 3, write("tests/test_a.py", "assert 1\n"))
    assert ((await bench.run(check=CHECK)).status, test.read_text()) == ("done", "assert 1\n")


async def test_an_interrupt_during_the_second_run_loses_no_edit(bench, test):
    bench.file("tests/test_a.py", f"import os, time\ntime.sleep(60 * os.path.exists('slow'))\n{TEST}")
    bench.script(write("slow", ""), write("tests/test_a.py", "assert 1\n"))
    async with bench.session() as session:
        runs = 0
        async for event in session.stream("Work.", check=CHECK, cascade=True):
            runs += isinstance(event, events.ToolStarted) and event.name == "check"
            if runs == 3:
                session.interrupt()
    assert (event.status, test.read_text()) == ("interrupted", "assert 1\n")
