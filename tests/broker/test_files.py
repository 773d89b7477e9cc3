from pathlib import Path

import pytest

from bobsled.broker.files import Failed, Files


@pytest.mark.parametrize("swapped", ["folder", "folder/file"])
def test_a_symlink_swapped_in_after_the_check_is_not_followed(tmp_path: Path, swapped: str):
    for side in ("workspace", "outside"):
        (tmp_path / side / "folder").mkdir(parents=True)
        (tmp_path / side / "folder/file").write_text(side)
    files = Files(tmp_path / "workspace", "/seen")
    path = files.resolve("/seen/folder/file")
    (tmp_path / "workspace" / swapped).rename(tmp_path / "moved")
    (tmp_path / "workspace" / swapped).symlink_to(tmp_path / "outside" / swapped)
    for act in (lambda: files.read(path), lambda: files.write(path, b"x"), lambda: files.entries(swapped)):
        with pytest.raises((OSError, Failed)):
            act()
    assert [file.read_text() for file in (tmp_path / "outside/folder").iterdir()] == ["outside"]


def test_links_that_stay_inside_are_resolved(tmp_path: Path):
    (tmp_path / "a/b").mkdir(parents=True)
    (tmp_path / "short").symlink_to("a/b")
    (tmp_path / "a/whole").symlink_to("/seen/short")
    files = Files(tmp_path, "/seen")
    assert [files.resolve(path) for path in ("short/../c", "a/whole/new", "/seen", "")] == ["a/c", "a/b/new", ".", "."]
    assert files.resolve("a/whole", follow_last=False) == "a/whole"
