"""What else a repository does while it lands on GitHub: LFS, deploys and bands."""

import json
import shutil
from pathlib import Path

from bobsled.engine.store import now
from tests.support.github.team import CODEOWNERS, as_if_live, number, reason, soak
from tests.support.lfs_server import lfs_server
from tests.support.programs import require
from tests.support.world import tools_in


@soak
def test_lfs_content_goes_up_before_the_branch_and_an_outage_there_is_waited_out(team):
    require(shutil.which("git-lfs") is not None, "git-lfs", "sudo apt-get install git-lfs")
    world = team.world
    tools_in(Path(world.env["PATH"]), "git-lfs")
    world.git("lfs", "install", "--local", "--skip-repo")
    fake = team.register("push", files={".gitattributes": "*.png filter=lfs -text\n"}).fake
    with lfs_server() as (gone, _):
        world.git("config", "lfs.url", gone)
    change = team.bring({"src/a.png": "picture"})
    assert (reason(change), fake.head(change["branch"])) == (None, None)
    assert "cannot be reached" in change["github_problem"]
    with lfs_server() as (url, uploads):
        world.git("config", "lfs.url", url)
        change = team.poll(change)
    assert (uploads, fake.pulls[1].head) == ([b"picture"], change["head"])


@soak
def test_a_change_is_deployed_and_a_band_proposes_the_next_from_githubs_target(team):
    world, fake = team.world, team.fake
    as_if_live(world)
    fake.protect()
    band = {"metric": "m", "rule": "fixed", "max": 10, "tiers": {"propose": 1}}
    files = CODEOWNERS | {".bobsled/bands.yaml": json.dumps({"bands": {"b": band}})}
    runbooks = {"ship": {"command": ["sh", "-c", "grep -r hello s*/"]}}
    team.register("push", "merge", files=files, deploy={"runbook": "ship"}, runbooks=runbooks)
    change = team.land(team.bring())
    assert [(c["commit"], c["standing"]) for c in change["gate"]["release"]["commits"]] == [(fake.head(), "governed")]
    done = team.see(team.do("approve", id=change["id"], digest=change["gate"]["digest"]))
    assert (done["state"], done["receipts"][-1]["outcome"]) == ("monitoring", "passed")
    records = f"bobsled-records/{done['id']}"
    assert fake.head(records) == world.git("rev-parse", records)

    (repository,) = team.engine.store.repositories
    team.engine.metrics.add(repository, "m", now(), 99)
    team.engine.monitor.wait()
    (proposal,) = (other for other in team.engine.store.unfinished() if other.incident)
    assert proposal.base == fake.head()
    world.script(build={"sh": "echo hello again > src/greeting.txt"})
    proposal = team.see({"id": proposal.id})
    while proposal["gate"]["name"] != "pr":
        proposal = team.see(team.do("approve", id=proposal["id"], digest=proposal["gate"]["digest"]))
        assert proposal["gate"], (proposal["state"], proposal["blocked"])
    assert number(proposal) == 2
    assert team.land(proposal)["gate"]["name"] == "release"
    assert team.audit()["ok"]
