"""A builder's Git LFS content reaches the server before the commits that point at it."""

import shutil
from pathlib import Path

from tests.support.github.team import CODEOWNERS, reason
from tests.support.lfs_server import lfs_server
from tests.support.programs import require
from tests.support.world import tools_in


def test_content_is_uploaded_and_until_it_can_be_nothing_is_pushed(team, world):
    require(shutil.which("git-lfs") is not None, "git-lfs", "sudo apt-get install git-lfs")
    tools_in(Path(world.env["PATH"]), "git-lfs")
    world.script(build={"sh": "printf picture > src/a.png"})
    team.register("push", files=CODEOWNERS | {".gitattributes": "*.png filter=lfs -text\n"})
    world.git("config", "lfs.url", (world.root / "absent.git").as_uri())
    change = team.build(title="Add a picture")
    assert (reason(change), team.fake.head(change["branch"])) == ("github", None)

    with lfs_server() as (url, uploads):
        world.git("config", "lfs.url", url)
        assert team.resume(change)["pull_request"]
    assert uploads == [b"picture"]
    assert team.fake.read("src/a.png", change["branch"]).startswith("version https://git-lfs")
