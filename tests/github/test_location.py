import subprocess

import pytest
from pydantic import ValidationError

from bobsled.broker.github.location import locate
from bobsled.contracts.github import GitHubSettings
from bobsled.errors import InvalidInput


@pytest.fixture
def located(tmp_path):
    def at(url, **settings):
        subprocess.run(["git", "init", "-q", tmp_path], check=True)
        subprocess.run(["git", "-C", tmp_path, "config", "remote.origin.url", url], check=True)
        return locate(GitHubSettings(**settings), tmp_path)

    return at


@pytest.mark.parametrize(
    "url",
    [
        "https://github.com/acme/widgets.js",
        "https://user:hunter2@GitHub.com/acme/widgets.js.git/",
        "http://www.github.com/acme/widgets.js",
        "git://github.com/acme/widgets.js.git",
        "git@github.com:acme/widgets.js.git",
        "org-1@github.com:/acme/widgets.js",
        "git@github.com-work:acme/widgets.js.git",
        "ssh://git@ssh.github.com:443/acme/widgets.js.git",
        "git+ssh://git@github.com/acme/widgets.js",
    ],
)
def test_each_spelling_of_a_remote(located, url):
    found = located(url)
    assert found.repository == "acme/widgets.js"
    assert found.url.startswith("https://github.com/") or found.url == url
    assert "hunter2" not in found.url


def test_another_host_must_be_named(located):
    assert located("https://git.example.com/a/b", host="https://Git.Example.com/").repository == "a/b"
    assert located("work:a/b", repository="https://github.com/a/b.git").url == "work:a/b"


@pytest.mark.parametrize(
    ("url", "settings", "message"),
    [
        ("https://git.example.com/a/b", {"repository": "a/b"}, "set github.host"),
        ("git@git.example.com:a/b", {}, "set github.host"),
        ("https://github.com/fork/b", {"repository": "a/b"}, "make them agree"),
        ("https://github.com/a", {}, "OWNER/NAME"),
        ("../elsewhere", {}, "is a folder"),
        ("https://github.com/a/b", {"remote": "upstream"}, "no remote upstream"),
    ],
)
def test_a_remote_that_cannot_be_used(located, url, settings, message):
    with pytest.raises(InvalidInput, match=message):
        located(url, **settings)


@pytest.mark.parametrize(
    "wrong", [{"repository": "a/.."}, {"remote": "--all"}, {"merge_method": "ff"}, {"host": "a/b"}]
)
def test_wrong_settings(wrong):
    with pytest.raises(ValidationError):
        GitHubSettings(**wrong)
