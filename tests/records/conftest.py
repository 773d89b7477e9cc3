import shutil
import subprocess

import pytest

from tests.github.conftest import team as team
from tests.support.histories import Target
from tests.support.programs import require


@pytest.fixture
def target(tmp_path):
    return Target(tmp_path / "target.git")


@pytest.fixture
def new_key(tmp_path):
    require(shutil.which("ssh-keygen") is not None, "ssh-keygen", "sudo apt-get install openssh-client")

    def make(name, passphrase=""):
        """The private key's file, and the public key."""
        subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", passphrase, "-f", tmp_path / name], check=True)
        return tmp_path / name, (tmp_path / f"{name}.pub").read_text()

    return make
