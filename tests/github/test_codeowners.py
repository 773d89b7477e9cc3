import pytest

from bobsled.broker.github import codeowners


@pytest.mark.parametrize(
    ("pattern", "owned", "not_owned"),
    [
        ("*", ["a", "a/b/.c"], []),
        ("*.js", ["a.js", "x/y/a.js"], ["a.jsx", "a.JS"]),
        ("/build/logs/", ["build/logs/a", "build/logs/x/a"], ["x/build/logs/a", "build/logs"]),
        ("docs/*", ["docs/a.md"], ["docs/x/a.md", "x/docs/a.md"]),
        ("/*", ["a"], ["x/a"]),
        ("apps/", ["apps/a", "x/apps/y/a"], ["apps", "myapps/a"]),
        ("**/logs", ["logs/a", "x/y/logs/z/a"], ["blogs/a"]),
        ("/src/**", ["src/a", "src/x/a"], ["src", "x/src/a"]),
        ("a/**/b.?", ["a/b.c", "a/x/y/b.c"], ["a/xb.c"]),
        ("/apps/github", ["apps/github", "apps/github/a"], ["apps/github2"]),
        (r"my\ docs/", ["my docs/a"], ["my/a"]),
        (r"/app/\[id\]/", ["app/[id]/page"], ["app/i/page"]),
    ],
)
def test_patterns(pattern, owned, not_owned):
    file = codeowners.parse(f"{pattern} @a")
    assert [path for path in owned + not_owned if file.owners_of(path)] == owned


def test_the_last_valid_line_wins_however_the_file_was_saved():
    lines = [
        "\ufeff* @all",
        "",
        " # A comment",
        "*.py\t@a  @acme/b c@example.com # why",
        "/free/",
        "!x @a",
        "*.py bare",
    ]
    file = codeowners.parse("\r\n".join(lines))
    assert [file.owners_of(path) for path in ("x", "a.py", "free/a.py")] == [
        ("@all",),
        ("@a", "@acme/b", "c@example.com"),
        (),
    ]
    assert [problem[:6] for problem in file.problems] == ["line 6", "line 7"]


def test_who_can_approve_what(fake, remote):
    owners = "/src/ @Maintainer\n/docs/ @acme/writers\n/ops/ @outsider @acme/hidden ops@example.com\n"
    fake.commit({".github/CODEOWNERS": owners, "CODEOWNERS": "* @colleague\n"})
    fake.teams["acme/writers"] = ["Colleague", "maintainer"]
    file = codeowners.read(remote.mirror, remote.fetch_branch("main"))
    found = codeowners.ownership(remote.github, file, ["src/a", "docs/b", "ops/c", "free"])
    assert found.unowned == ("free",)
    assert found.paths_of("maintainer") == ("src/a", "docs/b")
    assert [group.paths for group in found.lacking(["colleague", "outsider"])] == [("src/a",), ("ops/c",)]
    assert found.owned[-1].unresolved == ("@outsider", "@acme/hidden", "ops@example.com")
