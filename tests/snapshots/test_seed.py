"""A first snapshot that starts from the user's index holds the same as one that reads every file."""

import os
import time

import pytest

from gearshift import load_settings
from gearshift.workspace.snapshots import scanner, seed
from gearshift.workspace.snapshots.archive import open_archive

_ROT13 = "tr a-z n-za-m"


def awkward_repository(bench):
    """One in which the index is wrong about a file's bytes in each way that it can be."""
    for key in ("clean", "smudge"):
        bench.git("config", f"filter.rot.{key}", _ROT13)
    bench.file(".gitattributes", "*.rot filter=rot\n*.crlf text\nonce text\n")
    for name in ("plain", "a b/plain", "x.rot", "assumed", "skipped", "changed", "gone", "run", "now-folder"):
        bench.file(name, f"{name}\n")
    for name in ("x.crlf", "once"):
        (bench.work / name).write_bytes(b"one\r\n")
    (bench.work / "link").symlink_to("plain")
    bench.file("inner/file", "inner\n")
    for args in (("init", "-q"), ("add", "-A"), ("commit", "-qm", "Inner")):
        bench.git("-C", "inner", *args)
    for path in bench.work.rglob("*"):
        os.utime(path, (1e9, 1e9), follow_symlinks=False)  # so that git trusts the status of each
    bench.commit()
    bench.file(".gitattributes", "*.rot filter=rot\n*.crlf text\n")
    bench.git("update-index", "--assume-unchanged", "assumed")
    bench.git("update-index", "--skip-worktree", "skipped")
    for name in ("assumed", "skipped", "changed", "intended"):
        bench.file(name, f"{name.upper()}\n")
    bench.git("add", "-N", "intended")
    for name in ("gone", "now-folder"):
        (bench.work / name).unlink()
    bench.file("now-folder/file", "x")
    (bench.work / "run").chmod(0o700)


@pytest.mark.parametrize("index", ["--index-version=2", "--index-version=4", "--split-index"])
def test_a_seeded_snapshot_is_exact(bench, tmp_path, monkeypatch, index):
    awkward_repository(bench)
    bench.git("update-index", *index.split("="))
    theirs = (bench.work / ".git/index").read_bytes()
    now, write_tree, read = time.time_ns, scanner._write_tree, []
    monkeypatch.setattr(time, "time_ns", lambda: now() + 10**10)  # a file that is very new is always read
    monkeypatch.setattr(scanner, "_write_tree", lambda *args: read.append(args[2]) or write_tree(*args))

    def first_snapshot(home):
        with open_archive(load_settings(bench.work, env=bench.env), tmp_path / home, bench.work) as archive:
            snapshot = scanner.take_snapshot(archive)
            return snapshot.tree, snapshot.modes, snapshot.folders

    unseeded = first_snapshot("unseeded")
    monkeypatch.setattr(seed, "SMALLEST_INDEX", 0)
    assert first_snapshot("seeded") == unseeded
    assert read[0] - read[1] == (set() if index == "--split-index" else {b"plain", b"a b/plain", b"link"})
    assert (bench.work / ".git/index").read_bytes() == theirs
