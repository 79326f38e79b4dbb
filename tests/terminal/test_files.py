"""What the terminal reads and writes on disk: the index of files, and the saved model."""

import subprocess
import tomllib

import pytest

from gearshift.errors import SettingsError
from gearshift.settings.load import load_settings
from gearshift.settings.save import save_setting
from gearshift.terminal.full.files import FileIndex


@pytest.fixture
def settings(project, env):
    return load_settings(project, env=env)


def test_names_rank_above_folders_and_ignored_files_are_left_out(project, settings):
    for name in ("calc/tests/other.py", "lib/deep/my_calc.py", "build/calc.o"):
        (project / name).parent.mkdir(parents=True)
        (project / name).touch()
    (project / ".gitignore").write_text("build\n")
    subprocess.run(["git", "init", "-q"], cwd=project, check=True)
    subprocess.run(["git", "config", "core.fsmonitor", "touch ran; true"], cwd=project, check=True)
    index = FileIndex(settings)
    assert list(index.search("Calc")) == ["calc.py", "calc/", "lib/deep/my_calc.py", "calc/tests/other.py"]
    assert list(index.search("lib/")) == ["lib/deep/"]
    assert list(index.search("~nobody-of-this-name/")) == []
    assert not (project / "ran").exists()

    (project / "lib/fresh.py").touch()
    index.forget()
    assert list(index.search("fresh")) == ["lib/fresh.py"]


def test_saving_a_model_keeps_tables_comments_line_endings_and_links(settings, tmp_path):
    real, link = tmp_path / "dotfiles.toml", settings.paths.config / "config.toml"
    real.write_bytes(b"\xef\xbb\xbf# mine\r\n[budget]\r\ntask_usd = 5.0  # enough\r\n")
    real.chmod(0o640)
    link.parent.mkdir()
    link.symlink_to(real)
    save_setting(settings.paths, "model", 'A:b"c')
    assert tomllib.loads(real.read_text()) == {"model": 'A:b"c', "budget": {"task_usd": 5.0}}
    assert b"# mine\r\n" in real.read_bytes()
    assert b"task_usd = 5.0  # enough\r\n" in real.read_bytes()
    assert (link.is_symlink(), real.stat().st_mode & 0o777) == (True, 0o640)


def test_a_new_config_is_private_and_a_broken_one_is_left_alone(settings):
    file = save_setting(settings.paths, "model", "A:b")
    assert (file.read_text(), file.stat().st_mode & 0o777) == ('model = "A:b"\n', 0o600)
    file.write_text("[budget")
    with pytest.raises(SettingsError, match="not valid TOML"):
        save_setting(settings.paths, "model", "A:b")
    assert file.read_text() == "[budget"
