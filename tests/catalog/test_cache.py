import pytest

from gearshift.catalog.cache import Cache


def test_a_value_comes_back_from_a_private_file(tmp_path):
    folder = tmp_path / "home" / "cache"
    Cache(folder).put("../a key\n\ud800", [1, 2])
    assert Cache(folder).get("../a key\n\ud800", list[int]) == [1, 2]
    assert Cache(folder).get("another", list[int]) is None
    modes = [path.stat().st_mode & 0o777 for path in (folder.parent, folder, *folder.iterdir())]
    assert modes == [0o700, 0o700, 0o600]


@pytest.mark.parametrize(
    "damage", [b"", b"\xff\x00", b"k\n[1,", b'k\n{"a": 1}', b"k\n" + b"[" * 9999, b"j\n[1]"]
)
def test_a_damaged_file_is_a_miss(tmp_path, damage):
    Cache(tmp_path).put("k", [1])
    (file,) = tmp_path.iterdir()
    file.write_bytes(damage)
    assert Cache(tmp_path).get("k", list[int]) is None


def test_a_folder_that_cannot_be_written_is_a_miss(tmp_path):
    (tmp_path / "file").touch()
    cache = Cache(tmp_path / "file" / "cache")
    cache.put("k", 1)
    assert cache.get("k", int) is None
