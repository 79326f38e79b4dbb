"""Which commits make tasks, what their briefs say, and what the user is told when there is none."""

import shlex
import shutil

import pytest
from hypothesis import given
from hypothesis import strategies as st
from tune.project import CHECK

from gearshift.display.tune import report_text
from gearshift.errors import UsageError
from gearshift.tune.plan import Judge

NAMED = "for t in {tests}; do sh -e $t || exit 1; done"


def commits(report):
    return [task.commit.hash for task in report.found.tasks]


async def test_only_commits_whose_tests_need_their_change_are_tasks(project, bench):
    first = project.feature("one")
    project.commit("Document", {"README": "Hello.\n"})
    project.commit("Test more", {"tests/test_more.py": "true\n"})
    project.commit("Tidy", {"lib/start": "yes.\n", "tests/test_tidy.py": "true\n"})
    project.commit("Break", {"lib/start": "yes!\n", "tests/test_broken.py": "false\n"})
    project.commit("Vendor", {"lib/big": "x\n" * 1001, "tests/test_big.py": "test -e lib/big\n"})
    project.commit("Add data", {"lib/start": "yes?\n", "tests/fixtures/data": "1\n"})
    bench.git("switch", "-qc", "side")
    second = project.feature("two")
    bench.git("switch", "-q", "-")
    bench.git("merge", "-q", "--no-ff", "-m", "Merge", "side")
    report = await project.tune(judge=Judge(NAMED))
    assert set(commits(report)) == {first, second}
    reasons = "merge no_parent no_tests only_tests passes_before fails oversized no_runnable_tests"
    assert report.found.dropped == dict.fromkeys(reasons.split(), 1)
    assert "2 tasks from 10 commits" in report_text(report)
    assert [quote.trials for quote in report.quotes] == [2, 2]
    assert bench.requests == []


async def test_the_search_stops_at_the_number_wanted(project):
    latest = [project.feature(name) for name in ("one", "two")][-1]
    assert commits(await project.tune(tasks=1)) == [latest]


async def test_a_flaky_commit_is_dropped(project, bench):
    steady = project.feature("steady")
    # Copies are numbered as they are made, so this passes on the commit only the first time.
    test = "test -e lib/flaky && grep -Eq '/1/copy/' /proc/self/mountinfo\n"
    project.commit("Flake", {"lib/flaky": "yes\n", "tests/test_flaky.py": test})
    report = await project.tune(jobs=1)
    assert (commits(report), report.found.dropped["flaky"]) == ([steady], 1)


async def test_globs_and_a_working_folder_choose_the_tests(project):
    mine = project.commit("Mine", {"app/lib": "yes\n", "app/checks/a b.sh": "grep -q yes lib\n"})
    project.commit("Theirs", {"other/lib": "yes\n", "other/checks/c.sh": "grep -q yes lib\n"})
    report = await project.tune(judge=Judge("sh -e {tests}", globs=("**/checks/*",)), folder="app")
    assert [(task.commit.hash, task.check) for task in report.found.tasks] == [
        (mine, "sh -e 'checks/a b.sh'")
    ]


async def test_a_dependency_that_points_at_the_checkout_gets_the_copy(project, bench):
    bench.file(".git/info/exclude", "node_modules\ngenerated\nbuild\n")
    task = project.commit("Add", {"lib/one": "yes\n", "tests/test_one.py": "sh node_modules/run\n"})
    bench.file("node_modules/run", f"test -e {bench.work}/lib/one && test -e generated && ! test -e build\n")
    for name in ("generated", "build/old"):
        bench.file(name, "1\n")
    assert commits(await project.tune(judge=Judge(CHECK, shared=("generated",)))) == [task]
    with pytest.raises(UsageError, match="would show trials the later commits"):
        await project.tune(judge=Judge(CHECK, shared=("lib",)))


@pytest.mark.parametrize(
    "release",
    [
        "node_modules/@acme/my-lib",
        "node_modules/.pnpm/@acme+my-lib@2.0.0/node_modules/@acme/my-lib",
        ".venv/lib/python3.12/site-packages/my_lib",
    ],
)
async def test_a_release_of_the_project_among_its_dependencies_is_warned_of(project, bench, release):
    bench.file(".git/info/exclude", "node_modules\n.venv\n")
    manifests = {"package.json": '{"name": "@acme/my-lib"}', "pyproject.toml": 'project.name = "My-Lib"'}
    project.commit("Name", manifests)
    project.feature("one")
    bench.file(".venv/pyvenv.cfg", "")
    (bench.work / release).parent.mkdir(parents=True)
    (bench.work / release).symlink_to(bench.work / "lib")
    await project.tune()
    assert bench.notices() == ""
    (bench.work / release).unlink()
    bench.file(f"{release}/one", "yes\n")
    await project.tune()
    assert f"Trials can read {release}, a release" in bench.notices()


