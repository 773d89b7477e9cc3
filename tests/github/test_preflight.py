import pytest

from bobsled.broker.github.errors import GitHubError
from bobsled.broker.github.protection import protection
from bobsled.contracts.github import ExpectedCheck
from bobsled.contracts.github_protection import Protection
from tests.support.github.fake import FakeGitHub
from tests.support.github.server import TOKEN
from tests.support.github.state import ACTIONS

STRONG = {"code_owners": True, "dismiss_stale": True, "strict": True}


def test_classic_protection_and_rulesets_add_up(fake, github):
    fake.protect(**STRONG)
    classic = protection(github)
    assert classic.shortcomings() == classic.cautions() == ()
    fake.protect(ruleset=7, approvals=2, checks={"lint": None}, linear=True, methods=("merge", "rebase"))
    both = protection(github, "main")
    assert (both.approvals, both.code_owners, both.merge_methods) == (2, True, ("rebase",))
    assert both.checks == (ExpectedCheck(name="ci", app_id=ACTIONS), ExpectedCheck(name="lint"))
    assert "by squash" in both.shortcomings("squash")[0]
    assert both.digest != classic.digest
    assert both.weakened_since(classic) == ()
    assert len(classic.weakened_since(both)) == 2
    assert not fake.counts


@pytest.mark.parametrize("ruleset", [None, 7])
def test_a_queue_and_a_bypass_are_seen(fake, github, ruleset):
    fake.protect(ruleset=ruleset, queue="merge", admins_bypass=True)
    found = protection(github)
    assert found.merge_queue
    assert found.bypassers
    assert [text[:16] for text in found.shortcomings()] == ["robot can bypass"]


def test_protection_that_is_absent_hidden_or_not_offered(fake, github):
    assert "is not protected" in protection(github).shortcomings()[0]
    fake.protect()
    fake.people["robot"] = "write"
    hidden = protection(github)
    assert "may not read" in hidden.shortcomings()[0]
    assert hidden.checks == (ExpectedCheck(name="ci", app_id=ACTIONS),)
    fake.unprotect()
    fake.protection_available = False
    assert "offers no protection" in protection(github).shortcomings()[0]
    with pytest.raises(GitHubError, match="no branch absent"):
        protection(github, "absent")


@pytest.mark.parametrize(
    "change",
    [
        {"approvals": 1},
        {"code_owners": False},
        {"dismiss_stale": False},
        {"strict": False},
        {"checks": ()},
        {"checks": (ExpectedCheck(name="ci"),)},
        {"checks": (ExpectedCheck(name="ci", app_id=2),)},
        {"bypassers": ("administrators",)},
        {"own_bypasses": ("ruleset 1",)},
        {"branch": "other"},
    ],
)
def test_each_weakening_is_named(change):
    place = {"repository": "a/b", "branch": "main", "login": "robot", "can_push": True, "classic": "on"}
    strong = Protection(**place, **STRONG, approvals=2, checks=(ExpectedCheck(name="ci", app_id=1),))
    assert len(strong.but(**change).weakened_since(strong)) == 1


def test_the_command(world, tmp_path):
    with FakeGitHub(tmp_path) as fake:
        world.env["BOT_TOKEN"] = TOKEN
        (fake.home / "hosts.yml").unlink()
        fake.register(world, github={"credential_env": "BOT_TOKEN", "simulated": False})
        shown = world.run("github", "preflight")
        assert shown.returncode == 3, shown.stderr
        assert "simulated: gh is redirected" in shown.stdout
        assert "main is not protected" in shown.stdout
        fake.protect(**STRONG)
        found = world.bob("github", "preflight")
        assert (found["sufficient"], found["merge_method"], found["login"]) == (True, "merge", "robot")
        assert not fake.counts
        assert not [p for p in world.home.rglob("*") if p.is_file() and TOKEN.encode() in p.read_bytes()]


def test_a_bypass_through_a_team_is_the_sign_ins_own(fake, github):
    fake.protect(bypass_teams=("core",))
    fake.teams["acme/core"] = ["maintainer"]
    assert protection(github).shortcomings() == ()
    fake.teams["acme/core"] += ["robot"]
    assert "through the team core" in protection(github).shortcomings()[0]
