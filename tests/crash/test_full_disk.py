"""A disk that really is full: a small tmpfs, under the data folder or under the repository."""

import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.programs import require

OWN_MOUNTS = ["unshare", "--user", "--map-root-user", "--mount"]


@pytest.mark.timeout(3600)
@pytest.mark.parametrize("disk", ["data", "repository"])
def test_a_full_disk_is_named_loses_nothing_and_is_recovered_from(tmp_path, bubblewrap, disk):
    require(subprocess.run([*OWN_MOUNTS, "true"]).returncode == 0, "unshare", "sudo apt-get install util-linux")
    argv = [*OWN_MOUNTS, sys.executable, "-m", "tests.crash.filling", disk, tmp_path]
    assert subprocess.run(argv, cwd=Path(__file__).parents[2]).returncode == 0