async def test_the_brief_has_the_message_and_the_new_names_but_not_the_solution(project):
    project.commit("Old", {"calc.py": "def total(items):\n    return sum(items)\n"})
    source = (
        "def total(items):\n    return sum(items)\n"
        "def mean_of(items, skip_none=False):\n"
        '    """The usual middle."""\n'
        "    _secret_helper = total(items)  # remark\n"
        "    raise ValueError('no items were given')\n"
    )
    test = "grep -q mean_of calc.py\n: usual total items skip_none rounding 'no items were given'  # remark\n"
    files = {"calc.py": source, "rounding.py": "\n", "tests/test_mean.py": test}
    project.commit("Add a mean\n\nIt helps.\n\nSigned-off-by: Test <test@example.invalid>", files)
    [task] = (await project.tune()).found.tasks
    assert task.brief.request == "Add a mean\n\nIt helps."
    assert task.brief.names == (
        "rounding.py (a new file)",
        "mean_of (in calc.py)",
        "skip_none (in calc.py)",
        '"no items were given"',
    )


@pytest.mark.parametrize(
    ("judge", "cause"),
    [
        (Judge("sleep 30", seconds=0.2), "did not end within 0.2 s"),
        (
            Judge("echo 'No module named pytest'; false"),
            "(?s)fails on the commits themselves.*No module named pytest",
        ),
        (Judge("true"), "passes without the commits' changes"),
        (Judge(CHECK, setup="echo 'No lock file'; false"), "(?s)set-up command keeps failing.*No lock file"),
        (Judge(CHECK, globs=("spec/**",)), "changes both tests and other files"),
    ],
    ids=["hangs", "never passes", "never fails", "set-up fails", "no usable commit"],
)
async def test_with_no_task_the_cause_is_named_before_any_call(project, bench, judge, cause):
    project.feature("one")
    with pytest.raises(UsageError, match=cause):
        await project.tune(5, judge=judge)
    assert bench.requests == []


async def test_a_generated_file_that_the_check_lacks_is_named(project, bench):
    bench.file(".git/info/exclude", "_version.py\nnotes.txt\n")
    for name in ("app/notes.txt", "app/src/_version.py"):
        bench.file(name, "1\n")
    test = "test -e src/_version.py || echo No module named app._version: Permission denied\ncat src/{_version.py,one}"
    project.commit("Add", {"app/src/one": "yes\n", "app/tests/test_one.py": test})
    with pytest.raises(UsageError, match=r"add: --share src/_version\.py\n") as raised:
        await project.tune(judge=Judge("bash {tests}"), folder="app")
    assert "[The sandbox" not in str(raised.value)
    assert commits(await project.tune(judge=Judge("bash {tests}", shared=("src/_version.py",)), folder="app"))


async def test_a_check_that_suits_only_the_newest_commits_is_named_with_both_ends_of_its_output(project):
    for name in ("one", "two"):
        project.commit("Old", {f"lib/{name}": "\n", f"tests/test_{name}.py": "echo No runner; seq 99; false"})
    project.commit("New", {"lib/three": "\n", "tests/test_three.py": "true\n"})
    with pytest.raises(UsageError, match=r"(?s)another test runner.*printed:\nNo runner\n.*…\n.*\n99\n"):
        await project.tune(judge=Judge(NAMED))


async def test_a_shallow_clone_a_partial_one_and_a_plain_folder_are_named(project, bench):
    project.feature("one")
    bench.git("clone", "-q", "--depth=1", f"file://{bench.work}", "../shallow")
    with pytest.raises(UsageError, match="git fetch --unshallow"):
        await project.tune(5, folder="../shallow")
    bench.git("config", "uploadpack.allowFilter", "true")
    project.commit("Change", {"lib/one": "no\n", "tests/test_one.py": "grep -q no lib/one\n"})
    bench.git("clone", "-q", "--filter=blob:none", f"file://{bench.work}", "../partial")
    with pytest.raises(UsageError, match="partial clone"):
        await project.tune(5, folder="../partial")
    shutil.rmtree(bench.work / ".git")
    with pytest.raises(UsageError, match="not in a git repository"):
        await project.tune(5)


async def test_nothing_runs_where_there_is_no_sandbox(project, bench):
    project.feature("one")
    programs = bench.home / "bin"
    programs.mkdir()
    (programs / "git").symlink_to(shutil.which("git"))
    bench.env["PATH"] = str(programs)
    with pytest.raises(UsageError, match=r"needs a sandbox.*bubblewrap"):
        await project.tune(5, judge=Judge(f": > {bench.work}/ran"))
    assert not (bench.work / "ran").exists()


async def test_broken_dependencies_are_found_before_trials_are_paid_for(project, bench):
    bench.file(".git/info/exclude", "node_modules\n")
    runner, judge = bench.file("node_modules/run", CHECK), Judge("sh node_modules/run")
    project.feature("one")
    await project.tune(judge=judge)
    runner.write_text("echo Broken; false")
    with pytest.raises(UsageError, match=r"(?s)no longer passes.*Broken"):
        await project.tune(5, judge=judge)
    assert bench.requests == []


@given(st.lists(st.text("ab -'\"$;{}\n/", min_size=1) | st.just("{test_names}"), unique=True))
def test_file_names_reach_the_check_as_operands(names):
    _program, *words = shlex.split(Judge("run {tests}").command(names))
    assert words == [f"./{name}" if name.startswith("-") else name for name in names]


def test_folders_and_names_serve_runners_that_take_no_files():
    judge = Judge("go test {test_folders}; echo {test_names} ${HOME}")
    tests = ["pkg/a_test.go", "pkg/b_test.go", "c_test.go"]
    assert judge.command(tests) == "go test ./pkg ./; echo a_test b_test c_test ${HOME}"
