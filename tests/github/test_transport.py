"""The real gh against the simulated GitHub."""

import time
from datetime import UTC, datetime, timedelta

import pytest

from bobsled.broker.github.client import GitHub, connect
from bobsled.broker.github.errors import GitHubError, NoAnswer, RateLimited, Rejected, Unreachable
from bobsled.broker.github.location import Location
from bobsled.broker.github.pulls import issue
from tests.support.github.fake import FakeGitHub
from tests.support.github.schema import SchemaViolation, shaped
from tests.support.github.server import TOKEN


def test_an_unchanged_answer_is_a_304_and_a_changed_one_is_seen(fake, github):
    number = fake.open_issue("Größe", "One\r\ntwo")
    assert issue(github, number) == issue(github, number)
    assert issue(github, number).body == "One\ntwo"
    fake.close(number)
    assert not issue(github, number).open
    assert [request["status"] for request in fake.requests] == [200, 304, 304, 200]


def test_a_page_after_a_full_one_is_not_hidden_by_its_etag(fake, github):
    number = fake.open_issue("Busy")
    for count in (100, 1):
        for _ in range(count):
            fake.comment(number, "Me too")
        assert len(list(github.api.pages(github.path("issues", number, "comments")))) == len(fake.issues[1].comments)


@pytest.mark.parametrize("secondary", [False, True])
def test_a_rate_limit_says_when_and_stops_further_requests(fake, github, secondary):
    fake.rate_limit(600, secondary)
    for _ in range(2):
        with pytest.raises(RateLimited) as limit:
            github.api.get("user")
    assert timedelta(minutes=9) < limit.value.retry_at - datetime.now(UTC) < timedelta(minutes=11)
    assert len(fake.requests) == 1


def test_a_mutation_that_times_out_is_unknown(fake, clone):
    github = connect(fake.settings(timeout_seconds=1), clone, fake.variables)
    fake.after("comment", lambda: time.sleep(2), drop=False)
    with pytest.raises(NoAnswer, match="1 seconds"):
        github.api.send("POST", github.path("issues", fake.open_issue("Slow"), "comments"), {"body": "x"})


def test_a_mutation_that_could_not_be_sent_is_not_unknown(fake, github):
    fake.socket.unlink()
    with pytest.raises(Unreachable, match="cannot be reached"):
        github.api.send("POST", github.path("pulls"), {})


def test_only_the_configured_token_is_used(fake, clone):
    variables = fake.variables | {"GH_TOKEN": "ambient", "OTHER": "secret", "BOT": f"{TOKEN}\n", "BAD": "wrong"}
    assert not {"GH_TOKEN", "OTHER"} & connect(fake.settings(), clone, variables).api.environment.keys()
    (fake.home / "hosts.yml").unlink()
    assert connect(fake.settings(credential_env="BOT"), clone, variables).login == "robot"
    for name, message in ((None, "not signed in"), ("BAD", "Bad credentials"), ("UNSET", "holds no token")):
        with pytest.raises(GitHubError, match=message) as error:
            connect(fake.settings(credential_env=name), clone, variables).api.get("user")
        assert error.value.code == "login"


def test_gh_is_looked_for_only_on_the_given_path(fake, clone, tmp_path):
    with pytest.raises(GitHubError, match="gh is not on PATH"):
        connect(fake.settings(), clone, {"PATH": str(tmp_path)})


def test_an_enterprise_host_and_an_apps_token(tmp_path):
    with FakeGitHub(tmp_path, host="github.example.com") as fake:
        location = Location(fake.repository, fake.url, is_local=True)
        github = GitHub(fake.settings(credential_env="BOT"), location, fake.variables | {"BOT": TOKEN})
        fake.login = "sled[bot]"
        assert github.login == "sled[bot]"
        assert [(it["host"], it["path"]) for it in fake.requests] == [
            ("github.example.com", "/api/v3/user"),
            ("github.example.com", "/api/graphql"),
        ]
        with pytest.raises(GitHubError, match="which is not"):
            github.api.get("https://elsewhere.invalid/user")
        assert len(fake.requests) == 2


def test_a_redirected_gh_is_simulated_whatever_the_config_says(fake, clone):
    assert "unix socket" in connect(fake.settings(simulated=False), clone, fake.variables).simulation()


@pytest.mark.parametrize("reply", [{"numbr": 1}, {"number": "1"}, {"user": {"login": None}}])
def test_the_fake_cannot_leave_the_schema(reply):
    with pytest.raises((SchemaViolation, ValueError)):
        shaped("Issue", reply)


def test_a_mutation_that_is_redirected_was_not_done(fake, github):
    fake.renamed = True
    with pytest.raises(Rejected, match="renamed or transferred"):
        github.api.send("POST", github.path("git", "refs"), {"ref": "refs/tags/v1", "sha": fake.head()})
